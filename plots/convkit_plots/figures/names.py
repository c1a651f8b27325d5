"""Names every dot of a plot: the names stand in a column beside it, each joined to its dot.

Dots crowd, so a name cannot stand at its dot. In a column, names never overlap however close the
dots are, and no two lines cross.
"""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from convkit_plots import lettering, style
from convkit_plots.sheet import SMALL, Canvas

PITCH = 0.29  # inches for a name and the line below it
GAP, MARKER = 0.2, 0.16  # inches between the plot and the column, and for a name's marker
LEADER: dict[str, Any] = {"color": style.MUTED, "linewidth": 0.6, "linestyle": (0, (1, 2))}


class Box(NamedTuple):
    """In inches from the sheet's top left."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Name:
    x: float  # in the plot's own units
    y: float
    text: str
    detail: str
    marker: dict[str, Any] | None = None
    bold: bool = False
    colour: str = style.INK


def spread(wishes: list[float], pitch: float, end: float) -> list[float]:
    """Places from 0 to `end` that are a pitch apart, near the wishes, which must be in order."""
    runs: list[list[float]] = []  # of neighbours that touch; each holds where they want it to start

    def start(run: list[float]) -> float:
        return max(0, min(sum(run) / len(run), end - (len(run) - 1) * pitch))

    for wish in wishes:
        run = [wish]
        while runs and start(runs[-1]) + len(runs[-1]) * pitch > start(run):
            before = runs.pop()
            run = before + [place - len(before) * pitch for place in run]
        runs.append(run)
    return [start(run) + i * pitch for run in runs for i in range(len(run))]


def place_of(axes: Axes, box: Box, x: float, y: float) -> tuple[float, float]:
    """In inches from the sheet's top left."""
    across, up = (axes.transScale + axes.transLimits).transform((x, y))
    return box.left + across * box.width, box.top + (1 - up) * box.height


def write_names(sheet: Canvas, axes: Axes, box: Box, names: list[Name], column: float) -> None:
    """The plot must have its limits, and be a PITCH high for each name."""
    placed = sorted(((place_of(axes, box, n.x, n.y), n) for n in names), key=lambda p: p[0][1])
    first, left = box.top + 0.07, box.left + box.width + GAP
    rows = spread([y - first for (_, y), _ in placed], PITCH, box.height - PITCH + 0.1)
    ends = [(left - 0.03, first + row) for row in rows]
    _uncross([place for place, _ in placed], ends)
    for (place, name), end in zip(placed, ends, strict=True):
        sheet.line([place, end], zorder=-1, **LEADER)
        top, room = end[1] - 0.07, column - GAP - MARKER
        if name.marker:
            sheet.sample(left + 0.05, top, 0, name.marker)
        text = lettering.shortened(name.text, room, SMALL, name.bold)
        weight = "bold" if name.bold else "normal"
        sheet.text(left + MARKER, top, text, weight=weight, color=name.colour)
        detail = lettering.shortened(name.detail, room, SMALL - 1)
        sheet.text(left + MARKER, top + 0.135, detail, SMALL - 1, color=style.MUTED)
    axes.patch.set_visible(False)  # the lines run below the dots


def _uncross(dots: list[tuple[float, float]], ends: list[tuple[float, float]]) -> None:
    """Two lines that cross get shorter by trading their ends."""
    has_traded = True
    while has_traded:
        has_traded = False
        for i, j in itertools.combinations(range(len(dots)), 2):
            if _cross(dots[i], ends[i], dots[j], ends[j]):
                ends[i], ends[j], has_traded = ends[j], ends[i], True


def _cross(*points: tuple[float, float]) -> bool:
    """Whether the line between the first two points crosses that between the last two."""

    def side(a: int, b: int, c: int) -> float:
        (ax, ay), (bx, by), (cx, cy) = points[a], points[b], points[c]
        return (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)

    return side(0, 1, 2) * side(0, 1, 3) < -1e-9 and side(2, 3, 0) * side(2, 3, 1) < -1e-9
