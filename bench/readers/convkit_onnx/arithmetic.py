"""The values with which exporters compute shapes.

ONNX can infer the shape of a Reshape only from the values of the Shape, Gather and Concat before
it. So we compute those, by the definitions that convkit.onnx uses too.
"""

from collections.abc import Sequence

import onnx
from onnx import numpy_helper

from .definitions import FAILURES, MEASURES, NUMPY_TYPES, OPERATORS, compute, settings
from .tensors import Array, Tensor


def evaluate(
    node: onnx.NodeProto, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]
) -> list[Array] | None:
    """The values of a node's outputs, if they are small and follow from what is known."""
    if not all(output.is_small and output.element_type in NUMPY_TYPES for output in outputs):
        return None
    measures = node.op_type in MEASURES
    known = (tensor.shape if measures else tensor.value for tensor in inputs if tensor)
    if node.op_type not in OPERATORS or any(each is None for each in known):
        return None
    operands = inputs if measures else [tensor and tensor.value for tensor in inputs]
    try:
        results = compute(node.op_type, operands, settings(node, numpy_helper.to_array))
        return [
            each.astype(NUMPY_TYPES[output.element_type]).reshape(output.shape or ())
            for each, output in zip(results, outputs, strict=True)
        ]
    except FAILURES:
        return None  # The model would fail here too. What needs the value will be in doubt.
