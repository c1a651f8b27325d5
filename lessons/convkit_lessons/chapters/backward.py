"""The three passes of a convolution, as three matrix products."""

from convkit_lessons.charts import PALETTE, Bar, Chart, bars
from convkit_lessons.compare import compare_apart, leaders
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style

PASSES = {"y": "y: forward", "dx": "dx: backward-data", "dw": "dw: backward-weights"}
PLAIN, PEER = "plain products", "onednn"


def facts(findings: Findings) -> dict[str, object]:
    layers = {
        name: dict(zip(PASSES, findings.group(name), strict=True))
        for name in ("first", "early", "last")
    }
    winners = {name: list(map(_winners, passes.values())) for name, passes in layers.items()}
    first, last = layers["first"], layers["last"]
    return layers | {
        "layers": layers,
        "winners": winners,
        "split": sum(not set.intersection(*map(set, names)) for names in winners.values()),
        "idle": {
            name: work.number("idle_flops") / work.number("executed_flops")
            for name, trial in first.items()
            for work in [trial["blocked"].fields]
        },
        "transforming": {
            name: trial["winograd-f4"].fields.child("phase_shares").number("transforms")
            for name, trial in last.items()
        },
        "dw_against_y": compare_apart(last["dw"]["winograd-f4"], last["y"]["winograd-f4"]),
        "charts": {
            "first": _rates(first, "GFLOP/s"),
            "last": _rates(last, "GFLOP/s, counting the direct method's"),
        },
    }


def _winners(trial: Trial) -> list[str]:
    """Among the library's strategies."""
    ours = (entry for entry in trial.entries.values() if entry.name not in (PLAIN, PEER))
    return [entry.name for entry in leaders(ours)]


def _rates(passes: dict[str, Trial], unit: str) -> Chart:
    rows: list[Bar | str] = []
    for which, trial in passes.items():
        rows.append(PASSES[which])
        for name, entry in trial.entries.items():
            colour = PALETTE[6].colour if name == PLAIN else style.look(name).colour
            rows.append(Bar("oneDNN" if name == PEER else name, entry.rate, colour))
    return bars(rows, unit)
