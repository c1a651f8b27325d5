"""The nets that are kept between calls, with their packed weights.

A net serves one size of input and one state of the weights. For any other it is built again, like
an earlier net, whose packed weights it shares wherever they are still right.

    Keeper   of a graph: a Shelf for each set of weights that it has been called with
    Shelf    a Rack for each of the graph's runs; it goes when those weights change or go
    Rack     a net for each size of the run's inputs
"""

import threading
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.autograd import profiler

from convkit._library import InvalidError, UnsupportedError
from convkit.torch import _changes, _watch
from convkit.torch._building import Builder, TensorNet
from convkit.torch._serving import is_plain
from convkit.torch._stages import Pass, passes_of
from convkit.torch._state import HeldTuning, tick
from convkit.torch._strides import address_of

_MOST_SIZES = 64  # in one rack
# Packing costs several calls. After so many in a row on weights that were packed for another size,
# a size gets its own. The number then doubles, so that sizes which take turns soon stop that.
_PATIENCE = 16
_MOST_CHANGES = 3  # in a row, after which a tensor that is no parameter counts as an input

_place_of = getattr(Tensor, "const_data_ptr", address_of)  # the quicker, where PyTorch has it


class Run(Protocol):
    """Operations for one net. `weights` are all those of its shelf."""

    settings: object  # equal in two runs that pack the same weights in the same way
    reads: Sequence[int]  # which of the weights
    sources: dict[str, list[int]]  # of which of them each convolution, by name, makes its own

    def build(self, b: Builder, weights: Sequence[Tensor], inputs: Sequence[Any]) -> None: ...

    def without_net(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> Sequence[Tensor]: ...


class Left(NamedTuple):
    """An operation that stays with PyTorch."""

    name: str
    why: str


class RestlessError(Exception):
    """Holds the indices of tensors that change with every call, such as a recurrent state."""


class Options(NamedTuple):
    tuning: HeldTuning | None
    threads: int


class Packing(NamedTuple):
    net: TensorNet
    sizes: object  # of the inputs, for which its strategies were chosen
    lineage: object  # nets that may share packed weights have the same


@dataclass(eq=False)
class Built:
    net: TensorNet | None
    is_borrowed: bool = False  # its strategies are those of another size
    passes: list[Pass] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)  # the shape and strides of each tensor
    refusal: str = ""  # why there is no net
    used: int = 0


class Watched(NamedTuple):
    objects: list[int]  # the identities of a shelf's weights
    watch: _watch.Watch  # which holds while they stay marked, and where they are


