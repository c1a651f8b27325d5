"""Draws the default's speedup over oneDNN on the layers of zoo.csv, by kind of layer."""

import math
import random
import statistics
from typing import NamedTuple

from convkit_plots import scales, sheet, style
from convkit_plots.results import Layer, Study
from performance.tables import Pair, fields_of

LEVEL = 0.95  # of oneDNN's speed, which counts as keeping up
KINDS = (
    "3×3, stride 1",
    "other dense",
    "pointwise",
    "on one pixel",
    "few channels",
    "grouped",
    "depthwise",
    "1-D",
    "3-D",
)
ROW_INCHES, LABEL_INCHES = 0.52, 2.3


class Point(NamedTuple):
    kind: str
    speedup: float
    strategy: str
    peer_is_blocked: bool  # in nChw16c or nChw8c


def kind_of(layer: Layer) -> str:
    fields = fields_of(layer)
    channels, groups = (int(fields["in"]), int(fields["out"])), int(fields.get("groups", 1))
    if "length" in fields or fields["size"].count("x") == 2:
        return "1-D" if "length" in fields else "3-D"
    if groups > 1:
        return "depthwise" if groups == channels[0] else "grouped"
    if min(channels) <= 4:
        return "few channels"
    if fields["kernel"] == "1":
        return "on one pixel" if fields["size"] == "1" else "pointwise"
    return "3×3, stride 1" if fields["kernel"] == "3" and "stride" not in fields else "other dense"


def point_of(pair: Pair) -> Point:
    is_blocked = pair.peer.detail.endswith(("16c", "8c"))
    return Point(kind_of(pair.layer), pair.speedup.value, pair.ours.strategy, is_blocked)


def summary(points: list[Point]) -> tuple[float, str]:
    """The geometric mean, and the share that keeps up."""
    share = sum(point.speedup >= LEVEL for point in points) / len(points)
    return statistics.geometric_mean(p.speedup for p in points), f"{math.floor(100 * share)}%"


def draw(study: Study, points: list[Point]) -> sheet.Sheet:
    mean, share = summary(points)
    page = sheet.Sheet(study, sheet.WIDE)
    strategies = style.in_order(point.strategy for point in points)
    page.open(
        f"On {len(points):,} layers convkit averages {mean:.2f}× oneDNN's speed, "
        f"and {share} of them reach {LEVEL}× or more",
        "each dot is a layer, under the strategy that convkit chose",
        [sheet.Key(name, sheet.dot(name)) for name in strategies],
    )
    rows = [row for kind in KINDS if (row := [point for point in points if point.kind == kind])]
    height = ROW_INCHES * len(rows)
    axes = page.axes(LABEL_INCHES, page.bottom, page.inner - LABEL_INCHES, height)
    jitter = random.Random(0)
    for y, row in enumerate(rows):
        mean, share = summary(row)
        top = page.bottom + ROW_INCHES * y + 0.08
        page.text(sheet.MARGIN, top, f"{row[0].kind}: {len(row)} layers", sheet.NORMAL)
        page.text(
            sheet.MARGIN,
            top + 0.17,
            f"mean {mean:.2f}; {share} at {LEVEL} or more",
            color=style.MUTED,
        )
        for name in strategies:
            speedups = [point.speedup for point in row if point.strategy == name]
            places = [y + jitter.uniform(-0.36, 0.36) for _ in speedups]
            (dots,) = axes.plot(speedups, places, **sheet.dot(name))
            dots.set(markersize=3.6, markeredgewidth=0.2)
    low, high = scales.padded([point.speedup for point in points], 1.1)
    axes.set(xscale="log", xlim=(low, high), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.set_xlabel("speedup: oneDNN's time over convkit's (log scale)")
    scales.set_ticks(axes.xaxis, scales.log_ticks(low, high, 12, base=2))
    axes.grid(axis="x")
    axes.axvline(LEVEL, color=style.INK, linewidth=0.8)
    page.bottom += height + 0.45
    behind = [point for point in points if point.speedup < LEVEL]
    blocked = sum(point.peer_is_blocked for point in behind)
    return page.close(
        f"Means are geometric, and the line is at {LEVEL}.",
        f"On {blocked} of the {len(behind)} layers to its left,",
        "oneDNN keeps its tensors in a layout of blocked channels, and pays for no conversion.",
    )
