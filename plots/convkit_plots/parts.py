"""The parts into which experiments divide a call's time: its roof, and all that lies beyond it.

The colours are Paul Tol's muted scheme, which colour-blind readers can tell apart. Greys are for
what says nothing of the code. The parts always come in one order, and the largest is named.
"""

from collections import Counter
from typing import NamedTuple

from convkit_plots import units
from convkit_plots.results import Layer, Result


class Part(NamedTuple):
    name: str
    colour: str
    meaning: str
    experiment: str


ROOF = Part(
    "the roof",
    "#DDDDDD",
    "The least time that this method's multiplies and bytes need.",
    "They are counted, and charged at the measured peak or bandwidth, whichever takes longer.",
)
# By their keys in a result file.
PARTS = {
    "roof": ROOF,
    "microkernel": Part(
        "the microkernel's overhead",
        "#332288",
        "The microkernel is the innermost loop, which does the multiplying. Even on data that is "
        "at hand, it falls short of the peak.",
        "Measured by repeating each of its calls, and timing the repeats.",
    ),
    "idle_lanes": Part(
        "idle vector lanes",
        "#88CCEE",
        "The outputs do not fill the last vector or tile, whose rest is multiplied in vain.",
        "Those multiplies are counted, and charged at the measured rate.",
    ),
    "packing": Part(
        "packing",
        "#DDCC77",
        "Data is copied into the order, or the number format, that the microkernel reads.",
        "Measured by a stopwatch inside the call.",
    ),
    "transforms": Part(
        "Winograd's transforms",
        "#117733",
        "The arithmetic before and after the products, which is the price of fewer multiplies.",
        "Measured by a stopwatch inside the call.",
    ),
    "loops": Part(
        "loops and set-up",
        "#999933",
        "The loops round the microkernel, and the fixed cost of a call.",
        "Measured by running the call with the microkernel left out.",
    ),
    "caches": Part(
        "waiting for L2 and L3",
        "#44AA99",
        "The caches are warm, but the data does not fit L1, the nearest.",
        "Measured as the products' time in a warm call, less the microkernel's and the loops'.",
    ),
    "memory": Part(
        "waiting for memory",
        "#CC6677",
        "Since the last call, the data has been pushed out to a farther cache, or to memory.",
        "Measured as the call's time, less that of the same call with warm caches.",
    ),
    "threads": Part(
        "sharing among threads",
        "#882255",
        "The threads must start, wait for each other, and share the caches.",
        "Measured against the same call on one thread, scaled as a loop of FMAs scales.",
    ),
    "drift": Part(
        "a slowed machine",
        "#A6A6A6",
        "A lower clock, or other work, kept the machine below its best. The code is not to blame.",
        "Measured by a loop of FMAs between the experiments.",
    ),
    "unexplained": Part(
        "unexplained",
        "#555555",
        "What the experiments did not find.",
        "They contradicted each other by this much, or the microkernel could not be timed alone.",
    ),
}
# No code could win these back.
_NO_LOSSES = ROOF, PARTS["drift"]


def part(key: str) -> Part:
    """A later release may measure more."""
    return PARTS.get(key) or Part(key.replace("_", " "), "#000000", "A newer convkit's part.", "")


def in_order(seconds: dict[str, float]) -> dict[Part, float]:
    """From the roof outwards, without the parts that took no time."""
    return {part(key): seconds[key] for key in {**PARTS, **seconds} if seconds.get(key)}


def largest_loss(seconds: dict[str, float]) -> Part | None:
    beyond = {part: time for part, time in in_order(seconds).items() if part not in _NO_LOSSES}
    return max(beyond, key=lambda part: beyond[part], default=None)


def shares(seconds: dict[str, float]) -> dict[Part, float]:
    whole = sum(seconds.values())
    return {part: time / whole for part, time in in_order(seconds).items()}


def summed(examined: list[tuple[Layer, Result]]) -> dict[str, float]:
    """Over all uses of the layers."""
    total: Counter[str] = Counter()
    for layer, result in examined:
        total.update({key: layer.count * time for key, time in result.breakdown.items()})
    return dict(total)


def described(part: Part, share: float) -> str:
    return f"{part.name} {units.share(share)}"
