"""ONNX's operators as the executor's steps.

As in _definitions.py, a rule takes a node's inputs by position and its attributes by name. Its
inputs of float32 are values, and np.asarray() gives the data of any that must be constant. It
raises UnsupportedError for what it leaves to ONNX Runtime.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from convkit._library import UnsupportedError
from convkit.onnx._definitions import (
    AUTO_PADS,
    MOVES,
    along,
    integers,
    positive_axes,
    reduced_axes,
    same_pads,
    transposed_pads,
)
from convkit.onnx._patterns import Norm
from convkit.onnx._resize import resize, upsample
from convkit.onnx._values import ERF, Value, scalar

Rule = Callable[..., Any]
PerAxis = Sequence[int] | None

_EPSILON = float(np.float32(1e-5))  # ONNX's default
_OF_NOTHING = {"sum": 0, "largest": -math.inf, "mean": math.nan}
_MOST_PICKS = 16  # of a Gather, each of which becomes a slice


def _weights(w: Any) -> Any:
    """As a constant, or as one that the executor is to rearrange. None stays None."""
    source = w
    while source and source.kind in ("reshape", "transpose"):
        source = source.inputs[0]
    return w.recorder.value(np.asarray(w), w.name) if source and source.kind != "constant" else w


def _number(operand: Any) -> float:
    return float(np.asarray(operand).item())


# ---- Convolution, products and pooling ----


def _window(
    x: Value,
    kernel: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    dilations: PerAxis = None,
    kernel_shape: PerAxis = None,
    pads: PerAxis = None,
    strides: PerAxis = None,
    transposition: tuple[PerAxis, PerAxis] | None = None,
) -> dict[str, Any]:
    """The fields that say how a kernel slides. `transposition` is output_padding, output_shape."""
    size, rank = x.shape[2:], len(kernel)
    stride, dilation = tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
    pads = list(pads if pads and auto_pad in ("", "NOTSET") else [0] * 2 * rank)
    if auto_pad not in ("", *AUTO_PADS):
        raise ValueError(f"auto_pad ({auto_pad}) must be one of {', '.join(AUTO_PADS)}")
    if {len(size), len(stride), len(dilation), len(pads) / 2} != {rank}:
        raise ValueError(f"its input and its attributes must all have {rank} spatial axes")
    if tuple(kernel_shape or kernel) != tuple(kernel) or min(stride + dilation) < 1:
        raise ValueError("its kernel_shape, strides or dilations are wrong")
    reach = [d * (k - 1) + 1 for d, k in zip(dilation, kernel, strict=True)]
    fields: dict[str, Any] = {"stride": stride, "dilation": dilation}
    if transposition:
        extra, output = transposition[0] or [0] * rank, transposition[1]
        if output or auto_pad.startswith("SAME"):
            pads, extra = transposed_pads(size, reach, stride, extra, output, auto_pad)
        fields["output_padding"] = tuple(extra)
    elif auto_pad.startswith("SAME"):
        if any((n - 1) % s >= r + 1 for n, r, s in zip(size, reach, stride, strict=True)):
            raise UnsupportedError("runtimes disagree on auto_pad where the stride skips pixels")
        pads = same_pads(size, reach, stride, auto_pad)
    return {**fields, "pad_before": tuple(pads[:rank]), "pad_after": tuple(pads[rank:])}


def _conv(x: Value, w: Value, bias: Value | None = None, *, group: int = 1, **window: Any) -> Value:
    fields = _window(x, w.shape[2:], **window)
    return x.then("conv", _weights(w), _weights(bias), groups=group, **fields)


def _conv_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    output_padding: PerAxis = None,
    output_shape: PerAxis = None,
    **window: Any,
) -> Value:
    fields = _window(x, w.shape[2:], transposition=(output_padding, output_shape), **window)
    return x.then("conv_transpose", _weights(w), _weights(bias), groups=group, **fields)


def _turned(x: Value) -> Value:
    """With its last two axes swapped."""
    return x.transpose([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]) if x.ndim > 1 else x


def _linear(x: Value, w: Value, bias: Value | None = None) -> Value:
    if x.shape[-1] == w.shape[-1] == 0:
        zeros = x.recorder.value(np.zeros((*x.shape[:-1], w.shape[0]), np.float32))
        return zeros + bias if bias else zeros
    return x.then("linear", w, bias)


def _matmul(a: Value, b: Value) -> Value:
    if a.kind == "constant" and b.kind != "constant" and a.ndim == 2:
        return _turned(_linear(_turned(b), a))
    if math.prod(b.shape[:-2]) != 1:
        raise UnsupportedError("it multiplies by a stack of matrices")
    w = _weights(b)
    if w.ndim == 1:
        return _linear(a, w.reshape((1, *w.shape))).reshape(a.shape[:-1])
    y = _linear(a, _turned(w.reshape(w.shape[-2:])))
    return y.reshape((1,) * (w.ndim - max(a.ndim, 2)) + y.shape)


def _gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Value:
    x, w = _turned(a) if transA else a, _weights(b)
    w = w if transB else _turned(w)
    if c and c.kind == "constant" and c.shape == w.shape[:1] and alpha == beta == 1:
        return _linear(x, w, c)
    y = _linear(x, w) if alpha == 1 else _linear(x, w) * alpha
    return y + (c if beta == 1 else c * beta) if c and beta else y


def _pool(kind: str, x: Value, kernel: Sequence[int], window: dict[str, Any], **more: int) -> Value:
    fields = {"kernel": tuple(kernel), **_window(x, kernel, **window)}
    if len(kernel) != 3:
        return x.then(kind, **fields, **more)
    # The executor has no pooling in 3-D, but a box is a rectangle and then a line.
    n, c, depth, *plane = x.shape
    across = {name: axes[1:] for name, axes in fields.items()}
    planes = x.reshape((n, c * depth, *plane)).then(kind, **across, **more)
    down = {name: (axes[0], 0 if name.startswith("pad") else 1) for name, axes in fields.items()}
    y = planes.reshape((n, c, depth, math.prod(planes.shape[2:]))).then(kind, **down, **more)
    return y.reshape((*y.shape[:3], *planes.shape[2:]))


def _max_pool(
    x: Value, *, kernel_shape: list[int], ceil_mode: int = 0, storage_order: int = 0, **window: Any
) -> Value:
    return _pool("max_pool", x, kernel_shape, window, rounds_up=ceil_mode)


def _average_pool(
    x: Value,
    *,
    kernel_shape: list[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **window: Any,
) -> Value:
    more = {"rounds_up": ceil_mode, "counts_padding": count_include_pad}
    return _pool("average_pool", x, kernel_shape, window, **more)


# ---- Reductions and norms ----


def _over(kind: str, x: Value, axes: Sequence[int]) -> Value:
    if any(x.shape[axis] == 0 for axis in axes):
        sizes = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return x.recorder.value(np.full(sizes, _OF_NOTHING[kind], np.float32))
    return x.then(kind, axes=tuple(axes)) if axes else x


def _reduction(function: Callable[[Value, Sequence[int]], Value]) -> Rule:
    def reduce(
        x: Value, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        chosen = reduced_axes(x, axes, noop_with_empty_axes)
        y = function(x, chosen)
        return y if keepdims else y.reshape([n for a, n in enumerate(x.shape) if a not in chosen])

    return reduce


def _per_channel(x: Value, numbers: Value) -> Value:
    sizes = (-1, *[1] * (x.ndim - 2))
    if numbers.kind == "constant":
        return x.recorder.value(np.asarray(numbers).reshape(sizes), numbers.name)
    return numbers.reshape(sizes)


def _batch_norm(
    x: Value,
    *statistics: Value,
    epsilon: float = _EPSILON,
    momentum: float = 0,
    spatial: int = 1,
    training_mode: int = 0,
    is_test: int = 0,
) -> Value:
    gives_statistics = any(x.recorder.origin.proto.output[1:])
    if training_mode or gives_statistics or not spatial or (x.recorder.opset < 7 and not is_test):
        raise UnsupportedError("it is in training mode" if spatial else "it is not spatial")
    return x.then("batch_norm", *map(_weights, statistics), epsilon=epsilon)


def _instance_norm(x: Value, scale: Value, shift: Value, *, epsilon: float = _EPSILON) -> Value:
    y = Norm(x, (1,), epsilon, x.shape[1]).value()
    return y * _per_channel(x, scale) + _per_channel(x, shift)


def _group_norm(
    x: Value,
    scale: Value,
    shift: Value,
    *,
    num_groups: int,
    epsilon: float = _EPSILON,
    stash_type: int = 1,
) -> Value:
    if scale.shape != x.shape[1:2]:  # before opset 21, there is one for each group
        rows = x.reshape((x.shape[0], num_groups, -1))
        return _instance_norm(rows, scale, shift, epsilon=epsilon).reshape(x.shape)
    y = Norm(x, (1,), epsilon, num_groups).value()
    return y * _per_channel(x, scale) + _per_channel(x, shift)


def _from_axis(x: Value, axis: int) -> tuple[int, ...]:
    return tuple(range(positive_axes(axis, x.ndim)[0], x.ndim))


def _root_mean_square(x: Value, axes: Sequence[int], epsilon: float) -> Value:
    return (_over("mean", x * x, axes) + epsilon).then("square_root")


def _layer_norm(
    x: Value,
    scale: Value,
    shift: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = _EPSILON,
    stash_type: int = 1,
) -> list[Value]:
    axes = _from_axis(x, axis)
    y = Norm(x, axes, epsilon).value() * scale
    results = [y + shift if shift else y]
    if any(x.recorder.origin.outputs[1:]):
        mean = _over("mean", x, axes)
        results += [mean, 1 / _root_mean_square(x - mean, axes, epsilon)]
    return results


def _rms_norm(
    x: Value, scale: Value, *, axis: int = -1, epsilon: float = _EPSILON, stash_type: int = 1
) -> Value:
    return x / _root_mean_square(x, _from_axis(x, axis), epsilon) * scale


def _softmax(x: Value, *, axis: int | None = None) -> Value:
    if x.recorder.opset >= 13:
        return x.then("softmax", axis=-1 if axis is None else axis)
    first = _from_axis(x, 1 if axis is None else axis)[0]  # it then spans all the later axes too
    rows = x.reshape((*x.shape[:first], math.prod(x.shape[first:])))
    return rows.then("softmax", axis=first).reshape(x.shape)


# ---- Element by element ----


def _maximum(a: Value, b: Value, sign: int = 1) -> Value:
    """With a sign of -1, the minimum."""
    for x, other in ((a, b), (b, a)):
        bound = scalar(other)
        if bound is not None and not math.isnan(bound) and other.ndim <= x.ndim:
            return x.clamp(least=bound) if sign > 0 else x.clamp(most=bound)
    return a.then("maximum", b) if sign > 0 else -(-a).then("maximum", -b)


def _absolute(x: Value) -> Value:
    return x.then("maximum", -x) + 0  # which turns -0 into 0


def _clip(x: Value, min: Any = None, max: Any = None) -> Value:
    least = -math.inf if min is None else _number(min)
    most = math.inf if max is None else _number(max)
    return x.clamp(most if least > most else least, most)


def _power(x: Value, exponent: Any) -> Value:
    if math.prod(exponent.shape) != 1:
        raise UnsupportedError("it has many exponents")
    power = _number(exponent)
    if abs(power) not in (0.5, 1, 2, 3, 4):
        raise UnsupportedError(f"its exponent is {power:g}")
    factors = [x] * int(abs(power)) or [x.then("square_root")]
    y: Value = functools.reduce(operator.mul, factors)
    return (1 / y if power < 0 else y).reshape(np.broadcast_shapes(x.shape, exponent.shape))


def _hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    if abs(6 * alpha - 1) < 1e-6 and beta == 0.5:
        return x.activate("hard_sigmoid")
    return (x * alpha + beta).clamp(0, 1)


def _prelu(x: Value, slopes: Value) -> Value:
    if x.recorder.opset < 7 and slopes.ndim == 1:
        slopes = _per_channel(x, slopes)
    if slopes.kind == "constant" and sum(size != 1 for size in slopes.shape) <= 1:
        return x.activate("prelu", slopes)
    return x.clamp(least=0) + x.clamp(most=0) * slopes


def _swish(x: Value, *, alpha: float = 1) -> Value:
    return x.activate("silu") if alpha == 1 else x * (x * alpha).activate("sigmoid")


def _dropout(
    x: Value, ratio: Any = None, training_mode: Any = None, *, seed: int = 0, is_test: int = 0
) -> list[Any]:
    if (x.recorder.opset < 7 and not is_test) or any(integers(training_mode)):
        raise UnsupportedError("it is in training mode")
    return [x, np.broadcast_to(np.True_, x.shape)] if x.recorder.opset >= 12 else [x]


def _cast(x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    if to != onnx.TensorProto.FLOAT:
        raise UnsupportedError("its result is not float32")
    return x


# ---- Moving elements ----


def _concat(*parts: Value, axis: int) -> Value:
    first, *others = [part for part in parts if part.shape[axis]] or parts[:1]
    return first.then("concat", *others, axis=axis) if others else first


def _gather(x: Value, indices: Any, *, axis: int = 0) -> Value:
    is_fixed = isinstance(indices, np.ndarray)
    if not is_fixed and (x.kind == "constant" or math.prod(indices.shape) > _MOST_PICKS):
        raise UnsupportedError("its indices are data")
    (axis,) = positive_axes(axis, x.ndim)
    picks = [range(x.shape[axis])[index] for index in integers(indices)]
    every = picks[1] - picks[0] if len(picks) > 1 else 1
    if picks and every > 0 and picks == list(range(picks[0], picks[-1] + 1, every)):
        y = x[along(axis, slice(picks[0], picks[-1] + 1, every))]
    elif 0 < len(picks) <= _MOST_PICKS:
        y = _concat(*(x[along(axis, slice(pick, pick + 1))] for pick in picks), axis=axis)
    else:
        raise UnsupportedError(f"it picks {len(picks)} positions that are not evenly spaced")
    return y.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _tile(x: Value, repeats: Any) -> Value:
    for axis, count in zip(range(x.ndim), integers(repeats), strict=True):
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if count != 1:
            copies = x.reshape((*before, 1, size, *after)).expand((*before, count, size, *after))
            x = copies.reshape((*before, count * size, *after))
    return x


def _pad(
    x: Value, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Value:
    before, after = [0] * x.ndim, [0] * x.ndim
    chosen = range(x.ndim) if axes is None else positive_axes(axes, x.ndim)
    for axis, first, last in zip(chosen, *np.reshape(integers(pads), (2, -1)), strict=True):
        if min(first, 0) + min(last, 0) + x.shape[axis] < 0:
            raise UnsupportedError("it crops more than there is")
        x = x[along(axis, slice(max(-first, 0), x.shape[axis] + min(last, 0)))]
        before[axis], after[axis] = int(max(first, 0)), int(max(last, 0))
    if not any(before + after):
        return x
    border = {"constant": "fill", "reflect": "reflect", "edge": "repeat", "wrap": "wrap"}[mode]
    fill = _number(value) if border == "fill" and value is not None else 0
    return x.then("pad", pad_before=tuple(before), pad_after=tuple(after), mode=border, fill=fill)


def _depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    (n, c, h, w), r = x.shape, blocksize
    if mode == "CRD":
        return x.then("pixel_shuffle", factor=r)
    blocks = x.reshape((n, r, r, c // r**2, h, w)).transpose((0, 3, 4, 1, 5, 2))
    return blocks.reshape((n, c // r**2, h * r, w * r))


def _space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    (n, c, h, w), r = x.shape, blocksize
    order = (0, 1, 3, 5, 2, 4) if mode == "CRD" else (0, 3, 5, 1, 2, 4)
    blocks = x.reshape((n, c, h // r, r, w // r, r)).transpose(order)
    return blocks.reshape((n, c * r * r, h // r, w // r))


RULES: dict[str, Rule] = {
    **MOVES,
    "Abs": _absolute,
    "Add": lambda a, b: a + b,
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "CastLike": lambda x, like, *, saturate=1, round_mode="up": x.recorder.value(like) and x,
    "Clip": _clip,
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DepthToSpace": _depth_to_space,
    "Div": lambda a, b: a / b,
    "Dropout": _dropout,
    "Erf": lambda x: x.then(ERF),
    "Expand": lambda x, shape: x.expand(np.broadcast_shapes(x.shape, integers(shape))),
    "Gather": _gather,
    "Gelu": lambda x, *, approximate="none": x.activate(
        {"none": "gelu", "tanh": "gelu_tanh"}[approximate]
    ),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: _over("mean", x, range(2, x.ndim)),
    "GlobalMaxPool": lambda x: _over("largest", x, range(2, x.ndim)),
    "GroupNormalization": _group_norm,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x.activate("hard_swish"),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, *, alpha=0.01: x.activate("leaky_relu", negative_slope=alpha),
    "MatMul": _matmul,
    "Max": lambda *parts: functools.reduce(_maximum, parts),
    "MaxPool": _max_pool,
    "Mean": lambda *parts: functools.reduce(operator.add, parts) / len(parts),
    "Min": lambda *parts: functools.reduce(functools.partial(_maximum, sign=-1), parts),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "PRelu": _prelu,
    "Pad": _pad,
    "Pow": _power,
    "RMSNormalization": _rms_norm,
    "Reciprocal": lambda x: 1 / x,
    "ReduceL1": _reduction(lambda x, axes: _over("sum", _absolute(x), axes)),
    "ReduceL2": _reduction(lambda x, axes: _over("sum", x * x, axes).then("square_root")),
    "ReduceMax": _reduction(functools.partial(_over, "largest")),
    "ReduceMean": _reduction(functools.partial(_over, "mean")),
    "ReduceMin": _reduction(lambda x, axes: -_over("largest", -x, axes)),
    "ReduceSum": _reduction(functools.partial(_over, "sum")),
    "ReduceSumSquare": _reduction(lambda x, axes: _over("sum", x * x, axes)),
    "Relu": lambda x: x.clamp(least=0),
    "Resize": resize,
    "Sigmoid": lambda x: x.activate("sigmoid"),
    "Softmax": _softmax,
    "SpaceToDepth": _space_to_depth,
    "Sqrt": lambda x: x.then("square_root"),
    "Sub": lambda a, b: a - b,
    "Sum": lambda *parts: functools.reduce(operator.add, parts),
    "Swish": _swish,
    "Tanh": lambda x: x.activate("tanh"),
    "Tile": _tile,
    "Upsample": upsample,
}
