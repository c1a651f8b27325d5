"""What ctypes is told matches the headers."""

import ctypes
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import convkit
from convkit import _library, _net, _plan

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "".join(
    (ROOT / name).read_text()
    for name in ("include/convkit.h", "include/convkit_net.h", "python/native/native.h")
)
SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "uint64_t": ctypes.c_uint64,
    **dict.fromkeys(["int64_t", "cvk_value"], ctypes.c_int64),
    "size_t": ctypes.c_size_t,
    **dict.fromkeys(["int", "cvk_status", "cvk_pass", "cvk_padding"], ctypes.c_int),
}


def assert_in_c(facts):
    lines = ['#include "python/native/native.h"', *(f'_Static_assert({f}, "");' for f in facts)]
    compiler = [*shlex.split(os.environ.get("CC", "cc")), f"-I{ROOT}", f"-I{ROOT}/include"]
    done = subprocess.run(
        [*compiler, "-fsyntax-only", "-xc", "-"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("struct", "name"),
    [
        (_library.Desc, "cvk_conv_desc"),
        (_library.Options, "cvk_options"),
        (_net._Dims, "cvk_dims"),
        (_net._Step, "cvk_step"),
        (_net._Stage, "cvk_stage"),
    ],
)
def test_a_struct_has_the_headers_layout(struct, name):
    facts = [f"sizeof({name}) == {ctypes.sizeof(struct)}"]
    for field, kind in struct._fields_:
        member = f"(({name} *)0)->{field}"
        facts += [
            f"offsetof({name}, {field}) == {getattr(struct, field).offset}",
            f"sizeof {member} == {ctypes.sizeof(kind)}",
            f"_Generic({member}, double: 1, default: 0) == {int(kind is ctypes.c_double)}",
        ]
    assert_in_c(facts)


def test_the_constants_are_the_headers():
    facts = [
        f"{name} == {value}" for name, value in vars(_library).items() if name.startswith("PLANAR")
    ]
    enums = [
        ("CVK_", _library.PASSES),
        ("CVK_", _library.ACTIVATIONS),
        ("CVK_PAD_", _plan._PADDING_MODES),
        ("CVK_STEP_", _net.KINDS),
        ("CVK_BORDER_", _net.MODES["pad"]),
        ("CVK_SAMPLE_", _net.MODES["resize"]),
    ]
    for prefix, names in enums:
        facts += [f"{prefix}{n.upper().replace('-', '_')} == {i}" for i, n in enumerate(names) if n]
    assert_in_c(facts)
    assert f'#define CVK_VERSION "{convkit.__version__}"' in HEADERS


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        ("CVK_INVALID", convkit.InvalidError),
        ("CVK_UNSUPPORTED", convkit.UnsupportedError),
        ("CVK_NO_MEMORY", MemoryError),
    ],
)
def test_each_status_has_its_exception(status, kind):
    with pytest.raises(kind):
        _library.check(int(re.search(rf"{status} =\s+(\d)", HEADERS)[1]))


def ctype(declaration):
    if "char *" in declaration:
        return ctypes.c_char_p
    return ctypes.c_void_p if re.search(r"[*[]", declaration) else SCALARS[declaration.split()[0]]


def test_each_function_has_the_headers_signature():
    found = re.findall(r"CVK_API ([\w *]+?)(cvk_\w+)\(([^)]*)\);", HEADERS)
    declared = {name: (result, arguments) for result, name, arguments in found}
    bound = {
        n: f
        for n, f in vars(_library.library).items()
        if n.startswith("cvk_") and f.argtypes is not None
    }
    assert "cvk_python_run" in bound
    for name, function in bound.items():
        result, arguments = declared[name]
        expected = [] if arguments == "void" else list(map(ctype, arguments.split(",")))
        assert (function.restype, list(function.argtypes)) == (ctype(result), expected), name
