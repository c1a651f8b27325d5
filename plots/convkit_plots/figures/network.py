"""The whole network's convolution time, under each peer and under our choices."""

from collections import defaultdict

from convkit_plots import cautions, findings, lettering, precision, scales, style, totals, units
from convkit_plots.figures.panels import draw_whiskers
from convkit_plots.results import Study
from convkit_plots.sheet import MARGIN, NORMAL, Sheet, bar_key

ROW, BAR, BELOW = 0.5, 0.21, 0.19  # inches: a row, its bar, and from its middle to the next row
LINE = 0.15  # more, where a label needs a second


def draw(study: Study, width: float) -> Sheet | None:
    sums = totals.totals(study.layers, bool(study.run.error_limit))
    if not sums or not study.is_network:
        return None
    used = style.in_order(result.strategy for total in sums for _, result in total.parts)
    sheet = Sheet(study, width)
    sheet.open(
        findings.verdict(study),
        "the time of all layers, coloured by the strategy that runs them",
        [bar_key(name) for name in used],
    )

    longest = max(total.time.high for total in sums)
    unit, unit_name = units.time_unit(longest)
    has_two_lines = sheet.is_narrow and bool(study.run.error_limit)
    height = ROW + LINE * has_two_lines
    axes = sheet.axes(MARGIN + 0.05, sheet.bottom, sheet.inner - 0.2, height * len(sums))
    for row, total in enumerate(sums):
        seconds: dict[str, float] = defaultdict(float)
        for layer, result in total.parts:
            seconds[result.strategy] += layer.count * result.seconds
        left, middle = 0.0, row + 1 - BELOW / height
        for name in style.in_order(seconds):
            axes.barh(middle, seconds[name] / unit, BAR / height, left, **style.bar(name))
            left += seconds[name] / unit
        draw_whiskers(axes, [middle], [total.time], unit)
        name = findings.contestant_name(study.run, total.name)
        time = units.duration_within(total.time, total.estimated)
        time += precision.of(study.run, total.results)
        weight = "bold" if total.name == findings.default_name(study.run) else "normal"
        for i, line in enumerate([f"{name}:", time] if has_two_lines else [f"{name}: {time}"]):
            label = lettering.shortened(line, sheet.inner - 0.2, NORMAL, bold=True)
            top = sheet.bottom + row * height + i * LINE
            sheet.text(MARGIN + 0.05, top, label, NORMAL, weight=weight)
    axes.set(xlim=(0, longest / unit), ylim=(len(sums), 0), yticks=[])
    axes.set_xlabel(f"measured time ({unit_name})")
    scales.set_round_ticks(axes.xaxis, width * 1.4)
    axes.spines["left"].set_visible(False)
    sheet.bottom += height * len(sums) + 0.42
    return sheet.close(
        "Each layer counts as often as the network uses it.",
        "What lies between the layers, such as activations and pooling, is not timed.",
        f"Lines and brackets give the sum of the layers' {cautions.interval_name(study)}s.",
        "The best per layer is picked after the fact, which flatters it a little.",
    )
