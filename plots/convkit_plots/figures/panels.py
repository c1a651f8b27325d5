"""What the figures with a panel per layer share: its heading, and its rows of bars."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from convkit_plots import lettering, scales, style, units
from convkit_plots.intervals import Interval
from convkit_plots.results import Layer, Result, Run
from convkit_plots.sheet import NORMAL, SMALL, WHISKER, Sheet

HEADING_HEIGHT = 0.38
ROW, BAR = 0.185, 0.72  # a row in inches, and the share of it that its bar fills
NAMES, VALUES, AXIS = 1.32, 0.62, 0.55  # inches left of the bars, right of them, and below
LONG_NAMES = 1.62  # room for names that have an arithmetic


def marks(run: Run) -> str:
    limited = "† that under the limit, " * bool(run.error_limit)
    return (
        f"Bold marks the winner, = those that tie, * convkit's default choice, {limited}and ≈ an "
        "estimate."
    )


def write_heading(sheet: Sheet, layer: Layer, left: float, top: float, width: float) -> None:
    uses = f" (used {layer.count}×)" if layer.count > 1 else ""
    room = width - lettering.inches(uses, NORMAL, bold=True)
    name = lettering.shortened(layer.name, room, NORMAL, bold=True)
    sheet.text(left, top, name + uses, NORMAL, weight="bold")
    if name == layer.description:
        return
    points = SMALL - 1 if lettering.inches(layer.description, SMALL - 1) <= width else SMALL - 1.8
    description = lettering.shortened(layer.description, width, points)
    sheet.text(left, top + 0.17, description, points, color=style.MUTED)


def bar_panel_height(rows: int) -> float:
    return HEADING_HEIGHT + rows * ROW + AXIS


class BarPanel:
    """A row for each of some results: its name, room for a bar, and its time."""

    def __init__(
        self, sheet: Sheet, layer: Layer, corner: tuple[float, float], width: float
    ) -> None:
        self.sheet, self.width, self.rows = sheet, width, 0
        self.left, self.top = corner[0], corner[1] + HEADING_HEIGHT
        self.names = LONG_NAMES if sheet.study.run.error_limit else NAMES
        write_heading(sheet, layer, *corner, width)

    def add_row(self, name: str, value: str, bold: bool = False, colour: str = style.INK) -> None:
        y, weight = self.top + self.rows * ROW + 0.02, "bold" if bold else "normal"
        name = lettering.shortened(name, self.names - 0.05, SMALL, bold)
        self.sheet.text(self.left, y, name, color=colour, weight=weight)
        self.sheet.text(self.left + self.width, y, value, color=colour, weight=weight, ha="right")
        self.rows += 1

    def add_results(self, results: list[Result]) -> None:
        for result in results:
            name = "= " * (result.standing == "tied") + result.strategy + "*" * result.is_default
            name += "†" * result.is_limited_default
            time = units.duration(result.seconds, result.estimated)
            self.add_row(name, time, bold=result.standing != "slower")

    def axes(self, end: float) -> tuple[Axes, float]:
        """For bars of up to `end` seconds beside the rows so far, and their unit in seconds."""
        unit, unit_name = units.time_unit(end)
        width = self.width - self.names - VALUES
        axes = self.sheet.axes(self.left + self.names, self.top, width, self.rows * ROW)
        axes.set(xlim=(0, end / unit), ylim=(self.rows - 0.5, -0.5), yticks=[])
        scales.set_round_ticks(axes.xaxis, width * 3)
        axes.set_xlabel(f"time ({unit_name})", labelpad=1, color=style.MUTED)
        return axes, unit


def draw_whiskers(axes: Axes, rows: Sequence[float], times: list[Interval], unit: float) -> None:
    lows, highs = [time.low / unit for time in times], [time.high / unit for time in times]
    axes.hlines(rows, lows, highs, color="white", linewidth=2.0)  # to show on dark bars too
    axes.hlines(rows, lows, highs, **WHISKER)
