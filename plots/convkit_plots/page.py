"""The report as one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from convkit_plots import (
    advice,
    bars,
    budget,
    cautions,
    findings,
    glossary,
    layer_table,
    onnx_models,
    opening,
    seal,
    tables,
    units,
    whole_model,
)
from convkit_plots.figures import BREAKDOWN
from convkit_plots.markup import Markup, escaped, join, tag
from convkit_plots.pictures import Picture
from convkit_plots.results import Run, Study

HERE = Path(__file__).parent
PARTIAL = tag("meta", name="convkit-study", content="partial")  # so another such may replace it


def render(
    runs: list[Run],
    studies: dict[str, Study],
    drawn: dict[str, list[Picture]],
    marks: list[Markup],
) -> str:
    pictures = [picture for own in drawn.values() for picture in own]
    figures = {picture.name: _absent_figure(picture) for picture in pictures}
    embedded = {picture.name: _figure(picture) for picture in pictures}

    def with_rows(rows: budget.Rows) -> str:
        explained: set[Markup] = set()
        sections = [
            _section(name, study, drawn.get(name), figures, rows.get(name, {}), explained)
            for name, study in studies.items()
        ]
        return _document(runs, studies, sections, marks)

    sizes = [{p.name: len(embedded[p.name].encode()) for p in own} for own in drawn.values()]
    rows, fitting = budget.share_out(len(with_rows({}).encode()), studies, sizes)
    figures |= {name: embedded[name] for name in fitting}
    return with_rows(rows)


def _document(
    runs: list[Run], studies: dict[str, Study], sections: list[Markup], marks: list[Markup]
) -> str:
    cpus = units.listed(list(dict.fromkeys(run.machine.cpu for run in runs)))
    title, script = f"convkit on {cpus}", _resource("page.js")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content=seal.blank("report")),
        *marks,
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_policy(script)),
        tag("link", rel="icon", href="data:,"),
        tag("title", escaped(title)),
        tag("style", _resource("page.css")),
        tag("script", script),
    )
    body = tag(
        "main",
        tag("h1", title),
        *(onnx_models.render(model, run.threads) for run in runs for model in run.onnx_models),
        *(whole_model.render(run, is_alone=len(runs) == 1) for run in runs),
        opening.verdicts(studies),
        *_recommendations(runs),
        opening.warnings(runs),
        *sections,
        tag("section", tag("h2", "Machine"), *_machines(runs), id="machine"),
        tag("section", tag("h2", "Method"), _resource("method.html"), id="method"),
    )
    document = tag("html", head, tag("body", body), lang="en")
    return f"<!DOCTYPE html>\n{document}\n"


def _recommendations(runs: list[Run]) -> list[Markup]:
    sources = Counter(each.source for run in runs for each in run.recommendations)
    return [
        advice.render(each, run.file_name if sources[each.source] > 1 else "")
        for run in runs
        for each in run.recommendations
    ]


def _policy(script: str) -> str:
    """The browser is to fetch nothing, and to run no script but ours."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"default-src 'none'; {allowed}"


def figure_names(page: str) -> list[str]:
    """The figures that a rendered page holds."""
    return re.findall(r'<figure data-convkit-figure="([a-z0-9_-]+)"', page)


def _voucher(content: bytes) -> Markup:
    digest = hashlib.sha256(content.replace(b"\r", b""))  # as in a seal
    return tag("meta", name="convkit-kept", content=digest.hexdigest())


def vouchers(earlier_page: str, unsealed: Iterable[bytes]) -> list[Markup]:
    """A page vouches for the files kept beside it that cannot hold a seal, earlier ones too."""
    earlier = re.findall(r'<meta name="convkit-kept" content="[0-9a-f]{64}">', earlier_page)
    return list(dict.fromkeys([*map(Markup, earlier), *map(_voucher, unsealed)]))


