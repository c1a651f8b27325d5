"""The course as one HTML page that needs no other file, no script and no network."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from convkit_lessons import document
from convkit_lessons.document import Block, Chapter, Diagram, Figure, Heading, Lesson, Table
from convkit_lessons.findings import Quote
from convkit_lessons.pictures import Picture
from convkit_plots import seal
from convkit_plots.markup import Markup, escaped, join, tag

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def files(chapters: Sequence[Chapter], pictures: dict[str, Picture]) -> dict[str, bytes]:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content=seal.blank("course")),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("link", rel="icon", href="data:,"),
        tag("title", escaped(document.TITLE)),
        tag("style", Markup(Path(__file__).with_name("page.css").read_text("utf-8"))),
    )
    contents = (
        tag("li", tag("a", c.question, href=f"#{c.name}"), tag("small", _inline(c.answer)))
        for c in chapters
    )
    body = tag(
        "main",
        tag("h1", document.TITLE, id="top"),
        *(tag("p", _inline(text)) for text in document.preface(chapters)),
        *(tag("p", text, class_="note") for text in document.warnings(chapters)),
        tag("nav", tag("ol", *contents)) if len(chapters) > 1 else "",
        *(_section(chapter, pictures) for chapter in chapters),
    )
    page = tag("html", head, tag("body", body), lang="en")
    return {"index.html": f"<!DOCTYPE html>\n{page}\n".encode()}


def _inline(text: str) -> Markup:
    def piece(part: str) -> str:
        if part.startswith("`"):
            return tag("code", part.strip("`"))
        return tag("b", part.strip("*")) if part.startswith("**") else part

    return join(map(piece, re.split(r"(`[^`]+`|\*\*[^*]+\*\*)", text)))


def _section(chapter: Chapter, pictures: dict[str, Picture]) -> Markup:
    lesson = chapter.lesson
    return tag(
        "section",
        tag("h2", tag("small", chapter.name), chapter.question),
        tag("p", _inline(lesson.answer), class_="answer") if lesson else "",
        *(tag("p", note, class_="note") for note in chapter.notes),
        *(_block(chapter, block, pictures) for block in chapter.body),
        _ending(lesson) if lesson else "",
        id=chapter.name,
    )


def _ending(lesson: Lesson) -> Markup:
    return tag(
        "aside",
        tag("h3", "What to do"),
        tag("ul", *(tag("li", _inline(advice)) for advice in lesson.advice)),
        tag("h3", "Try it"),
        tag("p", _inline(lesson.variation)),
        tag("pre", tag("code", lesson.command), class_="command"),
        tag("p", _inline(document.puzzle_line(lesson))) if lesson.puzzles else "",
    )


def _address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _block(chapter: Chapter, block: Block, pictures: dict[str, Picture]) -> Markup:
    match block:
        case str():
            return tag("p", _inline(block))
        case Heading():
            return tag("h3", _inline(block.text))
        case Quote():
            code = tag("code", join(map(_code_line, block.lines), "\n"))
            return tag("figure", tag("pre", code), tag("figcaption", block.file), class_="quote")
        case Diagram():
            image = tag("img", src=_address(block.svg), alt=block.title)
            return tag("figure", image, class_="diagram")
        case Table():
            head = tag("thead", tag("tr", *(tag("th", _inline(cell)) for cell in block.header)))
            rows = (tag("tr", *map(_cell, row)) for row in block.rows)
            return tag("div", tag("table", head, tag("tbody", *rows)), class_="scrolls")
        case Figure():
            picture = pictures[chapter.file_stem(block)]
            narrow = tag("source", media="(max-width: 560px)", srcset=_address(picture.narrow))
            image = tag("picture", narrow, tag("img", src=_address(picture.wide), alt=block.title))
            return tag("figure", image, tag("figcaption", _inline(block.reading)), class_="chart")


def _cell(text: str) -> Markup:
    """A figure stays with its unit. Longer text may wrap, so that the table fits a phone."""
    return tag("td", _inline(text), class_="figure" if len(text) <= 9 else "words")


def _code_line(line: str) -> Markup:
    code, slashes, comment = line.partition("//")
    return join([code, tag("i", slashes + comment)] if slashes else [code])
