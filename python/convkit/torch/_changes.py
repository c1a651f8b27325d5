"""Remembering something about a tensor for just as long as its values stay the same.

A tensor's version misses writes through .data, fused optimisers, NumPy and other processes. But
PyTorch can mark a storage as copy-on-write, and takes the mark off as soon as anything asks for a
pointer to write through. While the mark holds, nothing has changed.

That is unless someone had a pointer already: a NumPy array, a DLPack capsule, or an operation in
another thread. Each of them holds the storage, so we mark only one whose holders we know. Shared
and borrowed memory cannot be marked at all. Without a mark we keep a copy, and compare the bytes.
"""

import ctypes
import gc
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from convkit.torch._strides import address_of

Memo = TypeVar("Memo")

_data_address = torch._C._data_address  # type: ignore[attr-defined]
_is_marked = torch._C._is_cow_tensor
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t
_markings = [object()]  # replaced whenever a mark is put on, since that hides earlier writes


@dataclass
class Record:
    memo: Any
    copy: bytes | None = None  # of the tensor's memory, unless the mark vouches for it


class _Storage:
    def __init__(self) -> None:
        self.records: dict[tuple[Any, ...], Record] = {}  # by the tensor's place in it
        self.lock, self.markable = threading.Lock(), True

    def check(self, tensor: Tensor, make: Callable[[], Any]) -> Record:
        is_marked = self.mark(tensor, holders=1)
        record = self.records.get(_place(tensor))
        if record is None or (record.copy is not None and _differs(record.copy, tensor)):
            record = self.records[_place(tensor)] = Record(make())
        if is_marked:
            record.copy = None
        elif record.copy is None:
            record.copy = contents(tensor)
        return record

    def mark(self, tensor: Tensor, holders: int) -> bool:
        """If just so many tensors hold the storage, of which none has given out a pointer."""
        if _is_marked(tensor):
            return True
        self.records = {k: r for k, r in self.records.items() if r.copy is not None}
        if self.markable and _has_holders(tensor, holders):
            _markings[0] = object()
            try:
                tensor.detach()._lazy_clone()  # the mark outlives the clone
            except RuntimeError:
                self.markable = False
        return _is_marked(tensor)


_storages: WeakKeyDictionary[torch.UntypedStorage, _Storage] = WeakKeyDictionary()


def memo_of(tensor: Tensor, make: Callable[[], Memo]) -> Memo:
    """What `make` gave for the tensor's present values. It must not refer to the tensor."""
    record = last_record(tensor)
    if record is None or record.copy is not None or not _is_marked(tensor):
        storage = _storages.setdefault(tensor.untyped_storage(), _Storage())
        with storage.lock:
            record = storage.check(tensor, make)
    memo: Memo = record.memo
    return memo


def mark_despite_aliases(tensors: Sequence[Tensor]) -> None:
    """Another tensor on the same storage, as in a state_dict, takes the mark off when it writes.
    But finding those takes a walk over all of Python's objects, too slow for every call."""
    # NumPy leaves a storage that it has seen unable to resize, and DLPack adds to a use count.
    shared = [t for t in tensors if not _is_marked(t) and t.untyped_storage().resizable()]
    if not shared:
        return
    kinds = Tensor, torch.nn.Parameter
    holders = Counter(
        t.untyped_storage()
        for t in gc.get_referrers(*kinds)
        if type(t) in kinds and torch._C._has_storage(t) and t._use_count() == 1
    )
    for tensor in shared:
        storage = _storages.setdefault(tensor.untyped_storage(), _Storage())
        with storage.lock:
            storage.mark(tensor, holders[tensor.untyped_storage()])


class Stamper:
    """A quick check of many tensors at once."""

    def __init__(self) -> None:
        self._last: list[Any] = []

    def stamp(self, tensors: Sequence[Tensor], *settings: object) -> object:
        """The same object as the last time, if the values and settings are surely the same.
        Shapes and strides count only if they are among the settings."""
        if not all(map(_is_marked, tensors)):
            return object()
        places = *map(_data_address, tensors), *map(Tensor.storage_offset, tensors)
        now, last = [_markings[0], settings, places], self._last
        if now == last:
            return last
        self._last = now
        return now


def last_record(tensor: Tensor) -> Record | None:
    """The values may have changed since."""
    storage = _storages.get(tensor.untyped_storage())
    return None if storage is None else storage.records.get(_place(tensor))


def forget(tensor: Tensor) -> None:
    if _storages.pop(tensor.untyped_storage(), None):
        tensor.data_ptr()  # takes the mark off


def contents(tensor: Tensor) -> bytes:
    """Its memory, from the first element to the last."""
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return ctypes.string_at(address_of(tensor), (reach + 1) * tensor.element_size())


def _place(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _differs(copy: bytes, tensor: Tensor) -> bool:
    return bool(_memcmp(copy, address_of(tensor), len(copy)))


def _has_holders(tensor: Tensor, count: int) -> bool:
    storage = tensor.untyped_storage()  # this object counts as a holder too
    return tensor._use_count() == 1 and torch._C._storage_Use_Count(storage._cdata) == count + 1
