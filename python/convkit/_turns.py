"""Comparing ways to run a whole model: how far its outputs may be off, and timing by turns."""

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Key = TypeVar("Key")

DEFAULT_LIMIT = 1e-5  # the library's, on a layer's error
LEAST_TURN = 0.01  # seconds; quicker calls are repeated to fill it
USUAL_ROUNDS, LEAST_ROUNDS, BUDGET = 12, 6, 30.0  # as the command has them; the last is in seconds


def error_bound(error_limit: float = 0) -> float:
    """On a whole model's output, in which the errors of its layers add up: ten times the limit."""
    return 10 * max(error_limit, DEFAULT_LIMIT)


def take_turns(
    calls: Mapping[Key, Callable[[], object]],
    rounds: int,
    budget: float = math.inf,
    warm_up: float = 0,
    least_turn: float = LEAST_TURN,
) -> dict[Key, list[float]]:
    """The seconds of one call in each round. Each round starts with another contestant, and each
    turn with untimed calls: one, or as many as fill `warm_up` seconds. Past `budget` seconds,
    LEAST_ROUNDS do."""
    times: dict[Key, list[float]] = {key: [] for key in calls}
    order, deadline = list(calls), time.perf_counter() + budget
    for done in range(rounds):
        if done >= LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        for key in order:
            times[key].append(_turn(calls[key], warm_up, least_turn))
        order = order[1:] + order[:1]
    return times


def _turn(call: Callable[[], object], warm_up: float, least: float) -> float:
    start = time.perf_counter()
    call()
    while warm_up and time.perf_counter() - start < warm_up:
        call()
    start, count, elapsed = time.perf_counter(), 0, 0.0
    while elapsed <= least:
        call()
        count, elapsed = count + 1, time.perf_counter() - start
    return elapsed / count
