"""Times calls on small layers, where what a call adds to its kernel matters most."""

import statistics
import timeit
from collections.abc import Callable

import torch
from torch import nn

import convkit
import convkit.torch

CALLS, ROUNDS = 300, 21
LAYERS = ((8, 4), (1, 28), (16, 16), (32, 14))  # the channels and the size; each kernel is 3x3
Calls = dict[str, Callable[[], object]]


def calls_on(channels: int, size: int) -> Calls:
    x = torch.randn(1, channels, size, size).contiguous(memory_format=torch.channels_last)
    shape = (channels, channels, 3)
    theirs, ours = nn.Conv2d(*shape), convkit.torch.Conv2d(*shape)
    packed = convkit.torch.accelerate(nn.Conv2d(*shape), inference=True)
    w, bias = ours.weight, ours.bias
    x_array, w_array = (t.detach().permute(0, 2, 3, 1).contiguous().numpy() for t in (x, w))
    bias_array = w_array[:, 0, 0, 0].copy()
    plan = convkit.Plan(x_array.shape, w_array.shape)
    plan.set_weights(w_array, bias_array)
    return {
        "torch.nn.functional.conv2d": lambda: nn.functional.conv2d(x, w, bias),
        "convkit.torch.conv2d": lambda: convkit.torch.conv2d(x, w, bias),
        "convkit.conv, on NumPy": lambda: convkit.conv(x_array, w_array, bias_array),
        "Plan.forward, on NumPy": lambda: plan.forward(x_array),
        "torch.nn.Conv2d": lambda: theirs(x),
        "convkit.torch.Conv2d": lambda: ours(x),
        "the same, inference=True": lambda: packed(x),
    }


def microseconds(calls: Calls) -> dict[str, float]:
    """The calls take turns, so that they share the machine's drift."""
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls.values()] for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return {name: seconds / CALLS * 1e6 for name, seconds in zip(calls, medians, strict=True)}


def main() -> None:
    layers = [calls_on(*layer) for layer in LAYERS]
    for title, autograd in (("microseconds, no_grad", False), ("with autograd", True)):
        with torch.set_grad_enabled(autograd):
            columns = [microseconds(calls) for calls in layers]
        print(f"{title:28}", *(f"{f'{size}x{size}x{channels}':>9}" for channels, size in LAYERS))
        for name in columns[0]:
            if not (autograd and "NumPy" in name):
                print(f"  {name:26}", *(f"{column[name]:9.1f}" for column in columns))


if __name__ == "__main__":
    main()
