"""A net's stages, in PyTorch's words."""

import math
from typing import NamedTuple

from convkit._net import KINDS, Net, Step

_WORDS = {
    "batch_norm": "batch norm",
    "add": "addition",
    "subtract": "subtraction",
    "multiply": "multiplication",
    "divide": "division",
    "pad": "padding",
    "conv": "convolution",
    "conv_transpose": "convolution",
    "linear": "linear layer",
    "silu": "SiLU",
    "gelu": "GELU",
    "gelu_tanh": "GELU",
    "leaky_relu": "leaky ReLU",
    "prelu": "PReLU",
}
_CLAMPS = {(0, math.inf): "ReLU", (0, 6): "ReLU6"}


class Pass(NamedTuple):
    """One over memory."""

    name: str  # of the graph's node
    work: str
    fused: list[str]
    choice: str  # as Plan's, for a convolution or a linear layer


def passes_of(net: Net) -> list[Pass]:
    passes = []
    for stage in net.stages():
        kinds = stage.work.split(" + ")
        main = next((k for k in kinds if k in ("conv", "conv_transpose", "linear")), kinds[0])
        kinds.remove(main)
        words = [_word(kind, _first(net, stage.step, kind)) for kind in (main, *kinds)]
        step = _first(net, stage.step, main)
        passes.append(Pass(step.name if step else stage.name, words[0], words[1:], stage.choice))
    return passes


def _first(net: Net, value: int, kind: str) -> Step | None:
    """The first step of that kind, among the value's own and those that follow from it."""
    following = {value}
    for number in range(value, len(net.steps) + 1) if kind in KINDS else ():
        step = net.steps[number - 1]
        if number == value or not following.isdisjoint(step.inputs):
            if step.kind == kind:
                return step
            following.add(number)
    return None


def _word(kind: str, step: Step | None) -> str:
    fields = step.fields if step else {}
    if kind == "clamp":
        return _CLAMPS.get((fields.get("min", 0), fields.get("max", 0)), kind)
    return _WORDS.get(kind, kind.replace("_", " "))
