"""Times whole models in PyTorch, with and without convkit, taking turns in one process.

Each speedup is over eager PyTorch in the faster of its two memory formats. A model is a name,
followed by :train for a training step at batch 8 instead of inference at batch 1.
A row with error_limit may multiply less precisely than the others, which are all in fp32.
"""

import argparse
import copy
import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from networks import network
from torch import Tensor, nn

from convkit._library import checked_limit
from convkit._turns import error_bound
from convkit.torch import accelerate
from convkit.torch._intervals import ENOUGH_ROUNDS, speedup_interval
from convkit.torch._timing import difference, take_turns

DEFAULT_MODELS = ["vgg16-features", "unet", "resnet18", "resnet50", "resnet18:train"]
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


def contestants(
    name: str, training: bool, compiles: bool, limit: float
) -> dict[tuple[str, str], Call]:
    """By way and format. Each has its own copy of the model, with the same weights."""
    make, size = network(name)
    model, x = make(), torch.randn(8 if training else 1, 3, size, size)
    for module in model.modules():  # its random choices would differ with the format
        if isinstance(module, nn.Dropout) or type(module).__name__ == "StochasticDepth":
            module.p = 0  # type: ignore[assignment]
    ways: dict[str, Prepare] = {"eager": lambda same: same, "accelerate": accelerate}
    if not training:
        ways["accelerate, inference=True"] = functools.partial(accelerate, inference=True)
    for way in list(ways)[1:] if limit else []:
        ways[f"{way}, error_limit={limit:g}"] = functools.partial(ways[way], error_limit=limit)
    if compiles:
        ways["torch.compile" if training else "torch.compile, freezing"] = torch.compile
    torch._inductor.config.freezing = not training
    torch.compiler.reset()
    return {
        (way, layout): (training_step if training else inference)(
            copy.deepcopy(model).to(memory_format=format_),
            x.contiguous(memory_format=format_),
            prepare,
        )
        for way, prepare in ways.items()
        for layout, format_ in FORMATS.items()
    }


def check(calls: dict[tuple[str, str], Call], limit: float) -> None:
    def run(call: Call) -> tuple[Tensor, list[Tensor]]:
        scores, *gradients = call()
        return scores, gradients and [torch.cat([each.flatten() for each in gradients])]

    expected = run(calls["eager", "NCHW"])
    for key, call in list(calls.items())[1:]:
        scores, gradient = map(difference, run(call), expected)
        own_limit = limit if "error_limit" in key[0] else 0
        if scores > error_bound(own_limit) or gradient > GRADIENT_BOUND:
            errors = f"{scores:.1e} in its output and {gradient:.1e} in its gradient"
            raise SystemExit(f"{', '.join(key)} differs from eager PyTorch by {errors}")


def report(model: str, rounds: int, compiles: bool, limit: float) -> None:
    name, _, mode = model.partition(":")
    calls = contestants(name, mode == "train", compiles, limit)
    check(calls, limit)
    times = take_turns(calls, rounds)
    eager = min((times["eager", layout] for layout in FORMATS), key=statistics.median)
    width = 1 + max(26, *(len(way) for way, _ in calls))
    print(f"\n{model:{width + 17}}{'ms':>8}{'speedup':>9}  95% interval")
    for (way, layout), own in times.items():
        ratio, low, high = speedup_interval(own, eager)
        figures = f"{statistics.median(own) * 1e3:8.1f}{ratio:9.2f}  {low:.2f} to {high:.2f}"
        print(f"  {way:{width}}{layout:15}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    parser.add_argument("--error-limit", type=float, default=0, help="also accelerate under it")
    options = parser.parse_args()
    if options.rounds < ENOUGH_ROUNDS or options.threads < 1:
        parser.error(f"--rounds must be at least {ENOUGH_ROUNDS}, and --threads at least 1")
    for model in options.models:
        try:
            checked_limit(options.error_limit)
            network(model.removesuffix(":train"))
        except ValueError as error:
            parser.error(str(error))
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    print(f"PyTorch {torch.__version__}, {options.threads} threads, {options.rounds} rounds")
    for model in options.models:
        report(model, options.rounds, not options.no_compile, options.error_limit)


if __name__ == "__main__":
    main()
