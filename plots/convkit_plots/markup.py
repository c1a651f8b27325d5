"""HTML built so that a plain string is always text: only what `tag` returns counts as markup."""

import re
from collections.abc import Iterable
from html import escape

from convkit_plots.fields import RIGHT_TO_LEFT

_PHRASE = re.compile(f"{RIGHT_TO_LEFT}+(?: +{RIGHT_TO_LEFT}+)*")


class Markup(str):
    """A string that is HTML already."""


def escaped(text: str) -> Markup:
    """For an element that can hold no others, such as the title."""
    return Markup(escape(text))


def _text(text: str) -> str:
    """Right-to-left words are set apart, or they would pull the figures after them along."""
    return escape(text) if text.isascii() else _PHRASE.sub(r"<bdi>\g<0></bdi>", escape(text))


def join(parts: Iterable[str], between: str = "") -> Markup:
    return Markup(between.join(p if isinstance(p, Markup) else _text(p) for p in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """An element. In an attribute's name, class_ stands for class and data_x for data-x."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    if name in ("img", "meta", "source", "link", "input"):
        return Markup(f"<{name}{written}>")
    end = "\n" if name in ("tr", "p", "figure", "section", "li") else ""
    return Markup(f"<{name}{written}>{join(children)}</{name}>{end}")


def swatch(text: str, colour: str) -> Markup:
    """Text after a small square of colour."""
    return tag("span", text, class_="name", style=f"--look:{colour}")


def definitions(terms: Iterable[tuple[str, str]], known: set[Markup]) -> Markup:
    """Leaves out those that are `known` from earlier on the page, and adds the rest to them."""
    lines = [join([tag("dt", term), tag("dd", meaning)]) for term, meaning in terms]
    new = [line for line in lines if line not in known]
    known.update(new)
    return tag("dl", *new, class_="terms") if new else Markup()
