"""As much of a model as the executor can run, for inputs of certain sizes.

This is partial evaluation. A node whose inputs are all known, as sizes and weights are, is computed
now. Any other becomes steps, if it has a rule. What is left is refused, or waits for what is.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convkit._layer import Axes
from convkit._library import Error, InvalidError, UnsupportedError
from convkit._net import Step
from convkit.onnx._definitions import FAILURES, MEASURES, OPERATORS, compute
from convkit.onnx._model import Model, Node
from convkit.onnx._patterns import simplest
from convkit.onnx._rules import RULES
from convkit.onnx._values import ERF, Recorder, Value, steps_for

LATEST_OPSET = 29  # A later one might give an operator another meaning.
_MOST_SETTINGS = 16  # elements of a tensor that is taken for sizes, axes or bounds


@dataclass(frozen=True)
class Unseen:
    """Stands for an input whose data is yet to come."""

    shape: Axes
    dtype: np.dtype[Any]


class UnseenError(Exception):
    """A node needs the data of an input that is Unseen."""

    def __init__(self, node: Node, name: str) -> None:
        super().__init__(f"{node} needs the input {name} to be a constant")


def can_ever_run(model: Model, node: Node) -> bool:
    """False if it is sure to be refused, whatever the inputs."""
    has_rule = node.kind in RULES or bool(node.branches)
    return has_rule or (
        node.kind in OPERATORS and not model.of_sizes.isdisjoint(filter(None, node.outputs))
    )


class Translation:
    """Of some nodes, which read the model's constants and what is `given`.

    It holds for as long as what is given has the `shapes`, and the `pinned` data. An input is
    pinned if a step needs it beforehand, as weights or sizes, and `may_pin` allows that.
    """

    def __init__(
        self,
        model: Model,
        nodes: Sequence[Node],
        given: Mapping[str, Any],
        may_pin: bool = True,
        barred: Collection[Node] = (),
    ) -> None:
        self._model, self._given, self._may_pin, self._barred = model, given, may_pin, barred
        self._recorder = Recorder(model.opset, self._pin, simplest)
        self._values: dict[str, Any] = {}  # arrays and Values
        self._shared: dict[str, Value] = {}  # so that an array is one step, for all its readers
        self._unknown: set[str] = set()  # the outputs of the nodes that are left
        self.shapes: dict[str, Axes] = {}
        self.pinned: dict[str, Any] = {}
        self.left: list[Node] = []
        self.refusals: dict[Node, Error] = {}
        self._visit(nodes)

        # What the rest of the model needs of this part is either known now, or one of its outputs.
        read = set().union(*[node.reads for node in self.left])
        needed = [*model.output_names, *filter(read.__contains__, self._values)]
        made = {n: self._values[n] for n in needed if n in self._values and n not in given}
        self.constants = {n: v for n, v in made.items() if isinstance(v, np.ndarray)}
        outputs = {n: v for n, v in made.items() if isinstance(v, Value)}
        sources = self._recorder.sources(outputs.values())
        self._lone_erfs = [value.origin for value in sources if value.kind == ERF]
        self.steps: list[Step] = steps_for(sources, outputs)
        # These form a cycle, which would hold on to the weights.
        del self._recorder, self._values, self._shared, self._given

    @classmethod
    def of(
        cls, model: Model, nodes: Sequence[Node], given: Mapping[str, Any], may_pin: bool = True
    ) -> "Translation":
        """Only at the end is it clear which Erf is no part of a GELU. Those are then refused."""
        barred: set[Node] = set()
        while (translation := cls(model, nodes, given, may_pin, barred))._lone_erfs:
            barred.update(translation._lone_erfs)
        return translation

    def _pin(self, name: str) -> Any:
        data, model = self._given[name], self._model
        if isinstance(data, Unseen):
            raise UnseenError(self._recorder.origin, name)
        is_steady = name in model.inputs or data.size <= _MOST_SETTINGS
        if name not in model.of_sizes and not (self._may_pin and is_steady):
            raise UnsupportedError(f"{name} is no constant, but changes from call to call")
        if name not in self.pinned:
            self.pinned[name] = data.copy()
        return self.pinned[name]

    def _operand(self, name: str) -> Any:
        if name in self._values or not name:
            return self._values.get(name)
        if name in self._model.constants:
            return self._model.constants[name]
        data = self._given.get(name)
        if not isinstance(data, np.ndarray | Unseen) or data.dtype.kind not in "biuf":
            raise UnsupportedError(f"{name} is not a tensor of plain numbers")
        self.shapes[name] = data.shape
        is_fixed = name in self._model.of_sizes
        self._values[name] = (
            self._pin(name)
            if is_fixed
            else Value(self._recorder, "input", name, data.shape, data.dtype)
        )
        return self._values[name]

    def _visit(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if not (self._unknown.isdisjoint(node.reads) and self._takes(node)):
                self.left.append(node)
                self._unknown.update(node.outputs)

    def _takes(self, node: Node) -> bool:
        self._recorder.origin = node
        try:
            self._translate(node)
        except UnsupportedError as error:
            # The error itself would keep its frames, and so their arrays.
            self.refusals[node] = UnsupportedError(str(error))
        except FAILURES as error:
            self.refusals[node] = _misfit(error)
        return node not in self.refusals

    def _translate(self, node: Node) -> None:
        if node.kind not in RULES and node.kind not in OPERATORS and not node.branches:
            raise UnsupportedError("convkit lacks that operation")
        if self._model.opset > LATEST_OPSET:
            raise UnsupportedError(f"convkit knows operator sets up to {LATEST_OPSET}")
        if node in self._barred:
            raise UnsupportedError("convkit has it only as a part of GELU")
        operands = [self._operand(name) for name in node.inputs]
        if node.branches:
            if not isinstance(operands[0], np.ndarray):
                raise UnsupportedError("the data decides which branch it takes")
            self._visit(node.branches[bool(operands[0])])
            return
        results = self._results(node, operands)
        if any(node.outputs[len(results) :]):
            raise UnsupportedError(f"convkit computes only {len(results)} of its outputs")
        self._values.update(zip(node.outputs, results, strict=False))
        self._values.pop("", None)

    def _results(self, node: Node, operands: list[Any]) -> list[Any]:
        data = [] if node.kind in MEASURES else operands[: 1 if node.kind == "CastLike" else None]
        if node.kind in OPERATORS and not any(isinstance(each, Value) for each in data):
            return compute(node.kind, operands, node.attributes)
        if node.kind not in RULES:
            raise UnsupportedError("convkit computes it only on constants and sizes")
        for i, (name, operand) in enumerate(zip(node.inputs, operands, strict=True)):
            if i == 0 or (isinstance(operand, np.ndarray) and operand.dtype == np.float32):
                operands[i] = self._shared.setdefault(name, self._recorder.value(operand, name))
        results = RULES[node.kind](*operands, **node.attributes)
        return results if isinstance(results, list) else [results]


def _misfit(error: Exception) -> Error:
    """Why a rule failed that did not refuse in its own words."""
    if isinstance(error, TypeError | AttributeError | KeyError):
        return UnsupportedError(f"convkit does not know this form of it ({error})")
    return InvalidError(str(error))
