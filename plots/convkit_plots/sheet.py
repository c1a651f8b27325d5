"""The frame that all figures share: a title, a key, the body, and a caption with the machine.

Everything is placed in inches from the top left, from the measured size of the text. So a sheet
grows with what it holds, and can be laid out for a desk or for a phone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, BboxTransformTo, ScaledTranslation

from convkit_plots import cautions, findings, lettering, precision, style
from convkit_plots.results import Layer, Result, Study

WIDE, NARROW = 10.0, 3.9
MARGIN, GUTTER = 0.12, 0.22
SMALL, NORMAL = 8.0, 9.0  # points
MARKER_POINTS = {"D": 6.0, "s": 6.5, "o": 7.0}  # these look larger than the rest
WHISKER: dict[str, Any] = {"color": style.INK, "linewidth": 0.8}

RC: dict[Any, Any] = {
    "font.size": SMALL,
    "font.family": ["DejaVu Sans", "sans-serif"],  # a browser that lacks it takes a narrower one
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": style.MUTED,
    "axes.labelcolor": style.INK,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": style.GRID,
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.7,
    "lines.solid_capstyle": "butt",
    "text.color": style.INK,
    "text.hinting": "none",
    "xtick.color": style.MUTED,
    "ytick.color": style.MUTED,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "convkit",  # the same results give the same bytes
}


@dataclass(frozen=True)
class Key:
    """An entry of the key: its label, and the properties of the line or marker beside it, or, if
    they have a hatch, of the bar."""

    label: str
    line: dict[str, Any]


class Spot(NamedTuple):
    """A dot that the page names when it is pointed at."""

    x: float
    y: float
    layer: Layer
    text: str


def dot(strategy: str, estimated: bool = False) -> dict[str, Any]:
    """A strategy's marker, hollow for an estimate, and half filled in another arithmetic."""
    colour, marker = style.look(strategy)
    fill = style.texture(strategy).fill
    look = {
        "linestyle": "none",
        "marker": marker,
        "markersize": MARKER_POINTS.get(marker, 7.5),
        "markerfacecolor": "white" if estimated else colour,
        "markeredgecolor": colour if estimated else "white",
        "markeredgewidth": 1.1 if estimated else 0.4,
    }
    half = {
        "fillstyle": fill,
        "markerfacecoloralt": "white",
        "markeredgecolor": colour,
        "markeredgewidth": 0.7,
    }
    return look if fill == "full" else look | half


def bar_key(strategy: str) -> Key:
    bar = style.bar(strategy)
    return Key(strategy, bar if "hatch" in bar else {"color": bar["facecolor"], "linewidth": 6})


def scatter(axes: Axes, points: Iterable[tuple[float, float, Result]], **how: Any) -> None:
    """Draws dots in the key's order, which puts the solid shapes under the crosses."""
    groups: dict[tuple[str, bool], list[tuple[float, float]]] = defaultdict(list)
    for x, y, result in points:
        groups[result.strategy, result.estimated].append((x, y))
    order = style.in_order(strategy for strategy, _ in groups)
    for key in sorted(groups, key=lambda key: order.index(key[0])):
        look: dict[str, Any] = dot(*key) | {"clip_on": False} | how
        axes.plot(*zip(*groups[key], strict=True), **look)


def strategy_keys(study: Study, without: Iterable[str] = ()) -> list[Key]:
    results = [result for result in study.results if result.strategy not in without]
    keys = [
        Key(findings.contestant_name(study.run, name), dot(name))
        for name in style.in_order(result.strategy for result in results)
    ]
    if any(result.estimated for result in results):
        keys.append(Key("hollow: an estimate", {**dot("naive", True), "marker": "o"}))
    return keys


