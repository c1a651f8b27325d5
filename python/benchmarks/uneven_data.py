"""Times a network's Winograd layers on random data, on a photograph, and on data full of NaN.

The last two make Winograd sum some tiles directly, or all of them.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

import convkit
from pretrained import photographs, pretrained

Array = np.typing.NDArray[np.float32]
ROUNDS = 9


def layers_on_a_photograph(name: str) -> list[tuple[Array, Array]]:
    """The input and the weights of each padded 3x3 layer of a pretrained model."""
    model = pretrained(name)
    layers: list[tuple[Array, Array]] = []

    def record(layer: torch.nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        x, w = (t.detach().permute(0, 2, 3, 1).numpy().copy() for t in (inputs[0], layer.weight))
        layers.append((x, w))

    for layer in model.modules():
        if not isinstance(layer, torch.nn.Conv2d) or layer.groups > 1:
            continue
        if (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1)):
            layer.register_forward_pre_hook(record)
    model(photographs())
    return layers


def forward(x: Array, w: Array, limit: float, strategy: str | None = None) -> Callable[[], object]:
    plan = convkit.Plan(x.shape, w.shape, padding=1, strategy=strategy, error_limit=limit)
    plan.set_weights(w)
    y = np.empty(plan.y_shape, np.float32)
    return lambda: plan.forward(x, out=y)


def median_seconds(calls: list[Callable[[], object]]) -> np.typing.NDArray[np.float64]:
    seconds = np.empty((ROUNDS, len(calls)))
    for turn, i in np.ndindex(seconds.shape):
        calls[i]()  # so that each finds the caches alike
        start = time.perf_counter()
        calls[i]()
        seconds[turn, i] = time.perf_counter() - start
    return np.asarray(np.median(seconds, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet18", "resnet50", "vgg16"])
    parser.add_argument("--error-limit", type=float, default=0)
    options = parser.parse_args()
    limit, rng = options.error_limit, np.random.default_rng(0)
    print(f"{'all layers (worst)':20}{'photograph / random':>22}{'NaN / blocked':>18}")
    for name in options.models:
        rows = []
        for x, w in layers_on_a_photograph(name):
            plan = convkit.Plan(x.shape, w.shape, padding=1, error_limit=limit)
            if plan.strategy.startswith("winograd"):
                noise, other = (rng.standard_normal(a.shape, np.float32) for a in (x, w))
                spoiled = noise.copy()
                spoiled[:, :, ::2, 0] = np.nan
                calls = [
                    forward(*pair, limit) for pair in ((x, w), (noise, other), (spoiled, other))
                ]
                rows.append(median_seconds([*calls, forward(noise, other, limit, "blocked")]))
        seconds = np.array(rows)
        total = seconds[:, ::2].sum(axis=0) / seconds[:, 1::2].sum(axis=0)
        worst = (seconds[:, ::2] / seconds[:, 1::2]).max(axis=0)
        print(f"{name:20}{total[0]:15.2f} ({worst[0]:.2f}){total[1]:11.2f} ({worst[1]:.2f})")


if __name__ == "__main__":
    main()
