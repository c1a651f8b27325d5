"""The top of the page: the verdicts, what spoils them, and the layers most worth attention."""

from collections import defaultdict

from convkit_plots import (
    attention,
    bars,
    cautions,
    findings,
    layer_table,
    precision,
    sweeps,
    tables,
    totals,
    units,
)
from convkit_plots.markup import Markup, join, tag
from convkit_plots.results import Layer, Run, Study

MOST_STORIES = 3  # of a sweep's curves


def setting(run: Run) -> str:
    host = f" ({run.host})" if run.host else ""
    return f"{run.machine.cpu}{host}, {cautions.in_use(run)}; {run.file_name}"


def verdicts(studies: dict[str, Study]) -> Markup:
    items = [
        tag(
            "li",
            tag("a", findings.subject(study), href=f"#{name}"),
            f": {_scope(study)}{findings.verdict(study)}.",
            tag("small", setting(study.run)),
            tag("ul", *(tag("li", fact) for fact in _facts(study))),
            _skipped(study),
        )
        for name, study in studies.items()
    ]
    return tag("ul", *items, class_="summary") if items else tag("p", "No layer was finished.")


def _scope(study: Study) -> str:
    """So that the sum of a network's layers is not taken for the whole model's time."""
    return "in its layers alone, " if study.is_network else ""


def _facts(study: Study) -> list[str]:
    if not study.results:
        return []
    facts = []
    if sweep := study.run.sweep:
        curves = sweeps.curves(study)
        crossed = [curve for curve in curves if curve.crossings and len(curves) > 1]
        facts += [f"On {c.name}, {sweeps.story(c, sweep.field)}." for c in crossed[:MOST_STORIES]]
    elif study.is_gemm:
        facts += [f"{claim}." for claim in findings.gemm_claims(study)[1:]]
    else:
        facts += [f"{claim}." for claim in findings.claims(study, study.layers)[1:]]
        if study.is_network:
            told = findings.where_time_goes, findings.default_record, findings.wins
            facts += [f"{sentence}." for tell in told if (sentence := tell(study))]
        else:
            facts.append(units.typeset(study.layers[0].explanation))
    method = cautions.cache_sentence(study)
    if not study.is_gemm and not sweep and any(result.time.ends for result in study.results):
        method += f" Brackets hold {cautions.interval_name(study)}s."
    if study.is_network:
        method += " What lies between the layers, such as activations and pooling, is not timed."
    return [*facts, *filter(None, [precision.summary(study)]), method]


def _skipped(study: Study) -> Markup:
    skipped = [item for item in study.run.skipped if item.source == study.source]
    if not skipped:
        return Markup()
    count = units.counted(sum(item.count for item in skipped), "operation")
    reasons: dict[str, list[str]] = defaultdict(list)
    for item in skipped:
        reasons[item.reason].append(item.name + f" and {item.count - 1:,} more" * (item.count > 1))
    items = [
        tag("li", tag("b", reason), f": {', '.join(names)}") for reason, names in reasons.items()
    ]
    summary = tag("summary", f"Skipped, and in no total: {count} that convkit cannot study.")
    return tag("details", summary, tag("ul", *items), class_="skipped")


def warnings(runs: list[Run]) -> Markup:
    """Each once; one that does not hold for all the runs names those that it holds for."""
    places: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        for caution in dict.fromkeys(cautions.cautions(run)):
            places[caution].append(f"{run.file_name} on {run.host}" if run.shard else run.file_name)
    items = [
        tag("li", caution, "" if len(names) == len(runs) else f" ({units.listed(names)})")
        for caution, names in places.items()
    ]
    return tag("ul", *items, class_="cautions") if items else Markup()


def worth_attention(section: str, study: Study) -> Markup:
    roof = (
        "A layer's roof is the least time that its multiplies and bytes need on this machine. "
        "No code quite reaches it."
    )
    if len(study.layers) == 1 and study.layers[0].examined:
        return join([_why(study.layers[0], with_comparison=False), tag("p", tag("small", roof))])
    if not study.is_network or not study.results:
        return Markup()
    items = [
        tag(
            "li",
            tag("a", pick.layer.name, href=f"#{layer_table.anchor(section, pick.layer)}"),
            " ",
            tables.shape_of(pick.layer),
            tag("p", pick.reason),
            _why(pick.layer, with_comparison=_needs_comparison(pick.layer)),
        )
        for pick in attention.picks(study)
    ]
    if not items:
        least = f"{attention.LEAST_STAKE:.0%} of {findings.time_of(study)}"
        return tag("p", f"No layer stands out: on none could even {least} be saved.")
    return join(
        [
            tag("h3", "Where most time is at stake"),
            tag("p", tag("small", roof)),
            tag("ol", *items, class_="attention"),
        ]
    )


def _needs_comparison(layer: Layer) -> bool:
    """Unless the diagnosis is of the default choice, and that holds its own."""
    return layer.default_loses or layer.examined is not totals.chosen(layer)


def _why(layer: Layer, with_comparison: bool) -> Markup:
    sentences = [layer.explanation * with_comparison, layer.diagnosis]
    if layer.count > 1 and any(sentences):  # the sentence above is of all uses
        sentences = [f"In each use, {sentence}" for sentence in sentences if sentence]
    examined = layer.examined
    return tag(
        "div",
        *(tag("p", units.typeset(sentence)) for sentence in sentences if sentence),
        bars.labelled(examined, f"{examined.strategy}:") if examined else "",
        class_="why",
    )


def totals_by_value(study: Study) -> Markup:
    """For a whole network that was swept."""
    sweep, curves = study.run.sweep, len({layer.curve for layer in study.layers})
    if not sweep or curves < 2 or study.is_gemm or study.is_partial:
        return Markup()
    groups: dict[str, list[Layer]] = defaultdict(list)
    for layer in study.layers:
        groups[layer.sweep_value].append(layer)
    items = [
        tag("li", tag("b", f"{sweep.field}={value}"), f": {findings.claims(study, layers)[0]}.")
        for value, layers in groups.items()
        if len(layers) == curves
    ]
    return join([tag("h3", "All layers together"), tag("ul", *items)])
