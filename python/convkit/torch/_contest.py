"""A whole model in eager PyTorch against the same after accelerate(), in each memory format."""

import functools
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from convkit._library import InvalidError
from convkit._turns import error_bound, take_turns
from convkit.torch import _timing
from convkit.torch._accelerate import CHANNELS_LAST, accelerate, restore
from convkit.torch._intervals import (
    NOISY,
    Interval,
    median_interval,
    speedup_interval,
    typical_reach,
)
from convkit.torch._recording import recording
from convkit.torch._trial import Inputs, copy_of

EAGER = "eager PyTorch"


class _Way(NamedTuple):
    prepare: Callable[[nn.Module], nn.Module]
    error_limit: float = 0


def _ways(error_limit: float) -> dict[str, _Way]:
    """By the call that a user would write. A limit that the model came with counts in none."""
    ways = {EAGER: _Way(restore)}
    for limit in (0, error_limit) if error_limit else (0,):
        for inference in (False, True):
            words = ", inference=True" * inference + f", error_limit={limit:g}" * bool(limit)
            prepare = functools.partial(accelerate, inference=inference, error_limit=limit)
            ways[f"accelerate(model{words})"] = _Way(prepare, limit)
    return ways


class Timing(NamedTuple):
    way: str
    memory_format: str  # of the model and the example
    seconds: Interval
    speedup: Interval  # over eager PyTorch in its faster format
    error: float  # against eager PyTorch in the same format


class Outcome(NamedTuple):
    timings: list[Timing]  # by way, and each way's faster format first
    rounds: int
    notes: list[str]


def _in_format(tensor: Tensor, memory_format: str) -> Tensor:
    if tensor.layout is not torch.strided or tensor.dim() not in CHANNELS_LAST:
        return tensor
    last = memory_format == "channels_last"
    return tensor.clone(
        memory_format=CHANNELS_LAST[tensor.dim()] if last else torch.contiguous_format
    )


class _Contestant:
    def __init__(self, model: nn.Module, inputs: Inputs, way: _Way, memory_format: str) -> None:
        twin = copy_of(model)
        for tensor in (*twin.parameters(), *twin.buffers()):
            if not nn.parameter.is_lazy(tensor):  # as in a layer that never runs
                tensor.data = _in_format(tensor.data, memory_format)
        self.model = way.prepare(twin)
        self._inputs = inputs.map(lambda tensor: _in_format(tensor, memory_format))
        trial = self._inputs.map(Tensor.clone)
        torch.default_generator.manual_seed(0)  # for a model that draws random numbers
        self.output = trial.give_to(self.model)
        self._overwrites = _timing.difference(trial, self._inputs) > 0

    def __call__(self) -> Any:
        inputs = self._inputs.map(Tensor.clone) if self._overwrites else self._inputs
        return inputs.give_to(self.model)

    def calls_on_convkit(self) -> tuple[int, int]:
        """How many convolutions run on convkit, and of how many."""
        with recording(self.model) as noted:
            self()
        return sum(call.on_convkit for call in noted.calls), len(noted.calls)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


class Contest:
    """Making one runs each contestant, and admits those that give eager PyTorch's output."""

    def __init__(
        self, model: nn.Module, inputs: Inputs, formats: list[str], error_limit: float
    ) -> None:
        self._ways = _ways(error_limit)
        self._admitted: dict[tuple[str, str], _Contestant] = {}
        self._errors: dict[tuple[str, str], float] = {}
        self._notes: list[str] = []
        for memory_format in formats:
            for way in self._ways:
                if way == EAGER or (EAGER, memory_format) in self._admitted:
                    self._admit(model, inputs, way, memory_format)
        if not self._admitted:
            raise InvalidError(" ".join(self._notes))
        self._check_that_it_is_telling(model)
        if errors := [e for (way, _), e in self._errors.items() if self._ways[way].error_limit]:
            self._notes.append(
                f"The ways with error_limit={error_limit:g} may multiply less precisely than eager "
                f"PyTorch, which is in fp32. Their output differs from its by {max(errors):.1e}."
            )

    def _admit(self, model: nn.Module, inputs: Inputs, way: str, memory_format: str) -> None:
        key, name = (way, memory_format), f"{way} in {memory_format} format"
        try:
            contestant = _Contestant(model, inputs, self._ways[way], memory_format)
        except RuntimeError as error:  # as .view() raises on channels_last
            self._notes.append(f"Not timed, because it fails: {name}. {_first_line(error)}.")
            return
        eager = self._admitted.get((EAGER, memory_format), contestant)
        distance = _timing.difference(contestant.output, eager.output)
        bound = error_bound(self._ways[way].error_limit)
        if distance <= bound:
            self._admitted[key], self._errors[key] = contestant, distance
        else:
            self._notes.append(
                f"Not timed, because its output differs from eager PyTorch's by {distance:.1e}, "
                f"where {bound:.0e} is allowed: {name}."
            )

    def _check_that_it_is_telling(self, model: nn.Module) -> None:
        eager = next(iter(self._admitted.values()))
        outputs = [tensor.to_dense() for tensor in _timing.tensors_in(eager.output)]
        if not outputs:
            raise InvalidError(
                f"{type(model).__name__} returns a {type(eager.output).__name__} in which study "
                "finds no tensor to compare; return tensors, in tuples, lists, dicts or dataclasses"
            )
        if not any(((tensor != 0) & tensor.isfinite()).any() for tensor in outputs):
            self._notes.append(
                "The output is empty, zero or not finite, so comparing it proves little; "
                "try trained weights and a real input."
            )
        before, total = eager.calls_on_convkit()
        if before:
            self._notes.append(
                f"{before} of {total} convolutions call convkit by themselves, and so use it "
                "in eager PyTorch's time too."
            )
        if accelerated := [c for (way, _), c in self._admitted.items() if way != EAGER]:
            after, total = accelerated[0].calls_on_convkit()
            if after < total:
                self._notes.append(
                    f"{total - after} of {total} convolutions stay with PyTorch: accelerate "
                    "changes no functional call, and convkit.torch.summary explains any module."
                )

    def run(self, rounds: int, budget: float) -> Outcome:
        times = take_turns(self._admitted, rounds, budget)
        ways = list(self._ways)
        keys = sorted(times, key=lambda key: (ways.index(key[0]), statistics.median(times[key])))
        before = times[keys[0]]
        timings = [
            Timing(
                *key,
                median_interval(times[key]),
                speedup_interval(times[key], before),
                self._errors[key],
            )
            for key in keys
        ]
        reach = typical_reach([timing.seconds for timing in timings])
        noise = f"The timing was noisy: half its intervals are ±{reach:.0%} or wider."
        return Outcome(timings, len(before), self._notes + [noise] * (reach >= NOISY))
