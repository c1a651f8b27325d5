"""Writing a tuning without measuring anything."""

import ctypes

from convkit._library import library


def write_tuning(path, plan):
    """One that gives the plan's layer the plan's choice."""
    tuning, text = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 16)
    assert library.cvk_tuning_create(None, ctypes.byref(tuning)) == 0
    assert library.cvk_tuning_add(tuning, ctypes.c_void_p(plan._handle.address)) == 0
    library.cvk_tuning_text(tuning, text, ctypes.c_size_t(len(text)))
    library.cvk_tuning_destroy(tuning)
    path.write_bytes(text.value)
