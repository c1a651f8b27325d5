"""The table with a row per layer, which page.js sorts and filters. Each row opens to show every
contestant, with or without that script."""

from convkit_plots import bars, cautions, findings, parts, precision, tables, totals, units
from convkit_plots.markup import Markup, join, tag
from convkit_plots.results import Layer, Result, Study

PAGE = 100  # rows shown at first; a browser would be slow to lay out thousands
OPEN_UP_TO = 3  # layers
KINDS = {
    "": "all layers",
    "tie": "ties",
    "default-loses": "the default choice loses",
    "peer-wins": "a peer wins",
    "fault": "wrong, or above the roof",
}


def anchor(section: str, layer: Layer) -> str:
    return f"{section}-layer{layer.index}"


class Table:
    def __init__(self, section: str, study: Study) -> None:
        self.section, self.study = section, study
        self.peers = sorted({r.strategy for r in study.results if r.is_peer}, reverse=True)
        self.whole = sum(map(totals.weight, study.layers)) if study.is_network else 0
        self.columns = tables.columns_of(study)
        self.names = [
            "layer",
            *["share"] * bool(self.whole),
            "time",
            *["error"] * bool(study.run.error_limit),
            *["roof and losses"] * any(layer.examined for layer in study.layers),
            "winner",
            *(f"against {peer}" for peer in self.peers),
            *["cause"] * any(layer.cause for layer in study.layers),
        ]

    def row(self, place: int, in_full: bool) -> Markup:
        """Only a full one lists the contestants."""
        layer = self.study.layers[place]
        cells = _cells(layer, self.whole, self.peers)
        comparison = units.typeset(layer.explanation)
        more = tag("p", comparison)
        if in_full:
            is_open = {"open": ""} if len(self.study.layers) <= OPEN_UP_TO else {}
            contestants = tables.results_table(layer, self.columns)
            more = tag("details", tag("summary", comparison), contestants, **is_open)
        diagnosis = tag("p", units.typeset(layer.diagnosis)) if layer.diagnosis else ""
        return tag(
            "tbody",
            tag("tr", *(cells[name] for name in self.names)),
            tag("tr", tag("td", diagnosis, more, colspan=str(len(self.names)), class_="more")),
            id=anchor(self.section, layer),
            class_="later" if place >= PAGE else "",
            data_kinds=" ".join(_kinds(layer)),
            data_words=" ".join(_words(layer)),
        )

    def render(self, rows: dict[int, Markup]) -> Markup:
        """With those of its rows for which the page has room."""
        head = tag("thead", tag("tr", *map(_heading, self.names)))
        table = tag("table", head, *(rows[place] for place in sorted(rows)), class_="layers")
        return tag(
            "div",
            tag("p", tag("small", self._guide())),
            self._omissions(rows),
            _controls(),
            tag("div", table, class_="scrolls"),
            tag("button", "Show more", type="button", class_="show-more", hidden=""),
            class_="layer-table",
            data_page=str(PAGE),
        )

    def _guide(self) -> str:
        study, run = self.study, self.study.run
        whose = f"{findings.default_name(run)}, or of the fastest where that was not timed"
        sentences = [
            f"“Time” is that of one call of {whose}.",
            "“Share” counts all uses of the layer." * bool(self.whole),
            "“Against” is that contestant's speed over a peer's: above 1, it is the faster. A lead "
            "that is too small to be sure of is a tie." * bool(self.peers),
            f"The small figures are {cautions.interval_name(study)}s.",
            "The bar is the time of convkit's fastest contestant: its roof in pale grey, and then "
            "its losses, of which the largest is named." * ("roof and losses" in self.names),
            "A row's last sentence compares the contestants, and opens to show them all.",
            "“Cause” is its keyword." * ("cause" in self.names),
            precision.summary(study),
        ]
        return " ".join(filter(None, sentences))

    def _omissions(self, rows: dict[int, Markup]) -> Markup:
        count, full = len(self.study.layers), sum("<details" in row for row in rows.values())
        if full == count:
            return Markup()
        listed = findings.some_layers(len(rows), count, findings.noun(self.study))
        return tag(
            "p",
            f"To keep this page small, it lists {listed}, and the contestants on {full:,}. It "
            "leaves out those that take the least time, which the result file has.",
        )


