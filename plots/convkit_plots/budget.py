"""Keeps the page small enough to mail and to open on a phone, however many layers there are.

Figures and tables each get half of the room, and whatever the other does not need. What does not
fit is left out from the least important end, and the page says so in its place.
"""

from itertools import chain, zip_longest

from convkit_plots import layer_table, totals
from convkit_plots.markup import Markup
from convkit_plots.results import Study

PAGE_BYTES = 2_900_000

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
    """Every layer gets a brief row before any gets a full one. Layers with a fault come first, with
    full rows, and then those with the most of their study's time."""
    tables = {name: layer_table.Table(name, study) for name, study in studies.items()}
    ranked = []
    for name, study in studies.items():
        whole = sum(map(totals.weight, study.layers)) or 1
        for place, layer in enumerate(study.layers):
            ranked.append((layer.has_fault, totals.weight(layer) / whole, name, place))
    ranked.sort(key=lambda item: item[:2], reverse=True)

    rows: Rows = {name: {} for name in studies}
    for in_full in (False, True):
        for has_fault, _, name, place in ranked:
            row = tables[name].row(place, in_full or has_fault)
            room -= len(row.encode()) - len(rows[name].get(place, "").encode())
            if room < 0:
                return rows
            rows[name][place] = row
    return rows
