"""Error against speed: what Winograd's savings, and a coarser arithmetic, cost in rounding.

A contestant has one dot. Contestants serve different layers, so its speed is taken layer by layer,
relative to the fastest method that gives up no accuracy.
"""

import statistics
from typing import NamedTuple

from convkit_plots import findings, scales, style, units
from convkit_plots.figures.names import PITCH, Box, Name, write_names
from convkit_plots.results import FP32, Layer, Result, Study
from convkit_plots.sheet import MARGIN, Key, Sheet, dot

LEFT = 0.55


class Record(NamedTuple):
    worst: Result  # by error
    speed: float
    layers: int


def _fastest_direct(layer: Layer) -> Result | None:
    ours = (r for r in layer.ranking if r.is_ours and r.arithmetic == FP32)
    return next(
        (r for r in ours if not r.strategy.startswith(("winograd", "default", "naive"))), None
    )


def _records(layers: list[Layer], baselines: list[Result]) -> list[Record]:
    records = []
    for name in style.in_order(result.strategy for layer in layers for result in layer.results):
        pairs = [
            (r, base) for x, base in zip(layers, baselines, strict=True) if (r := x.result(name))
        ]
        speed = statistics.geometric_mean(base.seconds / own.seconds for own, base in pairs)
        worst = max((own for own, _ in pairs), key=lambda result: result.rel_error)
        records.append(Record(worst, speed, len(pairs)))
    return records


def _point(records: list[Record]) -> str:
    worst = max(records, key=lambda record: record.worst.rel_error).worst
    quickest = max(records, key=lambda record: record.speed).worst
    if not worst.rel_error:
        return "Every timed result is exact"
    point = f"{worst.strategy} has the largest error, {units.error(worst.rel_error)}"
    if len(records) == 1:
        return f"{worst.strategy} errs by at most {units.error(worst.rel_error)}"
    if quickest is worst:
        return f"{point}, and also the highest relative speed"
    error = units.error(quickest.rel_error)
    return f"{point}; {quickest.strategy} has the highest relative speed, and errs by {error}"


def _bound_name(study: Study, bound: float) -> str:
    held = [result for result in study.results if result.error_bound == bound]
    if others := sorted({result.arithmetic for result in held} - {FP32}):
        return f"{units.error(bound)} in {units.listed(others)}"
    for_default = all(result.is_default for result in held)
    return units.error(bound) + (" for the default choice" if for_default else " in fp32")


def draw(study: Study, width: float) -> Sheet | None:
    layers = [layer for layer in study.layers if layer.results]
    if not layers:
        return None
    direct = [result for layer in layers if (result := _fastest_direct(layer))]
    has_direct = len(direct) == len(layers)
    records = _records(layers, direct if has_direct else [x.ranking[0] for x in layers])
    bounds = sorted({result.error_bound for result in study.results})
    bound_line = Key(
        "the errors that are allowed",
        {"color": style.ALARM, "linewidth": 0.9, "linestyle": (0, (4, 2))},
    )
    sheet = Sheet(study, width)
    sheet.open(_point(records), "each contestant's worst error, against its speed", [bound_line])

    column = 1.75 if sheet.is_narrow else 2.2
    height = max(2.2, PITCH * len(records))
    box = Box(MARGIN + LEFT, sheet.bottom, sheet.inner - LEFT - column, height)
    axes = sheet.axes(*box)
    errors = [record.worst.rel_error for record in records]
    low, high = scales.padded([*errors, *bounds], 1.6)
    ticks = scales.log_ticks(low, high, most=height / 0.35)
    exact = low / (high / low) ** 0.08  # a place for zero, below the scale
    if not all(errors):
        ticks.insert(0, exact)
    for bound in bounds:
        axes.axhline(bound, zorder=1, **bound_line.line)
    fastest = max(record.speed for record in records)
    axes.set(xlim=(0, 1.08 * fastest), yscale="log", ylim=(min([low, *ticks]), high))
    axes.set(xlabel="relative speed (×)", ylabel="worst error (relative)")
    scales.set_round_ticks(axes.xaxis, box.width * 1.8 + 1)
    scales.set_ticks(axes.yaxis, ticks, lambda tick: units.error(tick if tick >= low else 0))

    names = []
    for worst, speed, count in records:
        detail = f"{units.ratio(speed)}, {units.error(worst.rel_error)}"
        detail += f", {units.counted(count, 'layer')}" * (len(layers) > 1)
        y = worst.rel_error or exact
        axes.plot(speed, y, clip_on=False, **dot(worst.strategy))
        name = findings.contestant_name(study.run, worst.strategy)
        names.append(Name(speed, y, name, detail, dot(worst.strategy)))
    write_names(sheet, axes, box, names, column)
    sheet.bottom += height + 0.42
    baseline = "convkit's fastest direct method in fp32" if has_direct else "the fastest contestant"
    return sheet.close(
        f"Both are measured. Speed is relative to {baseline}"
        + (", as a geometric mean over the layers that a contestant runs." if layers[1:] else "."),
        "Error is the distance from the result in double precision, over that result's size, in",
        "L2 norm and on random data: 1e-6 leaves about six correct digits.",
        f"The check allows {units.listed([_bound_name(study, bound) for bound in bounds], 9)}.",
    )