class Rack:
    def __init__(self, work: Run, contents: frozenset[tuple[int, int]], options: Options) -> None:
        self.work, self.options = work, options
        self.contents = contents  # the address and the checksum of each of its weights
        self.packing: Packing | None = None
        self.last: Built | None = None
        self._nets: dict[tuple[Any, ...], Built] = {}
        self._streak, self._patience = 0, _PATIENCE
        self._lock = threading.Lock()

    def run(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> Sequence[Tensor]:
        key = tuple([(x.shape, x.stride()) if isinstance(x, Tensor) else x for x in inputs])
        built = self._nets.get(key)
        self._streak = self._streak + 1 if built is self.last else 0
        if built is None or (built.is_borrowed and self._streak >= self._patience):
            with self._lock:
                built = self._renew(key, built, weights, inputs)
        self.last, built.used = built, tick()
        if built.net is None:
            return self.work.without_net(weights, inputs)
        if not profiler._is_profiler_enabled:
            return built.net.run(inputs)
        with profiler.record_function("convkit::net"):
            return built.net.run(inputs)

    def borrow(self) -> None:
        """The packed weights of the rack that has the most of them."""
        others = [(r.packing, len(r.contents & self.contents)) for r in self._relatives()]
        shared = [(packing, count) for packing, count in others if packing and count]
        self.packing = max(shared, key=lambda pair: pair[1], default=(None,))[0]

    def covers(self, other: "Rack") -> bool:
        """Whether it could share all of the other's packed weights."""
        return self.work.settings == other.work.settings and self.contents >= other.contents

    def clear(self) -> None:
        self._nets, self.packing, self.last = {}, None, None

    def _relatives(self) -> list["Rack"]:
        return [r for shelf in shelves() for r in shelf.racks if r.options == self.options]

    def _renew(
        self, key: tuple[Any, ...], old: Built | None, weights: Sequence[Tensor], inputs: Any
    ) -> Built:
        if (newer := self._nets.get(key)) and newer is not old:  # another thread was quicker
            return newer
        if old is not None:
            self._patience *= 2
            for rack in self._relatives():
                if rack.covers(self) and self.covers(rack):
                    rack.clear()
        elif self.packing is None:
            self.borrow()
        built, nets = self._build(weights, inputs), dict(self._nets)
        if len(nets) >= _MOST_SIZES:
            del nets[min(nets, key=lambda size: nets[size].used)]
        self._nets, self._streak = nets | {key: built}, 0
        return built

    def _build(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> Built:
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        sizes, like = [x.shape for x in tensors], self.packing
        builder = Builder(self.options.tuning)
        try:
            with torch.no_grad():
                self.work.build(builder, weights, inputs)
            net = builder.finish(like and like.net)
        except (InvalidError, UnsupportedError) as error:
            return Built(None, refusal=str(error))
        self.packing = like._replace(net=net) if like else Packing(net, sizes, object())
        passes = passes_of(net.net)
        net.net.steps.clear()
        return Built(net, like is not None and like.sizes != sizes, passes, _layouts(tensors))


class Shelf:
    def __init__(
        self, parts: Sequence[Run | Left], weights: Sequence[Tensor], state: "_State"
    ) -> None:
        self.parts, self.state = parts, state
        self.marking: object = None  # as of the last time that the state was found true
        self.compared: set[int] = set()  # the indices of the weights that had no mark then
        self.watched: Watched | None = None
        self.calls = self.used = 0
        self.is_discarded = False
        contents = [*zip(state.places, state.checksums, strict=True)]
        self.racks = [
            Rack(part, frozenset(contents[i] for i in part.reads), state.options)
            for part in parts
            if not isinstance(part, Left)
        ]
        self._checksums = dict(contents)
        self._indices = {place: index for index, place in enumerate(state.places)}
        self._anchor = None
        if weights:  # the largest stands for all, so that replacing another does not pack them all
            largest, shelf = max(weights, key=Tensor.numel), weakref.ref(self)
            self._anchor = weakref.ref(largest.untyped_storage(), lambda _: _discard(shelf()))

    def is_current(self) -> bool:
        """Given that its weights are marked."""
        is_true = self.marking is _changes.last_marking()
        return is_true and self.state.options.threads == torch.get_num_threads()

    def rerun(self, watched: Watched, inputs: Sequence[Tensor]) -> Tensor | None:
        """Its first rack's last net, if that still suits these inputs and the weights which were
        `watched`. The caller answers for those being alive."""
        built = self.racks[0].last
        if not (built and built.net and self.watched is watched and watched.watch.holds()):
            return None
        if built.is_borrowed or built.inputs != _layouts(inputs) or not self.is_current():
            return None
        self.calls, self.used = self.calls + 1, tick()
        return None if profiler._is_profiler_enabled else built.net.run(inputs)[0]

    def holds(self, tensor: Tensor) -> bool:
        return self.index_of(tensor) is not None

    def index_of(self, tensor: Tensor) -> int | None:
        """Among its weights."""
        if not is_plain(tensor) or is_functorch_wrapped_tensor(tensor):
            return None
        index = self._indices.get(_place_of(tensor))
        is_same = index is not None and self.state.storages[index]() is tensor.untyped_storage()
        return index if is_same else None

    def outdates(self, other: "Shelf") -> bool:
        """Whether that has weights which have changed or gone."""
        ours, theirs = self._checksums, other._checksums
        changed = any(ours[place] != theirs[place] for place in ours.keys() & theirs.keys())
        return changed or not all(storage() is not None for storage in other.state.storages)


class _State(NamedTuple):
    places: tuple[int, ...]
    storages: list[weakref.ref[torch.UntypedStorage]]
    checksums: list[int]
    options: Options


class Keeper:
    """The shapes, strides and types of the weights must be the same in every call."""

    def __init__(self, parts: Sequence[Run | Left], tuning: HeldTuning | None) -> None:
        self._parts, self._tuning = parts, tuning
        self._shelves: dict[tuple[int, ...], Shelf] = {}
        self._newest: Shelf | None = None
        self._changes = 0
        self._lock = threading.Lock()

    def shelf_for(self, weights: Sequence[Tensor]) -> Shelf:
        """Raises RestlessError."""
        objects = [*map(id, weights)]
        for shelf in self._shelves.values():
            watched = shelf.watched
            if (
                watched
                and watched.objects == objects
                and watched.watch.holds()
                and shelf.is_current()
            ):
                break
        else:
            shelf = self._look_up(weights)
        shelf.calls, shelf.used = shelf.calls + 1, tick()
        return shelf

    def _look_up(self, weights: Sequence[Tensor]) -> Shelf:
        places = tuple(map(_place_of, weights))
        shelf = self._shelves.get(places)
        if shelf and shelf.is_current() and not shelf.watched:
            shelf.watched = _watched(weights)
        if shelf and all(map(_changes.is_marked, weights)) and shelf.is_current():
            return shelf
        with self._lock:
            return self._check(places, weights)

    def _check(self, places: tuple[int, ...], weights: Sequence[Tensor]) -> Shelf:
        marking, checksums = _changes.last_marking(), [*map(_changes.checksum_of, weights)]
        storages = [weakref.ref(w.untyped_storage()) for w in weights]
        state = _State(places, storages, checksums, Options(self._tuning, torch.get_num_threads()))
        if not (shelf := self._shelves.get(places)) or shelf.is_discarded or shelf.state != state:
            self._count_change(weights, checksums)
            shelf = self._newest = _stocked(Shelf(self._parts, weights, state))
            _discard(self._shelves.get(places))
            kept = {key: s for key, s in self._shelves.items() if not s.is_discarded}
            self._shelves = kept | {places: shelf}
        shelf.watched, shelf.marking = None, marking
        shelf.compared = {i for i, w in enumerate(weights) if not _changes.is_marked(w)}
        return shelf

    def _count_change(self, weights: Sequence[Tensor], checksums: list[int]) -> None:
        """Building nets for every call would be far slower than having none."""
        last = self._newest
        before = last.state.checksums if last and last.calls == 1 else checksums
        changed = {i for i, checksum in enumerate(checksums) if checksum != before[i]}
        learns = any(isinstance(weights[i], torch.nn.Parameter) for i in changed)
        self._changes = self._changes + 1 if changed and not learns else 0
        if self._changes >= _MOST_CHANGES:
            self._changes, self._newest = 0, None
            raise RestlessError(changed)


def _watched(weights: Sequence[Tensor]) -> Watched | None:
    if not (_watch.works() and all(_changes.is_marked(w) and _watch.can_watch(w) for w in weights)):
        return None
    watch = _watch.Watch()
    for tensor in weights:
        watch.add_tensor(tensor, storage=True)
    return Watched([*map(id, weights)], watch) if all(map(_changes.is_marked, weights)) else None


def _layouts(tensors: Sequence[Tensor]) -> list[Any]:
    return [(x.shape, x.stride()) for x in tensors]


_shelves: set[weakref.ref[Shelf]] = set()  # unlike a WeakSet, it can be copied while threads add


def shelves() -> list[Shelf]:
    found = (reference() for reference in _shelves.copy())
    return [shelf for shelf in found if shelf and not shelf.is_discarded]


def shelves_of(tensors: Iterable[Tensor]) -> list[Shelf]:
    """Those that hold any of them."""
    tensors = list(tensors)
    return [shelf for shelf in shelves() if any(map(shelf.holds, tensors))]


def release(tensors: Iterable[Tensor]) -> None:
    """Frees every net that was built from any of them."""
    for shelf in shelves_of(tensors):
        _discard(shelf)


def packed_bytes(racks: Sequence[Rack]) -> int:
    """A net counts in full, unless a relative has all its weights too."""
    counted: list[tuple[Rack, Packing]] = []
    for rack in sorted(racks, key=lambda r: -len(r.contents)):
        if (packing := rack.packing) and not any(
            p.lineage is packing.lineage and r.covers(rack) for r, p in counted
        ):
            counted.append((rack, packing))
    return sum(packing.net.net.weight_bytes for _, packing in counted)


def _stocked(shelf: Shelf) -> Shelf:
    """With what is still of use on the shelves that it outdates."""
    for rack in shelf.racks:
        rack.borrow()
    for other in filter(shelf.outdates, shelves()):
        _discard(other)
    _shelves.add(weakref.ref(shelf, _shelves.discard))
    return shelf


def _discard(shelf: Shelf | None) -> None:
    if shelf is not None:
        shelf.is_discarded, shelf.marking = True, None
        for rack in shelf.racks:
            rack.clear()
