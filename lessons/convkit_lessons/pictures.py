"""Draws the chapters' figures, each for a desk and for a phone."""

from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.style

from convkit_lessons.compare import capital
from convkit_lessons.document import Chapter, Figure
from convkit_plots import style
from convkit_plots.pictures import saved
from convkit_plots.sheet import NARROW, NORMAL, RC, SMALL, Canvas

COLUMN = 7.5  # inches; the width of the page's text


@dataclass(frozen=True)
class Picture:
    wide: bytes  # SVG
    narrow: bytes


def drawn(chapter: Chapter, figure: Figure, width: float) -> Canvas:
    """A figure on its canvas, under the style that is in force."""
    canvas = Canvas(width)
    canvas.title = capital(figure.title)
    canvas.paragraph(canvas.title, 10.5 if canvas.is_narrow else 11.5, bold=True)
    canvas.bottom += 0.03
    canvas.paragraph(figure.what, NORMAL, colour=style.MUTED)
    canvas.bottom += 0.1
    figure.chart(canvas)
    canvas.paragraph(chapter.findings.conditions, SMALL, colour=style.MUTED)
    canvas.fit()
    return canvas


def _svg(chapter: Chapter, figure: Figure, width: float) -> bytes:
    with matplotlib.style.context(["default", RC]):  # whatever the user's matplotlibrc says
        return saved(drawn(chapter, figure, width), "svg")


def draw_all(chapters: Sequence[Chapter]) -> dict[str, Picture]:
    return {
        chapter.file_stem(block): Picture(
            _svg(chapter, block, COLUMN), _svg(chapter, block, NARROW)
        )
        for chapter in chapters
        for block in chapter.body
        if isinstance(block, Figure)
    }
