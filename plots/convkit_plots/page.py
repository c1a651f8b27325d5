"""The report as one HTML page that needs no other file, no script and no network."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

from convkit_plots import findings, tables, units
from convkit_plots.markup import Markup, join, tag
from convkit_plots.results import Run, Study

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Picture:
    name: str
    heading: str
    title: str
    svg: bytes
    png: bytes
    narrow_svg: bytes  # laid out again for a phone, where the wide one's text would be too small


@dataclass(frozen=True)
class Section:
    name: str
    study: Study
    pictures: list[Picture]


def render(runs: list[Run], sections: list[Section]) -> str:
    cpus = units.listed(list(dict.fromkeys(run.machine.cpu for run in runs)))
    title = f"convkit on {cpus}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", _resource("page.css")),
    )
    body = tag(
        "main",
        tag("h1", title),
        _summary(sections),
        _cautions(runs),
        *map(_section, sections),
        tag("section", tag("h2", "Machine"), *_machines(runs), id="machine"),
        tag("section", tag("h2", "Method"), _resource("method.html"), id="method"),
    )
    return "<!DOCTYPE html>\n" + tag("html", head, tag("body", body), lang="en") + "\n"


def figure_names(page: str) -> list[str]:
    """The figures that a rendered page holds."""
    return re.findall(r'<figure data-convkit-figure="([a-z0-9_-]+)"', page)


def _resource(name: str) -> Markup:
    return Markup((HERE / name).read_text(encoding="utf-8"))


def _setting(run: Run) -> str:
    return f"{run.machine.cpu}, {units.counted(run.threads, 'thread')}, {run.isa}; {run.file_name}"


def _summary(sections: list[Section]) -> Markup:
    items = [
        tag(
            "li",
            tag("a", findings.subject(section.study), href=f"#{section.name}"),
            f": {findings.verdict(section.study)}.",
            tag("small", _setting(section.study.run)),
        )
        for section in sections
    ]
    links = [tag("a", "Machine", href="#machine"), " · ", tag("a", "Method", href="#method")]
    found = tag("ul", *items, class_="summary") if items else tag("p", "No layer was finished.")
    return join([found, tag("nav", *links)])


def _cautions(runs: list[Run]) -> Markup:
    """Each once; one that does not hold for all the files names those that it holds for."""
    files: dict[str, list[str]] = {}
    for run in runs:
        for caution in dict.fromkeys(findings.cautions(run)):
            files.setdefault(caution, []).append(run.file_name)
    items = [
        tag("li", caution, "" if len(names) == len(runs) else f" ({units.listed(names)})")
        for caution, names in files.items()
    ]
    return tag("ul", *items, class_="cautions") if items else Markup()


def _section(section: Section) -> Markup:
    study = section.study
    parts = [tag("h2", findings.subject(study)), tag("p", tag("small", _setting(study.run)))]
    links, heading = [], None
    for picture in section.pictures:
        if picture.heading != heading:
            heading = picture.heading
            parts.append(tag("h3", heading, id=picture.name))
            links += [tag("a", heading, href=f"#{picture.name}"), " · "]
        parts.append(_figure(picture))
    if not study.is_gemm and not any(layer.result("naive") for layer in study.layers):
        parts.append(tag("p", "The naive loop was not timed, so there is no speedup over it."))
    table = f"{section.name}-table"
    parts.insert(2, tag("nav", *links, tag("a", "Table", href=f"#{table}")))
    parts += [tag("h3", "Table", id=table), tables.results_table(study)]
    return tag("section", *parts, id=section.name)


def _figure(picture: Picture) -> Markup:
    def address(svg: bytes) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

    narrow = tag("source", media="(max-width: 640px)", srcset=address(picture.narrow_svg))
    wide = tag("img", src=address(picture.svg), alt=picture.title)
    return tag("figure", tag("picture", narrow, wide), data_convkit_figure=picture.name)


def _machines(runs: list[Run]) -> list[Markup]:
    """A table per set-up, each followed by the runs that were made on it."""
    groups: dict[Markup, list[Run]] = {}
    for run in runs:
        groups.setdefault(tables.facts_table(tables.machine_facts(run)), []).append(run)
    return [join([table, tag("ul", *map(_run_item, group))]) for table, group in groups.items()]


def _run_item(run: Run) -> Markup:
    packing = "timed" if run.packing_timed else "not timed"
    words = f"{run.file_name}, {run.date}; {run.cache_mode} caches, packing {packing}: "
    return tag("li", words, tag("code", run.command))
