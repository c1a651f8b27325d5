"""The operators with which exporters compute shapes.

`x.view(x.size(0), -1)` is exported as Shape, Gather, Unsqueeze, Concat and Reshape, and ONNX can
infer the last one's shape only from the values of the others. So we compute those.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .tensors import NUMPY_TYPES, Array, Shape, Tensor, attributes


@dataclass(frozen=True)
class Call:
    inputs: list[Any]  # arrays, and None for an optional one that is left out
    attributes: dict[str, Any]
    shapes: list[Shape]  # of the outputs, as ONNX has inferred them

    def operand(self, index: int, name: str, default: Any = None) -> Any:
        """What is an input in recent operator sets, and an attribute in older ones."""
        given = self.inputs[index] if index < len(self.inputs) else None
        return self.attributes.get(name, default) if given is None else given.tolist()


def _divide(call: Call) -> Any:
    a, b = call.inputs
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b  # towards zero


def _slice(call: Call) -> Any:
    data, starts, ends = call.inputs[0], call.operand(1, "starts"), call.operand(2, "ends")
    axes = call.operand(3, "axes", range(len(starts)))
    steps = call.operand(4, "steps", [1] * len(starts))
    index = [slice(None)] * data.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(start, end, step)
    return data[tuple(index)]


def _split(call: Call) -> Any:
    axis = call.attributes.get("axis", 0)
    return np.split(call.inputs[0], np.cumsum([shape[axis] for shape in call.shapes[:-1]]), axis)


def _fill(call: Call) -> Any:
    value = call.attributes.get("value")
    return np.full(call.shapes[0], numpy_helper.to_array(value).item() if value else 0)


def _reduction(function: Any) -> Callable[[Call], Any]:
    def reduce(call: Call) -> Any:
        everything = () if call.attributes.get("noop_with_empty_axes") else None
        return function(call.inputs[0], tuple(call.operand(1, "axes", ())) or everything)

    return reduce


def _elementwise(function: Any) -> Callable[[Call], Any]:
    return lambda call: function(*call.inputs)


_ELEMENTWISE = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": np.power,
    "Range": np.arange,
    "Reciprocal": np.reciprocal,
    "Round": np.round,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tile": np.tile,
    "Where": np.where,
}

# Every result is given its inferred type and shape, and that is all that these do.
_SAME_ELEMENTS = ("Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")

OPERATORS: dict[str, Callable[[Call], Any]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **dict.fromkeys(_SAME_ELEMENTS, lambda call: call.inputs[0]),
    "Clip": lambda call: np.clip(
        call.inputs[0], call.operand(1, "min", -np.inf), call.operand(2, "max", np.inf)
    ),
    "Concat": lambda call: np.concatenate(call.inputs, call.attributes["axis"]),
    "ConstantOfShape": _fill,
    "Div": _divide,
    "Expand": lambda call: np.broadcast_to(call.inputs[0], call.shapes[0]),
    "Gather": lambda call: np.take(call.inputs[0], call.inputs[1], call.attributes.get("axis", 0)),
    "Max": lambda call: functools.reduce(np.maximum, call.inputs),
    "Min": lambda call: functools.reduce(np.minimum, call.inputs),
    "Mod": lambda call: (np.fmod if call.attributes.get("fmod") else np.mod)(*call.inputs),
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Slice": _slice,
    "Split": _split,
    "Transpose": lambda call: np.transpose(call.inputs[0], call.attributes.get("perm")),
}


def evaluate(
    node: onnx.NodeProto, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]
) -> list[Array] | None:
    """The values of a node's outputs, if they are small and follow from what is known."""
    if not all(output.is_small and output.element_type in NUMPY_TYPES for output in outputs):
        return None
    shapes = [output.shape or () for output in outputs]
    call = Call([tensor and tensor.value for tensor in inputs], attributes(node), shapes)
    measured = inputs[0].shape if inputs and inputs[0] else None
    try:
        with np.errstate(all="ignore"):
            result: Any
            if node.op_type == "Shape" and measured is not None:
                result = measured[call.attributes.get("start") : call.attributes.get("end")]
            elif node.op_type == "Size" and measured is not None:
                result = np.prod(measured)
            elif node.op_type in OPERATORS and all(t.value is not None for t in inputs if t):
                result = OPERATORS[node.op_type](call)
            else:
                return None
            results = result if isinstance(result, list) else [result]
            return [
                np.asarray(each).astype(NUMPY_TYPES[output.element_type]).reshape(shape)
                for each, output, shape in zip(results, outputs, shapes, strict=True)
            ]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None  # The model would fail here too. What needs the value will be in doubt.
