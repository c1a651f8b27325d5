"""An ONNX file as nodes and arrays, with all that follows from its constants alone worked out.

Nothing here refers to the parsed file, which is freed: each weight is held once, as an array.
"""

import contextlib
import copy
import math
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from convkit._library import InvalidError
from convkit.onnx._definitions import FAILURES, MEASURES, NUMPY_TYPES, OPERATORS, compute, settings

Source = str | os.PathLike[str] | bytes
Message = TypeVar("Message", bound=Any)


@dataclass(eq=False)
class Node:
    proto: onnx.NodeProto
    kind: str  # the operator, with its domain in front unless that is ONNX's own
    name: str
    inputs: list[str]  # "" for one that is left out
    outputs: list[str]  # "" for one that nothing reads
    reads: list[str]  # the inputs, and what its subgraphs take from outside
    attributes: dict[str, Any]
    branches: dict[bool, list["Node"]] = field(default_factory=dict)  # what may replace an If

    def __str__(self) -> str:
        return f"{self.kind} ({self.name})"


def _detached(message: Message) -> Message:
    """A copy. A part of a message would keep the whole in memory."""
    own: Message = type(message)()
    own.CopyFrom(message)
    return own


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _defined(graph: onnx.GraphProto) -> Iterator[str]:
    yield from {each.name for each in (*graph.input, *graph.initializer)}
    yield from (each.values.name for each in graph.sparse_initializer)
    yield from (name for node in graph.node for name in node.output if name)


def _defined_anywhere(graph: onnx.GraphProto) -> Iterator[str]:
    yield from _defined(graph)
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from _defined_anywhere(inner)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in _subgraphs(node):
        own = set(_defined(graph))
        names = [name for inner in graph.node for name in _reads(inner)]
        yield from (name for name in [*names, *(o.name for o in graph.output)] if name not in own)


def _parse(source: Source) -> onnx.ModelProto:
    contents = source if isinstance(source, bytes) else Path(source).read_bytes()
    proto = onnx.ModelProto()
    with contextlib.suppress(DecodeError):
        proto.ParseFromString(contents)
        if proto.HasField("graph"):
            return _with_functions_inlined(proto) if proto.functions else proto
    where = "what was given" if isinstance(source, bytes) else source
    raise InvalidError(f"{where} is not an ONNX model, or it is cut short")


def _with_functions_inlined(proto: onnx.ModelProto) -> onnx.ModelProto:
    try:
        from onnx.inliner import inline_local_functions

        return inline_local_functions(proto)
    except (ImportError, RuntimeError, onnx.checker.ValidationError):
        return proto  # ONNX Runtime can still call them.


