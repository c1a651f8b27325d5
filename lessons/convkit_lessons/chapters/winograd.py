"""Multiplies saved, against the time of the transforms and the rounding error."""

from convkit_lessons.charts import Bar, Chart, Curve, Mark, Scale, bars, curves, panels
from convkit_lessons.compare import Timing, tally
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units

DIRECT = "blocked"
TILES = {f"winograd-f{side}": f"F({side}×{side})" for side in (2, 4, 6)}
LABELS = {DIRECT: "direct"} | TILES


def facts(findings: Findings) -> dict[str, object]:
    by_channels, by_size = findings.group("channels"), findings.group("sizes")
    thin, wide, tiny = by_channels[0], by_channels[-1], by_size[0]
    side, channels = thin.count("size"), tiny.count("channels")
    return {
        "thin": thin,
        "wide": wide,
        "tiny": tiny,
        "tiles": TILES,
        "best": _best,
        "multiplies": {name: _multiplies(wide[name]) / _multiplies(wide[DIRECT]) for name in TILES},
        "transforming": _transform_share,
        "errors": {name: wide[name].fields.positive("rel_error") for name in LABELS},
        "score": tally(trial.compare(_best(trial), DIRECT) for trial in by_channels + by_size),
        "charts": {
            "tiles": _times(wide),
            "where": panels(
                _sweep(by_channels, f"channels, on a {side}×{side} image"),
                _sweep(by_size, f"side of the image, with {channels} channels"),
            ),
        },
    }


def _best(trial: Trial) -> str:
    return min(TILES, key=lambda name: trial[name].seconds)


def _multiplies(entry: Timing) -> float:
    return (entry.fields.positive("executed_flops") - entry.fields.number("transform_flops")) / 2


def _transform_share(entry: Timing) -> float:
    return min(1, entry.fields.child("phase_shares").number("transforms"))


def _times(trial: Trial) -> Chart:
    unit, unit_name = units.time_unit(max(trial[name].seconds for name in LABELS))

    def bar(entry: Timing) -> Bar:
        label, colour = LABELS[entry.name], style.look(entry.name).colour
        return Bar(label, entry.per(unit).time, colour, _transform_share(entry))

    rows = [bar(trial[name]) for name in LABELS]
    return bars(rows, f"time ({unit_name})", shown=lambda time: units.duration(time * unit))


def _sweep(trials: list[Trial], label: str) -> Chart:
    lines = [
        Curve(tile, [(t.x, t.compare(name, DIRECT).speedup) for t in trials], style.look(name))
        for name, tile in TILES.items()
    ]
    x = Scale(label, log=True, ticks=[trial.x for trial in trials])
    return curves(lines, x, Scale("speed over the direct kernel"), Mark("direct", 1))
