"""Checking NumPy arrays before their addresses go to C."""

from ctypes import addressof, c_char
from typing import cast

import numpy as np
from numpy.typing import NDArray

from convkit._layer import Axes
from convkit._library import InvalidError

Array = NDArray[np.float32]
FLOAT32 = np.dtype(np.float32)


def _check_type(name: str, array: Array) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if hasattr(type(array), "mask"):  # numpy.ma takes long to import
        raise TypeError(f"{name} is a masked array; give the masked values with .filled()")
    if array.dtype != np.float32:
        raise TypeError(f"{name} is {array.dtype}; convert it with .astype(numpy.float32)")


def checked(name: str, array: Array, shape: Axes | None = None) -> Array:
    if type(array) is not np.ndarray or array.dtype is not FLOAT32:  # which is the quickest test
        _check_type(name, array)
    if shape is not None and array.shape != shape:
        raise InvalidError(f"{name} has the shape {array.shape}, and must have {shape}")
    return array


def dense(name: str, array: Array, shape: Axes | None = None) -> Array:
    flags = checked(name, array, shape).flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def output(out: Array | None, shape: Axes, **inputs: Array | None) -> Array:
    if out is None:
        return np.empty(shape, np.float32)
    flags = checked("out", out, shape).flags
    if not (flags.c_contiguous and flags.aligned and flags.writeable):
        raise InvalidError("out must be contiguous, aligned and writeable")
    for name, array in inputs.items():
        if array is not None and np.may_share_memory(out, array):
            raise InvalidError(f"out may not overlap {name}")
    return out


def address(array: Array | None) -> int | None:
    if array is None:
        return None
    try:
        # In a quarter of the time of .ctypes. NumPy declares its buffer only from Python 3.12.
        return addressof(c_char.from_buffer(cast(bytearray, array)))
    except (TypeError, ValueError):  # it is read-only, empty or strided
        return array.ctypes.data
