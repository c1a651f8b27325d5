"""What to do, from a result file's `recommendations` to the page. The command has decided it."""

from dataclasses import dataclass

from convkit_plots import units
from convkit_plots.fields import Fields
from convkit_plots.markup import Markup, tag


@dataclass(frozen=True)
class Step:
    text: str
    lines: list[tuple[str, str]]  # where each goes, and its code


@dataclass(frozen=True)
class Recommendation:
    source: str
    steps: list[Step]


def read(context: Fields) -> list[Recommendation]:
    items = context.children("recommendations") if "recommendations" in context else []
    return [Recommendation(i.text("source"), [*map(_step, i.children("steps"))]) for i in items]


def _step(step: Fields) -> Step:
    lines = [(line.text("for"), line.text("code")) for line in step.children("lines")]
    return Step(step.text("text"), lines)


def render(recommendation: Recommendation, file_name: str = "") -> Markup:
    """`file_name` tells it from those of other runs."""
    title = f"Recommendation for {recommendation.source}" + f" ({file_name})" * bool(file_name)
    parts = [tag("p", tag("b", title))]
    for step in recommendation.steps:
        parts.append(tag("p", units.typeset(step.text)))
        lines = [(tag("dt", place), tag("dd", tag("code", code))) for place, code in step.lines]
        parts += [tag("dl", *(cell for line in lines for cell in line))] if lines else []
    return tag("div", *parts, class_="advice")
