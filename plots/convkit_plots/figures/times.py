"""Time per layer: a panel of bars each, split into the time that the work needs and the rest.

A strategy wins by needing less (fewer FLOPs, or fewer bytes) or by wasting less, and the two
parts of its bar tell which.
"""

from matplotlib.ticker import MaxNLocator

from convkit_plots import findings, lettering, style, units
from convkit_plots.figures.panels import HEADING_HEIGHT, write_heading
from convkit_plots.results import Layer, Result, Study
from convkit_plots.sheet import SMALL, Key, Sheet

ROW = 0.185
NAMES, VALUES, AXIS = 1.08, 0.66, 0.55  # inches left of the bars, right of them, and below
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
            Key("least time that its FLOPs and bytes need (modelled)", bar),
            Key("rest of the measured time", {**bar, "alpha": PALE}),
            Key("middle half of the repetitions", {"color": style.INK, "linewidth": 0.8}),
        ],
    )
    heights = [HEADING_HEIGHT + _rows(layer) * ROW + AXIS for layer in study.layers]
    for layer, (left, top) in zip(study.layers, sheet.cells(heights), strict=True):
        _draw_panel(sheet, layer, left, top)
    close = sum(findings.are_close(*x.ranking[:2]) for x in study.layers if len(x.results) > 1)
    return sheet.close(
        f"On {units.counted(close, 'layer')} the lead is within the noise." if close else "",
        "A short solid part means less work; a short pale part means work done near the roof.",
        "* is convkit's default choice, ≈ an estimate from part of the work,",
        "and ▸ a bar that runs off the scale.",
    )


def _rows(layer: Layer) -> int:
    return len(layer.results) + len(layer.wrong)


def _draw_panel(sheet: Sheet, layer: Layer, left: float, top: float) -> None:
    width = sheet.cell_width(len(sheet.study.layers))
    write_heading(sheet, layer, left, top, width)
    top += HEADING_HEIGHT

    def write_row(row: int, name: str, is_default: bool, value: str, colour: str) -> None:
        y, weight = top + row * ROW + 0.02, "normal" if row else "bold"
        name = lettering.shortened(name + "*" * is_default, NAMES - 0.05, SMALL, bold=not row)
        sheet.text(left, y, name, color=colour, weight=weight)
        sheet.text(left + width, y, value, color=colour, weight=weight, ha="right")

    for row, result in enumerate(layer.ranking):
        time = units.duration(result.seconds, result.estimated)
        write_row(row, result.strategy, result.is_default, time, style.INK)
    for row, wrong in enumerate(layer.wrong, len(layer.results)):
        write_row(row, wrong.strategy, wrong.is_default, "wrong", style.ALARM)
    if layer.results:
        _draw_bars(sheet, layer, (left + NAMES, top, width - NAMES - VALUES, _rows(layer) * ROW))


def _draw_bars(sheet: Sheet, layer: Layer, box: tuple[float, float, float, float]) -> None:
    ranking: list[Result] = layer.ranking
    end = 1.08 * max(r.seconds for r in ranking if r.seconds <= LONGEST * ranking[0].seconds)
    unit, unit_name = units.time_unit(end)
    rows = range(len(ranking))
    colours = [style.look(result.strategy).colour for result in ranking]

    axes = sheet.axes(*box)
    axes.barh(rows, [min(r.seconds, end) / unit for r in ranking], 0.72, color=colours, alpha=PALE)
    needed = [min(r.roof_seconds, r.seconds, end) / unit for r in ranking]
    axes.barh(rows, needed, 0.72, color=colours)
    lows, highs = ([min(r.quartiles[i], end) / unit for r in ranking] for i in (0, 1))
    for colour, thickness in (("white", 2.0), (style.INK, 0.8)):  # visible on dark bars too
        axes.hlines(rows, lows, highs, color=colour, linewidth=thickness)
    cut = [row for row in rows if ranking[row].seconds > end]
    axes.plot([end / unit] * len(cut), cut, ">", color=style.INK, markersize=4, clip_on=False)
    axes.set(xlim=(0, end / unit), ylim=(_rows(layer) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(int(box[2] * 3), steps=[1, 2, 5, 10]))
    axes.set_xlabel(f"time ({unit_name})", labelpad=1, color=style.MUTED)
