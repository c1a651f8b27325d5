"""A model as a chain of legs. Each runs one network of ours, and then one part on ONNX Runtime.

The sizes after such a part are known only once it has run. So a leg is translated when a call first
reaches it, and is kept for later calls that arrive with the same sizes. Most models are one leg,
with no foreign part.

Our network takes all the nodes that it can. The foreign part takes the refused ones, and all that
follow them up to the next convolution or product, since nothing less is worth coming back for.
"""

import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convkit._arrays import FLOAT32
from convkit._layer import Axes
from convkit._library import Error, UnsupportedError, library
from convkit._net import Net, Step
from convkit.onnx import _runtime
from convkit.onnx._model import Model, Node
from convkit.onnx._runtime import ForeignPart
from convkit.onnx._signature import PLAIN_TYPES
from convkit.onnx._translation import Translation, Unseen, can_ever_run

MOST_LEGS = 16  # that start at one place; the one that was used longest ago makes way
MOST_PINNINGS = 4  # for the same sizes. Data that changes more often is left to ONNX Runtime.
# Each foreign part has a pool of threads. Once those add up to many, further parts get few.
MANY_THREADS, FEW_THREADS = 512, 4


def network(steps: Sequence[Step], like: Net | None = None, **options: Any) -> Net:
    net = Net(**options)
    for step in steps:
        net.add(step.kind, *step.inputs, name=step.name, **step.fields)
    net.finish(like)
    return net


@dataclass(eq=False)
class Place:
    """Where legs start: the nodes that are still to run, and the values that are still needed."""

    nodes: tuple[Node, ...]
    needs: frozenset[str]
    legs: tuple["Leg", ...] = ()


@dataclass(eq=False)
class Leg:
    shapes: dict[str, Axes]
    pinned: dict[str, bytes]
    constants: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    net: Net | None = None
    foreign: ForeignPart | None = None
    refusals: dict[Node, Error] = field(default_factory=dict)
    next: Place | None = None
    last_use: int = 0

    def has_shapes_of(self, values: Mapping[str, Any]) -> bool:
        shapes = self.shapes.items()  # An optional input may be None.
        return all(getattr(values[name], "shape", None) == shape for name, shape in shapes)

    def serves(self, values: Mapping[str, Any]) -> bool:
        pins = self.pinned.items()
        return self.has_shapes_of(values) and all(values[n].tobytes() == data for n, data in pins)

    def run_ours(self, values: dict[str, Any]) -> None:
        values.update(self.constants)
        if self.net:
            results = self.net.run([values[name] for name in self.inputs])
            values.update(zip(self.outputs, results, strict=True))


Handover = tuple[ForeignPart, Place | None]


class Program:
    """`options` are those of Net. Any number of threads may use it."""

    def __init__(self, model: Model, options: dict[str, Any], settings: _runtime.Settings) -> None:
        self.model, self._options, self._settings = model, options, settings
        self._places: dict[tuple[Node, ...], Place] = {}
        self._handovers: dict[tuple[Node, ...], Handover] = {}  # by what is left and refused
        self._translating, self._clock = threading.Lock(), itertools.count(1)
        self.start = self._place(model.nodes)
        hopeless = next((node for node in model.nodes if not can_ever_run(model, node)), None)
        if hopeless and not _runtime.is_installed():
            raise _runtime.lacking(hopeless, UnsupportedError("convkit lacks that operation"))

    def legs(self, values: dict[str, Any]) -> Iterator[Leg]:
        """The caller runs each on the values before it asks for the next."""
        place: Place | None = self.start
        while place:
            leg = self.leg(place, values)
            yield leg
            place = leg.next
            for name in values.keys() - place.needs if place else ():
                del values[name]

    def leg(self, place: Place, values: Mapping[str, Any]) -> Leg:
        leg = next((leg for leg in place.legs if leg.serves(values)), None)
        if leg is None:
            with self._translating:
                leg = next((leg for leg in place.legs if leg.serves(values)), None)
                if leg is None:
                    kept = sorted(place.legs, key=lambda leg: -leg.last_use)
                    leg = self._new_leg(place, values, next((k.net for k in kept if k.net), None))
                    place.legs = (leg, *kept[: MOST_LEGS - 1])
        leg.last_use = next(self._clock)
        return leg

    def _place(self, nodes: Sequence[Node]) -> Place:
        if (key := tuple(nodes)) not in self._places:
            needs = [*self.model.output_names, *(name for node in nodes for name in node.reads)]
            self._places[key] = Place(key, frozenset(needs))
        return self._places[key]

    def _new_leg(self, place: Place, values: Mapping[str, Any], like: Net | None) -> Leg:
        is_restless = sum(leg.has_shapes_of(values) for leg in place.legs) >= MOST_PINNINGS
        may_pin = not (is_restless and _runtime.is_installed())
        translation = Translation.of(self.model, place.nodes, values, may_pin)
        steps = translation.steps
        leg = Leg(
            translation.shapes,
            {name: data.tobytes() for name, data in translation.pinned.items()},
            translation.constants,
            [step.name for step in steps if step.kind == "input"],
            [step.name for step in steps if step.kind == "output"],
            refusals=translation.refusals,
        )
        for array in leg.constants.values():
            array.flags.writeable = False  # which tells the session to hand out a copy
        if translation.left:
            if not _runtime.is_installed():
                raise _runtime.lacking(*next(iter(leg.refusals.items())))
            if (key := (*translation.left, *leg.refusals)) not in self._handovers:
                ours = dict.fromkeys(leg.outputs, Unseen((), FLOAT32))
                examples = {**values, **leg.constants, **ours}
                self._handovers[key] = self._hand_over(translation, examples)
            leg.foreign, leg.next = self._handovers[key]
        if steps:
            leg.net = network(steps, like, **self._options)
        return leg

    def _is_worth_returning_for(self, node: Node) -> bool:
        if node.kind not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
            return False
        weights = (self.model.constants.get(name) for name in node.inputs[:2])
        return any(isinstance(w, np.ndarray) and w.dtype == FLOAT32 for w in weights)

    def _hand_over(self, translation: Translation, examples: Mapping[str, Any]) -> Handover:
        theirs: list[Node] = []
        rest: list[Node] = []
        later: set[str] = set()
        for node in translation.left:
            is_ours = node not in translation.refusals and self._is_worth_returning_for(node)
            waits = is_ours or not later.isdisjoint(node.reads)
            (rest if waits else theirs).append(node)
            later.update(node.outputs if waits else ())
        part = self._part(theirs, rest, examples)
        read = {name for node in rest for name in node.reads}
        crossing = {kind for name, kind in part.output_types.items() if name in read}
        if not crossing <= PLAIN_TYPES.keys():  # No array could carry that to a later part.
            return self._part(translation.left, [], examples), None
        return part, self._place(rest) if rest else None

    def _part(
        self, nodes: list[Node], rest: list[Node], examples: Mapping[str, Any]
    ) -> ForeignPart:
        needs = self._place(rest).needs
        outputs = [name for node in nodes for name in node.outputs if name in needs]
        threads = self._settings.threads or library.cvk_default_threads()
        if threads * len(self._handovers) > MANY_THREADS:
            threads = min(threads, FEW_THREADS)
        settings = replace(self._settings, threads=threads)
        return ForeignPart(self.model, nodes, outputs, examples, settings)
