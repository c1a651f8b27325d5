"""The layers that matter: any that are wrong, and then those with the most time at stake.

A layer's stake is the time that could be saved on it: down to its roof, or down to a contestant
that is surely faster, if that is more. A large layer that runs at its roof has none.
"""

from dataclasses import dataclass

from convkit_plots import findings, precision, totals, units
from convkit_plots.results import Layer, Result, Study

MOST = 5
LEAST_STAKE = 0.03  # of all layers' time. A smaller gain would count as a tie


@dataclass(frozen=True)
class Pick:
    layer: Layer
    reason: str


def picks(study: Study) -> list[Pick]:
    whole = sum(map(totals.weight, study.layers))
    worthy = [x for x in study.layers if x.wrong or _stake(x) >= LEAST_STAKE * whole]
    worthy.sort(key=lambda layer: (bool(layer.wrong), _stake(layer)), reverse=True)
    return [Pick(layer, _reason(study, layer, whole)) for layer in worthy[:MOST]]


def _stake(layer: Layer) -> float:
    return max(_saving(layer), _headroom(layer))


def _saving(layer: Layer) -> float:
    default, fastest = layer.default, layer.fastest
    if not default or not fastest or not layer.default_loses:
        return 0
    return layer.count * (default.seconds - fastest.seconds)


def _headroom(layer: Layer) -> float:
    result = totals.chosen(layer)
    if not result or not result.has_roof:
        return 0
    return layer.count * max(0, result.seconds - result.roof_seconds)


def _reason(study: Study, layer: Layer, whole: float) -> str:
    sentences = [f"{wrong.strategy} is wrong here: {wrong.message}." for wrong in layer.wrong]
    result, fastest = totals.chosen(layer), layer.fastest
    if not result or not fastest:
        return " ".join(sentences)
    spent = totals.weight(layer)
    uses = f" in {layer.count} uses" if layer.count > 1 else ""
    sentences.append(
        f"With {_name(study, result)} it takes {units.duration(spent, result.estimated)}{uses}, "
        f"{units.share(spent / whole)} of {findings.time_of(study)}."
    )

    def gain(seconds: float) -> str:
        return (
            f"{units.duration(seconds)}: {units.share(seconds / spent)} of this layer's time, and "
            f"{units.share(seconds / whole)} of the total."
        )

    saving, headroom = _saving(layer), _headroom(layer)
    if headroom > saving:
        sentences.append(f"Reaching its roof would save {gain(headroom)}")
    if saving:
        sentences.append(
            f"The default choice loses here, and {_name(study, fastest)} would save {gain(saving)}"
        )
    return " ".join(sentences)


def _name(study: Study, result: Result) -> str:
    return findings.short_name(result) + precision.of(study.run, [result])
