"""One colour and one marker per strategy, in every figure and on the page.

The colours are Okabe and Ito's, which colour-blind readers can tell apart, with a grey and a
violet added. The marker says the same again, for print and for the pairs that come closest.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

INK = "#1d232a"
MUTED = "#59636e"
GRID = "#e3e6ea"
ALARM = "#b3261e"


class Look(NamedTuple):
    colour: str
    marker: str


_OPENBLAS = Look("#D55E00", "P")
_OURS = Look("#6A3FB5", "o")
LOOKS = {
    "naive": Look("#999999", "h"),
    "im2col": Look("#E69F00", "D"),
    "blocked": Look("#0072B2", "s"),
    "depthwise": Look("#D8C91B", "p"),
    "winograd-f2": Look("#56B4E9", "<"),
    "winograd-f4": Look("#009E73", "^"),
    "winograd-f6": Look("#CC79A7", ">"),
    "default": _OURS,
    "convkit": _OURS,
    "im2col-openblas": _OPENBLAS,
    "openblas": _OPENBLAS,
    "onednn": Look("#000000", "X"),
}

# For strategies that came after this list: from Paul Tol's muted scheme.
_SPARE_COLOURS = ("#882255", "#999933", "#332288", "#44AA99", "#AA4499", "#117733", "#CC6677")
_SPARE_MARKERS = ("v", "d", "*", "H", "8")


def look(strategy: str) -> Look:
    """An unknown name's look follows from the name alone, so it too is the same everywhere."""
    if strategy in LOOKS:
        return LOOKS[strategy]
    code = zlib.crc32(strategy.encode())
    return Look(
        _SPARE_COLOURS[code % len(_SPARE_COLOURS)], _SPARE_MARKERS[code % len(_SPARE_MARKERS)]
    )


def in_order(strategies: Iterable[str]) -> list[str]:
    """Each name once: the known ones in the order above, then the others."""
    names = set(strategies)
    return [name for name in LOOKS if name in names] + sorted(names - set(LOOKS))
