"""Follows shapes through a model, node by node, into its functions and subgraphs."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import onnx

from .inference import standard_form
from .inputs import Inputs, option_for
from .model import Model, subgraphs
from .outputs import outputs_of
from .runtime import Runtime
from .tensors import Doubt, Tensor, attributes, gravest_doubt, tensor_type, text, title, unknown


@dataclass(frozen=True, eq=False)
class Branch:
    """One side of an If whose condition is known only when the model runs."""

    choice: str  # the If
    sides: tuple[str, ...]  # "then" or "else", for each such If from the outermost in


@dataclass(frozen=True)
class Operation:
    """A node, as it runs once."""

    node: onnx.NodeProto
    inputs: list[Tensor | None]  # None for an optional one that is left out
    input_names: list[str]  # as the main graph calls them
    obstacle: Doubt | None  # why we cannot say how often it runs, if so
    branch: Branch | None


@dataclass(frozen=True)
class Scope:
    tensors: ChainMap[str, Tensor]
    opsets: dict[str, int]
    declared: dict[str, Tensor] = field(default_factory=dict)
    obstacle: Doubt | None = None
    branch: Branch | None = None
    # Within a function: the caller's attributes, and its names for the inputs.
    arguments: dict[str, onnx.AttributeProto] = field(default_factory=dict)
    outer_names: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> Tensor:
        if name in self.tensors:
            return self.tensors[name]
        declared = self.declared.get(name)  # weights that were stripped from the file
        if declared and declared.shape is not None:
            return replace(declared, is_constant=True)
        reason = f"the file lacks {text(name)}; give {option_for(name, None)}"
        return unknown(Doubt(reason, is_fatal=True))


def _versions(opsets: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in opsets}


def _with_arguments(node: onnx.NodeProto, scope: Scope) -> onnx.NodeProto:
    """Fills in the attributes that refer to those of the function's caller."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    filled = onnx.helper.make_node(node.op_type, node.input, node.output, node.name)
    filled.domain = node.domain
    for attribute in node.attribute:
        reference = attribute.ref_attr_name
        if source := (scope.arguments.get(reference) if reference else attribute):
            filled.attribute.append(source)
            filled.attribute[-1].name = attribute.name
    return filled


