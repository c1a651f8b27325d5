"""NCHW against NHWC, the cost of converting, and the cliffs at awkward channel counts."""

from convkit_lessons.charts import PALETTE, Bar, Chart, Curve, Mark, Scale, bars, curves
from convkit_lessons.compare import tally
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units
from convkit_plots.intervals import Interval

LOOKS = {
    "NHWC": PALETTE[4],
    "converting": PALETTE[3],
    "convkit": style.look("convkit"),
}


def facts(findings: Findings) -> dict[str, object]:
    dense, (deep, photo) = findings.group("dense"), findings.group("depthwise")
    trials, counts = [*dense, deep, photo], findings.group("channels")[0]
    return {
        "trials": trials,
        "dense": dense[0],
        "deep": deep,
        "photo": photo,
        "nhwc": tally(trial.compare("NHWC", "NCHW") for trial in trials),
        "converting": tally(trial.compare("converting", "NCHW") for trial in trials),
        "counts": counts,  # its entries are named for their output channels
        "lanes": counts.count("lanes"),
        "charts": {"twins": _twins(trials), "cliffs": _cliffs(counts)},
    }


def _twins(trials: list[Trial]) -> Chart:
    rows: list[Bar | str] = []
    for trial in trials:
        rows.append(trial.name)
        for name, look in LOOKS.items():
            speed = trial.compare(name, "NCHW").speedup
            rows.append(Bar(name, speed, look.colour))
    return bars(rows, "speed over NCHW", Mark("NCHW", 1), units.ratio)


def _cliffs(counts: Trial) -> Chart:
    full = 32  # channels that fill whole vectors on every CPU
    unit, unit_name = units.time_unit(counts[str(full)].seconds)
    points = [(float(name), entry.per(unit).time) for name, entry in counts.entries.items()]
    slope = counts[str(full)].seconds / unit / full
    even = [(x, Interval(x * slope)) for x, _ in (points[0], points[-1])]
    lines = [
        Curve("measured", points, style.look("blocked")),
        Curve("in proportion to the FLOPs", even, style.Look(PALETTE[6].colour, "none")),
    ]
    channels = Scale("output channels", ticks=range(4, full + 1, 4))
    return curves(lines, channels, Scale(f"time ({unit_name})"))
