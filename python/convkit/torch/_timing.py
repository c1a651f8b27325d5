"""Comparing ways to run a whole model: first their outputs, and then their times."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

from convkit.torch._intervals import ENOUGH_ROUNDS

Key = TypeVar("Key")

DEFAULT_LIMIT = 1e-5  # the library's, on a layer's error
_LEAST_TURN = 0.01  # seconds; quicker calls are repeated to fill it


def error_bound(error_limit: float = 0) -> float:
    """On a whole model's output, in which the errors of its layers add up: ten times the limit."""
    return 10 * max(error_limit, DEFAULT_LIMIT)


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    items = value if isinstance(value, list | tuple) else []
    return [tensor for item in items for tensor in tensors_in(item)]


def difference(output: object, expected: object) -> float:
    """For the worst tensor, the relative L2 distance; for labels, the share that differ."""
    ours, theirs = tensors_in(output), tensors_in(expected)
    if [(t.shape, t.dtype) for t in ours] != [(t.shape, t.dtype) for t in theirs]:
        return math.inf
    return max(map(_distance, ours, theirs), default=0.0)


def _distance(a: Tensor, b: Tensor) -> float:
    a, b = a.detach().to_dense(), b.detach().to_dense()
    same = (a == b) | (a.isnan() & b.isnan())
    if same.all():
        return 0.0
    if not (b.is_floating_point() or b.is_complex()):
        return float((~same).double().mean())
    wide = torch.promote_types(b.dtype, torch.float64)
    a, b = a.to(wide), b.to(wide)
    distance = float((a - b)[~same].norm() / b[b.isfinite()].norm())
    return math.inf if math.isnan(distance) else distance


def take_turns(
    calls: Mapping[Key, Callable[[], object]],
    rounds: int,
    budget: float = math.inf,
    warm_up: float = 0,
) -> dict[Key, list[float]]:
    """The seconds of one call in each round. Each round starts with another contestant, and each
    turn with untimed calls: one, or as many as fill `warm_up` seconds. Past `budget` seconds,
    ENOUGH_ROUNDS do."""
    times: dict[Key, list[float]] = {key: [] for key in calls}
    order, deadline = list(calls), time.perf_counter() + budget
    for done in range(rounds):
        if done >= ENOUGH_ROUNDS and time.perf_counter() > deadline:
            break
        for key in order:
            times[key].append(_turn(calls[key], warm_up))
        order.append(order.pop(0))
    return times


def _turn(call: Callable[[], object], warm_up: float) -> float:
    start = time.perf_counter()
    call()
    while warm_up and time.perf_counter() - start < warm_up:
        call()
    start, count, elapsed = time.perf_counter(), 0, 0.0
    while elapsed < _LEAST_TURN:
        call()
        count, elapsed = count + 1, time.perf_counter() - start
    return elapsed / count
