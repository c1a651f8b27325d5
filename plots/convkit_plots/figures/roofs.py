"""The roofline: a rate cannot pass the FMA peak, nor a level's bandwidth times the intensity.

    roof(intensity) = min(peak, bandwidth * intensity)

Each arithmetic has a peak of its own, and each dot is judged against its own peak and level. A plot
shows only those roofs, and only as far as its dots and the roofs' corners reach. Dots stand at the
FLOPs that their method needs: credited with the direct method's, Winograd would fly above the roof.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes

from convkit_plots import cautions, findings, lettering, scales, style, units
from convkit_plots.figures.names import PITCH, Box, Name, place_of, spread, write_names
from convkit_plots.results import FP32, Layer, Level, Machine, Result, Study
from convkit_plots.sheet import SMALL, Key, Sheet, Spot, dot, scatter

LEFT, ABOVE, AXIS = 0.48, 0.16, 0.5  # inches left of a plot, for its levels' names, and below it
BINDING: dict[str, Any] = {"color": style.INK, "linewidth": 2.2}
LOOSE: dict[str, Any] = {"color": style.MUTED, "linewidth": 0.8}
BEYOND = "#eceff2"
FAULT: dict[str, Any] = {
    "linestyle": "none",
    "marker": "o",
    "markersize": 14,
    "markerfacecolor": "none",
    "markeredgecolor": style.ALARM,
    "markeredgewidth": 1.4,
}


@dataclass(frozen=True)
class Dot:
    layer: Layer
    result: Result
    name: str
    detail: str
    is_chief: bool  # its roof is drawn dark

    @property
    def x(self) -> float:
        return self.result.roof_intensity

    @property
    def y(self) -> float:
        return self.result.roof_flops / self.result.seconds / 1e9

    @property
    def roof(self) -> float:
        return self.y / self.result.roof_fraction


def has_place(result: Result) -> bool:
    """An empty layer has none on logarithmic axes, nor a contestant whose roof is unknown."""
    return result.has_roof and min(result.roof_intensity, result.roof_seconds) > 0


def keys(dots: list[Dot]) -> list[Key]:
    found = [
        Key("the roof that binds the fastest", BINDING),
        Key("other roofs", LOOSE),
        Key("out of reach", {"color": BEYOND, "linewidth": 8}),
    ]
    return found + [Key("above its roof", FAULT)] * any(d.result.is_above_roof for d in dots)


def notes(study: Study, dots: list[Dot]) -> list[str]:
    """For the caption."""
    machine = study.run.machine
    rates = [f"{x.name} {units.giga(x.bytes_per_second)} GB/s" for x in _levels(machine, dots)]
    counted = "The FLOPs are the multiply-adds that a method needs, so fewer for Winograd."
    if any(d.result.counts_overheads for d in dots):
        counted = "The FLOPs are all that a method executes, transforms and idle lanes included."
    has_own_roof = any(abs(d.roof / _drawn_roof(machine, d) - 1) > 0.03 for d in dots)
    return [
        "Intensity is the arithmetic done for each byte moved.",
        "Under a flat roof, the limit is the peak rate of multiply-adds (FMAs).",
        f"Under a slope, it is the bandwidth of a cache or of memory ({', '.join(rates)}).",
        "A line rises from each dot to its own roof" + ("," if has_own_roof else "."),
        "which may differ from the one drawn: reading or writing alone is slower than both, "
        "and some calls mix arithmetics." * has_own_roof,
        counted,
        "FLOPs and bytes are worked out from the shape. Times are measured, and so are the roofs, "
        f"by {cautions.ceilings_source(study.run)}.",
    ]


def height_for(machine: Machine, dots: list[Dot], least: float) -> float:
    """With what lies above and below the plot."""
    return ABOVE + max(least, PITCH * (len(dots) + len(_peaks(machine, dots)))) + AXIS


def plot(sheet: Sheet, room: Box, dots: list[Dot], column: float) -> None:
    """`column` is the width of the names."""
    machine = sheet.study.run.machine
    box = Box(
        room.left + LEFT, room.top + ABOVE, room.width - LEFT - column, room.height - ABOVE - AXIS
    )
    peaks, levels = _peaks(machine, dots), _levels(machine, dots)
    corners = [peak / _bandwidth(level) for peak in peaks.values() for level in levels]
    across = [*(d.x for d in dots), *corners]
    low, high = min(across) / 1.5, max(across) * 1.3
    heights = [*peaks.values(), *(y for d in dots for y in (d.y, d.roof))]
    x_limits, y_limits = (low, high), scales.padded(heights, 1.1, least_span=1.8)

    axes = sheet.axes(*box)
    axes.set(yscale="log", xlim=x_limits, ylim=y_limits)
    # Between the last corner and the next dot, there is nothing but the flat roof.
    corner = max(corners, default=high)
    beyond = min((d.x for d in dots if d.x > corner), default=corner)
    scales.set_broken_log(axes, (corner * 1.15, beyond / 1.3), most=box.width / 0.33)
    scales.set_ticks(axes.yaxis, scales.log_ticks(*y_limits, most=box.height / 0.2))
    axes.set_xlabel("intensity (FLOP/byte, log scale)", labelpad=1, color=style.MUTED)
    axes.set_ylabel("GFLOP/s (log scale)", labelpad=1, color=style.MUTED)
    binding = {findings.binding_roof(machine, d.result) for d in dots if d.is_chief}
    _draw_roofs(axes, peaks, levels, binding)
    _name_levels(sheet, axes, box, levels, max(peaks.values()), binding)
    _draw_dots(sheet, axes, dots)

    names = [
        Name(
            high,
            peak,
            findings.peak_name(name),
            f"{units.digits(peak)} GFLOP/s",
            bold=name in binding,
        )
        for name, peak in peaks.items()
    ]
    has_rivals = not all(d.is_chief for d in dots)
    for d in dots:
        colour = style.ALARM if d.result.is_above_roof else style.INK
        marker = dot(d.result.strategy, d.result.estimated)
        names.append(Name(d.x, d.y, d.name, d.detail, marker, d.is_chief and has_rivals, colour))
    write_names(sheet, axes, box, names, column)


def _peaks(machine: Machine, dots: list[Dot]) -> dict[str, float]:
    """In GFLOP/s."""
    used = {d.result.arithmetic if d.result.arithmetic in machine.peaks else FP32 for d in dots}
    return {name: peak / 1e9 for name, peak in machine.peaks.items() if name in used}


def _levels(machine: Machine, dots: list[Dot]) -> list[Level]:
    """The fastest first."""
    used = [x for x in machine.levels if any(d.result.roof_level == x.name for d in dots)]
    return sorted(used, key=_bandwidth, reverse=True)


def _bandwidth(level: Level) -> float:
    return level.bytes_per_second / 1e9


def _drawn_roof(machine: Machine, d: Dot) -> float:
    slopes = (d.x * _bandwidth(level) for level in _levels(machine, [d]))
    return min([*_peaks(machine, [d]).values(), *slopes])


def _draw_roofs(
    axes: Axes, peaks: dict[str, float], levels: list[Level], binding: set[str]
) -> None:
    (left, right), top = axes.get_xlim(), max(peaks.values())
    for level in levels:
        line = BINDING if level.name in binding else LOOSE
        axes.plot([left, top / _bandwidth(level)], [left * _bandwidth(level), top], **line)
    fastest = max(map(_bandwidth, levels), default=top / left)
    for name, peak in peaks.items():
        axes.plot([peak / fastest, right], [peak, peak], **(BINDING if name in binding else LOOSE))
    edge = [left, top / fastest, right], [left * fastest, top, top]
    axes.fill_between(*edge, axes.get_ylim()[1], color=BEYOND, linewidth=0, zorder=0)


def _name_levels(
    sheet: Sheet, axes: Axes, box: Box, levels: list[Level], top: float, binding: set[str]
) -> None:
    """Above the corners at which their slopes end."""
    names = [lettering.shortened(level.name, 0.6, SMALL, bold=True) for level in levels]
    widths = [lettering.inches(name, SMALL, bold=True) for name in names]
    pitch = max((a + b for a, b in pairwise(widths)), default=0) / 2 + 0.04
    corners = [place_of(axes, box, top / _bandwidth(level), top) for level in levels]
    places = spread([x - box.left for x, _ in corners], pitch, box.width)
    for level, name, (_, y), x in zip(levels, names, corners, places, strict=True):
        weight = "bold" if level.name in binding else "normal"
        sheet.text(box.left + x, y - 0.16, name, ha="center", weight=weight)


def _draw_dots(sheet: Sheet, axes: Axes, dots: list[Dot]) -> None:
    for d in dots:
        colour = style.look(d.result.strategy).colour
        line: dict[str, Any] = {"color": colour, "linewidth": 1.6 if d.is_chief else 0.6}
        line["zorder"] = 3 if d.is_chief else 2
        axes.plot([d.x, d.x], [d.y, d.roof], marker="_", markevery=[1], markersize=5, **line)
        if d.result.is_above_roof:
            axes.plot(d.x, d.y, clip_on=False, zorder=5, **FAULT)
    scatter(axes, ((d.x, d.y, d.result) for d in dots), zorder=4)
    sheet.name_dots(axes, map(_spot, dots))


def _spot(d: Dot) -> Spot:
    result = d.result
    time = units.duration(result.seconds, result.estimated)
    standing = {"winner": ", wins", "tied": ", tied"}.get(result.standing, "")
    return Spot(d.x, d.y, d.layer, f"{result.strategy}{standing}: {time}, {findings.pace(result)}")
