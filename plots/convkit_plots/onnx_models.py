"""The race of a whole ONNX model, from a result file's `onnx_models` to the top of the page."""

from dataclasses import dataclass

from convkit_plots import units
from convkit_plots.fields import Fields
from convkit_plots.intervals import Interval
from convkit_plots.markup import Markup, join, tag

STANDINGS = {"tied": ", a tie", "slower": ", slower"}
DOUBTS = {"inexact": "too inexact", "unchecked": "unchecked"}
OUTCOMES = {"wrong": "Wrong", "failed": "Cannot run it"}


@dataclass(frozen=True)
class Runtime:
    name: str
    version: str
    is_peer: bool
    error_limit: float  # 0 at full accuracy
    outcome: str
    reason: str
    standing: str
    rel_error: float | None
    time: Interval | None
    speedup: Interval | None  # over the first that has a time and no speedup


@dataclass(frozen=True)
class OnnxModel:
    source: str
    notes: list[str]
    rounds: int
    runtimes: list[Runtime]


def read(context: Fields) -> list[OnnxModel]:
    models = []
    for model in context.children("onnx_models") if "onnx_models" in context else []:
        items = model.children("contestants")
        rounds = max((len(item.numbers("rounds")) for item in items), default=0)
        models.append(model.record(OnnxModel, rounds=rounds, runtimes=[*map(_runtime, items)]))
    return models


def _runtime(item: Fields) -> Runtime:
    is_timed, speedup = "seconds" in item, item.optional(Fields.child, "speedup", None)
    return item.record(
        Runtime,
        standing=item.optional(Fields.text, "standing", ""),
        rel_error=item.optional(Fields.number, "rel_error", None),
        time=item.interval("seconds", "seconds_low", "seconds_high") if is_timed else None,
        speedup=speedup.interval("ratio", "low", "high") if speedup else None,
    )


def headline(model: OnnxModel) -> str:
    said = [
        f"{units.duration(runtime.time.value)} on {runtime.name}"
        for runtime in model.runtimes
        if runtime.time and not runtime.error_limit
    ]
    return (
        f"in fp32, one call takes {units.listed(said)}." if said else "nobody has a time in fp32."
    )


def render(model: OnnxModel, threads: int) -> Markup:
    timed = [runtime for runtime in model.runtimes if runtime.time]
    longest = max((runtime.time.value for runtime in timed if runtime.time), default=0)
    baseline = next((runtime.name for runtime in timed if not runtime.speedup), "")
    names = ("Runtime", "error", "time", f"speed over {baseline}" if baseline else "")
    method = (
        f"All ran on {units.counted(threads, 'thread')}, and took turns; a time is the median of "
        f"{units.counted(model.rounds, 'round')}. Brackets hold confidence intervals."
    )
    return tag(
        "div",
        tag("p", tag("b", f"The whole of {model.source}"), f": {headline(model)}"),
        tag(
            "table",
            tag("thead", tag("tr", *(tag("th", name) for name in names))),
            *(_row(runtime, longest) for runtime in model.runtimes),
        ),
        tag("p", tag("small", " ".join([*model.notes, method]))),
        class_="whole",
    )


def _row(runtime: Runtime, longest: float) -> Markup:
    name = tag("th", runtime.name, " ", tag("small", runtime.version), scope="row")
    if runtime.time is None:
        word = OUTCOMES.get(runtime.outcome, runtime.outcome)
        return tag("tr", name, tag("td", f"{word}: {runtime.reason}", colspan="3"))
    error = "" if runtime.rel_error is None else units.error(runtime.rel_error)
    width = f"width:{runtime.time.value / longest:.1%}"
    bar = tag("i", class_="before" if runtime.is_peer else "", style=width)
    speed = units.ratio_within(runtime.speedup) if runtime.speedup else ""
    return tag(
        "tr",
        name,
        tag("td", ", ".join(filter(None, [error, DOUBTS.get(runtime.outcome)]))),
        tag("td", join([units.duration_within(runtime.time), bar])),
        tag("td", speed, STANDINGS.get(runtime.standing, "")),
    )
