"""Error against speed; and the data that defeats Winograd's tiles, and the scaled arithmetics."""

import math
from dataclasses import dataclass
from typing import Any

from matplotlib.colors import to_rgb

from convkit_lessons.charts import (
    PALETTE,
    Bar,
    Chart,
    Curve,
    Mark,
    Scale,
    bars,
    curves,
    plot_area,
    plot_size,
    swatch,
)
from convkit_lessons.compare import Comparison
from convkit_lessons.findings import Findings, Trial
from convkit_lessons.named_points import name_points
from convkit_plots import style, units
from convkit_plots.fields import Fields
from convkit_plots.intervals import FASTER, Interval
from convkit_plots.sheet import MARGIN, Canvas, Key, dot

DIRECT, GUARDED, UNGUARDED = "blocked", "winograd-f6", "winograd-f6:unguarded"
PAIRED, INTEGERS, HALVES = "blocked:paired", "blocked:int16", "onednn:bf16"
LABELS = {
    DIRECT: "direct fp32",
    PAIRED: "direct paired",
    "winograd-f2": "F(2×2)",
    "winograd-f4": "F(4×4)",
    GUARDED: "F(6×6)",
    INTEGERS: "direct int16",
    "winograd-f2:int16": "F(2×2) int16",
    "winograd-f4:int16": "F(4×4) int16",
    HALVES: "oneDNN bf16",
}
RIVALS = {
    DIRECT: ("direct", style.look(DIRECT)),
    UNGUARDED: ("no guard", style.Look(style.ALARM, "o")),
    GUARDED: ("guarded", style.look(GUARDED)),
}
ARITHMETICS = {
    DIRECT: ("fp32", style.look(DIRECT)),
    PAIRED: ("paired", PALETTE[2]),
    INTEGERS: ("int16", PALETTE[3]),
    HALVES: ("bf16", style.look(HALVES)),
}
# The marks of a picture's pixels, which are explained in the experiment, and their key.
SHADES = {
    "x": ("odd input", style.INK),
    "r": ("output that reads it", "#9aa3ad"),
    "6789": ("6 or more digits right", "#9ecae9"),
    "345": ("3 to 5 digits", "#e6f0f8"),
    "12": ("1 or 2 digits", "#E69F00"),
    "0": ("no digit right", style.ALARM),
}
TILE, SPOILT, INTEGER_LIMIT = 6, 1e-3, 1e-3  # as in the experiment


def _plainly(value: float) -> str:
    """An error or a factor, with an exponent only if it is far from 1."""
    return f"{float(f'{value:.2g}'):g}" if 0.01 <= value < 995 else units.error(value)


ERROR = Scale("relative error", log=True, shown=_plainly)


@dataclass(frozen=True)
class Method:
    trial: Trial
    name: str
    error: float

    @property
    def digits(self) -> float:
        return round(-math.log10(self.error), 1)

    @property
    def seconds(self) -> float:
        return self.trial[self.name].seconds

    def against(self, other: "Method") -> Comparison:
        return self.trial.compare(self.name, other.name)

    def __str__(self) -> str:
        return LABELS[self.name]


def facts(findings: Findings) -> dict[str, object]:
    trial, errors = findings.group("methods")[0], findings.rows("ordinary")[0]
    methods = {name: Method(trial, name, errors.positive(name)) for name in LABELS if name in trial}
    every, direct = list(methods.values()), methods[DIRECT]
    by_speed = sorted(every, key=lambda method: method.seconds)
    beaten = [one for one in every if any(_beats(other, one) for other in every)]
    ordinary, *odd = findings.rows("scenes")
    pictured = [scene for scene in odd if "picture" in scene.child(DIRECT)]
    brightness, rescaled = findings.rows("brightness"), findings.rows("units")
    charts = {
        "trade": _trade_chart(every),
        "spoilt": _picture_chart(pictured),
        "brightness": _brightness_chart(brightness),
        "guard": _guard_chart(trial, odd),
    }
    past_limit = (r for r in rescaled if r.optional(Fields.number, INTEGERS, 0.0) > INTEGER_LIMIT)
    is_scaled = PAIRED in trial or INTEGERS in trial
    return {
        "trial": trial,
        "methods": methods,
        "direct": direct,
        "fastest": by_speed[0],
        "tile": next(m for m in by_speed if m.name.startswith("winograd") and ":" not in m.name),
        "integers": next((m for m in by_speed if m.name.endswith(":int16")), None),
        "paired": methods.get(PAIRED),
        "int16": methods.get(INTEGERS),
        "bf16": methods.get(HALVES),
        "beaten": [str(method) for method in beaten],
        "ordinary": ordinary,
        "odd": odd,
        "bright": odd[0],
        "scattered": odd[-1],
        "pixels": trial.count("size") ** 2,
        "worst": _worst,
        "plainly": _plainly,
        "thin": findings.group("thin")[0],
        "total": lambda name: sum(_spoilt(scene, name) for scene in pictured),
        "brightest": brightness[-1],
        "first_spoilt": next((row for row in brightness if _spoilt(row, UNGUARDED)), None),
        "first_redone": next((row for row in brightness if row.number("redone")), None),
        "guarded_worst": max(row.child(GUARDED).positive("worst") for row in brightness),
        "rescaled": rescaled[-1] if is_scaled else None,
        "past_limit": next(past_limit, None),
        "charts": charts | ({"units": _units_chart(rescaled)} if is_scaled else {}),
    }


