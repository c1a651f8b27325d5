"""One colour and one marker per strategy, in every figure and on the page.

The colours are Okabe and Ito's, which colour-blind readers can tell apart, with a grey, a violet, a
brown and a dark green added. The marker says the same again, for print and for the closest pairs.
In another arithmetic, as blocked:int16, a strategy keeps both, and has a texture.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

INK = "#1d232a"
MUTED = "#59636e"
GRID = "#e3e6ea"
ALARM = "#b3261e"
OTHER_PEAK = "#8a5a00"  # that of an arithmetic other than fp32


class Look(NamedTuple):
    colour: str
    marker: str


class Texture(NamedTuple):
    fill: Literal["full", "left", "right", "bottom", "top"]  # the coloured part of a marker
    hatch: str  # of a bar
    dashes: str  # of a curve


# By what follows the colon in a name. The last is for all else, as in convkit:limited.
_TEXTURES = {
    "": Texture("full", "", "solid"),
    "int16": Texture("left", "/////", "dashed"),
    "bf16": Texture("bottom", "xxxxx", "dotted"),
    "paired": Texture("top", ".....", "dashdot"),
}
_OTHER_TEXTURE = Texture("right", "|||||", "dashed")

_OPENBLAS = Look("#D55E00", "P")
_OURS = Look("#6A3FB5", "o")
LOOKS = {
    "naive": Look("#999999", "h"),
    "im2col": Look("#E69F00", "D"),
    "blocked": Look("#0072B2", "s"),
    "depthwise": Look("#D8C91B", "p"),
    "planar": Look("#8C5A2B", "d"),
    "winograd-f2": Look("#56B4E9", "<"),
    "winograd-f4": Look("#009E73", "^"),
    "winograd-f6": Look("#CC79A7", ">"),
    "winograd-fn": Look("#005A45", "v"),
    "default": _OURS,
    "convkit": _OURS,
    "im2col-openblas": _OPENBLAS,
    "openblas": _OPENBLAS,
    "onednn": Look("#000000", "X"),
}

# For plugins, and for strategies that came after this list. Most are from Paul Tol's muted scheme.
_SPARES = (
    Look("#882255", "*"),
    Look("#999933", "d"),
    Look("#EE3377", "H"),
    Look("#332288", "8"),
    Look("#66BB22", "d"),
    Look("#AA4499", "H"),
    Look("#44AA99", "8"),
    Look("#667799", "*"),
)
_guests: dict[str, Look] = {}


def look(strategy: str) -> Look:
    """An unknown name takes the next spare look, and keeps it."""
    name = strategy.partition(":")[0]
    return LOOKS.get(name) or _guests.setdefault(name, _SPARES[len(_guests) % len(_SPARES)])


def texture(strategy: str) -> Texture:
    return _TEXTURES.get(strategy.partition(":")[2], _OTHER_TEXTURE)


def bar(strategy: str) -> dict[str, Any]:
    """The properties of its bar."""
    hatch = texture(strategy).hatch
    hatching = {"hatch": hatch, "edgecolor": "white", "linewidth": 0} if hatch else {}
    return {"facecolor": look(strategy).colour, **hatching}


def in_order(strategies: Iterable[str]) -> list[str]:
    """Each name once: the known ones in the order above, then the others."""
    places = {name: place for place, name in enumerate(LOOKS)}
    return sorted(set(strategies), key=lambda s: (places.get(s.partition(":")[0], len(places)), s))
