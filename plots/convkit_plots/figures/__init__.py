"""The figures. Each is a function of a study and a width that returns a finished sheet, or None
when the study has nothing for it to show."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from convkit_plots import findings
from convkit_plots.figures import (
    accuracy,
    breakdown,
    gemm,
    network,
    overview,
    roofline,
    rows,
    sweep,
    times,
    workspace,
)
from convkit_plots.results import Study
from convkit_plots.sheet import Sheet

Draw = Callable[[Study, float], Sheet | None]
# What a reader can take in. The table has the rest.
MOST_PANELS, MOST_NAMES, MOST_ROWS, MOST_SHAPES = 6, 10, 16, 40


@dataclass(frozen=True)
class Kind:
    name: str
    heading: str
    draw: Draw
    most_layers: int | None = None

    def sheet(self, study: Study, width: float) -> Sheet | None:
        """Where there are too many layers to draw, it shows those that take the most time."""
        count, most = len(study.layers), self.most_layers
        if most and count > most:
            kept = sorted(findings.heaviest(study.layers)[:most], key=lambda layer: layer.index)
            study = replace(
                study, layers=kept, part=findings.the_heaviest(most, count, findings.noun(study))
            )
        return self.draw(study, width)


SWEEP = Kind("sweep", "Sweep", sweep.draw)
BREAKDOWN = Kind("breakdown", "Distance from the roof", breakdown.draw, MOST_ROWS)
OVERVIEW = Kind("overview", "Roofline", overview.draw, MOST_NAMES)
TIME = Kind("time", "Who wins", times.draw, MOST_PANELS)
CONVOLUTION = (
    BREAKDOWN,
    OVERVIEW,
    Kind("roofline", "Roofline", roofline.draw, 4),
    Kind("total", "Who wins", network.draw),
    Kind("layers", "Who wins", rows.draw_shares, MOST_ROWS),
    TIME,
    Kind("error", "Error and memory", accuracy.draw),
    Kind("workspace", "Error and memory", workspace.draw),
)
GEMM = (
    Kind("rate", "Rate by size", gemm.draw_squares),
    Kind("shapes", "Rate by shape", gemm.draw_shapes, MOST_SHAPES),
    BREAKDOWN,
)
ALL = (*CONVOLUTION, *GEMM, SWEEP)


def kinds(study: Study) -> tuple[Kind, ...]:
    if not study.run.sweep:
        return GEMM if study.is_gemm else CONVOLUTION
    if study.run.sweep.changes_roofs:
        return SWEEP, BREAKDOWN, TIME
    return SWEEP, BREAKDOWN, OVERVIEW, TIME
