"""<convkit.h> and python/native/native.h, as ctypes sees them. Every call releases the GIL."""

import ctypes
import functools
import itertools
import numbers
import operator
import os
import weakref
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from importlib import resources
from typing import Any, NoReturn

FORWARD, BACKWARD_DATA, BACKWARD_WEIGHTS = range(3)
PASSES = ("forward", "backward-data", "backward-weights")
PLANAR_FIRST, PLANAR_SECOND, PLANAR_RESULT = 1, 2, 4
# In the order of cvk_activation.
ACTIVATIONS = (
    None, "silu", "gelu", "gelu_tanh", "hard_swish", "hard_sigmoid", "sigmoid", "tanh",
    "leaky_relu", "prelu",
)  # fmt: skip


class Error(RuntimeError):
    """convkit refused a call, and changed nothing."""


class InvalidError(Error, ValueError):
    """The arguments make no sense."""


class UnsupportedError(Error):
    """The named strategy or instruction set cannot do the job, or nothing fits the budgets."""


class Desc(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("rank", c_int64),
        ("batch", c_int64),
        ("in_channels", c_int64),
        ("out_channels", c_int64),
        ("groups", c_int64),
        ("input", c_int64 * 3),
        ("kernel", c_int64 * 3),
        ("stride", c_int64 * 3),
        ("dilation", c_int64 * 3),
        ("pad_before", c_int64 * 3),
        ("pad_after", c_int64 * 3),
        ("transposed", c_int64),
        ("output_padding", c_int64 * 3),
        ("clamp_min", c_double),
        ("clamp_max", c_double),
        ("x_pixel_stride", c_int64),
        ("y_pixel_stride", c_int64),
        ("residual_pixel_stride", c_int64),
        ("activation", c_int64),
        ("negative_slope", c_double),
        ("residual_last", c_int64),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("strategy", c_char_p),
        ("threads", c_int64),
        ("training", c_int64),
        ("isa", c_char_p),
        ("tuning", c_void_p),
        ("measure_seconds", c_double),
        ("workspace_limit", c_int64),
        ("error_limit", c_double),
        ("allocate", c_void_p),
        ("release", c_void_p),
        ("allocator_user", c_void_p),
        ("parallel_for", c_void_p),
        ("parallel_user", c_void_p),
    )


def declare(library: ctypes.CDLL, signatures: dict[str, list[Any]]) -> None:
    """A signature has the type of the result, and then those of the arguments."""
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, "cvk_" + name)
        function.restype, function.argtypes = result, arguments


def _load() -> ctypes.CDLL:
    file = resources.files("convkit") / "libconvkit_python.so"
    if not file.is_file():
        raise ImportError(f"{file} is missing; install convkit with pip, which builds it")
    library = ctypes.CDLL(str(file))
    pointer, matrix = c_void_p, [c_void_p, c_int64]
    product = [c_bool, c_bool, c_int64, c_int64, c_int64, c_float]
    signatures: dict[str, list[Any]] = {
        "last_error": [c_char_p],
        "version": [c_char_p],
        "strategy_name": [c_char_p, c_size_t],
        "isa_name": [c_char_p, c_size_t],
        "conv_output_size": [c_int, pointer, pointer],
        "conv_set_padding": [c_int, pointer, c_int],
        "plan_create": [c_int, pointer, c_int, pointer, pointer],
        "plan_destroy": [None, pointer],
        "plan_strategy": [c_char_p, pointer],
        "plan_choice": [c_char_p, pointer],
        "plan_explain": [c_size_t, pointer, c_char_p, c_size_t],
        "plan_set_weights": [c_int, pointer, pointer, pointer],
        "plan_set_slopes": [c_int, pointer, pointer],
        "tuning_load": [c_int, c_char_p, pointer, pointer],
        "tuning_destroy": [None, pointer],
        "sgemm_with": [c_int, pointer, *product, *matrix, *matrix, c_float, *matrix],
        "python_arithmetic": [c_char_p, pointer],
        "python_defaults": [c_int64],
        "python_run": [c_int, pointer, c_int, *[pointer] * 5],
        "python_run_gradients": [c_int, pointer, c_int, pointer, c_int, *[pointer] * 6],
        "python_scratch_bytes": [c_size_t],
    }
    declare(library, signatures)
    return library


