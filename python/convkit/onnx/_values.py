"""Tensors that record what is done to them, as steps of the executor.

A Value has NumPy's operators, `reshape`, `transpose` and slicing, so a translation reads like the
operator's definition. The library checks each step at once and gives its sizes, in a network that
is never finished. Only the steps that lead to an output go into the one that runs.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convkit._arrays import FLOAT32
from convkit._layer import Axes
from convkit._library import UnsupportedError
from convkit._net import Net, Step

# The executor has erf only as a part of GELU. Such a step must vanish into one, or be refused.
ERF = "erf"


@dataclass(eq=False, repr=False)
class Value:
    __array_ufunc__ = None  # so that `array * value` comes here

    recorder: "Recorder"
    kind: str
    name: str
    shape: Axes
    dtype: np.dtype[Any] = FLOAT32
    inputs: tuple[Any, ...] = ()  # values, and None for one that is left out
    fields: dict[str, Any] = field(default_factory=dict)
    number: int = 0  # in the recorder's network; an input gets its own when it is first used
    origin: Any = None  # the node that it comes from
    norm: Any = None  # a Norm, if it is the result of one

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """Its data, for a step that needs that beforehand."""
        if self.kind == "constant":
            return self.fields["data"]
        if self.kind == "input":
            return self.recorder.pin(self.name)
        if self.kind == "reshape":
            return np.asarray(self.inputs[0]).reshape(self.shape)
        if self.kind == "transpose":
            return np.asarray(self.inputs[0]).transpose(self.fields["axes"])
        raise UnsupportedError("it has weights or settings that are computed from the data")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def then(self, kind: str, *others: Any, **fields: Any) -> "Value":
        return self.recorder.add(kind, self, *others, **fields)

    def reshape(self, sizes: Sequence[int]) -> "Value":
        source: Value = self.inputs[0] if self.kind == "reshape" else self
        if tuple(sizes) == self.shape:
            return self
        return source if tuple(sizes) == source.shape else source.then("reshape", sizes=(*sizes,))

    def transpose(self, axes: Sequence[int]) -> "Value":
        is_same = list(axes) == list(range(self.ndim))
        return self if is_same else self.then("transpose", axes=tuple(axes))

    def expand(self, sizes: Sequence[int]) -> "Value":
        return self if tuple(sizes) == self.shape else self.then("expand", sizes=tuple(sizes))

    def clamp(self, least: float = -math.inf, most: float = math.inf) -> "Value":
        return self.then("clamp", min=least, max=most)

    def activate(self, activation: str, *slopes: Any, **fields: Any) -> "Value":
        return self.then("activate", *slopes, activation=activation, **fields)

    def __getitem__(self, parts: Sequence[slice]) -> "Value":
        x = self
        for axis, part in enumerate(parts):
            taken = range(x.shape[axis])[part]
            if taken != range(x.shape[axis]):
                begin, every = taken.start if taken else 0, taken.step if len(taken) > 1 else 1
                x = x.then("slice", axis=axis, begin=begin, count=len(taken), every=every)
        return x

    def __add__(self, other: Any) -> "Value":
        return self.then("add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("subtract", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("multiply", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.then("divide", other)

    def __neg__(self) -> "Value":
        return self * -1

    def __rtruediv__(self, other: Any) -> "Value":
        return self.recorder.add("divide", other, self)


def scalar(value: Value) -> float | None:
    """The number, if it is a constant with one element."""
    is_one = value.kind == "constant" and math.prod(value.shape) == 1
    return float(value.fields["data"].item()) if is_one else None


class Recorder:
    """`pin` gives the data of an input, and `simplest` may replace each new value by an equal."""

    def __init__(
        self, opset: int, pin: Callable[[str], Any], simplest: Callable[[Value], Value]
    ) -> None:
        self.opset, self.pin, self._simplest = opset, pin, simplest
        self.origin: Any = None  # the node that is being translated
        self._net = Net()

    def value(self, operand: Any, name: str = "") -> Value:
        """Of a value, an array or a number."""
        if not isinstance(operand, Value):
            array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
            name = name or f"{self.origin.name} constant"
            operand = Value(self, "constant", name, array.shape, array.dtype, (), {"data": array})
        if operand.dtype != FLOAT32:
            raise UnsupportedError(f"it works on {operand.dtype}, and convkit on float32")
        value: Value = operand
        return value

    def _number(self, value: Value) -> int:
        if not value.number and value.kind == "input":
            value.number = self._net.add("input", sizes=value.shape)
        elif not value.number:
            value.fields["data"] = np.require(value.fields["data"], requirements=["C", "A"])
            value.number = self._net.constant(value.fields["data"])
        return value.number

    def add(self, kind: str, *operands: Any, **fields: Any) -> Value:
        inputs = tuple(None if each is None else self.value(each) for each in operands)
        numbers = [self._number(each) if each else 0 for each in inputs]
        number = self._net.add("square_root" if kind == ERF else kind, *numbers, **fields)
        shape, origin = self._net.sizes(number), self.origin
        made = Value(self, kind, origin.name, shape, FLOAT32, inputs, fields, number, origin)
        return self._simplest(made)

    def sources(self, outputs: Iterable[Value]) -> list[Value]:
        """These values and all that they are computed from, each after its inputs."""
        found, pending = set(), list(outputs)
        while pending:
            if (value := pending.pop()) and value not in found:
                found.add(value)
                pending += value.inputs
        return sorted(found, key=self._number)


def steps_for(sources: Sequence[Value], outputs: dict[str, Value]) -> list[Step]:
    numbers: dict[Value | None, int] = {None: 0}
    steps = []
    for value in sources:
        fields = value.fields if value.inputs else {"sizes": value.shape, **value.fields}
        steps.append(Step(value.kind, tuple(numbers[i] for i in value.inputs), value.name, fields))
        numbers[value] = len(steps)
    return steps + [Step("output", (numbers[value],), name, {}) for name, value in outputs.items()]
