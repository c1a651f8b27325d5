"""Keeps the page small enough to mail and to open on a phone, however many layers there are.

Figures and tables each get half of the room, and whatever the other does not need. What does not
fit is left out from the least important end, and the page says so in its place.
"""

from itertools import chain, zip_longest

from convkit_plots import layer_table, totals
from convkit_plots.markup import Markup
from convkit_plots.results import Layer, Study

PAGE_BYTES = 2_900_000
FIRST_IN_FULL = 10  # rows of each table

Rows = dict[str, dict[int, Markup]]  # of each study's table, by their place


def share_out(
    taken: int, studies: dict[str, Study], sizes: list[dict[str, int]]
) -> tuple[Rows, set[str]]:
    """The rows and figures that fit, given the bytes of all else and of each study's figures."""
    room = PAGE_BYTES - taken
    for_figures = min(room // 2, sum(size for own in sizes for size in own.values()))
    rows = fitting_rows(studies, room - for_figures)
    room -= sum(len(row.encode()) for own in rows.values() for row in own.values())
    return rows, fitting_figures(sizes, room)


def fitting_figures(sizes: list[dict[str, int]], room: int) -> set[str]:
    """Takes each study's first, then each one's second, and so on."""
    fitting = set()
    turns = zip_longest(*(own.items() for own in sizes))
    for name, size in filter(None, chain.from_iterable(turns)):
        if size <= room:
            room -= size
            fitting.add(name)
    return fitting


def fitting_rows(studies: dict[str, Study], room: int) -> Rows:
    """The studies take turns, each with its faults first and then its layers by time. Every layer
    gets a brief row before any but the first few gets a full one."""
    tables = {name: layer_table.Table(name, study) for name, study in studies.items()}
    turns = sorted(
        (turn, name, place)
        for name, study in studies.items()
        for turn, place in enumerate(_by_importance(study.layers))
    )
    rows: Rows = {name: {} for name in studies}
    for in_full in (False, True):
        for turn, name, place in turns:
            row = tables[name].row(place, in_full or turn < FIRST_IN_FULL)
            room -= len(row.encode()) - len(rows[name].get(place, "").encode())
            if room < 0:
                return rows
            rows[name][place] = row
    return rows


def _by_importance(layers: list[Layer]) -> list[int]:
    places = range(len(layers))
    return sorted(places, key=lambda i: (not layers[i].has_fault, -totals.weight(layers[i])))
