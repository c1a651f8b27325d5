"""Times calls on small layers, where what a call adds to its kernel matters most."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

import convkit
import convkit.torch
from convkit._turns import take_turns
from performance import ROUNDS, THREADS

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
    plan = convkit.Plan(x_array.shape, w_array.shape, threads=THREADS)
    plan.set_weights(w_array, bias_array)
    arrays = x_array, w_array, bias_array
    return {
        "`torch.nn.functional.conv2d`": lambda: nn.functional.conv2d(x, w, bias),
        "`convkit.torch.conv2d`": lambda: convkit.torch.conv2d(x, w, bias),
        "`convkit.conv`, on NumPy": lambda: convkit.conv(*arrays, threads=THREADS),
        "`Plan.forward`, on NumPy": lambda: plan.forward(x_array),
        "`torch.nn.Conv2d`": lambda: theirs(x),
        "`convkit.torch.Conv2d`": lambda: ours(x),
        "The same with `inference=True`": lambda: packed(x),
    }


def measure(quick: bool) -> dict[str, Any]:
    """Each round's seconds: by input, by whether autograd is on, and by call."""
    torch.set_num_threads(THREADS)
    rounds, times = 2 if quick else ROUNDS, {}
    for channels, size in LAYERS[: 1 if quick else None]:
        calls = calls_on(channels, size)
        on_tensors = {name: call for name, call in calls.items() if "NumPy" not in name}
        with torch.no_grad():
            plain = take_turns(calls, rounds)
        with torch.enable_grad():
            autograd = take_turns(on_tensors, rounds)
        times[f"{size}×{size}×{channels}"] = {"plain": plain, "autograd": autograd}
    return times
