"""HTML built so that a plain string is always text: only what `tag` returns counts as markup."""

from collections.abc import Iterable
from html import escape


class Markup(str):
    """A string that is HTML already."""


def join(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """An element. In an attribute's name, class_ stands for class and data_x for data-x."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    if name in ("img", "meta", "source", "link"):
        return Markup(f"<{name}{written}>")
    end = "\n" if name in ("tr", "p", "figure", "section", "li") else ""
    return Markup(f"<{name}{written}>{join(children)}</{name}>{end}")
