"""From the roof to the measured time: a bar for each layer, divided into the measured parts.

Every bar is its own call's whole time, so that the parts of a small layer can be read too.
"""

from typing import NamedTuple

from matplotlib.colors import to_rgb

from convkit_plots import findings, lettering, parts, scales, style, totals, units
from convkit_plots.results import Layer, Result, Study
from convkit_plots.sheet import MARGIN, SMALL, Key, Sheet

NAMES, NOTES = 2.6, 1.7  # the most inches left of the bars, and those right of them, at a desk
ROW, NARROW_ROW, BAR = 0.31, 0.54, 0.2  # on a phone, a bar lies between its words


class Row(NamedTuple):
    name: str
    detail: str
    seconds: dict[str, float]


def draw(study: Study, width: float) -> Sheet | None:
    shown = _examined(study.layers)
    if study.is_network:
        shown.sort(key=lambda pair: -pair[0].count * pair[1].seconds)
    rows = [_row(study, layer, result) for layer, result in shown]
    if not rows:
        return None
    if len(study.layers) == 1:  # there is room for its rivals
        examined = [r for r in study.layers[0].ranking if any(r.breakdown.values())]
        rows = [
            Row(r.strategy, units.duration(r.seconds, r.estimated), r.breakdown) for r in examined
        ]
    everything = _examined(study.all_layers)
    has_sum = study.is_network and len(everything) > 1
    if has_sum:
        seconds = parts.summed(everything)
        name = findings.some_layers(len(everything), len(study.all_layers))
        rows.insert(0, Row(f"{name} together", units.duration(sum(seconds.values())), seconds))
    occurring = parts.in_order({key: 1.0 for row in rows for key, t in row.seconds.items() if t})
    sheet = Sheet(study, width)
    sheet.open(
        _point(study, everything),
        f"the time of convkit's fastest contestant{'s' * (len(rows) > len(study.layers) == 1)}, "
        "divided into parts by experiments",
        [Key(part.name, {"color": part.colour, "linewidth": 7}) for part in occurring],
    )
    _draw_rows(sheet, rows, has_sum)
    return sheet.close(
        "Pale grey is the roof: the least time that the method's multiplies and bytes need.",
        "All to the right of it is lost. The largest loss is named, a slowed machine aside.",
        "A layer's time is that of all its uses." * study.is_network,
        "Peers cannot be seen into, and have no bar." * any(r.is_peer for r in study.results),
    )


def _examined(layers: list[Layer]) -> list[tuple[Layer, Result]]:
    return [(layer, layer.examined) for layer in layers if layer.examined]


def _row(study: Study, layer: Layer, result: Result) -> Row:
    uses = layer.count if study.is_network else 1
    time = units.duration(uses * result.seconds, result.estimated)
    return Row(layer.name, f"{result.strategy}, {time}", result.breakdown)


def _point(study: Study, examined: list[tuple[Layer, Result]]) -> str:
    """A network's times add up. Other layers have nothing to do with each other."""
    if not study.is_network and len(examined) > 1:
        found = [part for _, result in examined if (part := parts.largest_loss(result.breakdown))]
        if not found:
            return "No time is lost beyond the roofs"
        part = max(found, key=found.count)
        layers = findings.some_layers(found.count(part), len(examined), findings.noun(study))
        return f"On {layers}, the largest loss is {part.name}"
    seconds = parts.summed(examined)
    shares, largest = parts.shares(seconds), parts.largest_loss(seconds)
    best = totals.LIMITED_BEST if study.run.error_limit else totals.BEST
    whose = findings.short_name(examined[0][1]) if len(examined) == 1 else best
    pace = f"{whose} runs at {units.share(shares.get(parts.ROOF, 0))} of its roof"
    if not largest:
        return pace
    return (
        f"{pace}; its largest loss is {largest.name}, at {units.share(shares[largest])} of the time"
    )


def _draw_rows(sheet: Sheet, rows: list[Row], has_sum: bool) -> None:
    is_narrow = sheet.is_narrow
    widest = max(lettering.inches(text, SMALL, True) for r in rows for text in (r.name, r.detail))
    names = min(widest + 0.1, NAMES)
    pitch, left = (NARROW_ROW, MARGIN) if is_narrow else (ROW, MARGIN + names)
    inches = sheet.inner - (0.12 if is_narrow else names + NOTES)
    if not is_narrow:
        sheet.text(left + inches + 0.08, sheet.bottom - 0.12, "largest loss", color=style.MUTED)
    axes = sheet.axes(left, sheet.bottom, inches, pitch * len(rows))
    for i, row in enumerate(rows):
        top, shares = sheet.bottom + i * pitch, parts.shares(row.seconds)
        middle = top + (0.25 if is_narrow else ROW / 2)
        pieces, start = [], 0.0
        for part, share in shares.items():
            pieces.append((100 * start, 100 * share))
            if share * inches > 0.3:
                x, ink = left + (start + share / 2) * inches, _ink_on(part.colour)
                sheet.text(x, middle - 0.062, f"{share:.0%}", SMALL - 1, ha="center", color=ink)
            start += share
        colours = [part.colour for part in shares]
        band = (middle - BAR / 2 - sheet.bottom, BAR)
        axes.broken_barh(pieces, band, facecolors=colours, edgecolor="white", linewidth=0.5)
        _label(sheet, row, top, left + inches, bold=has_sum and i == 0)
    axes.set(xlim=(0, 100), ylim=(pitch * len(rows), 0), yticks=[])
    axes.set_xlabel("share of the measured time (%)")
    axes.spines["left"].set_visible(False)
    scales.set_round_ticks(axes.xaxis, 5)
    sheet.bottom += pitch * len(rows) + 0.42


def _label(sheet: Sheet, row: Row, top: float, right: float, bold: bool) -> None:
    largest = parts.largest_loss(row.seconds)
    room = sheet.inner if sheet.is_narrow else NAMES - 0.1
    name = lettering.shortened(row.name, room, SMALL, bold)
    sheet.text(MARGIN, top + 0.01, name, weight="bold" if bold else "normal")
    detail = lettering.shortened(row.detail, 1.95 if sheet.is_narrow else room, SMALL - 1)
    loss = lettering.shortened(largest.name if largest else "", NOTES - 0.08, SMALL)
    if sheet.is_narrow:
        sheet.text(MARGIN, top + 0.36, detail, SMALL - 1, color=style.MUTED)
        sheet.text(right, top + 0.36, loss, SMALL - 1, ha="right")
    else:
        sheet.text(MARGIN, top + 0.15, detail, SMALL - 1, color=style.MUTED)
        sheet.text(right + 0.08, top + 0.08, loss)


def _ink_on(colour: str) -> str:
    red, green, blue = to_rgb(colour)
    return style.INK if 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else "white"
