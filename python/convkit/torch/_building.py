"""A net of the executor, with tensors at its edges.

The executor takes row-major floats. A dense tensor in any other layout is such an array with its
axes in another order, so a transposing step stands for its layout, and nothing is copied.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from convkit import _workspaces
from convkit._layer import Axes
from convkit._net import Net
from convkit.torch._state import HeldTuning
from convkit.torch._strides import address_of, dense_order, strides_for
from convkit.torch._threads import on_torch_threads

# Kept for the values within nets. PyTorch would give a large image's memory back at once.
_MOST_IDLE_BYTES = 256 << 20


@dataclass
class Value:
    """The result of a step."""

    net: Net
    number: int
    example: Any = None  # the graph's record of the tensor that PyTorch would have here

    @property
    def shape(self) -> Axes:
        return self.net.sizes(self.number)


Operand = Value | Tensor | float  # the last two are constants


class Builder:
    def __init__(self, tuning: HeldTuning | None = None) -> None:
        options = on_torch_threads(None, 0, torch.get_num_threads(), training=False)
        self.net = Net(options=options, tuning=tuning)
        self.name = ""  # for the steps that follow
        self.linear_limit = 0.0  # on the error of linear layers, which have none of their own
        self._constants: list[Tensor] = []  # the net reads them when it is finished
        self._scattered: list[bool] = []
        self._results: list[tuple[Axes, Axes]] = []

    def add(self, kind: str, *operands: Operand | None, **fields: Any) -> Value:
        inputs = [0 if operand is None else self.value(operand).number for operand in operands]
        return Value(self.net, self.net.add(kind, *inputs, name=self.name, **fields))

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        if not isinstance(operand, Tensor):
            operand = torch.tensor(operand, dtype=torch.float64, device="cpu").float()
        if operand.is_neg() or dense_order(operand) is None:
            operand = operand.resolve_neg().contiguous()
        self._constants.append(operand)
        # Tensor.numpy() would count as a write.
        floats: Any = (ctypes.c_float * operand.numel()).from_address(address_of(operand))
        return self._edge("constant", operand, np.frombuffer(floats, np.float32))

    def input(self, given: Any) -> Any:
        """For tensors of this one's shape and strides. A number is part of the net."""
        if not isinstance(given, Tensor):
            return given
        self._scattered.append(dense_order(given) is None)
        return self._edge("input", given)

    def output(self, value: Value, order: Axes) -> None:
        """`order` has the axes of its layout, from the outermost."""
        shape = value.shape
        self._results.append((shape, strides_for(shape, order)))
        self.add("output", self.transposed(value, order))

    def transposed(self, x: Operand, axes: Sequence[int]) -> Value:
        return self.value(x) if [*axes] == sorted(axes) else self.add("transpose", x, axes=axes)

    def finish(self, like: "TensorNet | None") -> "TensorNet":
        self.net.finish(like and like.net)
        return TensorNet(self.net, any(self._scattered) and self._scattered, self._results)

    def _edge(self, kind: str, tensor: Tensor, floats: Any = None) -> Value:
        order = dense_order(tensor) or tuple(range(tensor.dim()))
        sizes = [tensor.shape[axis] for axis in order]
        if sum(size > 1 for size in sizes) < 2:  # then all layouts are the same
            order, sizes = tuple(sorted(order)), list(tensor.shape)
        data = {} if floats is None else {"data": floats.reshape(sizes)}
        in_memory = self.add(kind, sizes=sizes, **data)
        return self.transposed(in_memory, [order.index(axis) for axis in range(len(order))])


class TensorNet(NamedTuple):
    net: Net
    scattered: list[bool] | bool  # which inputs must be gathered first, if any
    results: list[tuple[Axes, Axes]]  # their shapes and strides

    def run(self, given: Sequence[Any]) -> list[Tensor]:
        net, scattered, results = self
        inputs = [x for x in given if isinstance(x, Tensor)]
        if isinstance(scattered, list):
            inputs = [x.contiguous() if s else x for x, s in zip(inputs, scattered, strict=True)]
        outputs = [torch.empty_strided(*r, dtype=torch.float32, device="cpu") for r in results]
        net.run_at([*map(address_of, inputs)], [*map(Tensor.data_ptr, outputs)])
        _workspaces.trim(_MOST_IDLE_BYTES)
        return outputs
