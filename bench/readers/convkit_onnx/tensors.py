"""What is known of a tensor before the model runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]
Shape = tuple[int, ...]

# Shapes are computed from tensors no larger than this. The values of others are never read.
SMALL = 1024


class RefusalError(Exception):
    """The model cannot be read as it is given. The message says why."""


class NoRuleError(Exception):
    """There is no rule to trust for the shapes of a node's outputs."""


class MisfitError(Exception):
    """A node cannot take inputs of these shapes."""


@dataclass(frozen=True)
class Doubt:
    """Why a shape is unknown. It passes from a tensor to all that are computed from it."""

    reason: str
    is_fatal: bool = False  # the user must act; otherwise the layers concerned are skipped
    needs_run: bool = False  # but a run of the whole model may show the shape


@dataclass(frozen=True)
class Tensor:
    type: onnx.TypeProto
    value: Array | None = None
    is_constant: bool = False  # the same for all data, as weights are
    doubt: Doubt | None = None
    items: tuple["Tensor", ...] | None = None  # if it is a sequence, and ONNX Runtime has made it

    @property
    def parts(self) -> tuple["Tensor", ...]:
        return self.items or (self,)

    @property
    def sizes(self) -> list[int | None] | None:
        """None for each size that is unknown; or None, if even their number is."""
        if not self.type.tensor_type.HasField("shape"):
            return None
        dims = self.type.tensor_type.shape.dim
        return [d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in dims]

    @property
    def shape(self) -> Shape | None:
        """The sizes, if all are known."""
        sizes = self.sizes
        known = tuple(size for size in sizes or () if size is not None)
        return known if sizes is not None and len(known) == len(sizes) else None

    @property
    def is_small(self) -> bool:
        shape = self.shape
        return shape is not None and math.prod(shape) <= SMALL

    @property
    def is_setting(self) -> bool:
        """Whether it may be a list of sizes, scales or axes, which must never be made up."""
        return self.is_small and len(self.shape or ()) <= 1

    @property
    def element_type(self) -> int:
        return self.type.tensor_type.elem_type

    def contradicts(self, other: "Tensor") -> bool:
        ours, theirs = self.sizes, other.sizes
        if ours is None or theirs is None:
            return False
        pairs = zip(ours, theirs, strict=False)
        return len(ours) != len(theirs) or any(a != b and None not in (a, b) for a, b in pairs)


def tensor_type(element_type: int, sizes: Sequence[int | None] | None) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(element_type, sizes)


def unknown(doubt: Doubt | None = None) -> Tensor:
    return Tensor(onnx.TypeProto(), doubt=doubt)


def known(value: Array) -> Tensor:
    element_type = numpy_helper.from_array(np.zeros((), value.dtype)).data_type
    return Tensor(tensor_type(element_type, value.shape), value, is_constant=True)


def gravest_doubt(tensors: Sequence[Tensor | None]) -> Doubt | None:
    doubts = [tensor.doubt for tensor in tensors if tensor and tensor.doubt]
    return max(doubts, key=lambda doubt: (doubt.is_fatal, doubt.needs_run), default=None)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def node_name(node: onnx.NodeProto) -> str:
    return text(node.name or next(iter(node.output), node.op_type))


def title(node: onnx.NodeProto) -> str:
    return f"{text(node.op_type)} {node_name(node)}"


def spelled(sizes: Sequence[object]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)