library = _load()
version: str = library.cvk_version().decode()


def fail(status: int) -> NoReturn:
    kind = {1: InvalidError, 2: UnsupportedError, 3: MemoryError}[status]
    raise kind(library.cvk_last_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        fail(status)


def int64(name: str, value: int) -> int:
    """ctypes would drop the high bits of a larger number without a word."""
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not -(2**63) <= value < 2**63:
        raise InvalidError(f"{name} ({value}) is too large")
    return value


def enumerator(what: str, name: str | None, names: tuple[str | None, ...]) -> int:
    """The number of a name, among those of a C enum."""
    if name not in names:
        raise InvalidError(f"{what} ({name!r}) must be one of {tuple(filter(None, names))}")
    return names.index(name)


def checked_limit(error_limit: float | None) -> float:
    """As cvk_options takes it, where 0 is the default."""
    if error_limit is None:
        return 0.0
    if isinstance(error_limit, bool) or not isinstance(error_limit, (float, numbers.Real)):
        raise TypeError(f"error_limit must be a number, such as 1e-3, or None, not {error_limit!r}")
    if not error_limit >= 0:
        raise InvalidError(f"error_limit ({error_limit}) must be 0 or more, such as 1e-3")
    return float(error_limit)


def _c_name(what: str, name: str | None) -> bytes | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"{what} must be a name or None, not {type(name).__name__}")
    if name and "\0" in name:
        raise InvalidError(f"{what} ({name!r}) holds a null character")
    return None if name is None else name.encode()


def options(
    strategy: str | None = None,
    threads: int = 0,
    isa: str | None = None,
    error_limit: float | None = None,
    **others: object,
) -> Options:
    names = {"strategy": _c_name("strategy", strategy), "isa": _c_name("isa", isa)}
    amounts = {"threads": int64("threads", threads), "error_limit": checked_limit(error_limit)}
    return Options(ctypes.sizeof(Options), **names, **amounts, **others)


def _names(name_of: Callable[[int], bytes | None]) -> tuple[str, ...]:
    names = itertools.takewhile(bool, map(name_of, itertools.count()))
    return tuple(name.decode() for name in names if name)


def strategies() -> tuple[str, ...]:
    """The names that `strategy` accepts."""
    return _names(library.cvk_strategy_name)


def isas() -> tuple[str, ...]:
    """The instruction sets that this CPU can use, best first."""
    return _names(library.cvk_isa_name)


def scratch_bytes() -> int:
    """The memory that is kept for the temporaries of later calls: at most 256 MiB in a process."""
    return int(library.cvk_python_scratch_bytes())


class Tuning:
    """Owns a cvk_tuning, read from a file that `convkit tune` wrote."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if b"\0" in os.fsencode(path):
            raise InvalidError(f"tuning ({path!r}) holds a null character")
        loaded = c_void_p()
        check(library.cvk_tuning_load(os.fsencode(path), None, ctypes.byref(loaded)))
        self.address = loaded.value
        weakref.finalize(self, library.cvk_tuning_destroy, self.address).atexit = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tuning cannot be copied or pickled; read its file again")


class Handle:
    """Owns a cvk_plan."""

    def __init__(self, make: Callable[..., int], *arguments: object) -> None:
        made = c_void_p()
        check(make(*arguments, ctypes.byref(made)))
        self.address = made.value
        # A daemon thread may still be running the plan while the interpreter exits.
        weakref.finalize(self, library.cvk_plan_destroy, self.address).atexit = False

    @classmethod
    def create(cls, desc: Desc, which_pass: int, chosen: Options) -> "Handle":
        return cls(library.cvk_plan_create, ctypes.byref(desc), which_pass, ctypes.byref(chosen))

    @property
    def choice(self) -> str:
        return str(library.cvk_plan_choice(self.address).decode())

    @functools.cached_property
    def arithmetic(self) -> str:
        return str(library.cvk_python_arithmetic(self.address).decode())

    def __reduce__(self) -> NoReturn:
        raise TypeError("a plan cannot be copied or pickled; make another")
