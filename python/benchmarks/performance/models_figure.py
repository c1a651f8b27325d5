"""The README's figure: whole models against the faster of ONNX Runtime and OpenVINO."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from convkit_plots import lettering, scales, sheet, style, units
from performance.tables import BF16, LIMITED, OURS, Model, mean

ROW_INCHES, LABEL_INCHES = 0.46, 1.75
BARS = {OURS: "convkit", LIMITED: "convkit:int16", BF16: "openblas:bf16"}  # whose looks they take
NAMES = {OURS: "convkit in fp32", LIMITED: "convkit with error_limit=1e-3", BF16: BF16}
SAID = {"win": "", "tie": " tie", "unsure": "?", "loss": " loss"}


def _tally(models: Sequence[Model], way: str, over: str = "") -> str:
    words = [model.speedup(way, over).word for model in models]
    verbs = {"win": "wins", "tie": "ties", "unsure": "is too noisy to call", "loss": "loses"}
    shown = [word for word in verbs if word in words or word == "loss"]
    return units.listed([f"{verbs[word]} on {words.count(word) or 'none'}" for word in shown])


def _bars(axes: Axes, models: Sequence[Model], ways: Sequence[str], right: float) -> None:
    thickness = 0.8 / max(2, len(ways))
    for row, model in enumerate(models):
        for place, way in enumerate(ways):
            y = row + thickness * (place - (len(ways) - 1) / 2)
            (value, low, high), word = model.speedup(way).interval, model.speedup(way).word
            axes.barh(y, value, 0.9 * thickness, **style.bar(BARS[way]))
            axes.plot([low, high], [y, y], **sheet.WHISKER)
            label = f"{units.ratio(value)}{SAID[word]}, error {units.error(model.errors[way])}"
            colour = style.ALARM if word == "loss" else style.INK
            how: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": colour}
            axes.annotate(label, (max(high, 1), y), (4, 0), **how)
    axes.set(xlim=(0, right), ylim=(len(models) - 0.5, -0.5), yticks=[])
    scales.set_round_ticks(axes.xaxis, 8)
    axes.set_xlabel("speedup over the faster peer in fp32 (×)")
    axes.axvline(1, color=style.INK, linewidth=0.8)


def draw(models: Sequence[Model], conditions: str) -> sheet.Canvas:
    ways = [way for way in BARS if way in models[0]]
    means = {way: units.ratio(mean(model.speedup(way) for model in models)) for way in ways}
    page = sheet.Canvas(sheet.WIDE)
    page.title = (
        f"Whole models average {means[OURS]} the speed of ONNX Runtime or OpenVINO, whichever is "
        f"faster, and {means[LIMITED]} if each layer may err by 1e-3"
    )
    page.paragraph(page.title, 12, bold=True)
    said = f"Of {units.counted(len(models), 'model')} in fp32, convkit {_tally(models, OURS)}."
    if BF16 in ways:
        said += f" At 1e-3 against OpenVINO in bf16, it {_tally(models, LIMITED, BF16)}."
    page.bottom += 0.03
    page.paragraph(said, sheet.NORMAL, colour=style.MUTED)
    page.bottom += 0.08
    page.key_row([sheet.Key(NAMES[way], sheet.bar_key(BARS[way]).line) for way in ways])

    top, height = page.bottom + 0.35, ROW_INCHES * len(models)
    for row, model in enumerate(models):
        peer = f"{model.peer.removesuffix(' in fp32')}: {units.duration(model.seconds(model.peer))}"
        page.text(sheet.MARGIN, top + ROW_INCHES * row + 0.07, model.name, sheet.NORMAL)
        page.text(sheet.MARGIN, top + ROW_INCHES * row + 0.24, peer, color=style.MUTED)

    # Both panels have one scale, and each is as wide as its longest bar and a label.
    panels = {"At full accuracy": ways[:1], "At less accuracy": ways[1:]}
    reach = {
        title: max(1, *(model.speedup(way).interval.high for model in models for way in own))
        for title, own in panels.items()
    }
    label = lettering.inches("0.00× loss, error 0.0e-0", sheet.SMALL)
    scale = (page.inner - LABEL_INCHES - sheet.GUTTER - 2 * label) / sum(reach.values())
    left = sheet.MARGIN + LABEL_INCHES
    for title, own in panels.items():
        width = scale * reach[title] + label
        page.text(left, top - 0.22, title, sheet.NORMAL, weight="bold")
        _bars(page.axes(left, top, width, height), models, own, width / scale)
        left += width + sheet.GUTTER
    page.bottom = top + height + 0.5
    rounds = units.counted(len(models[0].rounds[OURS]), "round")
    page.paragraph(
        "Under each model is its faster peer in fp32, which the line at 1 stands for. A bar is the "
        f"median of {rounds} at batch 1, with its confidence interval; averages are geometric. "
        f"Errors are the output's, against fp64, and random weights magnify them. {conditions}",
        sheet.SMALL,
        colour=style.MUTED,
    )
    page.fit()
    return page
