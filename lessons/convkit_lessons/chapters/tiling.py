"""A large image, whole and in overlapping tiles."""

from dataclasses import dataclass

from convkit_lessons.charts import PALETTE, Bar, bars
from convkit_lessons.compare import Comparison, Timing, leaders
from convkit_lessons.findings import Findings, Trial
from convkit_plots import units
from convkit_plots.fields import Fields
from convkit_plots.intervals import Interval

WHOLE = "whole"


@dataclass(frozen=True)
class Way:
    label: str
    timing: Timing
    gain: Comparison  # over the whole image
    counted: float  # bytes
    measured: float | None
    work: float  # the pixels computed, over those of the image
    colour: str


def facts(findings: Findings) -> dict[str, object]:
    trial, rows = findings.group("tiles")[0], findings.rows("ways")
    ways = {row.text("name"): _way(trial, row) for row in rows}
    tiles = [name for name in ways if name != WHOLE]
    fastest = [entry.name for entry in leaders(trial[name] for name in tiles)]
    sizes = {key: trial.count(key) for key in ("height", "width", "depth", "channels")}
    pixels, halos = sizes["height"] * sizes["width"], findings.rows("halos")
    memory = [Bar(way.label, Interval(way.counted / 2**20), way.colour) for way in ways.values()]
    time = [Bar(way.label, way.timing.time.times(1e3), way.colour) for way in ways.values()]
    return sizes | {
        "image_bytes": trial.count("image_bytes"),
        "ways": ways.values(),
        "whole": ways[WHOLE],
        "best": ways[min(fastest, key=int)],  # of those that tie, the least memory
        "smallest": ways[tiles[0]],
        "middle": ways[tiles[-2]],
        "difference": max(row.number("error") for row in rows),
        "seamed_tile": halos[0].word("tile"),
        "seams": {row.word("halo"): row.number("wrong_pixels") / pixels for row in halos},
        "charts": {
            "memory": bars(memory, "working memory (MiB)", shown=lambda m: units.size(m * 2**20)),
            "time": bars(time, "time (ms)", shown=lambda ms: units.duration(ms / 1e3)),
        },
    }


def _way(trial: Trial, row: Fields) -> Way:
    name = row.text("name")
    return Way(
        label="whole image" if name == WHOLE else f"{name}×{name}",
        timing=trial[name],
        gain=trial.compare(name, WHOLE),
        counted=row.number("counted_bytes"),
        measured=row.optional(Fields.number, "resident_bytes", None),
        work=row.number("work"),
        colour=PALETTE[1 if name == WHOLE else 0].colour,
    )
