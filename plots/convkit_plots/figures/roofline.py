"""A roofline for each layer, with its winner and the winner's nearest rivals."""

from convkit_plots import cautions, findings, lettering, totals, units
from convkit_plots.figures import roofs
from convkit_plots.figures.names import Box
from convkit_plots.figures.panels import HEADING_HEIGHT, write_heading
from convkit_plots.results import Layer, Study
from convkit_plots.sheet import GUTTER, MARGIN, SMALL, Sheet

FASTEST, FASTEST_ALONE = 3, 8  # contestants in a panel, and in the panel of a study of one layer
SLOWEST = 3  # times the winner's time. Room for slower ones would press the rest into one spot


def draw(study: Study, width: float) -> Sheet | None:
    most = FASTEST_ALONE if len(study.layers) == 1 else FASTEST
    panels = [dots for layer in study.layers if (dots := _dots(layer, most))]
    if not panels:
        return None
    machine, everyone = study.run.machine, [dot for dots in panels for dot in dots]
    sheet = Sheet(study, width)
    sheet.open(
        findings.roofs_of_winners(study),
        "the fastest contestants, each with its time and its share of its roof",
        roofs.keys(everyone),
    )
    columns = 1 if sheet.is_narrow else min(2, len(panels))
    cell = (sheet.inner - GUTTER * (columns - 1)) / columns
    for first in range(0, len(panels), columns):
        row = panels[first : first + columns]
        notes = [lettering.wrapped(_note(dots[0]), cell, SMALL) for dots in row]
        above = HEADING_HEIGHT + max(map(len, notes)) * lettering.line_height(SMALL)
        height = max(roofs.height_for(machine, dots, min(0.3 * cell, 2.4)) for dots in row)
        for i, (dots, note) in enumerate(zip(row, notes, strict=True)):
            left, top = MARGIN + i * (cell + GUTTER), sheet.bottom
            write_heading(sheet, dots[0].layer, left, top, cell)
            for j, line in enumerate(note):
                sheet.text(
                    left, top + HEADING_HEIGHT - 0.04 + j * lettering.line_height(SMALL), line
                )
            column = 1.75 if study.run.error_limit else 1.5
            roofs.plot(sheet, Box(left, top + above, cell, height), dots, column)
        sheet.bottom += above + height
    sheet.alarm(cautions.points_above_roof(study))
    return sheet.close(
        *roofs.notes(study, everyone),
        "The fastest is in bold. It need not be the highest, since it may do less work.",
    )


def _dots(layer: Layer, most: int) -> list[roofs.Dot]:
    """The fastest first. The default choice, the fastest peer, plugins and faults always show."""
    ranking = [result for result in layer.ranking if roofs.has_place(result)]
    rivals = [result for result in ranking if result.strategy != "naive" or result is ranking[0]]
    shown = [r for r in rivals[:most] if r.seconds <= SLOWEST * ranking[0].seconds]
    shown += filter(None, [*rivals[:2], layer.default, totals.fastest_peer(layer)])
    return [
        roofs.Dot(
            layer,
            result,
            result.strategy,
            f"{units.duration(result.seconds, result.estimated)}, "
            f"{units.share(result.roof_fraction)}",
            is_chief=result is ranking[0],
        )
        for result in ranking
        if result in shown or result.is_plugin or result.is_above_roof
    ]


def _note(chief: roofs.Dot) -> str:
    result = chief.result
    note = f"{findings.short_name(result)} runs at {findings.pace(result)}"
    work = result.roof_flops / result.direct_flops if result.direct_flops else 1
    if work < 0.9:
        note += f", with {units.share(work)} of the direct FLOPs"
    if result.bound == "overhead":
        note += ". The layer is so small that the fixed cost of a call matters more"
    return f"{note}."
