"""From six loops through im2col to blocked and Winograd convolution, and a map of who wins."""

from dataclasses import replace

from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from convkit_lessons.charts import PALETTE, Bar, Chart, bars, swatch
from convkit_lessons.compare import Timing, compare, leaders, tally
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units
from convkit_plots.sheet import MARGIN, SMALL, Canvas

LABELS = {
    "six loops": "six loops",
    "by element": "im2col by element",
    "by run": "im2col by run",
    "im2col": "im2col in blocks",
    "blocked": "blocked",
    "planar": "planar",
    "winograd-f2": "Winograd F(2×2)",
    "winograd-f4": "Winograd F(4×4)",
    "winograd-f6": "Winograd F(6×6)",
    "default": "convkit's default",
    "im2col-openblas": "im2col + OpenBLAS",
    "onednn": "oneDNN",
}
OFF_THE_MAP = ("six loops", "by element", "by run", "im2col-openblas", "default")
PEERS = ("im2col-openblas", "onednn")
OWN_LOOKS = {"six loops": style.look("naive"), "by element": PALETTE[1], "by run": PALETTE[3]}
SHORT = {"winograd-f2": "F2", "winograd-f4": "F4", "winograd-f6": "F6", "onednn": "oneDNN"}


def facts(findings: Findings) -> dict[str, object]:
    ladder, cells = findings.group("ladder")[0], findings.group("map")
    steps = {name: label for name, label in LABELS.items() if name in ladder}
    if "choice" in ladder.fields:
        choice = default = ladder.fields.text("choice")
        on_it = {name: one for name, one in ladder.entries.items() if name not in OFF_THE_MAP}
        cells = [*cells, replace(ladder, entries=on_it)]
    else:  # release 0.1.0 timed the default apart, and the ladder's layer again for the map
        choice, default = ladder["default"].fields.text("strategy"), "default"
    return {
        "ladder": ladder,
        "steps": steps,
        "labels": LABELS,
        "scratch": {name: ladder[name].fields.number("workspace_bytes") for name in steps},
        "choice": choice,
        "default": default,
        "top": leaders(_strategies(ladder))[0].name,
        "best": lambda cell, winograd: _best(cell, winograd).name,
        "cells": cells,
        "winograd": tally(compare(_best(cell, True), _best(cell, False)) for cell in cells),
        "roomy": max(cells, key=lambda c: (min(_place(c)), c.fields.number("direct_flops"))),
        "thin": min(cells, key=lambda cell: (cell.count("channels"), -cell.count("size"))),
        "charts": {"ladder": _ladder(ladder, steps), "map": _map_chart(cells)},
    }


def _place(trial: Trial) -> tuple[int, int]:
    return trial.count("channels"), trial.count("size")


def _strategies(trial: Trial) -> list[Timing]:
    return [one for one in trial.entries.values() if one.name not in (*OFF_THE_MAP, *PEERS)]


def _best(cell: Trial, winograd: bool) -> Timing:
    """Of convkit's Winograd strategies, or of its direct ones."""
    return leaders(entry for entry in _strategies(cell) if ("winograd" in entry.name) == winograd)[
        0
    ]


def _ladder(ladder: Trial, steps: dict[str, str]) -> Chart:
    rows: list[Bar | str] = []
    for name, label in steps.items():
        heading = "Other libraries" if name in PEERS else "From the definition to convkit"
        rows += [] if heading in rows else [heading]
        look = OWN_LOOKS.get(name) or style.look(name)
        rows.append(Bar(label, ladder.compare(name, "by run").speedup, look.colour))
    return bars(rows, "speed over im2col by run", shown=units.ratio)


def _cell_text(cell: Trial) -> str:
    front = leaders(cell.entries.values())
    text = SHORT.get(front[0].name, front[0].name) + ("=" if len(front) > 1 else "")
    if "onednn" not in cell:
        return text
    ours = leaders(entry for entry in cell.entries.values() if entry.name != "onednn")[0]
    return f"{text}\n{compare(ours, cell['onednn'])}"


def _map_chart(cells: list[Trial]) -> Chart:
    channels, sizes = (sorted(set(values)) for values in zip(*map(_place, cells), strict=True))

    def draw(canvas: Canvas) -> None:
        fronts = [leaders(cell.entries.values()) for cell in cells]
        names = style.in_order(front[0].name for front in fronts)
        canvas.key_row([swatch(LABELS.get(n, n), style.look(n).colour) for n in names])
        left, height = 0.55, 0.42 * len(channels)
        axes = canvas.axes(MARGIN + left, canvas.bottom + 0.05, canvas.inner - left, height)
        for cell, front in zip(cells, fronts, strict=True):
            y, x = channels.index(_place(cell)[0]), sizes.index(_place(cell)[1])
            outright = len(front) == 1
            fill = to_rgba(style.look(front[0].name).colour, 1 if outright else 0.28)
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=fill, ec="white", lw=2))
            ink = "white" if outright and sum(fill[:3]) < 1.4 else style.INK
            axes.text(x, y, _cell_text(cell), ha="center", va="center", size=SMALL, color=ink)
        axes.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(-0.5, len(channels) - 0.5))
        axes.set_xticks(range(len(sizes)), [f"{size}×{size}" for size in sizes])
        axes.set_yticks(range(len(channels)), [str(count) for count in channels])
        axes.set(xlabel="image size", ylabel="channels")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        canvas.bottom += height + 0.5

    return draw