def _beats(one: Method, other: Method) -> bool:
    return one.digits >= other.digits and one.against(other).verdict == FASTER


def _worst(scene: Fields, name: str) -> str:
    harm = scene.child(name)
    return _plainly(harm.number("worst")) if "worst" in harm else "NaN"


def _spoilt(scene: Fields, name: str) -> int:
    return int(scene.child(name).number("spoilt"))


def _trade_chart(methods: list[Method]) -> Chart:
    speeds = {method.name: method.against(methods[0]).speedup for method in methods}
    points = [(speeds[m.name].value, m.error, str(m)) for m in methods]
    best = sorted(p[:2] for p in points if not any(q[0] > p[0] and q[1] < p[1] for q in points))
    line: dict[str, Any] = {"color": "#c3c9d0", "linewidth": 1.3}

    def draw(canvas: Canvas) -> None:
        canvas.key_row([Key("joins the fastest at each accuracy", line)])
        xs = [0, 1.12 * max(speed.high for speed in speeds.values())]
        ys = [method.error * factor for method in methods for factor in (0.4, 1.6)]
        axes = plot_area(canvas, Scale("speed over direct fp32"), ERROR, xs, ys)
        axes.set_xlim(*xs)
        axes.plot(*zip(*best, strict=True), **line)
        for method in methods:
            speed, colour = speeds[method.name], style.look(method.name).colour
            axes.hlines(method.error, speed.low, speed.high, colors=colour, linewidth=0.8)
            axes.plot(speed.value, method.error, **dot(method.name))
        name_points(axes, plot_size(canvas), points, best)

    return draw


def _picture_chart(scenes: list[Fields]) -> Chart:
    colours = {mark: to_rgb(colour) for marks, (_, colour) in SHADES.items() for mark in marks}
    images = [
        [
            [[colours[mark] for mark in row] for row in scene.child(name).texts("picture")]
            for name in RIVALS
        ]
        for scene in scenes
    ]

    def draw(canvas: Canvas) -> None:
        canvas.key_row([swatch(*shade) for shade in SHADES.values()])
        pitch = min(2.2, (canvas.inner + 0.12) / len(RIVALS))
        for scene, row in zip(scenes, images, strict=True):
            name, top = scene.text("name"), canvas.bottom + 0.06
            canvas.text(MARGIN, top, name[:1].upper() + name[1:], weight="bold")
            for i, (rival, image) in enumerate(zip(RIVALS, row, strict=True)):
                left, label = MARGIN + i * pitch, RIVALS[rival][0]
                canvas.text(left, top + 0.17, f"{label}: {_spoilt(scene, rival)} spoilt", 7.5)
                axes = canvas.axes(left, top + 0.34, pitch - 0.12, pitch - 0.12)
                axes.imshow(image, interpolation="none")
                edges = [edge - 0.5 for edge in range(TILE, len(image), TILE) if rival != DIRECT]
                for rule in (axes.hlines, axes.vlines):
                    rule(edges, -0.5, len(image) - 0.5, colors=style.MUTED, linewidth=0.5)
                axes.set(xticks=[], yticks=[], frame_on=False)
            canvas.bottom = top + pitch + 0.26
        canvas.bottom += 0.05

    return draw


def _brightness_chart(rows: list[Fields]) -> Chart:
    def points(name: str) -> list[tuple[float, Interval]]:
        return [(r.positive("factor"), Interval(r.child(name).positive("worst"))) for r in rows]

    lines = [Curve(label, points(name), look) for name, (label, look) in RIVALS.items()]
    x = Scale("the pixel's brightness over the others'", log=True, shown=_plainly)
    return curves(lines, x, ERROR, Mark("spoilt", SPOILT))


def _guard_chart(trial: Trial, scenes: list[Fields]) -> Chart:
    unit, unit_name = units.time_unit(trial[DIRECT].seconds)

    def bar(label: str, name: str, rival: str) -> Bar:
        return Bar(label, trial[name].per(unit).time, RIVALS[rival][1].colour)

    rows: list[Bar | str] = ["On ordinary data"]
    rows += [bar(label, name, name) for name, (label, _) in RIVALS.items()]
    rows += [
        "Guarded, on odd data",
        *(bar(s.text("name"), s.text("name"), GUARDED) for s in scenes),
    ]
    return bars(rows, f"time ({unit_name})")


def _units_chart(rows: list[Fields]) -> Chart:
    lines = [
        Curve(label, [(row.positive("factor"), Interval(row.positive(name))) for row in rows], look)
        for name, (label, look) in ARITHMETICS.items()
        if name in rows[0]
    ]
    ticks = [row.positive("factor") for row in rows]
    return curves(lines, Scale("one channel's size over the others'", True, ticks), ERROR)
