"""What ONNX's operators mean, in NumPy: enough to compute sizes and weights before a model runs.

`x.view(x.size(0), -1)` is exported as Shape, Gather, Unsqueeze, Concat and Reshape, and a weight
norm as ReduceL2, Div and Mul. Each function here takes a node's inputs by position and its
attributes by name, so one parameter serves where an attribute became an input in a later operator
set, and an attribute that it does not know is a TypeError.

The command's reader of layers links to this file, so it imports nothing of convkit's.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

NUMPY_TYPES = {
    numpy_helper.from_array(np.zeros((), kind)).data_type: np.dtype(kind)
    for kind in ("bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
}
AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def integers(values: Any) -> list[int]:
    return [] if values is None else [int(each) for each in np.asarray(values).reshape(-1)]


def positive_axes(axes: Any, rank: int) -> list[int]:
    listed = integers(axes)
    if not all(-rank <= axis < rank for axis in listed):
        raise ValueError(f"the axes {listed} are not all among the {rank} that there are")
    return [axis % rank for axis in listed]


# ---- Padding. ONNX lists all the pads before, and then all those after. ----


def _halves(totals: Sequence[int], auto_pad: str) -> list[int]:
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return smaller + larger if auto_pad == "SAME_UPPER" else larger + smaller


def same_pads(
    size: Sequence[int], reach: Sequence[int], stride: Sequence[int], auto_pad: str
) -> list[int]:
    """For a result that is the size over the stride, rounded up. `reach` is the dilated kernel."""
    axes = zip(size, reach, stride, strict=True)
    return _halves([max(0, (n - 1) // s * s + r - n) for n, r, s in axes], auto_pad)


def transposed_pads(
    size: Sequence[int],
    reach: Sequence[int],
    stride: Sequence[int],
    output_padding: Sequence[int],
    output_shape: Sequence[int] | None,
    auto_pad: str,
) -> tuple[list[int], list[int]]:
    """The pads and output_padding of a ConvTranspose with an output_shape, or else with SAME."""
    axes, extra = range(len(size)), list(output_padding)
    output = output_shape or [size[i] * stride[i] for i in axes]
    excess = [(size[i] - 1) * stride[i] + reach[i] - output[i - len(size)] for i in axes]
    if output_shape:  # SAME alone does not make up for a short kernel
        extra = [max(extra[i], -excess[i]) for i in axes]
    return _halves([max(0, excess[i] + extra[i]) for i in axes], auto_pad), extra


# ---- Moving elements. These need only `shape`, `reshape`, `transpose` and slicing of their x. ----


def _reshape(x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    sizes = [n if n or allowzero else x.shape[i] for i, n in enumerate(integers(shape))]
    return x.reshape(sizes)


def _flatten(x: Any, *, axis: int = 1) -> Any:
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


def _squeeze(x: Any, axes: Any = None) -> Any:
    gone = positive_axes(axes, len(x.shape)) or [i for i, n in enumerate(x.shape) if n == 1]
    return x.reshape([n for i, n in enumerate(x.shape) if i not in gone])


def _unsqueeze(x: Any, axes: Any) -> Any:
    sizes = list(x.shape)
    for axis in sorted(positive_axes(axes, len(sizes) + len(integers(axes)))):
        sizes.insert(axis, 1)
    return x.reshape(sizes)


def _transpose(x: Any, *, perm: Sequence[int] | None = None) -> Any:
    return x.transpose(perm or list(reversed(range(len(x.shape)))))


def along(axis: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, part)


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    count = len(integers(starts))
    cuts = zip(
        positive_axes(range(count) if axes is None else axes, len(x.shape)),
        integers(starts),
        integers(ends),
        integers(steps) or [1] * count,
        strict=True,
    )
    for axis, start, end, step in cuts:
        x = x[along(axis, slice(max(start, -x.shape[axis]), end, step))]
    return x


def _split(x: Any, split: Any = None, *, axis: int = 0, num_outputs: int) -> list[Any]:
    (axis,) = positive_axes(axis, len(x.shape))
    size, share = x.shape[axis], -(-x.shape[axis] // num_outputs)
    counts = integers(split) or [*[share] * (num_outputs - 1), size - share * (num_outputs - 1)]
    if sum(counts) != size or min(counts) < 0:
        raise ValueError(f"an axis of {size} cannot be split into {counts}")
    edges = itertools.pairwise([0, *itertools.accumulate(counts)])
    return [x[along(axis, slice(begin, end))] for begin, end in edges]


MOVES: dict[str, Callable[..., Any]] = {
    "Flatten": _flatten,
    "Identity": lambda x: x,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}

# ---- Arithmetic ----


def reduced_axes(x: Any, axes: Any, noop_with_empty_axes: int) -> tuple[int, ...]:
    everything = () if noop_with_empty_axes else range(len(x.shape))
    return tuple(sorted(set(positive_axes(axes, len(x.shape)) or everything)))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(
        x: Any, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        axis = reduced_axes(x, axes, noop_with_empty_axes)
        return function(x, axis=axis, keepdims=bool(keepdims)).astype(x.dtype)

    return reduce


def _length(x: Any, **how: Any) -> Any:
    return np.sqrt(np.square(x).sum(dtype=np.float64, **how))


def _cast(x: Any, *, to: int, saturate: int = 1, round_mode: str = "up") -> Any:
    if to not in NUMPY_TYPES:
        raise TypeError("NumPy lacks the type of its result")
    return x.astype(NUMPY_TYPES[to], copy=False)


def _clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, np.asarray(min, x.dtype))
    return x if max is None else np.minimum(x, np.asarray(max, x.dtype))


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b  # towards zero


def _fill(shape: Any, *, value: Any = None) -> Any:
    return np.full(integers(shape), np.float32(0) if value is None else value.reshape(()))


def _range(start: Any, limit: Any, delta: Any, *, stash_type: int = 1) -> Any:
    count = math.ceil((limit.item() - start.item()) / delta.item())
    return (start.item() + np.arange(count) * delta.item()).astype(start.dtype)


def _shape(x: Any, *, start: int = 0, end: int | None = None) -> Any:
    return np.array(x.shape[start:end], np.int64)


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(x)


def _binary(function: Callable[..., Any]) -> Callable[..., Any]:
    # Before NumPy 2, a scalar's type would give way to the other operand's value.
    return lambda a, b: function(a[..., None], b[..., None])[..., 0]


_UNARY: dict[str, Any] = {
    "Abs": np.abs, "Ceil": np.ceil, "Cos": np.cos, "Exp": np.exp, "Floor": np.floor, "Log": np.log,
    "Neg": np.negative, "Not": np.logical_not, "Reciprocal": np.reciprocal, "Round": np.round,
    "Sin": np.sin, "Sqrt": np.sqrt,
}  # fmt: skip
_BINARY: dict[str, Any] = {
    "Add": np.add, "And": np.logical_and, "Div": _divide, "Equal": np.equal, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "Less": np.less, "LessOrEqual": np.less_equal,
    "Mul": np.multiply, "Or": np.logical_or, "Sub": np.subtract,
}  # fmt: skip

# These read only the sizes of their input.
MEASURES: dict[str, Callable[..., Any]] = {
    "Shape": _shape,
    "Size": lambda x: np.array(math.prod(x.shape), np.int64),
}

OPERATORS: dict[str, Callable[..., Any]] = {
    **MOVES,
    **MEASURES,
    **{name: _unary(function) for name, function in _UNARY.items()},
    **{name: _binary(function) for name, function in _BINARY.items()},
    "Cast": _cast,
    "CastLike": lambda x, like, *, saturate=1, round_mode="up": x.astype(like.dtype, copy=False),
    "Clip": _clip,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ConstantOfShape": _fill,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, integers(shape))),
    "Gather": lambda x, indices, *, axis=0: np.take(x, indices, axis),
    "Max": lambda *parts: functools.reduce(np.maximum, parts),
    "Min": lambda *parts: functools.reduce(np.minimum, parts),
    "Mod": lambda a, b, *, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Pow": lambda x, exponent: np.power(x, exponent).astype(x.dtype),
    "Range": _range,
    "ReduceL2": _reduction(_length),
    "ReduceMax": _reduction(np.max),
    "ReduceMean": _reduction(np.mean),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Tile": lambda x, repeats: np.tile(x, integers(repeats)),
    "Where": lambda condition, a, b: np.where(condition, a, b),
}

# What those raise for a node that is beyond them, or makes no sense.
FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def settings(node: onnx.NodeProto, read: Callable[[Any], Any]) -> dict[str, Any]:
    """A node's attributes, as the operators here take them. `read` makes an array of a tensor."""
    found: dict[str, Any] = {"num_outputs": len(node.output)} if node.op_type == "Split" else {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            value = read(value)
        found[attribute.name] = value.decode(errors="replace") if type(value) is bytes else value
    return found


def compute(kind: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> list[Any]:
    """The outputs of one of the OPERATORS."""
    with np.errstate(all="ignore"):
        result = OPERATORS[kind](*inputs, **attributes)
    return [np.asarray(each) for each in (result if isinstance(result, list) else [result])]
