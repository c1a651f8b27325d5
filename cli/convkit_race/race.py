"""The race of a whole model: every runtime's outputs are checked, and then all take turns."""

import copy
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from convkit._turns import BUDGET, LEAST_TURN, USUAL_ROUNDS, error_bound, take_turns
from convkit_onnx.tensors import RefusalError
from convkit_race.contestants import Call, Contestant, SessionCall
from convkit_race.feeds import Feeds
from convkit_race.reference import distance, exact_outputs

SPINNING = 0.15  # seconds for which the last contestant's threads may keep their cores
WRONG = 0.1  # A model may magnify a layer's error some hundred times, but a fault gives about 1.
FP64 = "fp64"

_BOILERPLATE = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?"
    r"|^(Exception from|Check '.*' failed at|FrontEnd API failed with) .*",
    re.MULTILINE,
)


class Timing(NamedTuple):
    threads: int
    rounds: int  # 0 lets the time that they take decide
    least_turn: float


@dataclass
class Entry:
    """A contestant's outcome is one of

    right      within the bound on error
    inexact    beyond that, so it is timed but never recommended
    unchecked  the same, for want of anything to compare it with
    wrong      not timed
    failed     it cannot run the model
    """

    name: str
    version: str
    is_peer: bool
    error_limit: float
    code: dict[str, str]
    outcome: str = "unchecked"
    reason: str = ""
    rel_error: float | None = None
    error_bound: float | None = None
    rounds: list[float] = field(default_factory=list)  # the seconds of one call in each


@dataclass
class Outcome:
    contestants: list[Entry]
    reference: str = ""  # what the errors are against: FP64, a contestant's name, or nothing
    shares: dict[str, float] = field(default_factory=dict)  # of convkit's time
    left_to_peer: str = ""  # the operators that convkit leaves to ONNX Runtime
    is_exportable: bool = False
    notes: list[str] = field(default_factory=list)


def time_rounds(
    calls: Mapping[str, Callable[[], object]],
    threads: int,
    rounds: int = 0,
    least_turn: float = LEAST_TURN,
) -> dict[str, list[float]]:
    """The seconds of one call in each round. A lone thread has no pool that could spin."""
    warm_up = SPINNING if threads > 1 else 0
    budget = math.inf if rounds else BUDGET
    return take_turns(calls, rounds or USUAL_ROUNDS, budget, warm_up, max(least_turn, warm_up / 3))


def _gist(error: Exception) -> str:
    """The runtimes' messages run to many lines, with the places in their source."""
    said = " ".join(_BOILERPLATE.sub("", str(error)).split())
    return said[:157] + "..." if len(said) > 160 else said or type(error).__name__


def _exact(path: Path, feeds: Feeds, found: Outcome) -> list[Any] | None:
    try:
        return exact_outputs(path, feeds)
    except Exception as error:  # The evaluator's errors have no common base.
        found.notes.append(f"There is no reference in fp64: {_gist(error)[:80].rstrip('.')}.")
        return None


def _judge(entries: Sequence[Entry], errors: Mapping[str, float], floor: float) -> None:
    """`floor` is the error that this model makes of fp32's rounding, in anybody's hands."""
    for entry in entries:
        error = errors[entry.name]
        entry.error_bound = min(WRONG, max(error_bound(entry.error_limit), 10 * floor))
        entry.rel_error = error if math.isfinite(error) else None
        if error <= entry.error_bound:
            entry.outcome = "right"
        elif error <= WRONG or (entry.error_limit and math.isfinite(error)):
            entry.outcome = "inexact"
        else:
            entry.outcome = "wrong"
            entry.reason = "its outputs have other sizes, or NaN or infinity in other places"
            if math.isfinite(error):
                entry.reason = f"its outputs are off by {error:.1e}"


def _check(
    path: Path, feeds: Feeds, calls: Mapping[str, Call], outputs: Mapping[str, Any], found: Outcome
) -> None:
    """Against fp64, if any peer in fp32 bears that out or there is none; else against a peer."""
    entries = [entry for entry in found.contestants if entry.name in calls]
    witnesses = [entry.name for entry in entries if entry.is_peer and not entry.error_limit]
    first = entries[0].name
    if distance(calls[first](), outputs[first]) > error_bound():
        found.notes.append(f"The outputs of {first} differ from one call to the next.")
        return
    exact = _exact(path, feeds, found)
    floor = min((distance(outputs[name], exact) for name in witnesses if exact), default=0)
    is_disputed = floor > WRONG
    if exact and not is_disputed:
        found.reference = FP64
        _judge(entries, {name: distance(own, exact) for name, own in outputs.items()}, floor)
    elif witnesses:
        found.reference = peer = witnesses[0]
        _judge(entries, {name: distance(own, outputs[peer]) for name, own in outputs.items()}, 0)
    if is_disputed:
        found.notes.append("No peer comes near the model's outputs in fp64.")
    for entry in entries:
        if entry.name == found.reference:
            entry.rel_error = None
        if is_disputed and entry.outcome == "wrong":  # Or the peer is, or near ties fell otherwise.
            entry.outcome, entry.reason = "unchecked", ""


def _divide_time(call: SessionCall, found: Outcome) -> None:
    """A convolution's stage includes what is fused into it."""
    stages = call.session.stages(call.feeds)
    foreign = [stage for stage in stages if stage.runs_on != "convkit"]
    whole = sum(stage.seconds for stage in stages) or math.inf
    for share, step in (("convolution", "conv"), ("linear", "linear")):
        own = (stage for stage in stages if step in stage.work.split(" + "))
        found.shares[share] = sum(stage.seconds for stage in own) / whole
    found.shares["peer"] = sum(stage.seconds for stage in foreign) / whole
    refused = Counter(
        kind for stage in foreign for kind in re.findall(r"(?:^|; )([\w.]+): ", stage.reason)
    )
    kinds = [kind for kind, _ in refused.most_common(4)] + ["others"] * (len(refused) > 4)
    found.left_to_peer = ", ".join(kinds) or ("some nodes" if foreign else "")
    ends = [*call.session.get_inputs(), *call.session.get_outputs()]
    found.is_exportable = not foreign and all(end.type == "tensor(float)" for end in ends)


def run(path: Path, feeds: Feeds, entered: Sequence[Contestant], timing: Timing) -> Outcome:
    found, calls, outputs = Outcome([]), {}, {}
    for each in entered:
        entry = Entry(each.name, each.version, each.is_peer, each.error_limit, each.code)
        found.contestants.append(entry)
        try:
            call = each.open(feeds)
            outputs[each.name], calls[each.name] = copy.deepcopy(call()), call
        except Exception as error:  # The runtimes' errors have no common base.
            entry.outcome, entry.reason = "failed", _gist(error)
    if not calls:
        first = found.contestants[0]
        raise RefusalError(f"no runtime can run it; {first.name} says: {first.reason}")
    _check(path, feeds, calls, outputs, found)

    timed = [entry for entry in found.contestants if entry.outcome not in ("wrong", "failed")]
    times = time_rounds({entry.name: calls[entry.name] for entry in timed}, *timing)
    for entry in timed:
        entry.rounds = times[entry.name]
    if "convkit" in times and isinstance(ours := calls["convkit"], SessionCall):
        time_rounds({"warm-up": ours}, timing.threads, rounds=1)
        _divide_time(ours, found)
    return found
