"""ONNX's operators as convkit's layers, in the fields that one would type."""

import math
from collections.abc import Sequence
from typing import Any

from .definitions import AUTO_PADS, same_pads, transposed_pads
from .tensors import RefusalError, Shape, Tensor, spelled, text

Fields = dict[str, int | Sequence[int]]


class SkipError(Exception):
    """The operation is valid, but it is no layer of ours. The message says why."""


def _per_axis(attributes: dict[str, Any], name: str, length: int, least: int) -> list[int]:
    values = attributes.get(name) or [least] * length
    if not isinstance(values, list) or len(values) != length:
        raise RefusalError(f"{name} ({values}) must have {length} numbers")
    if min(values) < least:
        raise (RefusalError if least else SkipError)(f"{name} ({spelled(values)}) is under {least}")
    return values


def convolution(x: Shape, w: Shape, attributes: dict[str, Any], transposed: bool) -> Fields:
    """x is N, C, sizes. w is out, in / groups, kernel; if transposed, in, out / groups, kernel."""
    rank, size, kernel = len(x) - 2, x[2:], w[2:]
    groups = attributes.get("group", 1)
    if rank < 1 or len(w) != len(x) or x[1] != (w[0] if transposed else w[1] * groups):
        raise RefusalError(f"its input ({spelled(x)}) does not fit its weights ({spelled(w)})")
    if tuple(attributes.get("kernel_shape") or kernel) != kernel:
        stated = spelled(attributes["kernel_shape"])
        raise RefusalError(f"kernel_shape ({stated}) is not that of its weights ({spelled(w)})")
    if rank > 3:
        raise SkipError(f"it is {rank}-D, and convkit has up to three dimensions")
    stride = _per_axis(attributes, "strides", rank, 1)
    dilation = _per_axis(attributes, "dilations", rank, 1)
    extra = _per_axis(attributes, "output_padding", rank, 0)
    mode = text(attributes.get("auto_pad") or "NOTSET")
    if mode not in AUTO_PADS:
        raise RefusalError(f"auto_pad ({mode}) must be one of {', '.join(AUTO_PADS)}")
    pads = _per_axis(attributes if mode == "NOTSET" else {}, "pads", 2 * rank, 0)

    axes = range(rank)
    reach = [dilation[i] * (kernel[i] - 1) + 1 for i in axes]
    if transposed and (mode.startswith("SAME") or attributes.get("output_shape")):
        output = attributes.get("output_shape")
        pads, extra = transposed_pads(size, reach, stride, extra, output, mode)
    elif mode.startswith("SAME"):
        pads = same_pads(size, reach, stride, mode)
    if any(extra[i] >= max(stride[i], dilation[i]) for i in axes):
        raise SkipError("its output is padded by as much as its stride")
    return {
        "batch": x[0],
        "in": x[1],
        "out": w[1] * groups if transposed else w[0],
        "groups": groups,
        "input": size,
        "kernel": kernel,
        "stride": stride,
        "dilation": dilation,
        "pad_before": pads[:rank],
        "pad_after": pads[rank:],
        "transposed": int(transposed),
        "output_padding": extra,
    }


def transposed_output(layer: dict[str, Any]) -> Shape:
    keys = ("input", "stride", "kernel", "dilation", "pad_before", "pad_after", "output_padding")
    axes = zip(*(layer[key] for key in keys), strict=True)
    sizes = [
        (size - 1) * stride + dilation * (kernel - 1) + 1 - before - after + extra
        for size, stride, kernel, dilation, before, after, extra in axes
    ]
    return (layer["batch"], layer["out"], *sizes)


def _pointwise(x: Shape, axis: int, weights: Shape, batch: int) -> Fields:
    """The weights are in by out, and sum over one axis of x. Its other axes are a row of pixels."""
    if not x or x[axis] != weights[0]:
        raise RefusalError(f"its input ({spelled(x)}) lacks its weights' {weights[0]} channels")
    pixels = math.prod(x) // x[axis]
    images = batch if pixels % batch == 0 else 1
    size = (1, pixels // images)
    return {"batch": images, "in": weights[0], "out": weights[1], "input": size, "kernel": 1}


def _product(a: Shape, b: Shape, weights_come_first: bool, batch: int) -> Fields:
    x, weights = (b, a) if weights_come_first else (a, b)
    if not weights or math.prod(weights[:-2]) != 1:
        raise SkipError("its weights are a stack of matrices")
    if len(weights) == 1:
        matrix = (weights[0], 1)
    else:
        matrix = (weights[-1], weights[-2]) if weights_come_first else (weights[-2], weights[-1])
    return _pointwise(x, -2 if weights_come_first and len(x) > 1 else -1, matrix, batch)


def _turned(shape: Shape, is_transposed: bool) -> Shape:
    return (*shape[:-2], *reversed(shape[-2:])) if is_transposed else shape


def linear(a: Tensor, b: Tensor, attributes: dict[str, Any], batch: int) -> Fields:
    """Gemm or MatMul. The second operand is the weights, unless only the first is constant."""
    if attributes.get("transBatchA") or attributes.get("transBatchB"):
        raise SkipError("it transposes a stack of matrices")
    first = _turned(a.shape or (), attributes.get("transA", False))
    second = _turned(b.shape or (), attributes.get("transB", False))
    return _product(first, second, a.is_constant and not b.is_constant, batch)


def typed(fields: Fields) -> str:
    return ",".join(
        f"{key}={spelled(value) if isinstance(value, Sequence) else value}"
        for key, value in fields.items()
    )
