"""The most scratch memory that each contestant needs, on any layer."""

from convkit_plots import findings, lettering, scales, style, units
from convkit_plots.results import Layer, Study
from convkit_plots.sheet import MARGIN, SMALL, Sheet

ROW, NAMES, VALUES = 0.2, 1.35, 0.7  # inches


def _point(study: Study, strategy: str, most: float, layer: Layer) -> str:
    if not most:
        return "No contestant needs scratch memory"
    point = f"{strategy} needs the most scratch memory, {units.size(most)}"
    if len(study.layers) > 1:
        point += f" on {layer.name}"
    if defaults := [x.default.workspace_bytes for x in study.layers if x.default]:
        need = f"at most {units.size(max(defaults))}" if max(defaults) else "none"
        point += f"; {findings.default_name(study.run)} needs {need}"
    return point


def draw(study: Study, width: float) -> Sheet | None:
    pairs = [(result, layer) for layer in study.layers for result in layer.results]
    pairs.sort(key=lambda pair: -pair[0].workspace_bytes)
    if not pairs:
        return None
    needs: dict[str, float] = {}
    for result, _ in pairs:
        needs.setdefault(result.strategy, result.workspace_bytes)
    greediest, layer = pairs[0]
    sheet = Sheet(study, width)
    sheet.open(
        _point(study, greediest.strategy, greediest.workspace_bytes, layer),
        "the most scratch memory that one call needs",
    )
    inches, height = sheet.inner - NAMES - VALUES, ROW * len(needs)
    axes = sheet.axes(MARGIN + NAMES, sheet.bottom, inches, height)
    unit, unit_name = (2**20, "MiB") if greediest.workspace_bytes >= 2**20 else (2**10, "KiB")
    for row, (strategy, need) in enumerate(needs.items()):
        top = sheet.bottom + row * ROW + 0.03
        sheet.text(MARGIN, top, lettering.shortened(strategy, NAMES - 0.05, SMALL))
        sheet.text(width - MARGIN, top, units.size(need) if need else "none", ha="right")
        axes.barh(row, need / unit, 0.72, **style.bar(strategy))
    axes.set(xlim=(0, greediest.workspace_bytes / unit or 1), ylim=(len(needs) - 0.5, -0.5))
    axes.set(xlabel=f"workspace ({unit_name})", yticks=[])
    scales.set_round_ticks(axes.xaxis, inches * 1.6 + 1)
    sheet.bottom += height + 0.42
    return sheet.close(
        "As each contestant reports it, for all threads together. The copy of the weights that",
        "it keeps between calls is not counted. The report's table has each layer's.",
    )
