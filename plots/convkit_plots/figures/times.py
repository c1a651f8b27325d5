"""Time per layer: a panel of bars each, split into the time that the work needs and the rest.

A strategy wins by needing less (fewer FLOPs, or fewer bytes) or by wasting less, and the two
parts of its bar tell which.
"""

from convkit_plots import cautions, findings, style
from convkit_plots.figures.panels import BAR, BarPanel, bar_panel_height, draw_whiskers, marks
from convkit_plots.results import Layer, Study
from convkit_plots.sheet import WHISKER, Key, Sheet

PALE = 0.35
# Bars longer than this many times the fastest are cut, or the naive loop would flatten the rest.
LONGEST = 5


def draw(study: Study, width: float) -> Sheet | None:
    if not study.results:
        return None
    sheet = Sheet(study, width)
    bar = {"color": style.MUTED, "linewidth": 6}
    sheet.open(
        findings.wins(study),
        "the time of one call, fastest first",
        [
            Key("its roof: the least time that its work needs", bar),
            Key("the rest of the measured time", {**bar, "alpha": PALE}),
            Key(cautions.interval_name(study), WHISKER),
        ],
    )
    heights = [bar_panel_height(len(layer.results) + len(layer.wrong)) for layer in study.layers]
    for layer, corner in zip(study.layers, sheet.cells(heights), strict=True):
        panel = BarPanel(sheet, layer, corner, sheet.cell_width(len(heights)))
        panel.add_results(layer.ranking)
        for wrong in layer.wrong:
            panel.add_row(wrong.strategy + "*" * wrong.is_default, "wrong", colour=style.ALARM)
        if layer.results:
            _draw_bars(panel, layer)
    sheet.alarm(cautions.points_above_roof(study))
    return sheet.close(
        "A contestant wins by needing less work (a short solid part), or by losing less time (a",
        "short pale part). A peer's work is taken to be the direct method's.",
        marks(study.run),
        "A bar with ▸ runs off the scale. Contestants are compared turn by turn, so that a",
        "slow spell of the machine hits both, and a sure winner's interval may overlap another's.",
    )


def _draw_bars(panel: BarPanel, layer: Layer) -> None:
    ranking = layer.ranking
    end = 1.08 * max(r.seconds for r in ranking if r.seconds <= LONGEST * ranking[0].seconds)
    axes, unit = panel.axes(end)
    rows = range(len(ranking))
    colours = [style.look(result.strategy).colour for result in ranking]
    axes.barh(rows, [min(r.seconds, end) / unit for r in ranking], BAR, color=colours, alpha=PALE)
    needed = [min(r.roof_seconds, r.seconds, end) / unit for r in ranking]
    for row, result in enumerate(ranking):
        axes.barh(row, needed[row], BAR, **style.bar(result.strategy))
    draw_whiskers(axes, rows, [result.time for result in ranking], unit)
    cut = [row for row in rows if ranking[row].seconds > end]
    axes.plot([end / unit] * len(cut), cut, ">", color=style.INK, markersize=4, clip_on=False)
    for row, result in enumerate(ranking):
        if result.is_above_roof:  # it was faster than the model allows: outline the difference
            beyond = (result.roof_seconds - result.seconds) / unit
            axes.barh(row, beyond, BAR, result.seconds / unit, fill=False, edgecolor=style.ALARM)
