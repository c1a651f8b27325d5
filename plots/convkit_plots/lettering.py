"""Measures, shortens and wraps text, so that labels can be placed where they do not collide."""

import re
from functools import cache

from matplotlib.font_manager import FontProperties, findfont
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import TextToPath

from convkit_plots.fields import RIGHT_TO_LEFT, spelled_out

# Hinting makes small text in a PNG a little wider than its outlines.
_SLACK = 1.03
_PROBE_POINTS = 100


def _font(bold: bool) -> FontProperties:
    return FontProperties(
        family="DejaVu Sans", weight="bold" if bold else "normal", size=_PROBE_POINTS
    )


@cache
def _characters() -> frozenset[int]:
    regular, bold = (FT2Font(findfont(_font(bold))).get_charmap() for bold in (False, True))
    return frozenset(c for c in regular if c in bold and not re.match(RIGHT_TO_LEFT, chr(c)))


@cache
def _advance(character: str, bold: bool) -> float:
    """A character's width in ems, with its side bearings."""
    around, bare = (
        TextToPath().get_text_width_height_descent(text, _font(bold), ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return (around - bare) / _PROBE_POINTS


def drawable(text: str) -> str:
    """Spells out the characters that the font lacks, which would all look like the same box, and
    those of right-to-left scripts, which matplotlib would set backwards."""
    known = _characters()
    return "".join(c if ord(c) in known else spelled_out(c) for c in text)


def literal(text: str) -> str:
    """Text that matplotlib will draw as it is, and not as mathematics between dollar signs."""
    return "\n".join(map(drawable, text.split("\n"))).replace("$", r"\$")


def inches(text: str, points: float, bold: bool = False) -> float:
    return sum(_advance(c, bold) for c in drawable(text)) * points / 72 * _SLACK


def line_height(points: float) -> float:
    return points * 1.35 / 72


def shortened(text: str, width: float, points: float, bold: bool = False) -> str:
    """Cuts from the middle, since long names tend to differ at their ends."""
    if inches(text, points, bold) <= width:
        return text
    for keep in range(min(len(text) // 2, 100), 0, -1):
        cut = f"{text[:keep]}…{text[-keep:]}"
        if inches(cut, points, bold) <= width:
            return cut
    return "…"


def shortened_apart(names: list[str], width: float, points: float) -> list[str]:
    """Cuts first what all the names share, so that what tells them apart stays."""
    for step in (1, -1):  # their starts, and then their ends
        turned = [name[::step] for name in names]
        shared = _shared_words(turned)
        is_too_wide = any(inches(name, points) > width for name in names)
        if is_too_wide and len(names) > 1 and shared > 1:
            names = [f"…{name[shared:]}"[::step] for name in turned]
    return [shortened(name, width, points) for name in names]


def _shared_words(names: list[str]) -> int:
    """The length of their common start, up to a sign such as a dot, and short of any one's end."""
    first, shortest = names[0], min(map(len, names))
    ends = (found.end() for found in re.finditer(r"[\W_]", first[: max(0, shortest - 1)]))
    return max((end for end in ends if all(x.startswith(first[:end]) for x in names)), default=0)


def wrapped(text: str, width: float, points: float, bold: bool = False) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and inches(f"{lines[-1]} {word}", points, bold) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(shortened(word, width, points, bold))
    return lines


def balanced(text: str, width: float, points: float, bold: bool = False) -> list[str]:
    """As many lines as `wrapped` gives, but with no word left alone on the last."""
    lines = wrapped(text, width, points, bold)
    if len(lines) > 1 and inches(lines[-1], points, bold) < width / 4:
        narrower = wrapped(text, width * 0.85, points, bold)
        if len(narrower) == len(lines) and " ".join(narrower) == " ".join(lines):
            return narrower
    return lines
