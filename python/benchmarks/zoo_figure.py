"""Draws the default's speedup over oneDNN on the layers of zoo_layers.py, by kind of layer."""

import argparse
import math
import random
import statistics
from pathlib import Path
from typing import NamedTuple

import matplotlib

from convkit_plots import pictures, reader, scales, sheet, style
from convkit_plots.results import Layer, Study

LEVEL = 0.95  # of oneDNN's speed, which counts as keeping up
KINDS = (
    "3×3, stride 1",
    "other dense",
    "pointwise",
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
    fields = dict(field.split("=") for field in layer.description.split(","))
    channels, groups = (int(fields["in"]), int(fields["out"])), int(fields.get("groups", 1))
    if "length" in fields or fields["size"].count("x") == 2:
        return "1-D" if "length" in fields else "3-D"
    if groups > 1:
        return "depthwise" if groups == channels[0] else "grouped"
    if min(channels) <= 4:
        return "few channels"
    if fields["kernel"] == "1":
        return "pointwise"
    return "3×3, stride 1" if fields["kernel"] == "3" and "stride" not in fields else "other dense"


def point_of(layer: Layer) -> Point:
    ours, peer = layer.default, layer.result("onednn")
    if ours is None or peer is None:
        raise SystemExit(f"{layer.name} needs a time for both the default and oneDNN")
    is_blocked = peer.detail.endswith(("16c", "8c"))
    return Point(kind_of(layer), peer.seconds / ours.seconds, ours.strategy, is_blocked)


def summary(points: list[Point]) -> tuple[float, str]:
    """The geometric mean, and the share that keeps up."""
    share = sum(point.speedup >= LEVEL for point in points) / len(points)
    return statistics.geometric_mean(p.speedup for p in points), f"{math.floor(100 * share)}%"


def draw(study: Study, points: list[Point]) -> sheet.Sheet:
    mean, share = summary(points)
    page = sheet.Sheet(study, sheet.WIDE)
    strategies = style.in_order(point.strategy for point in points)
    page.open(
        f"{share} of {len(points):,} layers run at {LEVEL} of oneDNN's speed or more, "
        f"and the geometric mean is {mean:.2f}",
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
    axes.set_xlabel("oneDNN's time over convkit's (log scale)")
    scales.set_ticks(axes.xaxis, scales.log_ticks(low, high, 12, base=2))
    axes.grid(axis="x")
    axes.axvline(LEVEL, color=style.INK, linewidth=0.8)
    page.bottom += height + 0.45
    behind = [point for point in points if point.speedup < LEVEL]
    blocked = sum(point.peer_is_blocked for point in behind)
    return page.close(
        f"The line is at {LEVEL}. On {blocked} of the {len(behind)} layers to its left,",
        "oneDNN keeps its tensors in a layout of blocked channels, and pays for no conversion.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from convkit bench --strategy default,onednn")
    parser.add_argument("figure", type=Path, help="a PNG file to write")
    options = parser.parse_args()
    run = reader.read_run(options.results)
    source, layers = next(iter(run.sources.items()))
    with matplotlib.rc_context(sheet.RC):
        page = draw(Study(run, source, layers), [point_of(layer) for layer in layers])
        options.figure.write_bytes(pictures.saved(page, "png"))
    print(page.title)


if __name__ == "__main__":
    main()