class Model:
    """`folder` has the external data of a model that is given as bytes."""

    def __init__(self, source: Source, folder: str = "") -> None:
        if not isinstance(source, str | bytes | os.PathLike):
            raise TypeError(f"a model must be a path or bytes, not {type(source).__name__}")
        path = Path(folder, "model") if isinstance(source, bytes) else Path(source)
        self.folder = path.absolute().parent
        self._data_folders = (self.folder.resolve(), path.resolve().parent)
        proto = _parse(source)
        graph = proto.graph

        # All but the graph, for the parts that ONNX Runtime runs.
        self.frame = onnx.ModelProto(ir_version=max(proto.ir_version, 4))
        self.frame.opset_import.extend(proto.opset_import)
        self.frame.functions.extend(proto.functions)
        versions = {each.domain: each.version for each in proto.opset_import}
        self.opset: int = versions.get("", versions.get("ai.onnx", 1))

        stored = {each.name for each in graph.initializer}
        self.inputs = {i.name: _detached(i) for i in graph.input if i.name not in stored}
        self.outputs = [_detached(info) for info in graph.output]
        self.output_names = [info.name for info in self.outputs]
        # From IR version 4, an initializer that is also an input is only that input's default.
        has_defaults = proto.ir_version >= 4
        self.optional = {
            i.name: _detached(i) for i in graph.input if i.name in stored and has_defaults
        }

        self.constants: dict[str, Any] = {}
        self.opaque: dict[str, onnx.TensorProto] = {}  # constants of types that NumPy lacks
        self._definitions = Counter(_defined_anywhere(graph))
        self.nodes = self._take(graph)
        del proto, graph
        self._put_in_order()
        self._unfolded = (self.nodes, self.constants) if self.optional else ([], {})
        self._fold()

    def with_inputs(self, names: Collection[str]) -> "Model":
        """The model in which these of the optional inputs have no default."""
        other, (nodes, constants) = copy.copy(self), self._unfolded
        other.inputs = self.inputs | {name: self.optional[name] for name in names}
        other.nodes, other.constants = nodes, {n: a for n, a in constants.items() if n not in names}
        other._fold()
        return other

    def _array(self, tensor: onnx.TensorProto) -> Any:
        """The tensor itself, if NumPy lacks its type."""
        dtype = NUMPY_TYPES.get(tensor.data_type)
        if dtype is None:
            return _detached(tensor)
        try:
            if tensor.data_location == tensor.EXTERNAL:
                return self._external(tensor, dtype).reshape(tuple(tensor.dims))
            return numpy_helper.to_array(tensor)
        except ValueError as error:
            raise InvalidError(f"the tensor {tensor.name} cannot be read: {error}") from None

    def _external(self, tensor: onnx.TensorProto, dtype: np.dtype[Any]) -> Any:
        """Read and not mapped, so that a later change of the file does no harm."""
        entries = {each.key: each.value for each in tensor.external_data}
        path = (self.folder / entries.get("location", "")).resolve()
        if not any(map(path.is_relative_to, self._data_folders)):
            raise ValueError(f"its data is in {path}, outside the model's folder")
        if not path.is_file():
            raise ValueError(f"its data is in {path}, which is missing")
        count, offset = math.prod(tensor.dims), int(entries.get("offset", 0))
        if offset + count * dtype.itemsize > path.stat().st_size:
            raise ValueError(f"its data is in {path}, which is cut short")
        return np.fromfile(path, dtype, count, offset=offset)

    def _dense(self, sparse: onnx.SparseTensorProto) -> Any:
        values, indices = self._array(sparse.values), self._array(sparse.indices)
        array = np.zeros(tuple(sparse.dims), values.dtype)
        (array.reshape(-1) if indices.ndim == 1 else array)[tuple(np.atleast_2d(indices.T))] = (
            values
        )
        return array

    def _store(self, name: str, value: Any) -> None:
        (self.opaque if isinstance(value, onnx.TensorProto) else self.constants)[name] = value

    def _take(self, graph: onnx.GraphProto) -> list[Node]:
        """Stores a graph's constants, and returns its other nodes."""
        for tensor in graph.initializer:
            self._store(tensor.name, self._array(tensor))
        for sparse in graph.sparse_initializer:
            self._store(sparse.values.name, self._dense(sparse))
        return [node for proto in graph.node if (node := self._node(proto))]

    def _node(self, proto: onnx.NodeProto) -> Node | None:
        is_standard = proto.domain in ("", "ai.onnx")
        kind = proto.op_type if is_standard else f"{proto.domain}.{proto.op_type}"
        if kind == "Constant" and (value := self._constant(proto)) is not None:
            self._store(proto.output[0], value)
            return None
        proto, inputs = _detached(proto), list(proto.input)
        while inputs and not inputs[-1]:
            inputs.pop()
        name = str(proto.name or next(iter(proto.output), ""))
        reads, attributes = list(dict.fromkeys(_reads(proto))), settings(proto, self._array)
        node = Node(proto, kind, name, inputs, list(proto.output), reads, attributes)
        if kind == "If":
            sides = {True: attributes["then_branch"], False: attributes["else_branch"]}
            if all(self._definitions[n] == 1 for side in sides.values() for n in _defined(side)):
                node.branches = {side: self._branch(node, graph) for side, graph in sides.items()}
        return node

    def _constant(self, proto: onnx.NodeProto) -> Any:
        for name, value in settings(proto, self._array).items():
            if name == "value":
                return value
            if name.startswith(("value_int", "value_float")):
                return np.array(value, np.int64 if "int" in name else np.float32)
        return None

    def _branch(self, choice: Node, graph: onnx.GraphProto) -> list[Node]:
        pairs = zip(graph.output, choice.outputs, strict=True)
        renamings = (onnx.helper.make_node("Identity", [a.name], [b]) for a, b in pairs if b)
        return [*self._take(graph), *filter(None, map(self._node, renamings))]

    def _put_in_order(self) -> None:
        """Each node after those that it reads from, and none that the outputs do not need."""
        makers = {name: node for node in self.nodes for name in node.outputs if name}
        known = {*self.inputs, *self.constants, *self.opaque}
        needed: set[Node] = set()
        names = list(self.output_names)
        while names:
            if (name := names.pop()) in known:
                continue
            if name not in makers:
                raise InvalidError(f"the model reads {name}, which none of its nodes computes")
            if makers[name] not in needed:
                needed.add(makers[name])
                names += makers[name].reads
        waiting, self.nodes = [node for node in self.nodes if node in needed], []
        while waiting:  # once, unless the file breaks ONNX's rule on the order
            late = []
            for node in waiting:
                if known.issuperset(node.reads):
                    known.update(node.outputs)
                    self.nodes.append(node)
                else:
                    late.append(node)
            if len(late) == len(waiting):
                raise InvalidError(f"the model has a cycle, on which {late[0]} depends")
            waiting = late

    def _fold(self) -> None:
        """Computes what is constant. An array is freed once its last reader is folded."""
        readers = Counter(name for node in with_branches(self.nodes) for name in node.reads)
        readers.update(self.output_names)
        self.constants = {name: array for name, array in self.constants.items() if readers[name]}
        for node in with_branches(self.nodes):
            node.outputs = [name if readers[name] else "" for name in node.outputs]
        self.nodes = [node for node in self.nodes if not self._folded(node, readers)]
        self.of_sizes: set[str] = set()  # values that depend on the inputs' sizes, not their data
        for node in with_branches(self.nodes):
            is_fixed = (name in self.constants or name in self.of_sizes for name in _data_of(node))
            if (node.kind in OPERATORS or node.branches) and all(is_fixed):
                self.of_sizes.update(node.outputs)
            else:  # One branch of an If may have added them.
                self.of_sizes.difference_update(node.outputs)

    def _folded(self, node: Node, readers: Counter[str]) -> bool:
        if node.kind not in OPERATORS or not all(name in self.constants for name in node.reads):
            return False
        try:
            results = compute(node.kind, [*map(self.constants.get, node.inputs)], node.attributes)
        except FAILURES:
            return False  # The translation will say why.
        self.constants.update(pair for pair in zip(node.outputs, results, strict=False) if pair[0])
        for name in node.reads:
            readers[name] -= 1
            if not readers[name]:
                del self.constants[name]
        return True


def _data_of(node: Node) -> list[str]:
    """The values whose elements its outputs follow from."""
    if node.branches:
        results = set(node.outputs) - {""}
        ends = (
            n for side in node.branches.values() for n in side if results.intersection(n.outputs)
        )
        return [node.inputs[0], *(name for end in ends for name in end.reads)]
    return [] if node.kind in MEASURES else node.reads[: 1 if node.kind == "CastLike" else None]


def with_branches(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        for branch in node.branches.values():
            yield from with_branches(branch)
        yield node
