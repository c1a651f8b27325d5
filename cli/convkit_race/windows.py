"""ONNX's convolutions and poolings in NumPy, as a sum or a maximum over the kernel's taps.

Each takes a node's inputs by position and its attributes by name, and computes in its input's type.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from convkit_onnx.definitions import same_pads, transposed_pads

Sizes = Sequence[int]
Cut = tuple[Any, ...]  # an index into the spatial axes


class Window:
    def __init__(
        self,
        kernel_shape: Sizes,
        strides: Sizes = (),
        dilations: Sizes = (),
        pads: Sizes = (),
        auto_pad: str = "NOTSET",
    ) -> None:
        self.kernel, self.rank, self.auto_pad = kernel_shape, len(kernel_shape), auto_pad
        self.stride: Any = np.array(strides or [1] * self.rank)
        self.dilation: Any = np.array(dilations or [1] * self.rank)
        self.reach = (np.array(kernel_shape) - 1) * self.dilation + 1
        self.pads = pads or [0] * 2 * self.rank

    def taps(self, places: Sizes) -> Iterator[tuple[Cut, Cut]]:
        """Each tap's index in the kernel, and the pixels that it meets as the window takes so many
        places."""
        for tap in np.ndindex(*self.kernel):
            axes = zip(tap * self.dilation, places, self.stride, strict=True)
            yield (..., *tap), (..., *(slice(at, at + n * step, step) for at, n, step in axes))

    def views(
        self, x: Any, padding: float, ceil_mode: int = 0, beyond: float = 0
    ) -> Iterator[tuple[Cut, Any]]:
        """What each tap reads. With ceil_mode a last window may reach `beyond` the padding."""
        size, is_same = np.array(x.shape[2:]), self.auto_pad.startswith("SAME")
        pads = same_pads([*size], self.reach, self.stride, self.auto_pad) if is_same else self.pads
        before, after = np.reshape(pads, (2, -1))
        room = before + size + after - self.reach
        places = room // self.stride + 1
        if ceil_mode:
            places += (room % self.stride > 0) & (places * self.stride < before + size)
        x = _padded(x, before, after, padding)
        if ceil_mode:
            x = _padded(x, [0] * self.rank, self.stride, beyond)
        return ((tap, x[pixels]) for tap, pixels in self.taps(places))


def _padded(x: Any, before: Sizes, after: Sizes, value: float) -> Any:
    return np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=value)


def _mixed(x: Any, matrices: Any) -> Any:
    """Each pixel's channels, multiplied by the matrix of their group."""
    groups, _, channels = matrices.shape
    product = np.ascontiguousarray(matrices) @ x.reshape(len(x), groups, channels, -1)
    return product.reshape(len(x), -1, *x.shape[2:])


def by_channel(values: Any, x: Any) -> Any:
    return np.reshape(values, (-1, *[1] * (x.ndim - 2)))


def conv(
    x: Any, w: Any, bias: Any = None, *, group: int = 1, kernel_shape: Sizes = (), **window: Any
) -> Any:
    w = w.reshape(group, -1, *w.shape[1:])
    y = sum(_mixed(read, w[tap]) for tap, read in Window(w.shape[3:], **window).views(x, 0))
    return y if bias is None else y + by_channel(bias, x)


def conv_transpose(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    group: int = 1,
    kernel_shape: Sizes = (),
    output_padding: Sizes = (),
    output_shape: Sizes = (),
    **window: Any,
) -> Any:
    w = w.reshape(group, -1, *w.shape[1:]).swapaxes(1, 2)
    own, size = Window(w.shape[3:], **window), x.shape[2:]
    pads, extra = own.pads, output_padding or [0] * own.rank
    if output_shape or own.auto_pad.startswith("SAME"):
        pads, extra = transposed_pads(
            size, own.reach, own.stride, extra, output_shape, own.auto_pad
        )
    whole = (np.array(size) - 1) * own.stride + own.reach + extra
    y: Any = np.zeros((len(x), group * w.shape[1], *whole), x.dtype)
    for tap, pixels in own.taps(size):
        y[pixels] += _mixed(x, w[tap])
    y = y[(..., *map(slice, pads[: own.rank], whole - pads[own.rank :]))]
    return y if bias is None else y + by_channel(bias, x)


def max_pool(x: Any, *, ceil_mode: int = 0, storage_order: int = 0, **window: Any) -> Any:
    views = Window(**window).views(x, -np.inf, ceil_mode, beyond=-np.inf)
    return functools.reduce(np.maximum, (read for _, read in views))


def average_pool(x: Any, *, ceil_mode: int = 0, count_include_pad: int = 0, **window: Any) -> Any:
    def sums(values: Any, padding: float) -> Any:
        return sum(read for _, read in Window(**window).views(values, padding, ceil_mode))

    return sums(x, 0) / sums(np.ones_like(x[:1, :1]), count_include_pad)
