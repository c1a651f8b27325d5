"""Times whole models in PyTorch, with and without convkit, taking turns in one process."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch._inductor.config
from torch import Tensor, nn

from convkit._turns import error_bound, take_turns
from convkit.torch import accelerate
from convkit.torch._timing import difference
from performance import ROUNDS, THREADS, Failure
from performance.networks import NETWORKS, TRIAL


class Case(NamedTuple):
    model: str
    training: bool
    batch: int
    backend: str = ""  # of torch.compile, which takes too long to try on every model


CASES = (
    Case("U-Net", True, 1),
    Case("ResNet-18", True, 8, "inductor"),
    Case("MobileNet-V2", True, 4),
    Case("VGG-16's features", False, 1),
    Case("ResNet-18", False, 1, "inductor"),
    Case("MobileNet-V2", False, 1),
)
QUICK_CASES = (Case(TRIAL, True, 2, "eager"), Case(TRIAL, False, 1))
FORMATS = {"NCHW": torch.contiguous_format, "channels_last": torch.channels_last}
# ReLU's derivative jumps where rounding moves a value across zero, even between PyTorch's formats.
GRADIENT_BOUND = 0.05

Call = Callable[[], list[Any]]  # returns the output, and then any gradients
Prepare = Callable[..., Callable[[Tensor], Tensor]]


def inference(model: nn.Module, x: Tensor, prepare: Prepare) -> Call:
    run = prepare(model.eval())
    return torch.no_grad()(lambda: [run(x)])


def training_step(model: nn.Module, x: Tensor, prepare: Prepare) -> Call:
    run = prepare(model.train())
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)

    def step() -> list[Any]:
        optimiser.zero_grad()
        scores = run(x)
        labels = torch.zeros_like(scores[:, 0], dtype=torch.long)
        torch.autograd.backward(nn.functional.cross_entropy(scores, labels))
        optimiser.step()
        return [scores.detach(), *(parameter.grad for parameter in model.parameters())]

    return step


def contestants(case: Case) -> dict[str, Call]:
    """Named as "eager NCHW" is. Each has its own copy of the model, with the same weights."""
    make, size = NETWORKS[case.model]
    model, x = make(), torch.randn(case.batch, 3, size, size)
    for module in model.modules():  # its random choices would differ with the format
        if isinstance(module, nn.Dropout):
            module.p = 0
    ways: dict[str, Prepare] = {"eager": lambda same: same, "accelerate": accelerate}
    entries = [(way, prepare, layout) for way, prepare in ways.items() for layout in FORMATS]
    if not case.training:
        entries.append(("inference", functools.partial(accelerate, inference=True), "NCHW"))
    if case.backend:
        compiled = functools.partial(torch.compile, backend=case.backend)
        entries.append(("compile", compiled, "channels_last"))
    torch.compiler.reset()
    return {
        f"{way} {layout}": (training_step if case.training else inference)(
            copy.deepcopy(model).to(memory_format=FORMATS[layout]),
            x.contiguous(memory_format=FORMATS[layout]),
            prepare,
        )
        for way, prepare, layout in entries
    }


def check(case: Case, calls: dict[str, Call]) -> None:
    def run(call: Call) -> tuple[Tensor, list[Tensor]]:
        scores, *gradients = call()
        return scores, gradients and [torch.cat([each.flatten() for each in gradients])]

    results = {name: run(call) for name, call in calls.items()}
    for name, result in results.items():
        scores, gradient = map(difference, result, results[f"eager {name.split()[1]}"])
        if scores > error_bound() or gradient > GRADIENT_BOUND:
            errors = f"{scores:.1e} in its output and {gradient:.1e} in its gradient"
            raise Failure(f"on {case.model}, {name} differs from eager PyTorch by {errors}")


def measure(quick: bool) -> dict[str, Any]:
    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    cases = []
    for case in QUICK_CASES if quick else CASES:
        with torch._inductor.config.patch(freezing=not case.training):
            calls = contestants(case)
            check(case, calls)
            rounds = 2 if quick else 6 if case.training else ROUNDS
            cases.append(case._asdict() | {"rounds": take_turns(calls, rounds)})
    return {"version": torch.__version__.partition("+")[0], "cases": cases}
