"""Layers bound by compute, by memory and by overhead; and what depthwise really saves."""

from dataclasses import dataclass
from typing import Any

from convkit_lessons.charts import PALETTE, Bar, Chart, Scale, bars, plot_area
from convkit_lessons.compare import Timing, compare, compare_apart
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units
from convkit_plots.fields import Fields
from convkit_plots.intervals import Interval
from convkit_plots.sheet import Canvas, Key

EMPTY = "an empty call"
LIMITS = ("compute", "memory", "overhead")


@dataclass(frozen=True)
class Layer:
    timing: Timing
    flops: float
    bytes: float
    limits: dict[str, float]  # the least seconds that each allows

    @property
    def name(self) -> str:
        return self.timing.name

    @property
    def intensity(self) -> float:
        return self.flops / self.bytes

    @property
    def bound(self) -> str:
        return max(self.limits, key=self.limits.__getitem__)

    @property
    def share_of_roof(self) -> float:
        return max(self.limits["compute"], self.limits["memory"]) / self.timing.seconds

    @property
    def share(self) -> float:
        return self.limits[self.bound] / self.timing.seconds


def facts(findings: Findings) -> dict[str, object]:
    rows = {row.text("name"): row for row in findings.rows("layers")}
    real, trades = findings.group("real")[0], findings.group("trade")
    empty, bandwidth = real[EMPTY], findings.levels[-1].positive("bytes_per_second")
    layers = [_layer(rows[name], real[name], empty) for name in real.entries if name != EMPTY]
    smallest, *others = sorted(layers, key=lambda one: one.bytes)
    poorest = min(others, key=lambda one: one.intensity)
    richest = max(layers, key=lambda one: one.intensity)
    flops = {name: rows[name].positive("flops") for name in ("dense", "depthwise", "pointwise")}
    flops["separable"] = flops["depthwise"] + flops["pointwise"]
    cold, warm = trades
    drawn = [one for one in layers if one.bound != "overhead"] or layers
    return {
        "bandwidth": bandwidth,
        "empty": empty,
        "layers": layers,
        "drawn": drawn,
        "smallest": smallest,
        "poorest": poorest,
        "richest": richest,
        "poor_flop": compare_apart(*(one.timing.per(one.flops) for one in (poorest, richest))),
        "small_call": compare(smallest.timing, empty),
        "far": [one.name for one in layers if one.share < 0.5],
        "over": [one.name for one in layers if one.share > 1.03 and one.bound != "overhead"],
        "flops": flops,
        "bytes": {name: row.positive("bytes") for name, row in rows.items()},
        "dense_layer": rows["dense"].text("layer").replace(",", ", "),
        "is_lucky": any(one.share > 1 and one.bound == "overhead" for one in layers),
        "cold": cold,
        "warm_flop": compare_apart(
            *(warm[name].per(flops[name]) for name in ("depthwise", "dense"))
        ),
        "charts": {
            "roof": _roof_chart(drawn, findings.peak, bandwidth),
            "depthwise": _trade_chart(trades, flops),
        },
    }


def _layer(row: Fields, timing: Timing, empty: Timing) -> Layer:
    seconds = row.positive("compute_seconds"), row.positive("memory_seconds"), empty.seconds
    limits = dict(zip(LIMITS, seconds, strict=True))
    return Layer(timing, row.positive("flops"), row.positive("bytes"), limits)


def _roof_chart(layers: list[Layer], peak: float, bandwidth: float) -> Chart:
    looks: list[dict[str, Any]] = [
        {"color": colour, "marker": marker, "markersize": 7, "linestyle": "none"}
        for colour, marker in PALETTE
    ]
    xs = [one.intensity for one in layers]
    rates = [one.timing.per(one.flops / 1e9).time for one in layers]

    roofs: dict[str, dict[str, Any]] = {
        f"memory's roof, {units.giga(bandwidth)} GB/s": {"color": style.INK, "linestyle": "--"},
        f"compute's roof, {units.giga(peak)} GFLOP/s": {"color": style.INK},
    }

    def roof_at(intensity: float) -> float:
        return min(peak, intensity * bandwidth) / 1e9

    def draw(canvas: Canvas) -> None:
        keys = [Key(one.name, look) for one, look in zip(layers, looks, strict=False)]
        canvas.key_row([*(Key(name, line) for name, line in roofs.items()), *keys])
        axes = plot_area(
            canvas,
            Scale("FLOPs for each byte", log=True),
            Scale("GFLOP/s", log=True),
            [min(xs) / 1.3, max(xs) * 1.3, peak / bandwidth],
            [*(1 / rate.value for rate in rates), peak / 1e9],
        )
        for end, line in zip(axes.get_xlim(), roofs.values(), strict=True):
            axes.plot([end, peak / bandwidth], [roof_at(end), peak / 1e9], **line)
        for x, rate, look in zip(xs, rates, looks, strict=False):
            axes.plot([x, x], [1 / rate.value, roof_at(x)], ":", color=look["color"], linewidth=1)
            axes.plot(x, 1 / rate.value, **look)
            axes.vlines(x, 1 / rate.high, 1 / rate.low, colors=look["color"], linewidth=0.8)

    return draw


def _trade_chart(trades: list[Trial], flops: dict[str, float]) -> Chart:
    rows: list[Bar | str] = []
    for name, look in (("depthwise", style.look("depthwise")), ("separable", PALETTE[4])):
        promised = flops["dense"] / flops[name]
        rows.append(name.capitalize())
        rows.append(Bar("by FLOPs", Interval(promised), PALETTE[6].colour))
        for trial in trades:
            gain = trial.compare(name, "dense")
            rows.append(Bar(trial.name, gain.speedup, look.colour))
    return bars(rows, "speed over the dense layer", shown=units.ratio)
