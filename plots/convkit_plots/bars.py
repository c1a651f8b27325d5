"""A call's parts on the page: as a small bar, and as the list that says how each was measured."""

from convkit_plots import parts
from convkit_plots.markup import Markup, definitions, join, swatch, tag
from convkit_plots.results import Result, Study

THINNEST = 0.005  # of a bar; less would not show
LEAST_NAMED = 0.02


def bar(result: Result) -> Markup:
    """Pointing at a piece names it."""
    shares = {p: share for p, share in parts.shares(result.breakdown).items() if share >= THINNEST}
    pieces = (
        tag(
            "i",
            style=f"flex:{100 * share:.1f};background:{p.colour}",
            title=parts.described(p, share),
        )
        for p, share in shares.items()
    )
    return tag("span", *pieces, class_="bar") if shares else Markup()


def labelled(result: Result, whose: str = "") -> Markup:
    """The bar, with a key below it that gives the larger parts' shares."""
    keys = [
        swatch(parts.described(part, share), part.colour)
        for part, share in parts.shares(result.breakdown).items()
        if share >= LEAST_NAMED
    ]
    return join([bar(result), tag("small", join([whose, *keys], " "), class_="key")])


def legend(study: Study, known: set[Markup]) -> Markup:
    """Of the parts that occur in the study."""
    occurring = {key: 1.0 for r in study.results for key, time in r.breakdown.items() if time}
    terms = [
        (swatch(part.name, part.colour), join([part.meaning, " ", tag("small", part.experiment)]))
        for part in parts.in_order(occurring)
    ]
    return definitions(terms, known)
