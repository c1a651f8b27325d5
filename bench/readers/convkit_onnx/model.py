"""The file: its graph, its functions and its small constants. Weights are never needed."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from .tensors import RefusalError, Tensor, attributes, known, tensor_type, unknown

MAX_BYTES = 2 << 30  # Protobuf's own limit; larger models keep their weights in other files
MAX_NODES = 200_000  # A large language model has some 10,000.
MAX_DEPTH = 64  # of subgraphs and function calls

_PRIVATE_DOMAINS = {"com.microsoft.nchwc": "NCHWc", "com.ms.internal.nhwc": "NHWC"}


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def all_nodes(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With those of their subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RefusalError("larger than the limit of 2 GiB; save its weights as external data")
        contents = path.read_bytes()
    except OSError as error:
        raise RefusalError(f"cannot be read: {error.strerror}") from None
    if contents.startswith(b"version https://git-lfs"):
        raise RefusalError("this is a Git LFS pointer; fetch the model with `git lfs pull`")
    model = onnx.ModelProto()
    with contextlib.suppress(DecodeError):
        model.ParseFromString(contents)
        if model.HasField("graph"):
            return model
    raise RefusalError("this is not an ONNX model, or it is cut short")


class Model:
    def __init__(self, path: Path) -> None:
        proto = _parse(path)
        for body in (proto.graph, *proto.functions):
            for node in all_nodes(body.node):
                if node.domain in _PRIVATE_DOMAINS:
                    raise RefusalError(
                        f"ONNX Runtime saved it in its private {_PRIVATE_DOMAINS[node.domain]} "
                        "form, which changes the layers; give the original model, or one saved at "
                        "ORT_ENABLE_EXTENDED or below"
                    )
                if node.domain == "ai.onnx":  # the long name of the default domain
                    node.domain = ""
        self.folder = path.parent
        self.proto, self.graph = proto, proto.graph
        self.opsets = proto.opset_import
        self._functions = {
            (each.domain, each.name, getattr(each, "overload", "")): each
            for each in proto.functions
        }
        if self._count(self.graph.node, {}, 0) > MAX_NODES:
            raise RefusalError(f"it has more than the limit of {MAX_NODES:,} operations")

    def function(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        """The model's own function that a node calls."""
        return self._functions.get((node.domain, node.op_type, getattr(node, "overload", "")))

    def _count(self, nodes: Sequence[onnx.NodeProto], counted: dict[int, int], depth: int) -> int:
        """The nodes that a walk would visit, in a time that depends only on the file's size."""
        if depth > MAX_DEPTH:
            raise RefusalError(f"its functions and subgraphs nest more than {MAX_DEPTH} deep")
        total = len(nodes)
        for node in nodes if total <= MAX_NODES else ():
            total += sum(self._count(graph.node, counted, depth + 1) for graph in subgraphs(node))
            if function := self.function(node):
                if id(function) not in counted:
                    counted[id(function)] = self._count(function.node, counted, depth + 1)
                total += counted[id(function)]
        return total

    def stored(self, proto: onnx.TensorProto) -> Tensor:
        """A tensor that the file holds, with its value if that is small and can be had."""
        tensor = Tensor(tensor_type(proto.data_type, proto.dims), is_constant=True)
        # Each release of onnx has its own errors for a missing file or an unknown type.
        with contextlib.suppress(Exception):
            if tensor.is_small:
                return known(numpy_helper.to_array(proto, str(self.folder)))
        return tensor

    def initializers(self, graph: onnx.GraphProto) -> dict[str, Tensor]:
        sparse = {each.values.name: _sparse(each) for each in graph.sparse_initializer}
        return sparse | {each.name: self.stored(each) for each in graph.initializer}

    def constant(self, node: onnx.NodeProto) -> Tensor:
        """The output of a Constant node."""
        for name, value in attributes(node).items():
            if isinstance(value, onnx.TensorProto):
                return self.stored(value)
            if isinstance(value, onnx.SparseTensorProto):
                return _sparse(value)
            if name.startswith(("value_int", "value_float")):
                return known(np.array(value, np.int64 if "int" in name else np.float32))
        return unknown()


def _sparse(proto: onnx.SparseTensorProto) -> Tensor:
    return Tensor(tensor_type(proto.values.data_type, proto.dims), is_constant=True)
