"""From three loops to the peak, one idea at a time."""

import math
from itertools import pairwise

from convkit_lessons.charts import PALETTE, Bar, Chart, Curve, Mark, Scale, bars, curves
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units

STEPS = {
    "three loops": style.look("naive"),
    "loop order": PALETTE[3],
    "register tile": PALETTE[4],
    "SIMD": PALETTE[1],
    "cache blocks": PALETTE[2],
    "packing": style.Look("#0072B2", "d"),
}
LOOKS = STEPS | {
    "convkit": style.look("convkit"),
    "openblas": style.look("openblas"),
    "threads": PALETTE[5],
    "convkit on threads": style.look("convkit"),
    "openblas on threads": style.look("openblas"),
}
LABELS = {
    "openblas": "OpenBLAS",
    "convkit on threads": "convkit",
    "openblas on threads": "OpenBLAS",
}


def facts(findings: Findings) -> dict[str, object]:
    trials = findings.group("sizes")
    top = ([trial for trial in trials if "three loops" in trial] or trials)[-1]
    core = findings.peak / findings.cores
    peak = Mark(f"one core's share of the peak, {units.giga(core)} GFLOP/s", core / 1e9)
    last_step, on = ("threads", " on threads") if "threads" in top else ("packing", "")
    return {
        "top": top,  # the largest size with every step
        "smallest": trials[0],
        "largest": trials[-1],
        "crowded": findings.group("crowded")[0],
        "share_of_peak": top["convkit"].rate.value / peak.value,
        "last_step": last_step,
        "convkit": f"convkit{on}",
        "openblas": f"openblas{on}",
        "steps": pairwise(dict.fromkeys(["", *STEPS, last_step, f"convkit{on}"])),
        "charts": {
            "ladder": _ladder(top, peak, findings.cores),
            "sizes": _sizes(findings, trials, peak),
        },
    }


def _ladder(top: Trial, peak: Mark, cores: int) -> Chart:
    rows: list[Bar | str] = []
    for name in (name for name in LOOKS if name in top):
        entry = top[name]
        heading = "On " + units.counted(entry.threads, "thread")
        rows += [] if heading in rows else [heading]
        label, limit = LABELS.get(name, name), peak.value * min(entry.threads, cores)
        rows.append(Bar(label, entry.rate, LOOKS[name].colour, 0, entry.estimated, limit))
    return bars(rows, "GFLOP/s", Mark("the peak of the cores in use", peak.value))


def _sizes(findings: Findings, trials: list[Trial], peak: Mark) -> Chart:
    # One core has its own L1 and L2, and all of L3.
    edges = [
        Mark(name, math.sqrt(level.number("capacity_bytes") / cores / 4))
        for level in findings.levels
        for name, cores in (("L1", findings.cores), ("L2", findings.cores), ("L3", 1))
        if level.text("name") == name
    ]
    lines = [
        Curve(LABELS.get(name, name), [(t.x, t[name].rate) for t in trials if name in t], look)
        for name, look in LOOKS.items()
        if name in trials[0]
    ]
    sizes = Scale("size of B (n = k)", log=True, ticks=[trial.x for trial in trials])
    return curves(lines, sizes, Scale("GFLOP/s"), peak, edges)
