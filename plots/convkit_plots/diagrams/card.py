"""An SVG card to draw matrices on. It is as narrow as a phone, and brings its own white ground,
so that it reads on a dark page too."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from .. import seal
from ..style import GRID, INK, MUTED, look

WIDTH, MARGIN, LINE = 400, 20, 18

ORANGE = look("im2col").colour
BLUE = look("blocked").colour
GREEN = look("winograd-f4").colour


class Grid(NamedTuple):
    """A matrix of square cells, placed by its top left corner."""

    x: float
    y: float
    rows: int
    columns: int
    cell: float

    @property
    def right(self) -> float:
        return self.x + self.columns * self.cell

    @property
    def bottom(self) -> float:
        return self.y + self.rows * self.cell

    @property
    def centre(self) -> float:
        return (self.x + self.right) / 2

    @property
    def middle(self) -> float:
        return (self.y + self.bottom) / 2

    def part(self, row: int, column: int, rows: int = 1, columns: int = 1) -> "Grid":
        return Grid(self.x + column * self.cell, self.y + row * self.cell, rows, columns, self.cell)


class Card:
    def __init__(self, title: str, height: int) -> None:
        self._elements = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img" fill="{INK}" font-size="13"'
            ' font-family="Helvetica, Arial, sans-serif">',
            f"<title>{escape(title)}</title>",
            f"<!-- {seal.blank('figure')} -->",
            f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="8" fill="#fff"'
            f' stroke="{GRID}"/>',
            f'<text x="{MARGIN}" y="30" font-size="15" font-weight="bold">{escape(title)}</text>',
        ]

    def svg(self) -> str:
        return seal.filled("\n".join([*self._elements, "</svg>\n"]).encode()).decode()

    def text(self, x: float, y: float, *lines: str, anchor: str = "start") -> None:
        for i, line in enumerate(lines):
            self._elements.append(
                f'<text x="{x:g}" y="{y + i * LINE:g}" text-anchor="{anchor}">{escape(line)}</text>'
            )

    def above(self, grid: Grid, label: str) -> None:
        self.text(grid.centre, grid.y - 7, label, anchor="middle")

    def below(self, grid: Grid, *lines: str) -> None:
        self.text(grid.centre, grid.bottom + 17, *lines, anchor="middle")

    def _rectangle(self, grid: Grid, paint: str) -> None:
        self._elements.append(
            f'<rect x="{grid.x:g}" y="{grid.y:g}" width="{grid.right - grid.x:g}"'
            f' height="{grid.bottom - grid.y:g}" {paint}/>'
        )

    def shade(self, grid: Grid, colour: str, opacity: float = 0.4) -> None:
        self._rectangle(grid, f'fill="{colour}" fill-opacity="{opacity:g}"')

    def outline(self, grid: Grid, colour: str = MUTED, width: float = 1) -> None:
        self._rectangle(grid, f'fill="none" stroke="{colour}" stroke-width="{width:g}"')

    def mark(self, grid: Grid, colour: str, opacity: float = 0.4) -> None:
        self.shade(grid, colour, opacity)
        self.outline(grid, colour, 2)

    def matrix(self, grid: Grid) -> None:
        across = (f"M{grid.x:g} {grid.part(i, 0).y:g}H{grid.right:g}" for i in range(1, grid.rows))
        down = (
            f"M{grid.part(0, j).x:g} {grid.y:g}V{grid.bottom:g}" for j in range(1, grid.columns)
        )
        self._elements.append(
            f'<path d="{"".join([*across, *down])}" stroke="{MUTED}" stroke-opacity=".3"/>'
        )
        self.outline(grid)

    def entries(self, grid: Grid, rows: Sequence[Sequence[str]]) -> None:
        for i, row in enumerate(rows):
            for j, entry in enumerate(row):
                cell = grid.part(i, j)
                self.text(cell.centre, cell.middle + 4.5, entry, anchor="middle")

    def arrow(self, x: float, y: float, length: float, degrees: int = 0) -> None:
        """Points to the right, or that many degrees clockwise from it."""
        self._elements.append(
            f'<path d="M0 0H{length:g}m-6-4l6 4l-6 4" fill="none" stroke="{INK}" stroke-width="1.5"'
            f' transform="translate({x:g} {y:g}) rotate({degrees})"/>'
        )
