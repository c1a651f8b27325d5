"""Names each point of a plot, beside it, where the name covers no other name and no point."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from convkit_plots import lettering, style
from convkit_plots.sheet import SMALL

RADIUS, HEIGHT = 0.06, 0.14  # inches: of a marker, and of a name
GAPS = (0.08, 0.2, 0.35, 0.5, 0.7, 0.9)  # from a point to its name; all but the first need a line
TURNS = (0, 4, 2, 6, 1, 7, 3, 5)  # in eighths, from the right


class Box(NamedTuple):
    """In inches from the plot's lower left corner."""

    x: float
    y: float
    half_width: float
    half_height: float

    def overlap(self, other: "Box") -> float:
        across = self.half_width + other.half_width - abs(self.x - other.x)
        return max(0, across) * max(0, self.half_height + other.half_height - abs(self.y - other.y))


def name_points(
    axes: Axes,
    size: tuple[float, float],
    points: Sequence[tuple[float, float, str]],
    path: Sequence[tuple[float, float]],
) -> None:
    """`size` is that of the axes, in inches, whose limits must be final. Names also keep clear of
    a line along `path`."""
    width, height = size

    def marker_at(x: float, y: float) -> Box:
        across, up = (axes.transScale + axes.transLimits).transform([(x, y)])[0]
        return Box(across * width, up * height, RADIUS, RADIUS)

    dots = [marker_at(x, y) for x, y, _ in points]
    corners = [marker_at(*corner) for corner in path]
    taken = [*dots, *(box for ends in pairwise(corners) for box in _along(*ends))]

    def is_inside(box: Box) -> bool:
        across = box.half_width <= box.x <= width - box.half_width
        return across and box.half_height <= box.y <= height - box.half_height

    for (x, y, name), dot in zip(points, dots, strict=True):
        half = lettering.inches(name, SMALL) / 2 + 0.01
        places = [(gap, _beside(dot, half, gap, turn)) for gap in GAPS for turn in TURNS]
        gap, box = min(places, key=lambda p: (not is_inside(p[1]), sum(map(p[1].overlap, taken))))
        taken.append(box)
        offset = 72 * (box.x - dot.x), 72 * (box.y - dot.y)
        how: dict[str, Any] = {"textcoords": "offset points"}
        axes.annotate(lettering.literal(name), (x, y), offset, ha="center", va="center", **how)
        if gap > GAPS[0]:
            taken += _along(dot, box)
            end = [
                72 * math.copysign(max(0, abs(along) / 72 - half_side), along)
                for along, half_side in zip(offset, box[2:], strict=True)
            ]
            line = {"arrowstyle": "-", "color": style.MUTED, "linewidth": 0.6, "shrinkB": 4}
            axes.annotate("", (x, y), (end[0], end[1]), arrowprops=line, **how)


def _along(start: Box, end: Box) -> list[Box]:
    """Small boxes that cover the line between two centres."""
    count = 1 + int(math.dist(start[:2], end[:2]) / 0.04)
    across, up = (end.x - start.x) / count, (end.y - start.y) / count
    return [Box(start.x + i * across, start.y + i * up, 0.01, 0.01) for i in range(count)]


def _beside(dot: Box, half_width: float, gap: float, turn: int) -> Box:
    across, up = math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)
    x = dot.x + across * gap + round(across) * half_width
    return Box(x, dot.y + up * gap + round(up) * HEIGHT / 2, half_width, HEIGHT / 2)
