"""A row per layer and a dot per contestant, and the figure of where the time goes."""

from dataclasses import dataclass, replace

from matplotlib.axes import Axes

from convkit_plots import cautions, findings, lettering, scales, style, totals, units
from convkit_plots.intervals import Interval
from convkit_plots.results import Layer, Result, Study
from convkit_plots.sheet import MARGIN, SMALL, Sheet, scatter, strategy_keys

ROW = 0.36
NOTES = 0.62  # inches right of the rows


@dataclass(frozen=True)
class Row:
    layer: Layer
    values: list[tuple[Result, Interval]]
    note: str


def draw_rows(sheet: Sheet, rows: list[Row], label: str, notes: str) -> tuple[Axes, float]:
    """Draws the rows, and returns their axes, for the caller to scale, with its width."""
    widest = max(lettering.inches(row.layer.name, SMALL) for row in rows)
    names = min(widest, sheet.inner * 0.4) + 0.1
    width = sheet.inner - names - NOTES
    sheet.text(sheet.width - MARGIN, sheet.bottom, notes, ha="right", color=style.MUTED)
    sheet.bottom += 0.18
    axes = sheet.axes(MARGIN + names, sheet.bottom, width, ROW * len(rows))

    labels = lettering.shortened_apart([row.layer.name for row in rows], names - 0.09, SMALL)
    for i, row in enumerate(rows):
        top = sheet.bottom + (i + 0.5) * ROW - 0.07
        sheet.text(MARGIN, top, labels[i])
        sheet.text(sheet.width - MARGIN, top, row.note, ha="right")
        if i % 2 == 0:
            axes.axhspan(i - 0.5, i + 0.5, color="#f3f5f7", linewidth=0, zorder=0)

    # Each strategy keeps its own height within a row, so that equal values stay visible.
    strategies = style.in_order(result.strategy for row in rows for result, _ in row.values)
    marks = [
        (
            value,
            i + 0.66 * ((strategies.index(result.strategy) + 0.5) / len(strategies) - 0.5),
            result,
        )
        for i, row in enumerate(rows)
        for result, value in row.values
    ]
    for value, y, result in marks:
        if value.ends:
            axes.plot(value.ends, (y, y), color=style.look(result.strategy).colour, linewidth=0.9)
    scatter(axes, ((value.value, y, result) for value, y, result in marks))
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    sheet.bottom += ROW * len(rows) + 0.42
    return axes, width


def _shares(layer: Layer, unit: float) -> Row:
    shown = [r for r in layer.results if r is totals.chosen(layer) or r.is_default or not r.is_ours]
    values = [(r, r.time.times(layer.count / unit)) for r in shown]
    return Row(layer, values, "")


def draw_shares(study: Study, width: float) -> Sheet | None:
    whole = sum(map(totals.weight, study.all_layers))
    if not study.is_network or not whole:
        return None
    layers = findings.heaviest(study.layers)
    unit, unit_name = units.time_unit(totals.weight(layers[0]))
    rows = [replace(_shares(x, unit), note=units.share(totals.weight(x) / whole)) for x in layers]
    shown = {result.strategy for row in rows for result, _ in row.values}
    sheet = Sheet(study, width)
    sheet.open(
        findings.where_time_goes(study),
        "the time of all uses of a layer, with convkit's default choice and with the peers",
        strategy_keys(study, without={result.strategy for result in study.results} - shown),
    )
    axes, inches = draw_rows(sheet, rows, f"time ({unit_name})", "share of all layers' time")
    axes.barh(range(len(rows)), [totals.weight(x) / unit for x in layers], 0.8, color="#c9d3dd")
    axes.set_xlim(0, 1.04 * max(value.high for row in rows for _, value in row.values))
    scales.set_round_ticks(axes.xaxis, inches * 1.6)
    return sheet.close(
        "Measured. Bars and shares are those of convkit's default choice"
        f"{' under the limit' * bool(study.run.error_limit)}, or of the fastest",
        f"where that was not timed. Lines span the {cautions.interval_name(study)}.",
    )
