"""Where ONNX's shape rules differ from what ONNX Runtime computes, and so from the real network.

With these, a model is read the same whether or not ONNX Runtime is installed. Each takes a node's
attributes and inputs, and gives the shape of its outputs, or None to leave ONNX's.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .layers import SkipError, convolution, transposed_output
from .tensors import Array, NoRuleError, RefusalError, Shape, Tensor

Attributes = dict[str, Any]
Inputs = Sequence[Tensor | None]


def _shape(inputs: Inputs, index: int) -> Shape:
    tensor = inputs[index]
    return (tensor.shape if tensor else None) or ()


def _value(inputs: Inputs, index: int) -> Array | None:
    tensor = inputs[index] if index < len(inputs) else None
    return tensor.value if tensor else None


def _pooling(attributes: Attributes, inputs: Inputs) -> Shape:
    """Under ceil_mode, ONNX counts a last window that starts in the padding."""
    x, kernel = _shape(inputs, 0), attributes["kernel_shape"]
    rank, mode = len(kernel), attributes.get("auto_pad", b"")
    strides = attributes.get("strides") or [1] * rank
    dilations = attributes.get("dilations") or [1] * rank
    if mode.startswith(b"SAME") and max(dilations) > 1:
        raise NoRuleError("ONNX and ONNX Runtime disagree on auto_pad with dilations")
    pads = (mode != b"VALID" and attributes.get("pads")) or [0] * 2 * rank
    sizes = []
    for i, size in enumerate(x[2:]):
        starts = math.ceil((pads[i] + size) / strides[i])  # before the padding after
        steps = (pads[i] + size + pads[rank + i] - dilations[i] * (kernel[i] - 1) - 1) / strides[i]
        if mode.startswith(b"SAME"):
            sizes.append(starts)
        elif attributes.get("ceil_mode"):
            sizes.append(min(math.ceil(steps) + 1, starts))
        else:
            sizes.append(int(steps) + 1)
    return (*x[:2], *sizes)


def _transposed(attributes: Attributes, inputs: Inputs) -> Shape | None:
    """ONNX adds output_padding to SAME, and drops axes that output_shape makes smaller."""
    try:
        return transposed_output(
            convolution(_shape(inputs, 0), _shape(inputs, 1), attributes, True)
        )
    except (SkipError, RefusalError):
        return None  # The layer itself is reported.


def _resize(attributes: Attributes, inputs: Inputs) -> Shape | None:
    """ONNX multiplies in double, where 60 times the float 0.7 falls short of 42."""
    scales, x = _value(inputs, 1 if len(inputs) == 2 else 2), list(_shape(inputs, 0))
    if scales is None or scales.size == 0:
        return None
    for axis, scale in zip(attributes.get("axes", range(len(x))), scales, strict=False):
        x[axis] = int(np.float32(x[axis]) * scale)
    return tuple(x)


def _range(_: Attributes, inputs: Inputs) -> Shape | None:
    """Here it is ONNX that rounds to float."""
    start, limit, step = (_value(inputs, i) for i in range(3))
    if start is None or limit is None or step is None or step.dtype.kind != "f" or step == 0:
        return None
    return (max(0, math.ceil((limit.item() - start.item()) / step.item())),)


def _squeeze(_: Attributes, inputs: Inputs) -> Shape | None:
    """An empty list of axes stands for all."""
    axes = _value(inputs, 1)
    if axes is None or axes.size > 0:
        return None
    return tuple(size for size in _shape(inputs, 0) if size != 1)


def _slice(_: Attributes, inputs: Inputs) -> None:
    ends, steps = _value(inputs, 2), _value(inputs, 4)
    if ends is not None and steps is not None and ((ends >= 2**31 - 1) & (steps < 0)).any():
        raise NoRuleError("ONNX and ONNX Runtime disagree on stepping back to the largest integer")


CORRECTIONS: dict[str, Callable[[Attributes, Inputs], Shape | None]] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pooling),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "ConvTranspose": _transposed,
    "Range": _range,
    "Slice": _slice,
    "Squeeze": _squeeze,
}
