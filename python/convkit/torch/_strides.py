"""How a tensor of [batch, channels, size...] lies in memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from convkit._layer import Geometry

SYMBOLS = torch.SymInt, torch.SymFloat, torch.SymBool
_DW_FOLLOWS_W = ("Slow2d", "SlowTranspose2d")  # PyTorch's back ends that lay dw out by w alone


def address_of(tensor: Tensor) -> int:
    """For reading. data_ptr() counts as a write, after which packed weights are made again."""
    start: int = torch._C._data_address(tensor)  # type: ignore[attr-defined]
    offset = tensor.storage_offset()
    return start + int(offset) * tensor.element_size() if offset else start


def dense_strides(shape: Sequence[int], channels_last: bool, pixel: int = 0) -> tuple[int, ...]:
    """With the channels last, `pixel` floats may lie between two pixels, if it is not 0."""
    inner_first = [*range(len(shape) - 1, 1, -1), 0]
    inner_first.insert(0 if channels_last else -1, 1)
    strides = [0] * len(shape)
    step: Any = 1  # a symbol, while compiling
    for axis in inner_first:
        strides[axis] = step
        step *= pixel if axis == 1 and pixel else torch.sym_max(shape[axis], 1)
    return tuple(strides)


def lies_as(shape: Sequence[int], strides: Sequence[int], wanted: Sequence[int]) -> bool:
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, wanted, strict=True))


def strides_for(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """Of a dense tensor whose axes lie in this order, from the outermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return tuple(strides)


def dense_order(value: Any) -> tuple[int, ...] | None:
    """That order, for a tensor or a graph's record of one; None for anything else."""
    if not isinstance(value, Tensor) or value.layout is not torch.strided:
        return None
    shape, strides = examples(value.shape), examples(value.stride())
    if None in shape + strides:
        return None
    order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))
    return tuple(order) if lies_as(shape, strides, strides_for(shape, order)) else None


def examples(sizes: Any) -> list[Any]:
    """A symbol's value in the call that was captured; None if it depends on the data."""
    return [size.node.hint if isinstance(size, SYMBOLS) else size for size in sizes]


def pixel_stride(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Of a channels_last tensor or a slice of its channels; 0 for any other."""
    steps = [strides[axis] for axis in (*range(len(shape) - 1, 1, -1), 0) if shape[axis] != 1]
    pixel = max(steps[0] if steps else 0, shape[1])
    return pixel if lies_as(shape, strides, dense_strides(shape, True, pixel)) else 0


def with_channels_last(tensor: Tensor) -> Tensor:
    """Dense, and copied only if need be. PyTorch has no such memory format in 1-D."""
    if tensor.dim() == 4:
        return tensor.contiguous(memory_format=torch.channels_last)
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


class Layouts(NamedTuple):
    """Which of a layer's results have their channels last."""

    activations: bool  # y and dx
    weights: bool  # dw


def pytorchs_layouts(x: Tensor, w: Tensor, g: Geometry) -> Layouts:
    """Those of PyTorch's own convolution, on which code that calls .view() depends.

    It puts the channels last if an operand's strides suggest that, and if the back end that it
    picks has that layout. The one for small 3-D layers has not.
    """
    if x.dim() == 3:  # it runs in 2-D, on a contiguous x
        x2, w2 = (x if x.is_contiguous() else x.new_empty(x.shape)).unsqueeze(2), w.unsqueeze(2)
    else:
        x2, w2 = x, w
    if not (_suggests_channels_last(x2) or _suggests_channels_last(w2)):
        return Layouts(False, False)
    backend = torch._C._select_conv_backend(
        x, w, None, g.stride, g.pad_after, g.dilation, g.transposed, g.output_padding, g.groups
    )
    layout = torch._C._conv_determine_backend_memory_format(x2, w2, backend)
    if layout == torch.contiguous_format:
        return Layouts(False, False)
    # The back end converts the operands and looks again, which sizes of 1 can make ambiguous.
    x_last, w_last = (
        _suggests_channels_last(t)
        if t.is_contiguous(memory_format=layout)
        else math.prod(t.shape[1:]) > 1
        for t in (x2, w2)
    )
    return Layouts(x_last or w_last, w_last or (x_last and backend.name not in _DW_FOLLOWS_W))


def _suggests_channels_last(tensor: Tensor) -> bool:
    return suggest_memory_format(tensor) != torch.contiguous_format