def _either(node: onnx.NodeProto, name: str, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The output of an If that may take either branch."""
    if a.shape is None or b.shape is None:
        doubt = gravest_doubt([condition, a, b])
        return unknown(doubt if doubt and doubt.is_fatal else None)
    if a.shape == b.shape:
        return Tensor(a.type)
    reason = f"{title(node)} gives either of two shapes; choose {option_for(name, a.shape)}"
    choice = unknown(Doubt(f"{reason} or {option_for(name, b.shape)}", is_fatal=True))
    return unknown(gravest_doubt([condition, choice]))


class Walk:
    def __init__(self, model: Model, inputs: Inputs) -> None:
        self.operations: list[Operation] = []  # in the order in which they run
        self._model, self._inputs = model, inputs
        self._trusts_declarations = True
        self._runtime = Runtime()

        given = {
            name: Tensor(tensor_type(onnx.TensorProto.FLOAT, shape), is_constant=True)
            for name, shape in inputs.given.items()
        }
        for info in model.graph.input:
            if info.name in inputs.tensors:
                self._compare(inputs.tensors[info.name], inputs.declared(info))
        tensors = ChainMap(inputs.tensors, given)
        self._graph(model.graph, Scope(tensors, _versions(model.opsets) or {"": 1}))

    def _graph(self, graph: onnx.GraphProto, outer: Scope) -> list[Tensor]:
        infos = (*graph.value_info, *graph.output)
        declared = {info.name: self._inputs.declared(info) for info in infos}
        tensors = outer.tensors.new_child(self._model.initializers(graph))
        scope = replace(outer, tensors=tensors, declared=declared)
        return self._nodes(graph.node, [info.name for info in graph.output], scope)

    def _nodes(
        self, nodes: Iterable[onnx.NodeProto], results: Iterable[str], scope: Scope
    ) -> list[Tensor]:
        for written in nodes:
            node = standard_form(_with_arguments(written, scope))
            for name, output in zip(node.output, self._node(node, scope), strict=False):
                scope.tensors[name] = self._settle(name, output, node, scope)
        return [scope.find(name) for name in results]

    def _node(self, node: onnx.NodeProto, scope: Scope) -> list[Tensor]:
        names = [scope.outer_names.get(name, name) for name in node.input]
        pairs = zip(node.input, names, strict=True)
        inputs = [scope.find(name) if outer_name else None for name, outer_name in pairs]
        operation = Operation(node, inputs, names, scope.obstacle, scope.branch)
        if function := self._model.function(node):
            return self._call(function, operation, scope)
        if node.op_type == "Constant":
            return [self._model.constant(node)]
        if node.op_type == "If" and inputs and inputs[0]:
            return self._branch(node, inputs[0], scope)
        if bodies := list(subgraphs(node)):
            return self._loop(node, bodies, scope)
        if node.op_type not in ("Shape", "Size"):  # which read no element
            self.operations.append(operation)
        return outputs_of(node, inputs, scope.opsets, self._runtime, scope.branch is not None)

    def _call(self, function: onnx.FunctionProto, call: Operation, outer: Scope) -> list[Tensor]:
        defaults = getattr(function, "attribute_proto", ())
        passed = {name: t for name, t in zip(function.input, call.inputs, strict=False) if t}
        scope = Scope(
            ChainMap(passed),
            outer.opsets | _versions(function.opset_import),
            obstacle=call.obstacle,
            branch=call.branch,
            arguments={each.name: each for each in (*defaults, *call.node.attribute)},
            outer_names=dict(zip_longest(function.input, call.input_names, fillvalue="")),
        )
        return self._nodes(function.node, function.output, scope)

    def _branch(self, node: onnx.NodeProto, condition: Tensor, scope: Scope) -> list[Tensor]:
        graphs = {side: attributes(node)[f"{side}_branch"] for side in ("then", "else")}
        if condition.value is not None:
            return self._graph(graphs["then" if condition.value.all() else "else"], scope)
        if condition.doubt and condition.doubt.is_fatal:  # the user can settle it
            scope = replace(scope, obstacle=condition.doubt)
        outer = scope.branch.sides if scope.branch else ()
        first, second = (
            self._graph(graph, replace(scope, branch=Branch(title(node), (*outer, side))))
            for side, graph in graphs.items()
        )
        outputs = zip(node.output, first, second, strict=False)
        return [_either(node, name, condition, a, b) for name, a, b in outputs]

    def _loop(
        self, node: onnx.NodeProto, bodies: Sequence[onnx.GraphProto], scope: Scope
    ) -> list[Tensor]:
        for body in bodies:
            tensors = scope.tensors.new_child({info.name: unknown() for info in body.input})
            obstacle = Doubt(f"it is in the body of {title(node)}, which runs any number of times")
            self._graph(body, replace(scope, tensors=tensors, obstacle=obstacle))
        return [unknown() for _ in node.output]

    def _compare(self, tensor: Tensor, declared: Tensor) -> None:
        """The shapes that a file notes are those of its export, which may no longer hold."""
        self._trusts_declarations &= not tensor.contradicts(declared)

    def _settle(self, name: str, tensor: Tensor, node: onnx.NodeProto, scope: Scope) -> Tensor:
        """Where inference gives no shape, the user or the file may."""
        declared = scope.declared.get(name) or unknown()
        self._compare(tensor, declared)
        element_type = tensor.element_type or declared.element_type or onnx.TensorProto.FLOAT
        if name in self._inputs.given:
            return Tensor(tensor_type(element_type, self._inputs.given[name]))
        if tensor.shape is not None or tensor.type.HasField("sequence_type"):
            return tensor
        if self._trusts_declarations and declared.shape is not None:
            return Tensor(tensor_type(element_type, declared.shape), None, tensor.is_constant)
        if tensor.doubt:
            return tensor
        request = f"give it with {option_for(name, tensor.sizes)}"
        reason = f"the shape after {title(node)} is known only when it runs; {request}"
        return replace(tensor, doubt=Doubt(reason, needs_run=True))
