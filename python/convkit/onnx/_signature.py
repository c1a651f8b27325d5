"""A model's inputs and outputs as ONNX Runtime describes them, and its checks of what is fed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from convkit._library import InvalidError
from convkit.onnx._definitions import NUMPY_TYPES

ELEMENT_TYPES = {dtype: number for number, dtype in NUMPY_TYPES.items()}
_NAMES = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
PLAIN_TYPES = {f"tensor({_NAMES[number]})": dtype for number, dtype in NUMPY_TYPES.items()}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size that is open is its symbol, or None."""

    name: str
    type: str  # such as "tensor(float)"
    shape: list[int | str | None]


def _type_name(proto: onnx.TypeProto) -> str:
    if proto.HasField("sequence_type"):
        return f"seq({_type_name(proto.sequence_type.elem_type)})"
    if proto.HasField("optional_type"):
        return f"optional({_type_name(proto.optional_type.elem_type)})"
    if proto.HasField("map_type"):
        return f"map({_NAMES[proto.map_type.key_type]},{_type_name(proto.map_type.value_type)})"
    return f"tensor({_NAMES.get(proto.tensor_type.elem_type)})"


def describe(info: onnx.ValueInfoProto) -> NodeArg:
    shape: list[int | str | None] = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in info.type.tensor_type.shape.dim
    ]
    return NodeArg(info.name, _type_name(info.type), shape)


class Input:
    def __init__(self, info: onnx.ValueInfoProto) -> None:
        arg = describe(info)
        self.name, self.sizes, self.dtype = arg.name, arg.shape, PLAIN_TYPES.get(arg.type)
        is_static = all(isinstance(size, int) for size in self.sizes)
        # ONNX Runtime takes any shape where a scalar is declared, so that promises nothing.
        self.is_static = is_static and bool(self.sizes) and self.dtype is not None

    def checked(self, fed: Any) -> Any:
        """What is not a tensor of plain numbers is for ONNX Runtime to judge."""
        if self.dtype is None:
            return fed
        if isinstance(fed, list):
            fed = np.array(fed, self.dtype)
        elif type(fed).__name__ == "OrtValue":
            fed = fed.numpy()
        if not isinstance(fed, np.ndarray | np.generic):
            raise TypeError(
                f"the input {self.name} must be a NumPy array, not {type(fed).__name__}"
            )
        if fed.dtype != self.dtype:
            raise InvalidError(f"the input {self.name} is {fed.dtype}, and must be {self.dtype}")
        pairs = zip(self.sizes, fed.shape, strict=False)
        fits = all(size == actual or not isinstance(size, int) for size, actual in pairs)
        if self.sizes and not (fits and fed.ndim == len(self.sizes)):
            raise InvalidError(
                f"the input {self.name} has the shape {list(fed.shape)}, and must have {self.sizes}"
            )
        return np.asarray(fed)
