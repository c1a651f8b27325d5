"""From the shapes of x and w, and the arguments of a call, to a checked cvk_conv_desc."""

import ctypes
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from convkit._library import Desc, InvalidError, check, int64, library

Axes = tuple[int, ...]
Clamp = tuple[float, float]
NO_CLAMP = (-math.inf, math.inf)


class Geometry(NamedTuple):
    """What the shapes of a layer's tensors leave open."""

    stride: Axes
    pad_before: Axes
    pad_after: Axes
    dilation: Axes
    transposed: bool
    output_padding: Axes
    groups: int

    def channels(self, filters: int, depth: int) -> tuple[int, int]:
        """The channels in and out, for weights of so many filters, each so many channels deep."""
        if self.transposed:
            return filters, depth * self.groups
        return depth * self.groups, filters


def per_axis(name: str, value: int | Sequence[int], rank: int) -> Axes:
    """One integer for each axis, from that many or from one."""
    if type(value) is int:
        return (value,) * rank
    try:
        # Under torch.compile, a test of the type costs less on each call than hasattr.
        has_length = type(value) is tuple or hasattr(value, "__len__")
        values: tuple[Any, ...] = tuple(value) if has_length else (value,)  # type: ignore[arg-type]
        numbers = tuple([operator.index(number) for number in values])
    except TypeError:
        raise TypeError(f"{name} must be an integer or a sequence of them, not {value!r}") from None
    if len(numbers) not in (1, rank):
        raise InvalidError(f"{name} {numbers} must have one entry, or {rank}: one for each axis")
    return numbers * rank if len(numbers) == 1 else numbers


def check_channels(x: Sequence[int], w: Sequence[int], geometry: Geometry) -> None:
    """The shapes have their channels first, as PyTorch gives them."""
    if geometry.groups < 1:
        raise InvalidError(f"groups ({geometry.groups}) must be at least 1")
    expected, _ = geometry.channels(w[0], w[1])
    if x[1] != expected:
        raise InvalidError(
            f"the input has {x[1]} channels, but with groups={geometry.groups} the weights "
            f"take {expected}"
        )


def describe(
    x: Sequence[int], w: Sequence[int], geometry: Geometry, clamp: Clamp = NO_CLAMP
) -> Desc:
    """The shapes have their channels first. The library checks what this does not."""
    if not 3 <= len(w) <= 5:
        raise InvalidError(f"the weights have {len(w)} dimensions, and must have 3, 4 or 5")
    if len(x) != len(w):
        raise InvalidError(f"the input has {len(x)} dimensions, and the weights have {len(w)}")
    check_channels(x, w, geometry)
    desc = Desc(ctypes.sizeof(Desc), rank=len(w) - 2, transposed=geometry.transposed)
    desc.clamp_min, desc.clamp_max = clamp
    counts = {"batch": x[0], "groups": geometry.groups, "in_channels": x[1]}
    counts["out_channels"] = geometry.channels(w[0], w[1])[1]
    for name, count in counts.items():
        setattr(desc, name, int64(name, count))
    axes = {"input": x[2:], "kernel": w[2:]}
    for name in ("stride", "pad_before", "pad_after", "dilation", "output_padding"):
        axes[name] = getattr(geometry, name)
    for name, values in axes.items():
        setattr(desc, name, tuple(int64(name, n) for n in per_axis(name, values, desc.rank)))
    return desc


def output_size(desc: Desc) -> Axes:
    size = (ctypes.c_int64 * 3)()
    check(library.cvk_conv_output_size(ctypes.byref(desc), size))
    return tuple(size[: desc.rank])
