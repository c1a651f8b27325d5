"""The page's tables: every result, and the machine."""

from convkit_plots import findings, style, units
from convkit_plots.markup import Markup, join, tag
from convkit_plots.results import Layer, Result, Run, Study


def results_table(study: Study) -> Markup:
    columns = ["time", "GFLOP/s", "roof", "error"]
    if not study.is_gemm:  # GEMM libraries keep their own, of a size unknown to us
        columns.append("workspace")
    if any(result.measured_traffic_bytes is not None for result in study.results):
        columns += ["traffic, modelled", "traffic, measured"]
    head = tag("tr", *(tag("th", name, scope="col") for name in ["strategy", *columns]))
    bodies = (_layer_rows(study, layer, columns) for layer in study.layers)
    return tag("div", tag("table", tag("thead", head), *bodies, class_="results"), class_="scrolls")


def _layer_rows(study: Study, layer: Layer, columns: list[str]) -> Markup:
    def across(cell: str, *children: str) -> Markup:
        return tag("tr", tag(cell, *children, colspan=str(len(columns) + 1), class_="prose"))

    uses = f" (used {layer.count}×)" if layer.count > 1 else ""
    description = "" if layer.description == layer.name else layer.description
    rows = [
        across("th", layer.name, uses, " ", tag("code", description)),
        across("td", findings.explanation(layer)),
        *(_result_row(result, result is layer.fastest, columns) for result in layer.ranking),
    ]
    for wrong in layer.wrong:
        message = tag("td", f"wrong: {wrong.message}", colspan=str(len(columns)), class_="prose")
        rows.append(tag("tr", _name(wrong.strategy, wrong.is_default), message, class_="wrong"))
    declined = [
        tag("li", f"{entry.strategy}: {entry.reason}")
        for entry in study.run.declined
        if entry.source == study.source
        and entry.layer in (layer.name, f"{study.source}:{layer.name}")
    ]
    if declined:
        summary = tag("summary", f"{len(declined)} declined")
        rows.append(across("td", tag("details", summary, tag("ul", *declined))))
    return tag("tbody", *rows)


def _name(strategy: str, is_default: bool, is_fastest: bool = False, detail: str = "") -> Markup:
    swatch = tag("i", class_="swatch", style=f"background:{style.look(strategy).colour}")
    notes = ["fastest"] * is_fastest + ["default"] * is_default
    badges = join(join([" ", tag("span", note, class_="badge")]) for note in notes)
    name = tag("span", swatch, strategy, class_="name")
    return tag("th", name, badges, tag("small", " ", detail) if detail else "", scope="row")


def _result_row(result: Result, is_fastest: bool, columns: list[str]) -> Markup:
    about = units.about(result.estimated)
    spread = "" if result.spread is None else f"±{units.share(result.spread)}"
    limit = result.roof_level if result.bound == "memory" else result.bound
    roof = about + units.share(result.roof_fraction)
    if result.roof_fraction > 1:
        roof, limit = tag("b", roof, class_="wrong"), "above its roof"
    measured = result.measured_traffic_bytes
    cells = {
        "time": [units.duration(result.seconds, result.estimated), " ", tag("small", spread)],
        "GFLOP/s": [about + units.giga(result.direct_rate)],
        "roof": [roof, " ", tag("small", limit)],
        "error": [units.error(result.rel_error)],
        "workspace": [units.size(result.workspace_bytes) if result.workspace_bytes else "none"],
        "traffic, modelled": [units.size(result.traffic_bytes)],
        "traffic, measured": ["" if measured is None else units.size(measured)],
    }
    return tag(
        "tr",
        _name(result.strategy, result.is_default, is_fastest, result.detail),
        *(tag("td", *cells[name]) for name in columns),
        class_="fastest" if is_fastest else "",
    )


def machine_facts(run: Run) -> dict[str, str]:
    machine = run.machine
    facts = {
        "CPU": f"{machine.cpu}, {units.counted(machine.cores, 'core')}",
        "In use": f"{units.counted(run.threads, 'thread')}, {run.isa}",
        "FMA peak": f"{units.giga(machine.peak_flops_per_second)} GFLOP/s",
    }
    for level in machine.levels:
        bandwidth = units.giga(level.bytes_per_second)
        facts[level.name] = f"{bandwidth} GB/s, {units.size(level.capacity_bytes)}"
    facts["Ceilings"] = f"measured by {findings.ceilings_source(run)}, {machine.ceilings_date}"
    facts["System"] = f"{machine.os}, {machine.compiler}"
    facts["convkit"] = run.version
    for peer in run.peers:
        words = [peer.version or "not installed", peer.kernels, "outdated" if peer.outdated else ""]
        facts[peer.name] = ", ".join(filter(None, words))
    return facts


def facts_table(facts: dict[str, str]) -> Markup:
    rows = (tag("tr", tag("th", k, scope="row"), tag("td", v)) for k, v in facts.items())
    return tag("table", *rows, class_="facts")
