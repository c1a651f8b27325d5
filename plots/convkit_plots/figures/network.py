"""The whole network's convolution time, under each peer and under our choices."""

from collections import defaultdict

from matplotlib.ticker import MaxNLocator

from convkit_plots import findings, lettering, style, units
from convkit_plots.results import Study
from convkit_plots.sheet import MARGIN, NORMAL, Key, Sheet

ROW = 0.5


def draw(study: Study, width: float) -> Sheet | None:
    totals = findings.totals(study)
    if not totals or len(study.layers) == 1:
        return None
    used = style.in_order(result.strategy for total in totals for _, result in total.parts)
    sheet = Sheet(study, width)
    sheet.open(
        findings.verdict(study),
        "the time of all convolutions, coloured by the strategy that runs them",
        [Key(name, {"color": style.look(name).colour, "linewidth": 6}) for name in used],
    )

    longest = max(total.seconds for total in totals)
    unit, unit_name = units.time_unit(longest)
    axes = sheet.axes(MARGIN + 0.05, sheet.bottom, sheet.inner - 0.2, ROW * len(totals))
    for row, total in enumerate(totals):
        seconds: dict[str, float] = defaultdict(float)
        for layer, result in total.parts:
            seconds[result.strategy] += layer.count * result.seconds
        left = 0.0
        for name in style.in_order(seconds):
            axes.barh(row + 0.62, seconds[name] / unit, 0.42, left, color=style.look(name).colour)
            left += seconds[name] / unit
        name = findings.contestant_name(study.run, total.name)
        label = f"{name}: {units.duration(total.seconds, total.estimated)}"
        label = lettering.shortened(label, sheet.inner - 0.2, NORMAL, bold=True)
        weight = "bold" if total.name == findings.DEFAULT else "normal"
        sheet.text(MARGIN + 0.05, sheet.bottom + row * ROW, label, NORMAL, weight=weight)
    axes.set(xlim=(0, longest / unit), ylim=(len(totals), 0), yticks=[])
    axes.set_xlabel(f"measured time ({unit_name})")
    axes.xaxis.set_major_locator(MaxNLocator(int(width * 1.4), steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    sheet.bottom += ROW * len(totals) + 0.42
    return sheet.close(
        "Each layer was timed alone, and counts as often as the network uses it.",
        "The best per layer is among convkit's own strategies.",
    )
