"""Convolution, bias, residual and ReLU: apart and fused."""

from convkit_lessons.charts import PALETTE, Bar, Chart, Mark, bars
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units
from convkit_plots.intervals import FASTER

# How often each way reads or writes a tensor of y's size, besides the convolution's own write.
TRIPS = {"four passes": 7, "two passes": 3, "fused": 1, "conv alone": 0}
LOOKS = {"four passes": PALETTE[1], "two passes": PALETTE[3], "fused": style.look("convkit")}


def facts(findings: Findings) -> dict[str, object]:
    trials = findings.group("blocks")
    first, large, *_, heavy = trials
    gains = [trial.compare("fused", "four passes") for trial in trials]
    return {
        "trials": trials,
        "first": first,
        "large": large,
        "heavy": heavy,
        "best": max(gains, key=lambda gain: (gain.verdict == FASTER, gain.speedup.value)),
        "moved": _bytes,
        "flops_per_output": lambda trial: trial.count("flops") / (trial.count("y_bytes") / 4),
        "cache": max((level.number("capacity_bytes") for level in findings.levels[:-1]), default=0),
        "charts": {"passes": _passes(trials)},
    }


def _bytes(trial: Trial, way: str) -> int:
    return trial.count("conv_bytes") + TRIPS[way] * trial.count("y_bytes")


def _passes(trials: list[Trial]) -> Chart:
    rows: list[Bar | str] = []
    for trial in trials:
        rows.append(trial.name)
        for way, look in LOOKS.items():
            rows.append(Bar(way, trial.compare("conv alone", way).speedup, look.colour))
    alone = Mark("the convolution alone", 1)
    return bars(rows, "time, over that of the convolution", alone, units.ratio)
