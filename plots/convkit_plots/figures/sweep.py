"""A sweep: each contestant's rate at every value, who leads where, and where the winners cross.

Values stand at equal steps, in the order in which they were swept, since some are not numbers.
"""

import math
from dataclasses import replace

from matplotlib.axes import Axes

from convkit_plots import cautions, findings, lettering, scales, style, sweeps, units
from convkit_plots.results import Study
from convkit_plots.sheet import NORMAL, SMALL, Key, Sheet, Spot, scatter, strategy_keys
from convkit_plots.sweeps import Curve

MOST_CURVES = 6
LEFT, AXIS, STRIP = 0.5, 0.6, 0.16  # inches left of a plot, below it, and for the leads above it
BAND = "#f6e7b4"


def draw(study: Study, width: float) -> Sheet | None:
    curves, sweep = sweeps.curves(study), study.run.sweep
    if not curves or not sweep:
        return None
    title = findings.verdict(study)
    if len(curves) > MOST_CURVES:
        study = replace(study, part=findings.the_heaviest(MOST_CURVES, len(curves), "layer"))
        curves = curves[:MOST_CURVES]
    sheet = Sheet(study, width)
    sheet.open(
        title,
        f"speed by {sweep.field}",
        [*strategy_keys(study), Key("the lead changes", {"color": BAND, "linewidth": 8})],
    )

    cell, line = sheet.cell_width(len(curves)), lettering.line_height(SMALL)
    stories = [
        lettering.wrapped(sweeps.story(curve, sweep.field), cell, SMALL) if len(curves) > 1 else []
        for curve in curves
    ]
    above = 0.22 + max(map(len, stories)) * line + STRIP
    height = max(1.9, min(0.5 * cell, 3.8))
    corners = sheet.cells([above + height + AXIS] * len(curves))
    for curve, story, (left, top) in zip(curves, stories, corners, strict=True):
        name = lettering.shortened(curve.name, cell, NORMAL, bold=True)
        sheet.text(left, top, name, NORMAL, weight="bold")
        for i, text in enumerate(story):
            sheet.text(left, top + 0.17 + i * line, text)
        axes = sheet.axes(left + LEFT, top + above, cell - LEFT - 0.1, height)
        _draw_rates(sheet, axes, curve)
        _draw_leads(axes, curve, STRIP / height)
        _label_values(axes, curve, sweep.field, cell - LEFT - 0.1)
    return sheet.close(
        "Measured: the direct method's FLOPs over the time, so higher is faster.",
        f"Vertical lines span the {cautions.interval_name(study)}.",
        "The strip above a plot has the colour of the leader, which nobody surely beats there.",
        "The lead changes somewhere within a band, which also covers the values with a tie.",
    )


def _draw_rates(sheet: Sheet, axes: Axes, curve: Curve) -> None:
    points = [(i, r.rate.value, r) for i, layer in enumerate(curve.layers) for r in layer.results]
    for name in style.in_order(result.strategy for _, _, result in points):
        results, colour = [x.result(name) for x in curve.layers], style.look(name).colour
        speeds = [r.rate.value if r else math.nan for r in results]
        axes.plot(speeds, color=colour, linewidth=1.2, linestyle=style.texture(name).dashes)
        rates = {i: result.rate for i, result in enumerate(results) if result}
        lows, highs = [r.low for r in rates.values()], [r.high for r in rates.values()]
        axes.vlines(list(rates), lows, highs, colors=colour, linewidth=0.8)
    scatter(axes, points, zorder=3)
    sheet.name_dots(
        axes,
        (
            Spot(
                i, y, curve.layers[i], f"{r.strategy}: {units.duration_within(r.time, r.estimated)}"
            )
            for i, y, r in points
        ),
    )
    axes.set_ylim(0, 1.05 * max(result.rate.high for _, _, result in points) or 1)
    scales.set_round_ticks(axes.yaxis, 6)
    axes.set_ylabel("speed (GFLOP/s)", labelpad=2, color=style.MUTED)
    axes.grid(axis="y")


def _draw_leads(axes: Axes, curve: Curve, strip: float) -> None:
    edges = [-0.5, *((c.before + c.after) / 2 for c in curve.crossings), len(curve.layers) - 0.5]
    for (_, names), start, end in zip(curve.leads, edges, edges[1:], strict=False):
        bar = style.bar(names[0])
        axes.axvspan(start, end, 1 + 0.15 * strip, 1 + 0.65 * strip, clip_on=False, **bar)
    for crossing in curve.crossings:
        axes.axvspan(crossing.before, crossing.after, facecolor=BAND, edgecolor="white", zorder=0)
    axes.set_xlim(edges[0], edges[-1])


def _label_values(axes: Axes, curve: Curve, field: str, inches: float) -> None:
    labels = [lettering.shortened(layer.sweep_value, 0.7, SMALL) for layer in curve.layers]
    room = max(lettering.inches(label, SMALL) for label in labels) + 0.1
    step = math.ceil(room * len(labels) / inches)
    ticks = [float(i) for i in range(0, len(labels), step)]
    scales.set_ticks(axes.xaxis, ticks, lambda tick: lettering.literal(labels[int(tick)]))
    name = lettering.literal(lettering.shortened(field, inches - 0.6, SMALL))
    axes.set_xlabel(f"{name} (swept)", labelpad=2, color=style.MUTED)
