"""Telling whether a tensor's values have changed, at next to no cost.

A tensor's version misses writes through .data, fused optimisers, NumPy and other processes. But
PyTorch can mark a storage as copy-on-write, and takes the mark off as soon as anything asks for a
pointer to write through. While the mark holds, nothing has changed, and a checksum stays true.

That is unless someone had a pointer already: a NumPy array, a DLPack capsule, or an operation in
another thread. Each of them holds the storage, so we mark only one whose holders we know. Shared
and borrowed memory cannot be marked at all. Without a mark, the checksum is taken again each time.
"""

import ctypes
import gc
import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from convkit._net import checksum
from convkit.torch._strides import address_of

is_marked = torch._C._is_cow_tensor
_markings = [object()]


def last_marking() -> object:
    """A new object whenever a mark is put on, since that hides earlier writes."""
    return _markings[0]


class _Storage:
    def __init__(self) -> None:
        self.checksums: dict[tuple[Any, ...], int] = {}  # by the tensor's place in it
        self.lock, self.markable = threading.Lock(), True

    def mark(self, tensor: Tensor, holders: int) -> bool:
        """If just so many tensors hold the storage, of which none has given out a pointer."""
        if is_marked(tensor):
            return True
        self.checksums.clear()
        if self.markable and _has_holders(tensor, holders):
            _markings[0] = object()
            try:
                tensor.detach()._lazy_clone()  # the mark outlives the clone
            except RuntimeError:
                self.markable = False
        return is_marked(tensor)


_storages: WeakKeyDictionary[torch.UntypedStorage, _Storage] = WeakKeyDictionary()


def _record(tensor: Tensor) -> _Storage:
    storage = tensor.untyped_storage()
    return _storages.get(storage) or _storages.setdefault(storage, _Storage())


def checksum_of(tensor: Tensor) -> int:
    """Of its present values. It marks the tensor if it can."""
    storage, place = _record(tensor), (tensor.storage_offset(), tensor.shape, tensor.stride())
    with storage.lock:
        if not storage.mark(tensor, holders=1):
            return _checksum(tensor)
        if place not in storage.checksums:
            storage.checksums[place] = _checksum(tensor)
        return storage.checksums[place]


def mark_despite_aliases(tensors: Sequence[Tensor]) -> None:
    """Another tensor on the same storage, as in a state_dict, takes the mark off when it writes.
    But finding those takes a walk over all of Python's objects, too slow for every call."""
    # NumPy leaves a storage that it has seen unable to resize, and DLPack adds to a use count.
    shared = [t for t in tensors if not _mark(t, 1) and t.untyped_storage().resizable()]
    if not shared:
        return
    kinds = Tensor, torch.nn.Parameter
    holders = Counter(
        t.untyped_storage()
        for t in gc.get_referrers(*kinds)
        if type(t) in kinds and torch._C._has_storage(t) and t._use_count() == 1
    )
    for tensor in shared:
        _mark(tensor, holders[tensor.untyped_storage()])


def _mark(tensor: Tensor, holders: int) -> bool:
    storage = _record(tensor)
    with storage.lock:
        return storage.mark(tensor, holders)


def _checksum(tensor: Tensor) -> int:
    """Of its memory, from the first element to the last."""
    reach = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    size = (reach + 1) * tensor.element_size() if tensor.numel() else 0
    return checksum((ctypes.c_char * size).from_address(address_of(tensor)))


def _has_holders(tensor: Tensor, count: int) -> bool:
    storage = tensor.untyped_storage()  # this object counts as a holder too
    return tensor._use_count() == 1 and torch._C._storage_Use_Count(storage._cdata) == count + 1
