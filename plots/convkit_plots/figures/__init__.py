"""The figures. Each is a function of a study and a width that returns a finished sheet, or None
when the study has nothing for it to show."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from convkit_plots.figures import accuracy, gemm, network, roofline, rows, times
from convkit_plots.results import Study
from convkit_plots.sheet import Sheet

Draw = Callable[[Study, float], Sheet | None]


@dataclass(frozen=True)
class Kind:
    name: str
    heading: str
    draw: Draw
    most_layers: int | None = None  # more go on to another figure

    def split(self, study: Study) -> list[Study]:
        """The study in as few parts as fit, all of about one size."""
        count = len(study.layers)
        parts = -(-count // (self.most_layers or count))
        each = -(-count // parts)
        return [replace(study, layers=study.layers[i : i + each]) for i in range(0, count, each)]


CONVOLUTION = (
    Kind("total", "All layers together", network.draw),
    Kind("time", "Time per layer", times.draw, 30),
    Kind("roofline", "Roofline", roofline.draw, 30),
    Kind("speedup", "Speedup over naive", rows.draw_speedup, 50),
    Kind("error", "Error against speed", accuracy.draw),
    Kind("workspace", "Workspace", rows.draw_workspace, 50),
)
GEMM = (
    Kind("rate", "Rate by size", gemm.draw_squares),
    Kind("shapes", "Rate by shape", gemm.draw_shapes, 50),
)
