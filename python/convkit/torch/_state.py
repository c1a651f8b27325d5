"""What a layer remembers between calls."""

import itertools
import os
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from convkit._library import Tuning

tick = itertools.count(1).__next__  # orders calls, so that the summary can tell of the last


class HeldTuning(Tuning):
    """A copy of a model keeps its tuning. A saved model does not, for it suits only one CPU."""

    def __deepcopy__(self, memo: object) -> "HeldTuning":
        return self

    def __reduce__(self) -> Any:
        return type(None), ()


_tunings: WeakValueDictionary[bytes, HeldTuning] = WeakValueDictionary()


def tuning_at(path: str | os.PathLike[str] | None) -> HeldTuning | None:
    """Equal files give one object, since only nets with the same tuning share packed weights."""
    if path is None:
        return None
    tuning = HeldTuning(path)
    return _tunings.setdefault(Path(path).read_bytes(), tuning)


class State:
    """Only the arguments are saved or copied with the layer."""

    def __init__(self, inference: bool = False, tuning: HeldTuning | None = None) -> None:
        self.inference, self.tuning = inference, tuning
        self.reached = 0  # the tick of its last call; a subclass may convolve in a way of its own
        self.refusal: str | None = None  # why the last call stayed with PyTorch
        self.arithmetic: str | None = None  # of the last call, if it went straight to the kernel
        self.alone: Any = None  # what _alone.py keeps, for calls outside any graph

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self.inference, self.tuning)
