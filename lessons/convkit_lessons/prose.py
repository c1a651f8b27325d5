"""Jinja fills in the Markdown templates, and markdown-it reads the result.

Whatever a template inserts is text, such as a CPU's name, unless it is marked as Markdown.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import jinja2
from markdown_it import MarkdownIt
from markdown_it.token import Token

from convkit_plots import units
from convkit_plots.fields import printable
from convkit_plots.intervals import WIDE_MARGIN, Verdict

# What has a meaning anywhere in a line, and what would make a list or a heading at its start.
_SPECIAL = re.compile(r'[\\`*_\[\]<>&|~#"$]|^[-+=]')
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


class Markdown(str):
    """A string that is Markdown already."""


def _inserted(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    text = _SPECIAL.sub(r"\\\g<0>", printable(" ".join(str(value).split())))
    return _LIST_NUMBER.sub(r"\1\\\2", text)


def _code(text: str) -> str:
    """A code span has no escapes, so text that would end it or its cell stays plain."""
    return text if re.search("[`|]", text) else Markdown(f"`{text}`")


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    finalize=_inserted,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {**Verdict.__members__, "markdown": Markdown, "WIDE_MARGIN": WIDE_MARGIN}
TEMPLATES.filters |= {"code": _code, "whole": "{:,.0f}".format} | {
    name: getattr(units, name)
    for name in (
        "counted",
        "digits",
        "duration",
        "error",
        "giga",
        "listed",
        "ratio",
        "share",
        "size",
    )
}


def fill(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values).strip()


def parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table")


def plain(tokens: Iterable[Token] | None) -> str:
    """Their words on one line, without emphasis."""
    return "".join(
        " " if token.type == "softbreak" else plain(token.children) or token.content
        for token in tokens or ()
    )
