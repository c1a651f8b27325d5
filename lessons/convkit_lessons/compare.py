"""Times, and what may be said of them. Every comparison in a chapter's text comes from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from convkit_plots import units
from convkit_plots.fields import Fields
from convkit_plots.intervals import (
    FASTER,
    SLOWER,
    TIED,
    Interval,
    Verdict,
    judge,
    margin_for,
    median_interval,
    speedup_interval,
)


@dataclass(frozen=True)
class Timing:
    """One entry of a trial. As a string it is its median time, such as "1.23 ms"."""

    name: str
    rounds: Sequence[float]  # the seconds of one call, in each
    estimated: bool  # from a part of the work
    flops: float  # of the direct method; 0 for a job
    fields: Fields  # all of its record: "rel_error", "executed_flops", "strategy" and so on
    disturbed: bool = False  # other work ran during its trial

    @property
    def time(self) -> Interval:
        return median_interval(self.rounds)

    @property
    def seconds(self) -> float:
        return self.time.value

    @property
    def rate(self) -> Interval:
        """In GFLOP/s, counting the direct method's."""
        time, giga = self.time, self.flops / 1e9
        return Interval(giga / time.value, time.ends and (giga / time.high, giga / time.low))

    @property
    def gflops(self) -> str:
        return units.about(self.estimated) + units.digits(self.rate.value)

    @property
    def threads(self) -> int:
        return int(self.fields.positive("threads"))

    def per(self, amount: float) -> "Timing":
        """The time for each FLOP, image or channel, when a call does `amount` of them."""
        return replace(self, rounds=[seconds / amount for seconds in self.rounds])

    def __str__(self) -> str:
        return units.duration(self.seconds, self.estimated)


@dataclass(frozen=True)
class Comparison:
    """As a string it is short enough for a table: "2.10×", or "a tie"."""

    speedup: Interval
    estimated: bool
    verdict: Verdict

    @property
    def factor(self) -> str:
        """The larger time over the smaller."""
        ratio = max(self.speedup.value, 1 / self.speedup.value)
        return ("about " if self.estimated else "") + units.ratio(float(f"{ratio:.3g}"))

    def clause(self, subject: str, other: str) -> str:
        """Such as "packing is 2.10× as fast as blocking", for a title or a longer sentence."""
        return {
            FASTER: f"{subject} is {self.factor} as fast as {other}",
            SLOWER: f"{subject} takes {self.factor} as long as {other}",
            TIED: f"{subject} is within the noise of {other}",
        }[self.verdict]

    def sentence(
        self, subject: str, other: str, expect: Verdict | None = None, because: str = ""
    ) -> str:
        """`expect` is what the textbook says. `because` follows only if the machine agrees."""
        clause = self.clause(subject, other)
        if self.verdict == expect:
            return capital(f"{clause}: {because}." if because else f"{clause}.")
        if self.verdict == TIED:
            spread = f"{units.span(self.speedup, shown=units.ratio)}× its speed"
            is_wide = self.speedup.low < 0.995 and self.speedup.high > 1.005
            return capital(f"{clause} ({spread})." if is_wide else f"{clause}.")
        return f"Against the textbook, {clause}." if expect else capital(f"{clause}.")

    def __str__(self) -> str:
        ratio = units.about(self.estimated) + units.ratio(self.speedup.value)
        return "a tie" if self.verdict == TIED else ratio


def _judged(speedup: Interval, *entries: Timing) -> Comparison:
    margin = max(margin_for(len(entry.rounds), entry.disturbed) for entry in entries)
    return Comparison(speedup, any(entry.estimated for entry in entries), judge(speedup, margin))


def compare(subject: Timing, other: Timing) -> Comparison:
    """Two entries of one trial, by their ratio in each round, in which the drift cancels."""
    return _judged(speedup_interval(subject.rounds, other.rounds), subject, other)


def compare_apart(subject: Timing, other: Timing) -> Comparison:
    """Entries of two trials. They share no rounds, so the interval runs from the worst pairing of
    their ends to the best."""
    ours, theirs = subject.time, other.time
    ends = theirs.low / ours.high, theirs.high / ours.low
    return _judged(Interval(theirs.value / ours.value, ends), subject, other)


def leaders(entries: Iterable[Timing]) -> list[Timing]:
    """The fastest of a trial's entries, and then those that are within the noise of it."""
    first, *rest = sorted(entries, key=lambda entry: entry.seconds)
    return [first, *(entry for entry in rest if compare(first, entry).verdict == TIED)]


class Tally(NamedTuple):
    wins: int
    losses: int
    ties: int


def tally(comparisons: Iterable[Comparison]) -> Tally:
    verdicts = [comparison.verdict for comparison in comparisons]
    return Tally(*map(verdicts.count, (FASTER, SLOWER, TIED)))


def capital(sentence: str) -> str:
    """Names that are spelt with a small letter keep it."""
    keeps = sentence.startswith(("convkit", "im2col", "oneDNN", "dx", "dw", "winograd-"))
    return sentence if keeps else sentence[:1].upper() + sentence[1:]