def vouches_for(page: str, name: str, content: bytes) -> bool:
    """Release 0.1.0 kept only a PyTorch model's layers, and its page has the command that ran."""
    if seal.read(page.encode()):
        return _voucher(content) in page
    return bool(
        re.search(rf"<code>convkit bench {re.escape(name)} --threads \d+ --json results", page)
    )


def _resource(name: str) -> Markup:
    return Markup((HERE / name).read_text(encoding="utf-8"))


def _section(
    name: str,
    study: Study,
    pictures: list[Picture] | None,
    figures: dict[str, Markup],
    rows: dict[int, Markup],
    explained: set[Markup],
) -> Markup:
    """`explained` has the lines of explanation that earlier sections gave."""
    topics: dict[str, list[Markup]] = defaultdict(list)
    if names := glossary.render(study, explained):
        topics["Who competes"].append(names)
    for picture in pictures or []:
        topics[picture.heading].append(figures[picture.name])
    if legend := bars.legend(study, explained):
        topics[BREAKDOWN.heading].append(legend)
    topics["Table"].append(layer_table.Table(name, study).render(rows))

    anchors = {topic: f"{name}--{topic.lower().replace(' ', '-')}" for topic in topics}
    links = anchors | {"Machine": "machine", "Method": "method"}
    return tag(
        "section",
        tag("h2", findings.subject(study)),
        tag("p", tag("small", opening.setting(study.run))),
        opening.worth_attention(name, study),
        opening.totals_by_value(study),
        tag("nav", join((tag("a", text, href=f"#{to}") for text, to in links.items()), " · ")),
        tag("p", "With so many sources, only the largest get figures.") if pictures is None else "",
        *(join([tag("h3", topic, id=anchors[topic]), *own]) for topic, own in topics.items()),
        id=name,
    )


def _absent_figure(picture: Picture) -> Markup:
    words = f"{picture.wide.title}. To keep this page small, the figure is only in its folder, as "
    caption = tag("figcaption", words, tag("code", f"{picture.name}.svg"), ".")
    return tag("figure", caption, data_convkit_figure=picture.name)


def _figure(picture: Picture) -> Markup:
    def address(svg: bytes) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    narrow = tag("source", media="(max-width: 640px)", srcset=address(picture.narrow.svg))
    image = tag(
        "picture", narrow, tag("img", src=address(picture.wide.svg), alt=picture.wide.title)
    )
    if not picture.wide.dots:
        return tag("figure", image, data_convkit_figure=picture.name)
    return tag(
        "figure",
        image,
        tag("i", class_="ring", hidden=""),
        tag("div", tag("b"), tag("code"), tag("span"), class_="tip", role="tooltip", hidden=""),
        tag("figcaption", "Point at a dot, or tap it, for its shape and time."),
        data_convkit_figure=picture.name,
        data_dots=_dots(picture),
    )


def _dots(picture: Picture) -> str:
    """In the form that page.js describes."""
    layers: dict[tuple[str, str], int] = {}
    dots = [
        [
            *(round(share, 5) for share in (wide.x, wide.y, narrow.x, narrow.y)),
            layers.setdefault(wide.layer, len(layers)),
            wide.text,
        ]
        for wide, narrow in zip(picture.wide.dots, picture.narrow.dots, strict=True)
    ]
    listed = {"layers": list(layers), "dots": dots}
    return json.dumps(listed, ensure_ascii=False, separators=(",", ":"))


def _machines(runs: list[Run]) -> list[Markup]:
    """A table per set-up, each followed by the runs that were made on it."""
    groups: dict[Markup, list[Run]] = {}
    for run in runs:
        groups.setdefault(tables.facts_table(tables.machine_facts(run)), []).append(run)
    return [join([table, tag("ul", *map(_run_item, group))]) for table, group in groups.items()]


def _run_item(run: Run) -> Markup:
    words = f"{run.file_name}, {run.date}; {cautions.caches_and_packing(run, run.cache_mode)}: "
    notes = (tag("li", note) for note in cautions.notes(run))
    return tag("li", words, tag("code", run.command), tag("ul", *notes))
