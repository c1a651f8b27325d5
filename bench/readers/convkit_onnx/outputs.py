"""What one node gives: by ONNX's rule, by ONNX Runtime if it is there, or else a doubt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx

from . import runtime
from .arithmetic import evaluate
from .inference import infer
from .inputs import option_for
from .tensors import Doubt, MisfitError, NoRuleError, Tensor, gravest_doubt, spelled, title, unknown

# Running a node whose shapes the rules have given is a check, and worth only so much time.
_MOST_CHECKED = 1 << 24  # elements
_TOO_SLOW_TO_CHECK = ("Conv", "ConvTranspose", "Gemm", "MatMul")

_SIZED_BY_DATA = ("Compress", "NonMaxSuppression", "NonZero", "Unique")


def _missing_operands(inputs: Sequence[Tensor]) -> list[Tensor]:
    return [tensor for tensor in inputs if tensor.value is None and tensor.is_setting]


def _depends_on_data(node: onnx.NodeProto, inputs: Sequence[Tensor]) -> bool:
    """Whether that is why ONNX's rule has left a shape open."""
    if node.op_type in _SIZED_BY_DATA:
        return any(tensor.value is None for tensor in inputs)
    return not all(tensor.is_constant for tensor in _missing_operands(inputs))


def _is_worth_checking(node: onnx.NodeProto, tensors: Sequence[Tensor]) -> bool:
    elements = sum(math.prod(tensor.shape or ()) for tensor in tensors)
    return node.op_type not in _TOO_SLOW_TO_CHECK and elements <= _MOST_CHECKED


def _explain(
    node: onnx.NodeProto, inputs: Sequence[Tensor], failure: Exception | None, may_not_run: bool
) -> Doubt:
    option = option_for(next(iter(node.output), ""), None)
    if isinstance(failure, MisfitError):
        shapes = ", ".join(spelled(t.sizes or ()) or "1" for t in inputs)
        reason = f"{title(node)} cannot take its inputs ({shapes}): {failure}"
        cure = f"if the model's input has the right shape, give {option}"
        return Doubt(f"{reason}; {cure}", is_fatal=not may_not_run)
    reason = f"the shape after {title(node)} is unknown: {failure or 'ONNX cannot infer it'}"
    if runtime.is_installed():
        return Doubt(f"{reason}, and ONNX Runtime cannot work it out; give {option}", is_fatal=True)
    cure = f"run `pip install onnxruntime`, which may know it, or give {option}"
    return Doubt(f"{reason}; {cure}", is_fatal=True)


def outputs_of(
    node: onnx.NodeProto,
    inputs: Sequence[Tensor | None],
    opsets: Mapping[str, int],
    ort: runtime.Runtime,
    may_not_run: bool,
) -> list[Tensor]:
    """An output with neither a shape nor a doubt has a shape that depends on the data.

    `may_not_run` is for a node in a branch, which may be meant for inputs of other shapes.
    """
    present = [tensor for tensor in inputs if tensor]
    failure: Exception | None = None
    try:
        outputs = infer(node, inputs, opsets)
    except (NoRuleError, MisfitError) as error:
        outputs, failure = [unknown() for _ in node.output], error
    if values := evaluate(node, inputs, outputs):
        return [Tensor(o.type, v, True) for o, v in zip(outputs, values, strict=True)]

    doubt = gravest_doubt(inputs)
    has_shapes = all(part.shape is not None for tensor in present for part in tensor.parts)
    if all(o.shape is not None for o, name in zip(outputs, node.output, strict=True) if name):
        if has_shapes and _is_worth_checking(node, [*present, *outputs]):
            pairs = zip(ort.run(node, inputs, opsets) or outputs, outputs, strict=True)
            outputs = [ran if ran.shape is not None else ruled for ran, ruled in pairs]
    elif not doubt and (failure or (has_shapes and not _depends_on_data(node, present))):
        # An operand that a rule has missed must not be made up.
        may_run = has_shapes and (
            isinstance(failure, NoRuleError) or not _missing_operands(present)
        )
        if may_run and (results := ort.run(node, inputs, opsets)):
            outputs = results
        else:
            doubt = _explain(node, present, failure, may_not_run)

    is_constant = bool(present) and all(tensor.is_constant for tensor in present)
    # Sizes that are in doubt travel as the values of small tensors, whose own shape is known.
    holds_sizes = node.op_type in ("Shape", "Size") or all(t.is_small for t in present)
    return [
        replace(o, is_constant=is_constant, doubt=doubt if o.shape is None or holds_sizes else None)
        for o in outputs
    ]
