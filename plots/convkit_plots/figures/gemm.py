"""GEMM's rate: a curve over the square sizes, and a row for each of the other shapes."""

from dataclasses import replace

from convkit_plots import cautions, findings, scales, style, totals, units
from convkit_plots.figures.rows import Row, draw_rows
from convkit_plots.results import FP32, Layer, Machine, Study
from convkit_plots.sheet import MARGIN, Key, Sheet, dot, strategy_keys

LEFT = 0.55
NOTE = (
    "Measured: an m × k matrix times a k × n one takes 2mnk FLOPs, and the rate is those over the "
    "median time of one call."
)


def _curve_layers(study: Study) -> list[Layer]:
    """The square products, if there are enough sizes for a curve."""
    squares = [layer for layer in study.all_layers if layer.square_size]
    if len({layer.square_size for layer in squares}) < 2:
        return []
    return sorted(squares, key=lambda layer: layer.square_size or 0)


def _peak_lines(machine: Machine) -> list[tuple[float, Key]]:
    """Each peak in GFLOP/s, and its line."""
    lines = []
    for name, peak in machine.peaks.items():
        line = {"color": style.INK, "linewidth": 1}
        if name != FP32:
            line |= {"linestyle": style.texture(f":{name}").dashes, "color": style.OTHER_PEAK}
        label = f"{findings.peak_name(name)} {units.giga(peak)} GFLOP/s"
        lines.append((peak / 1e9, Key(label, line)))
    return lines


def _open(
    study: Study, width: float, where: str, what: str
) -> tuple[Sheet, list[tuple[float, Key]], float]:
    """A sheet with its title, the peaks' lines, and the top of the scale of rates."""
    peaks = _peak_lines(study.run.machine)
    sheet = Sheet(study, width)
    sheet.open(
        f"On {where}, {findings.verdict(study)}",
        what,
        [*strategy_keys(study), *(key for _, key in peaks)],
    )
    rates = [*(peak for peak, _ in peaks), *(result.rate.high for result in study.results)]
    return sheet, peaks, 1.05 * max(rates)


def draw_squares(study: Study, width: float) -> Sheet | None:
    study = replace(study, layers=_curve_layers(study))
    if not study.results:
        return None
    sheet, peaks, top = _open(
        study, width, "square matrices", "the rate of square products, by size"
    )
    height = 2.8 if sheet.is_narrow else 3.8
    axes = sheet.axes(MARGIN + LEFT, sheet.bottom, sheet.inner - LEFT - 0.1, height)
    for name in style.in_order(result.strategy for result in study.results):
        points = [(x.square_size or 0, r) for x in study.layers if (r := x.result(name))]
        sizes, colour = [size for size, _ in points], style.look(name).colour
        axes.plot(
            sizes,
            [r.rate.value for _, r in points],
            color=colour,
            linewidth=1.3,
            linestyle=style.texture(name).dashes,
        )
        rates = [result.rate for _, result in points]
        axes.vlines(sizes, [r.low for r in rates], [r.high for r in rates], colors=colour, lw=0.8)
        for size, result in points:
            axes.plot(size, result.rate.value, clip_on=False, **dot(name, result.estimated))
    for peak, key in peaks:
        axes.axhline(peak, **key.line)

    limits = scales.padded((layer.square_size or 0 for layer in study.layers), 1.2)
    axes.set(xscale="log", xlim=limits, ylim=(0, top))
    axes.set(xlabel="size (m = n = k, log scale)", ylabel="rate (GFLOP/s)")
    scales.set_ticks(axes.xaxis, scales.log_ticks(*limits, most=(width - 1) / 0.45, base=2))
    axes.grid()
    sheet.bottom += height + 0.42
    return sheet.close(NOTE, f"Vertical lines span the {cautions.interval_name(study)}.")


def _row(layer: Layer) -> Row:
    ours, peer = layer.limited_default or layer.result("convkit"), totals.fastest_peer(layer)
    note = ""
    if ours and peer:
        note = "tie" if layer.ties(ours, peer) else units.ratio(peer.seconds / ours.seconds)
    return Row(layer, [(result, result.rate) for result in layer.results], note)


def draw_shapes(study: Study, width: float) -> Sheet | None:
    on_curve = {layer.name for layer in _curve_layers(study)}
    study = replace(study, layers=[layer for layer in study.layers if layer.name not in on_curve])
    if not study.results:
        return None
    where = "these shapes" if len(study.layers) > 1 else "this shape"
    sheet, peaks, top = _open(study, width, where, "the rate by shape, m × n × k")
    rows = [_row(layer) for layer in study.layers]
    notes = "convkit's speed over the faster peer's"
    if any(layer.limited_default for layer in study.layers):
        notes = "convkit:limited's speed over the faster fp32 peer's"
    notes *= any(row.note for row in rows)
    axes, inches = draw_rows(sheet, rows, "rate (GFLOP/s)", notes)
    for peak, key in peaks:
        axes.axvline(peak, **key.line)
    axes.set_xlim(-0.02 * top, top)
    scales.set_round_ticks(axes.xaxis, inches * 2)
    return sheet.close(NOTE, f"Lines span the {cautions.interval_name(study)}.")
