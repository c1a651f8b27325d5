"""The heading of a layer's panel, for the figures that have a panel per layer."""

from convkit_plots import lettering, style
from convkit_plots.results import Layer
from convkit_plots.sheet import NORMAL, SMALL, Sheet

HEADING_HEIGHT = 0.38


def write_heading(sheet: Sheet, layer: Layer, left: float, top: float, width: float) -> None:
    uses = f" (used {layer.count}×)" if layer.count > 1 else ""
    room = width - lettering.inches(uses, NORMAL, bold=True)
    name = lettering.shortened(layer.name, room, NORMAL, bold=True)
    sheet.text(left, top, name + uses, NORMAL, weight="bold")
    points = SMALL - 1 if lettering.inches(layer.description, SMALL - 1) <= width else SMALL - 1.8
    description = lettering.shortened(layer.description, width, points)
    sheet.text(left, top + 0.17, description, points, color=style.MUTED)