def _heading(name: str) -> Markup:
    return tag("th", tag("button", name, type="button"), scope="col", class_=name.split()[0])


def _controls() -> Markup:
    hint = "Filter by name, shape, winner, loss or cause"
    options = (tag("option", text, value=kind) for kind, text in KINDS.items())
    return tag(
        "p",
        tag("input", type="search", placeholder=hint, aria_label=hint),
        tag("select", *options, aria_label="Kind of layer"),
        tag("output"),
        class_="controls",
        hidden="",
    )


def _kinds(layer: Layer) -> list[str]:
    leaders = layer.leaders
    applies = {
        "tie": len(leaders) > 1,
        "default-loses": layer.default_loses,
        "peer-wins": leaders and all(result.is_peer for result in leaders),
        "fault": layer.has_fault,
    }
    return [kind for kind, holds in applies.items() if holds]


def _words(layer: Layer) -> list[str]:
    winners = (result.strategy for result in layer.leaders)
    return [layer.name, layer.description, layer.cause, _largest_loss(layer), *winners]


def _largest_loss(layer: Layer) -> str:
    part = parts.largest_loss(layer.examined.breakdown) if layer.examined else None
    return part.name if part else ""


def _losses(layer: Layer) -> Markup:
    if not (result := layer.examined):
        return tag("td", class_="roof")
    lost = f"{1 - result.roof_fraction:.6e}"
    return tag(
        "td", bars.bar(result), tag("small", _largest_loss(layer)), data_sort=lost, class_="roof"
    )


def _figure(name: str, value: float, text: str, ends: str = "") -> Markup:
    return tag("td", text, " ", tag("small", ends), data_sort=f"{value:.6e}", class_=name)


def _cells(layer: Layer, whole: float, peers: list[str]) -> dict[str, Markup]:
    uses = f" (used {layer.count}×)" if layer.count > 1 else ""
    alarm = tag("b", " fault", class_="wrong") if layer.has_fault else ""
    name = [tag("b", layer.name), uses, alarm, " ", tables.shape_of(layer)]
    leaders = layer.leaders
    winners = join((tables.strategy_name(result.strategy) for result in leaders), " ")
    cells = {
        "layer": tag("th", *name, scope="row", data_sort=layer.name),
        "winner": tag(
            "td",
            tables.badge("tie") if len(leaders) > 1 else "",
            " ",
            winners,
            data_sort=" ".join(result.strategy for result in leaders),
            class_="winner",
        ),
        "roof and losses": _losses(layer),
        "cause": tag("td", layer.cause, data_sort=layer.cause, class_="cause"),
    }
    result = totals.chosen(layer)
    if result is None:
        return cells | dict.fromkeys(
            ["share", "time", "error", *(f"against {p}" for p in peers)], tag("td")
        )
    share = totals.weight(layer) / whole if whole else 0
    time = units.duration(result.seconds, result.estimated)
    return cells | {
        "share": _figure("share", share, units.share(share)),
        "time": _figure("time", result.seconds, time, units.time_span(result.time)),
        "error": _figure(
            "error", result.rel_error, units.error(result.rel_error), result.arithmetic
        ),
        **{f"against {peer}": _speedup(layer, result, peer) for peer in peers},
    }


def _speedup(layer: Layer, result: Result, name: str) -> Markup:
    peer = layer.result(name)
    if peer is None or peer is result:
        return tag("td")
    speedup = result.speedups[name]
    text = units.about(result.estimated or peer.estimated) + units.ratio(speedup.value)
    text += " tie" * layer.ties(result, peer)
    return _figure("against", speedup.value, text, units.span(speedup, shown=units.ratio))
