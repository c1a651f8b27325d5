"""Seeing at a glance that thousands of dicts, modules and tensors are as they were.

Asking each through Python takes a quarter as long as MobileNet does. But each has a small record in
memory, which changes with it: a dict's has a version, and a tensor's has its sizes, type and
storage. A Watch keeps a copy of those records, and one call of C compares them all.

Neither Python nor PyTorch promises this. So `works` first tries every kind of change on a small
module, and if one goes unseen, nothing is watched and calls take the slower way.
"""

import ctypes
import functools
import sys
from array import array
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from convkit._library import library

_WORD = 8
_AFTER_COUNTS = 2  # an object of c10's starts with a table of methods and its counts of references
_DATA_POINTER = 3  # the words of a storage's: the address, and who frees it, which is the mark
_MOST_RANK = 5  # beyond which a tensor's sizes lie outside its record
_MOST_WORDS = 32  # in which a field is sought

# Called so, it holds the GIL, and nothing can be freed while it looks.
_unchanged = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)(
    ("cvk_python_unchanged", library)
)


class Watch:
    """It keeps nothing alive. So each object must be held by one that was added before it, or by
    the caller of `holds`, which stops at the first change."""

    def __init__(self) -> None:
        self._spans, self._words = array("Q"), array("Q")

    def add_dict(self, items: dict[Any, Any]) -> None:
        """Its keys, and which objects they stand for."""
        self._add_object(items, dict)

    def add_module(self, module: nn.Module) -> None:
        """Its class, and which dict it has."""
        self._add_object(module, object)
        self._add(_dict_slot()(module), 1)

    def add_tensor(self, tensor: Tensor, storage: bool = False) -> None:
        """All but its values. With `storage`, also where those lie and whether they are marked."""
        words, autograd, needs_gradient = _tensor_fields()
        self._add_object(tensor, torch._C.TensorBase)
        self._add(tensor._cdata + _AFTER_COUNTS * _WORD, words - _AFTER_COUNTS)
        if storage:
            self._add(tensor.untyped_storage()._cdata + _AFTER_COUNTS * _WORD, _DATA_POINTER)
        elif record := _word(tensor._cdata, autograd):
            self._add(record + needs_gradient * _WORD, 1)

    def holds(self) -> bool:
        spans, count = self._spans.buffer_info()
        return bool(_unchanged(spans, count // 2, self._words.buffer_info()[0]))

    def _add_object(self, instance: object, base: type) -> None:
        """From its class, which follows its count of references, to the end of base's fields."""
        self._add(id(instance) + _WORD, base.__basicsize__ // _WORD - 1)

    def _add(self, address: int, words: int) -> None:
        self._spans.extend((address, words))
        self._words.frombytes(ctypes.string_at(address, words * _WORD))


def can_watch(tensor: Tensor) -> bool:
    is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout is torch.strided
    return is_plain and not tensor.is_nested and tensor.dim() <= _MOST_RANK


def _word(address: int, index: int) -> int:
    return ctypes.c_uint64.from_address(address + index * _WORD).value


@functools.cache
def _dict_slot() -> Callable[[object], int]:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
    return prototype(("_PyObject_GetDictPtr", ctypes.pythonapi))


@functools.cache
def _tensor_fields() -> tuple[int, int, int]:
    """In words: the length of a tensor's record, where that points to autograd's, and where in the
    latter requires_grad lies. Raises StopIteration if one cannot be found."""
    plain, tensor = (torch.zeros(2, dtype=torch.float32, device="cpu") for _ in range(2))
    keys = torch._C._dispatch_keys(tensor).raw_repr()  # the last field
    words = next(i + 1 for i in range(_MOST_WORDS) if _word(tensor._cdata, i) == keys)
    tensor.requires_grad_()
    autograd = next(
        i for i in range(words) if _word(tensor._cdata, i) and not _word(plain._cdata, i)
    )
    record = _word(tensor._cdata, autograd)

    def follows_the_flag(index: int) -> bool:
        before = _word(record, index)
        tensor.requires_grad_(not tensor.requires_grad)
        return _word(record, index) != before

    return words, autograd, next(filter(follows_the_flag, range(_MOST_WORDS)))


_CHANGES: list[Callable[[Any], object]] = [
    lambda m: setattr(m, "training", False),
    lambda m: setattr(m, "__class__", nn.Identity),
    lambda m: setattr(m, "__dict__", dict(vars(m))),
    lambda m: m.register_forward_hook(print),
    lambda m: setattr(m.w, "__class__", Tensor),
    lambda m: m.w.requires_grad_(False),
    lambda m: setattr(m.w, "data", m.w.data.mT),
    lambda m: setattr(m.w, "data", m.w.data[:1]),
    lambda m: setattr(m.w, "data", m.w.data.clone()),
    lambda m: torch.utils.swap_tensors(m.w, nn.Parameter(m.w.data)),  # type: ignore[no-untyped-call]
    lambda m: m.w.data_ptr(),
]


@functools.cache
def works() -> bool:
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 13):
        return False  # from there on, not every write gives a dict a new version
    try:
        with torch.inference_mode(False):
            return all(map(_is_seen, _CHANGES))
    except (AttributeError, RuntimeError, StopIteration):
        return False


def _is_seen(change: Callable[[Any], object]) -> bool:
    module, watch = nn.Module(), Watch()
    module.w = w = nn.Parameter(torch.zeros(2, 2, dtype=torch.float32, device="cpu"))
    w.detach()._lazy_clone()
    watch.add_module(module)
    watch.add_dict(vars(module))
    watch.add_dict(module._forward_hooks)
    watch.add_tensor(w)
    watch.add_tensor(w, storage=True)
    held = watch.holds()
    change(module)
    return held and not watch.holds()