class Canvas:
    """The placing alone, which the lessons use too."""

    def __init__(self, width: float) -> None:
        self.width = width
        self.inner = width - 2 * MARGIN
        self.figure = Figure(figsize=(width, 1))
        self.title = ""
        self.bottom = MARGIN  # of what has been placed so far
        self._axes: list[tuple[Axes, tuple[float, float, float, float]]] = []
        self._spots: list[tuple[Axes, list[Spot]]] = []
        # Inches down from the top left corner, wherever the figure's height puts that.
        corner = ScaledTranslation(0, 1, BboxTransformTo(self.figure.bbox))
        self._from_top = Affine2D().scale(1, -1) + self.figure.dpi_scale_trans + corner

    @property
    def is_narrow(self) -> bool:
        return self.width <= NARROW

    def text(self, x: float, top: float, text: str, points: float = SMALL, **how: Any) -> None:
        baseline = top + points / 72
        self.figure.text(
            x, baseline, lettering.literal(text), size=points, transform=self._from_top, **how
        )

    def paragraph(
        self, text: str, points: float, bold: bool = False, colour: str = style.INK
    ) -> None:
        wrap = lettering.balanced if bold else lettering.wrapped
        for line in wrap(text, self.inner, points, bold):
            weight = "bold" if bold else "normal"
            self.text(MARGIN, self.bottom, line, points, weight=weight, color=colour)
            self.bottom += lettering.line_height(points)

    def alarm(self, text: str) -> None:
        self.paragraph(text, SMALL, bold=True, colour=style.ALARM)

    def key_row(self, keys: Sequence[Key]) -> None:
        x, row = MARGIN, 0.2
        for key in keys:
            sample = 0.12 if key.line.get("linestyle") == "none" else 0.28
            label = lettering.shortened(key.label, self.inner - 0.4, SMALL)
            width = sample + 0.06 + lettering.inches(label, SMALL)
            if x + width > self.width - MARGIN:
                x, self.bottom = MARGIN, self.bottom + row
            self.sample(x, self.bottom, sample, key.line)
            self.text(x + sample + 0.06, self.bottom, label)
            x += width + 0.16
        self.bottom += row if keys else 0

    def sample(self, x: float, top: float, length: float, line: dict[str, Any]) -> None:
        """A piece of line or bar, or a marker, to stand beside a line of text."""
        if "hatch" in line:
            bar = Rectangle((x, top + 0.03), length, 0.08, transform=self._from_top, **line)
            self.figure.add_artist(bar)
            return
        xs, ys = [x, x + length / 2, x + length], [top + 0.07] * 3
        self.figure.add_artist(Line2D(xs, ys, markevery=[1], transform=self._from_top, **line))

    def line(self, points: Sequence[tuple[float, float]], **how: Any) -> None:
        xs, ys = zip(*points, strict=True)
        self.figure.add_artist(Line2D(xs, ys, transform=self._from_top, **how))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._axes.append((axes, (left, top, width, height)))
        return axes

    def name_dots(self, axes: Axes, spots: Iterable[Spot]) -> None:
        if listed := list(spots):
            self._spots.append((axes, listed))

    def spots(self) -> list[Spot]:
        """Of a closed sheet, as shares of its width and height from the top left."""
        placed = []
        for axes, spots in self._spots:
            to_sheet = axes.transData + self.figure.transFigure.inverted()
            places = to_sheet.transform([spot[:2] for spot in spots])
            for spot, (x, y) in zip(spots, places, strict=True):
                placed.append(spot._replace(x=float(x), y=1 - float(y)))
        return placed

    def cells(self, heights: Sequence[float]) -> list[tuple[float, float]]:
        """Makes room for panels of these heights, row by row. Returns their left and top."""
        columns, corners = self._columns(len(heights)), []
        for first in range(0, len(heights), columns):
            row = heights[first : first + columns]
            step = self.cell_width(len(heights)) + GUTTER
            corners += [(MARGIN + i * step, self.bottom) for i in range(len(row))]
            self.bottom += max(row)
        return corners

    def cell_width(self, panels: int) -> float:
        columns = self._columns(panels)
        return (self.inner - GUTTER * (columns - 1)) / columns

    def _columns(self, panels: int) -> int:
        return 1 if self.is_narrow else 2 if panels == 4 else min(panels, 3)

    def fit(self) -> None:
        """Gives the figure the height that it turned out to need."""
        full = math.ceil((self.bottom + MARGIN) * 10) / 10
        self.figure.set_size_inches(self.width, full)
        for axes, (left, top, width, height) in self._axes:
            axes.set_position(
                (left / self.width, 1 - (top + height) / full, width / self.width, height / full)
            )


class Sheet(Canvas):
    def __init__(self, study: Study, width: float) -> None:
        super().__init__(width)
        self.study = study

    def open(self, point: str, what: str, *key_rows: Sequence[Key]) -> None:
        """Writes the figure's point as its title, what it shows below that, and the key."""
        subject = findings.subject(self.study)
        if self.study.part:
            subject += f", {self.study.part}"
        self.title = point
        self.paragraph(point, 10.5 if self.is_narrow else 12, bold=True)
        self.bottom += 0.03
        self.paragraph(f"{subject}: {what}", NORMAL, colour=style.MUTED)
        self.bottom += 0.08
        for keys in key_rows:
            self.key_row(keys)
        self.bottom += 0.1

    def close(self, *notes: str) -> "Sheet":
        """Writes the caption. A wide sheet is also a file, so it takes the run's conditions and
        warnings along. A narrow one is only seen on the page, which has them."""
        self.bottom += 0.05
        self.alarm(cautions.wrong_results(self.study.whole))
        self.paragraph(" ".join(notes), SMALL, colour=style.MUTED)
        self.paragraph(precision.summary(self.study.whole), SMALL)
        if not self.is_narrow:
            self.paragraph(cautions.conditions(self.study), SMALL, colour=style.MUTED)
            self.paragraph(cautions.some_doubts(self.study.run), SMALL, colour=style.MUTED)
        self.fit()
        return self
