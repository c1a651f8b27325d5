"""One roofline for the winners of several layers."""

from dataclasses import replace

from convkit_plots import cautions, findings, lettering, units
from convkit_plots.figures import roofs
from convkit_plots.figures.names import GAP, MARKER, Box
from convkit_plots.results import Study
from convkit_plots.sheet import MARGIN, SMALL, Sheet, strategy_keys


def draw(study: Study, width: float) -> Sheet | None:
    sheet = Sheet(study, width)
    dots = []
    for layer in study.layers:
        if (winner := layer.fastest) and roofs.has_place(winner):
            detail = f"{winner.strategy}, at {findings.pace(winner)}"
            if sheet.is_narrow:
                detail = f"{units.share(winner.roof_fraction)} of its roof"
            dots.append(roofs.Dot(layer, winner, layer.name, detail, is_chief=True))
    if len(dots) < 2:
        return None
    winners = replace(study, layers=[replace(d.layer, results=[d.result]) for d in dots])
    sheet.open(
        findings.roofs_of_winners(study.whole),
        "each layer's fastest contestant, under its roof",
        strategy_keys(winners),
        roofs.keys(dots),
    )
    height = roofs.height_for(study.run.machine, dots, 2.4)
    column = 1.7 if sheet.is_narrow else 3.1
    names = lettering.shortened_apart([d.name for d in dots], column - GAP - MARKER, SMALL)
    dots = [replace(d, name=name) for d, name in zip(dots, names, strict=True)]
    roofs.plot(sheet, Box(MARGIN, sheet.bottom, sheet.inner, height), dots, column)
    sheet.bottom += height
    sheet.alarm(cautions.points_above_roof(study.whole))
    return sheet.close(*roofs.notes(study, dots))
