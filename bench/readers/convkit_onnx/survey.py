"""Sorts a model's operations into layers, what is skipped, and what is no concern of ours."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from .dry_run import DryRun
from .inputs import Inputs, option_for
from .layers import Fields, SkipError, convolution, linear, typed
from .model import Model
from .tensors import RefusalError, Tensor, attributes, gravest_doubt, node_name, text
from .walk import Branch, Operation, Walk

_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "FusedMatMul")
_INTEGER = "it is quantised, and convkit computes in fp32"
_OTHER_PRODUCTS = {
    **dict.fromkeys(("ConvInteger", "QLinearConv", "MatMulInteger", "QLinearMatMul"), _INTEGER),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), "it is a recurrent layer"),
    "Attention": "it multiplies two activations",
    "DeformConv": "it is a deformable convolution",
    "Einsum": "it is an Einsum; only Gemm and MatMul are read as linear layers",
}
# Of ONNX Runtime's own operators, those that are not activations, pooling and the like.
_RUNTIMES_PRODUCTS = re.compile("Conv|MatMul|Gemm|Attention|LSTM|GRU|MoE")


@dataclass
class Survey:
    assumes_batch: bool  # an input's first size was open, and is taken as 1
    layers: list[tuple[str, str]] = field(default_factory=list)  # name and fields, in order
    branches: list[int] = field(default_factory=list)  # of each layer; 0 is outside any
    skipped: list[tuple[str, str]] = field(default_factory=list)  # name and reason
    notes: list[str] = field(default_factory=list)


def _module_path(scopes: Sequence[str]) -> str:
    """PyTorch's layer1/layer1.0/conv1 is the module layer1.0.conv1."""
    following = [*scopes[1:], ""]
    pairs = zip(scopes, following, strict=True)
    return ".".join(scope for scope, inner in pairs if not inner.startswith(scope + "."))


def _layer_name(operation: Operation) -> str:
    """The node's name; but PyTorch's are long or mere numbers, and its modules' say more."""
    node, weights = operation.node, text(operation.input_names[1])
    name = node_name(node)
    if weights.endswith(".weight") and re.fullmatch(
        rf"|node_\w+|{node.op_type}_\d+", text(node.name)
    ):
        name = weights.removesuffix(".weight")
    elif path := re.fullmatch(rf"/(.+)/{node.op_type}", name):
        name = _module_path(path[1].split("/"))
    return f"{name} ({' '.join(operation.branch.sides)})" if operation.branch else name


def _needs_run(tensor: Tensor | None) -> bool:
    return bool(tensor and tensor.shape is None and tensor.doubt and tensor.doubt.needs_run)


def _layer(operation: Operation, batch: int, dry_run: DryRun) -> Fields:
    node = operation.node
    x, w = [*operation.inputs, None, None][:2]
    if not x or not w:
        raise RefusalError("it needs two inputs")
    if node.op_type.endswith("MatMul") and not x.is_constant and not w.is_constant:
        raise SkipError("it multiplies two activations, so it has no weights")
    if not operation.obstacle:
        x, w = (
            dry_run.settle(tensor, name, node) if _needs_run(tensor) else tensor
            for tensor, name in zip((x, w), node.input, strict=False)
        )
    if operation.obstacle or x.shape is None or w.shape is None:
        doubt = operation.obstacle or gravest_doubt([t for t in (x, w) if t.shape is None])
        error = RefusalError if doubt and doubt.is_fatal else SkipError
        raise error(doubt.reason if doubt else "its input's shape is unknown")
    if not _type_name(operation).startswith(("float", "bfloat", "double")):
        raise SkipError("it works on integers, and convkit computes in fp32")
    if 0 in x.shape + w.shape:
        raise SkipError("it has no elements")
    if not node.op_type.startswith("Conv"):
        return linear(x, w, attributes(node), batch)
    return convolution(x.shape, w.shape, attributes(node), node.op_type == "ConvTranspose")


def _type_name(operation: Operation) -> str:
    types = [tensor.element_type for tensor in operation.inputs if tensor and tensor.element_type]
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    return names.get(types[0], "") if types else "float"


def _tally(counts: Counter[str], most: int = 6) -> str:
    words = [f"{count} {name}" for name, count in counts.most_common(most)]
    rest = counts.total() - sum(count for _, count in counts.most_common(most))
    return ", ".join(words) + (f" and {rest} more" if rest else "")


def _may_hide_layers(kind: str, domain: str) -> bool:
    if domain == "com.microsoft":
        return kind not in _LAYERS and bool(_RUNTIMES_PRODUCTS.search(kind))
    return bool(domain)


def survey(path: Path, input_shapes: Sequence[str]) -> Survey:
    model = Model(path)
    inputs = Inputs(model.graph, input_shapes)
    found = Survey(inputs.assumes_batch)
    others: Counter[str] = Counter()
    types: Counter[str] = Counter()
    branches: dict[Branch | None, int] = {None: 0}
    is_quantised = False
    dry_run = DryRun(model, inputs.tensors, _LAYERS)
    from_runs: list[str] = []
    for operation in Walk(model, inputs).operations:
        kind, domain = text(operation.node.op_type), text(operation.node.domain)
        name = node_name(operation.node)
        if _may_hide_layers(kind, domain):
            found.skipped.append((name, f"{kind} is an operator of {domain}, and not of ONNX"))
        elif kind in _OTHER_PRODUCTS:
            found.skipped.append((name, _OTHER_PRODUCTS[kind]))
        elif kind in _LAYERS:
            try:
                fields = _layer(operation, inputs.batch, dry_run)
                found.layers.append((_layer_name(operation), typed(fields)))
                found.branches.append(branches.setdefault(operation.branch, len(branches)))
                types[_type_name(operation)] += 1
                if any(map(_needs_run, operation.inputs[:2])):
                    from_runs.append(operation.input_names[0])
            except SkipError as error:
                found.skipped.append((name, str(error)))
            except RefusalError as error:
                raise RefusalError(f"layer {name}: {error}") from None
        elif kind == "DequantizeLinear":
            is_quantised = True
        elif not all(tensor.is_constant for tensor in operation.inputs if tensor):
            others[kind] += 1

    if choices := list(dict.fromkeys(branch.choice for branch in branches if branch)):
        found.notes.append(
            f"its inputs choose the branch of {', '.join(choices[:3])}. The layers of each are "
            'listed, marked "(then)" or "(else)", so a total counts more than one call runs'
        )
    if from_runs:
        found.notes.append(
            f"the sizes from {text(from_runs[0])} on are those of two runs on made-up inputs; "
            f"if your data gives others, give {option_for(from_runs[0], None)}"
        )
    del types["float"]
    if types:
        found.notes.append(f"its {_tally(types)} layers are studied in fp32")
    if is_quantised and found.layers:
        found.notes.append("it is quantised, but its layers are studied in fp32")
    if others:
        found.notes.append(
            f"only convolutions and products count as layers, not its {_tally(others)}"
        )
    return found
