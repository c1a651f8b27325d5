"""The page's plain tables: the contestants on one layer, and the machine."""

from collections import defaultdict
from functools import cache

from convkit_plots import bars, cautions, findings, style, units
from convkit_plots.markup import Markup, join, swatch, tag
from convkit_plots.results import Layer, Result, Run, Study

ACTIVITIES = {"weight_packing": "packing the weights", "other": "starting threads and waiting"}


def columns_of(study: Study) -> tuple[str, ...]:
    columns = ["time", "GFLOP/s", "of its roof", "error"]
    if not study.is_gemm:  # GEMM libraries keep their own, of a size unknown to us
        columns.append("workspace")
    if any(result.measured_traffic_bytes is not None for result in study.results):
        columns += ["traffic, modelled", "traffic, measured"]
    return tuple(columns)


def results_table(layer: Layer, columns: tuple[str, ...]) -> Markup:
    rows = [
        join([_result_row(result, columns), _spent_on(result, 1 + len(columns))])
        for result in layer.ranking
    ]
    for wrong in layer.wrong:
        message = tag("td", f"wrong: {wrong.message}", colspan=str(len(columns)), class_="prose")
        name = _name(wrong.strategy, "", wrong.is_default, False, "")
        rows.append(tag("tr", name, message, class_="wrong"))
    table = tag("table", _head(columns), *rows, class_="results")
    return join([table, tag("p", tag("small", _declined(layer))) if layer.declined else ""])


def _spent_on(result: Result, columns: int) -> Markup:
    """A row of its own: the parts that experiments found, or else those that a stopwatch did."""
    if any(result.breakdown.values()):
        content = bars.labelled(result)
    else:
        spent = [
            f"{ACTIVITIES.get(name, name)} {units.share(seconds / result.seconds)}"
            for name, seconds in result.activities.items()
            if seconds >= bars.THINNEST * result.seconds
        ]
        if not spent:
            return Markup()
        content = tag("small", ", ".join(spent))
    return tag("tr", tag("td", content, colspan=str(columns), class_="spent"))


def _declined(layer: Layer) -> str:
    """Each reason once, without the library's advice to a caller on what to try instead."""
    names: dict[str, list[str]] = defaultdict(list)
    for strategy, reason in layer.declined:
        names[reason.removeprefix(f"{strategy} ").partition("; try ")[0]].append(strategy)
    sentences = (f"Declined by {units.listed(who)}: {why}." for why, who in names.items())
    return " ".join(sentences)


@cache
def _head(columns: tuple[str, ...]) -> Markup:
    return tag("thead", tag("tr", *(tag("th", name) for name in ["contestant", *columns])))


@cache
def strategy_name(strategy: str) -> Markup:
    return swatch(strategy, style.look(strategy).colour)


def shape_of(layer: Layer) -> Markup:
    """It may break after a comma, and can still be copied to the command line."""
    fields = [] if layer.description == layer.name else layer.description.split(",")
    return tag("code", join(fields, ",<wbr>"))


def badge(text: str) -> Markup:
    return tag("span", text, class_="badge")


@cache
def _name(
    strategy: str, standing: str, is_default: bool, is_limited_default: bool, detail: str
) -> Markup:
    notes = [standing] * (standing in ("winner", "tied")) + ["default"] * is_default
    notes += ["default under the limit"] * is_limited_default
    parts = [strategy_name(strategy), *map(badge, notes), *[tag("small", detail)] * bool(detail)]
    return tag("th", join(parts, " "), scope="row")


def _result_row(result: Result, columns: tuple[str, ...]) -> Markup:
    about = units.about(result.estimated)
    limit = result.roof_level if result.bound == "memory" else result.bound
    if result.bound == "compute":
        limit = findings.peak_name(result.arithmetic)
    roof = about + units.share(result.roof_fraction) if result.has_roof else ""
    if result.is_above_roof:
        roof, limit = tag("b", roof, class_="wrong"), "above its roof"
    measured = result.measured_traffic_bytes
    time = units.duration(result.seconds, result.estimated)
    detail = result.detail
    if result.strategy.endswith(":limited"):  # the one kind of name that hides its arithmetic
        detail = f"in {result.arithmetic} {detail}".rstrip()
    cells = {
        "time": [time, " ", tag("small", units.time_span(result.time))],
        "GFLOP/s": [about + units.digits(result.rate.value)],
        "of its roof": [roof, " ", tag("small", limit)],
        "error": [units.error(result.rel_error)],
        "workspace": [units.size(result.workspace_bytes) if result.workspace_bytes else "none"],
        "traffic, modelled": [units.size(result.traffic_bytes)],
        "traffic, measured": ["" if measured is None else units.size(measured)],
    }
    return tag(
        "tr",
        _name(
            result.strategy,
            result.standing,
            result.is_default,
            result.is_limited_default,
            detail,
        ),
        *(tag("td", *cells[name]) for name in columns),
        class_="" if result.standing == "slower" else "fastest",
    )


def machine_facts(run: Run) -> dict[str, str]:
    machine = run.machine
    first = ", at the sweep's first value" if run.sweep and run.sweep.changes_roofs else ""
    facts = {
        "CPU": f"{machine.cpu}, {units.counted(machine.cores, 'core')}",
        "In use": f"{units.counted(run.threads, 'thread')}, {run.isa}" + first,
        "FMA peak": f"{units.giga(machine.peak_flops_per_second)} GFLOP/s",
    }
    for name, peak in machine.other_peaks.items():
        facts[findings.peak_name(name)] = f"{units.giga(peak)} GFLOP/s" if peak else "unknown"
    for level in machine.levels:
        bandwidth = units.giga(level.bytes_per_second)
        facts[level.name] = f"{bandwidth} GB/s, {units.size(level.capacity_bytes)}"
    facts["Roofs"] = (
        f"measured by {cautions.ceilings_source(run)}, {machine.ceilings_date}. The rates and "
        "sizes above are for all threads together"
    )
    facts["System"] = f"{machine.os}, {machine.compiler}"
    facts["convkit"] = run.version
    for peer in run.peers:
        words = [peer.version or "not installed", peer.kernels, "outdated" if peer.outdated else ""]
        facts[peer.name] = ", ".join(filter(None, words))
    return facts


def facts_table(facts: dict[str, str]) -> Markup:
    rows = (tag("tr", tag("th", k, scope="row"), tag("td", v)) for k, v in facts.items())
    return tag("table", *rows, class_="facts")
