"""The roofline: a rate cannot pass the FMA peak, nor a level's bandwidth times the intensity.

    roof(intensity) = min(peak, bandwidth * intensity)

Points stand at the FLOPs that they execute. Credited with the direct method's FLOPs, Winograd would
fly above the roof; a dash shows that rate for a winner that saves arithmetic.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from convkit_plots import findings, lettering, scales, style, units
from convkit_plots.figures.panels import HEADING_HEIGHT, write_heading
from convkit_plots.results import Layer, Machine, Result, Study
from convkit_plots.sheet import SMALL, Key, Sheet, dot, strategy_keys

LEFT, AXIS = 0.5, 0.55  # inches beside and below a panel, for its labels
NOTE_LINES = 2
DASHES = ("solid", (0, (5, 2)), (0, (4, 1.5, 1, 1.5)), (0, (1, 1.5)))  # from memory inwards
RING: dict[str, Any] = {
    "linestyle": "none",
    "marker": "o",
    "markersize": 11,
    "markerfacecolor": "none",
    "markeredgecolor": style.INK,
    "markeredgewidth": 0.8,
}
DIRECT_RATE: dict[str, Any] = {
    "linestyle": "none",
    "marker": "_",
    "markersize": 9,
    "markeredgewidth": 2,
}


@dataclass(frozen=True)
class Limits:
    """Shared by all panels, so that layers can be compared. y is in GFLOP/s."""

    x: tuple[float, float]
    y: tuple[float, float]


def draw(study: Study, width: float) -> Sheet | None:
    if not _placeable(study.results):
        return None
    machine = study.run.machine
    sheet = Sheet(study, width)
    marks = [Key("fastest", RING)]
    if any(layer.fastest and _saves_work(layer.fastest) for layer in study.layers):
        marks.append(Key("its rate in direct FLOPs", {**DIRECT_RATE, "color": style.MUTED}))
    sheet.open(
        _point(study),
        "each contestant under this machine's roofs",
        strategy_keys(study) + marks,
        _roof_keys(machine),
    )

    limits = _limits(study)
    cell = sheet.cell_width(len(study.layers))
    plot_height = min(0.6 * cell, 3.6)
    above = HEADING_HEIGHT + NOTE_LINES * lettering.line_height(SMALL) + 0.04
    corners = sheet.cells([above + plot_height + AXIS] * len(study.layers))
    for layer, (left, top) in zip(study.layers, corners, strict=True):
        write_heading(sheet, layer, left, top, cell)
        for i, line in enumerate(_note(layer)):
            y = top + HEADING_HEIGHT - 0.04 + i * lettering.line_height(SMALL)
            sheet.text(left, y, lettering.shortened(line, cell, SMALL))
        axes = sheet.axes(left + LEFT, top + above, cell - LEFT - 0.1, plot_height)
        _draw_frame(axes, limits, cell - LEFT, plot_height)
        _draw_roofs(axes, machine, limits)
        _draw_points(axes, layer, limits)

    faults = sum(result.roof_fraction > 1 for result in study.results)
    return sheet.close(
        f"Times and roofs ({machine.ceilings_source}) are measured; FLOPs and bytes are modelled.",
        "A point's bytes are those at the level that limits it most,",
        "and a thin line joins it to that level's roof.",
        "Points below the scale stand on its edge, with their rate.",
        f"Above the roof, a fault in the model or the ceilings: {units.counted(faults, 'point')}."
        if faults
        else "",
    )


def _placeable(results: list[Result]) -> list[Result]:
    """An empty layer has no place on logarithmic axes."""
    return [result for result in results if result.intensity > 0 and result.executed_flops > 0]


def _saves_work(result: Result) -> bool:
    return result.executed_flops < 0.8 * result.direct_flops


def _point(study: Study) -> str:
    winners = [layer.fastest for layer in study.layers if layer.fastest]
    (limit, count), *others = Counter(map(findings.limit, winners)).most_common()
    fractions = sorted(winner.roof_fraction for winner in winners)
    span = " to ".join(dict.fromkeys(map(units.share, (fractions[0], fractions[-1]))))
    if len(study.layers) == 1:
        return (
            f"The layer is bound by {limit}, and {winners[0].strategy} reaches {span} of the roof"
        )
    clauses = [
        f"{count} of {len(study.layers)} layers {'is' if count == 1 else 'are'} bound by {limit}"
    ]
    clauses += [f"{count} by {limit}" for limit, count in others]
    return f"{units.listed(clauses, most=9)}; the winners reach {span} of their roof"


def _note(layer: Layer) -> list[str]:
    winner = layer.fastest
    if not winner or not winner.direct_flops:
        return ["nothing to place"]
    work = units.share(winner.executed_flops / winner.direct_flops)
    pace = f"at {units.share(winner.roof_fraction)} of {findings.roof_name(winner)}"
    return [
        f"{winner.strategy} executes {work} of the direct FLOPs",
        f"{pace}; bound by overhead" if winner.bound == "overhead" else pace,
    ]


def _limits(study: Study) -> Limits:
    machine = study.run.machine
    peak = machine.peak_flops_per_second
    results = _placeable(study.results)
    # The naive loop is so slow that a scale with room for it would press the others into one spot.
    contenders = [result for result in results if result.strategy != "naive"] or results
    rates = [peak, peak / 4, *(result.executed_rate for result in contenders)]
    rates += [layer.fastest.direct_rate for layer in study.layers if layer.fastest]
    ridges = [peak / level.bytes_per_second for level in machine.levels]
    low, high = scales.padded((rate / 1e9 for rate in rates), 1.25)
    return Limits(
        x=scales.padded([*(r.intensity for r in results), *(x / 2 for x in ridges), *ridges], 1.6),
        y=(low / (high / low) ** 0.1, high),
    )


def _roof_line(index_from_memory: int) -> dict[str, Any]:
    dashes = DASHES[index_from_memory % len(DASHES)]
    return {"color": style.MUTED, "linewidth": 0.9, "linestyle": dashes}


PEAK_LINE: dict[str, Any] = {"color": style.INK, "linewidth": 1.3}


def _roof_keys(machine: Machine) -> list[Key]:
    levels = [
        Key(f"{level.name} {units.giga(level.bytes_per_second)} GB/s", _roof_line(i))
        for i, level in enumerate(reversed(machine.levels))
    ]
    peak = Key(f"FMA peak {units.giga(machine.peak_flops_per_second)} GFLOP/s", PEAK_LINE)
    return [peak, *reversed(levels)]


def _draw_frame(axes: Axes, limits: Limits, width: float, height: float) -> None:
    axes.set(xscale="log", yscale="log", xlim=limits.x, ylim=limits.y)
    scales.set_ticks(axes.xaxis, scales.log_ticks(*limits.x, most=width / 0.45))
    scales.set_ticks(axes.yaxis, scales.log_ticks(*limits.y, most=height / 0.17))
    axes.set_xlabel("intensity (FLOP/byte)", labelpad=1, color=style.MUTED)
    axes.set_ylabel("executed GFLOP/s", labelpad=1, color=style.MUTED)


def _draw_roofs(axes: Axes, machine: Machine, limits: Limits) -> None:
    peak, (left, right) = machine.peak_flops_per_second / 1e9, limits.x
    first_ridge = right if machine.levels else left
    for i, level in enumerate(reversed(machine.levels)):
        bandwidth = level.bytes_per_second / 1e9
        axes.plot([left, peak / bandwidth], [left * bandwidth, peak], **_roof_line(i))
        first_ridge = min(first_ridge, peak / bandwidth)
    axes.plot([first_ridge, right], [peak, peak], **PEAK_LINE)


def _draw_points(axes: Axes, layer: Layer, limits: Limits) -> None:
    floor = limits.y[0]
    for result in reversed(_placeable(layer.ranking)):
        x, rate = result.intensity, result.executed_rate / 1e9
        y, colour = max(rate, floor), style.look(result.strategy).colour
        if result.roof_seconds:
            roof = result.executed_flops / result.roof_seconds / 1e9
            axes.plot([x, x], [y, roof], color=colour, linewidth=0.5, alpha=0.45)
        axes.plot(x, y, clip_on=False, zorder=4, **dot(result.strategy, result.estimated))
        if rate < floor:
            on_left = x * x < limits.x[0] * limits.x[1]
            axes.annotate(
                f"↓{units.about(result.estimated)}{units.digits(rate)}",
                (x, y),
                xytext=(5 if on_left else -5, 3),
                textcoords="offset points",
                ha="left" if on_left else "right",
                size=SMALL - 1,
                color=style.MUTED,
                annotation_clip=False,
            )
        if result is layer.fastest:
            axes.plot(x, y, clip_on=False, zorder=5, **RING)
            if _saves_work(result):
                direct = result.direct_rate / 1e9
                axes.plot([x, x], [y, direct], color=colour, linewidth=1, linestyle=(0, (1, 1)))
                axes.plot(x, direct, color=colour, **DIRECT_RATE)
