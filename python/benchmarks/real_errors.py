"""Measures the error under a limit on pretrained models and photographs, beside TF32's and bf16's.

Every convolution gets its real input and the real gradient of a loss, on one batch of photographs.
Errors are in relative L2 norm against float64, for the worst photograph or the whole of dw. TF32
and bf16 are simulated: the operands are rounded, and the sums are in fp32. The exit status is 1 if
a convolution's error is over the limit.
"""

import argparse
import copy
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

import convkit
from convkit.torch import accelerate
from pretrained import photographs, pretrained

DEFAULT_MODELS = ["resnet50", "efficientnet_b0", "mobilenetv2_100", "resnet18", "vgg16"]
FRACTION_BITS = {"TF32": 10, "bf16": 7}
RESULTS = "y", "dx", "dw"

Errors = list[float]  # convkit's, and then those of FRACTION_BITS


def rounded(tensor: Tensor, bits: int) -> Tensor:
    fraction, exponent = torch.frexp(tensor)  # the fraction's first bit is the implicit one
    return torch.ldexp(torch.round(fraction * 2 ** (bits + 1)), exponent - bits - 1)


def error(result: Tensor, exact: Tensor, name: str = "y") -> float:
    rows = 1 if name == "dw" else len(exact)
    result, exact = result.reshape(rows, -1), exact.reshape(rows, -1)
    return float(((result - exact).norm(dim=1) / exact.norm(dim=1)).max())


def convolutions(model: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]


def simulated(model: nn.Module, bits: int) -> nn.Module:
    model = copy.deepcopy(model)
    for layer in convolutions(model):
        layer.weight.copy_(rounded(layer.weight, bits))
        layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0], bits))
    return model


@torch.no_grad()
def errors_of_logits(model: nn.Module, images: Tensor, limit: float) -> Errors:
    """One photograph at a time: after accelerate without and with inference=True, and simulated."""
    exact = copy.deepcopy(model).double()(images.double())
    ways = [
        functools.partial(accelerate, copy.deepcopy(model), inference, error_limit=limit)
        for inference in (False, True)
    ] + [functools.partial(simulated, model, bits) for bits in FRACTION_BITS.values()]
    logits = [torch.cat([*map(make(), torch.split(images, 1))]) for make in ways]
    return [error(each, exact) for each in logits]


def operands(model: nn.Module, images: Tensor) -> Iterator[tuple[nn.Conv2d, Tensor, Tensor]]:
    """Each convolution, with its x and its dy."""
    inputs, outputs = {}, {}

    def record(layer: nn.Conv2d, x: tuple[Tensor], y: Tensor) -> Tensor:
        inputs[layer], outputs[layer] = x[0].detach().clone(), y
        return y.clone()  # for an activation to overwrite

    hooks = [layer.register_forward_hook(record) for layer in convolutions(model)]
    loss = nn.functional.cross_entropy(model(images), torch.arange(len(images)))
    for hook in hooks:
        hook.remove()
    yield from zip(
        inputs, inputs.values(), torch.autograd.grad(loss, [*outputs.values()]), strict=True
    )


def by_pytorch(geometry: dict[str, Any], x: Tensor, w: Tensor, dy: Tensor) -> list[Tensor]:
    """y, dx and dw, with the channels last."""
    x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
    y = nn.functional.conv2d(x, w, **geometry)
    return [t.detach().permute(0, 2, 3, 1) for t in (y, *torch.autograd.grad(y, (x, w), dy))]


def by_convkit(
    geometry: dict[str, Any], tensors: list[Tensor], limit: float, training: bool
) -> Iterator[tuple[convkit.Plan, Tensor]]:
    x, w, dy = (t.permute(0, 2, 3, 1).contiguous().numpy() for t in tensors)
    options = {**geometry, "training": training, "error_limit": limit}
    forward = convkit.Plan(x.shape, w.shape, "forward", **options)
    data = convkit.Plan(x.shape, w.shape, "backward-data", **options)
    weights = convkit.Plan(x.shape, w.shape, "backward-weights", **options)
    forward.set_weights(w)
    data.set_weights(w)
    yield forward, torch.from_numpy(forward.forward(x))
    yield data, torch.from_numpy(data.backward_data(dy))
    yield weights, torch.from_numpy(weights.backward_weights(x, dy)[0])


def errors_of_layers(
    model: nn.Module, images: Tensor, limit: float
) -> Iterator[tuple[str, str, Errors]]:
    """The choice, the result's name and its errors: as planned for inference, and for training."""
    for layer, x, dy in operands(model, images):
        geometry = {n: getattr(layer, n) for n in ("stride", "padding", "dilation", "groups")}
        tensors = [x, layer.weight.detach(), dy]
        exact = by_pytorch(geometry, *(t.double() for t in tensors))
        others = [
            [
                *map(
                    error,
                    by_pytorch(geometry, *(rounded(t, bits) for t in tensors)),
                    exact,
                    RESULTS,
                )
            ]
            for bits in FRACTION_BITS.values()
        ]
        for training in (False, True):
            for i, (plan, result) in enumerate(by_convkit(geometry, tensors, limit, training)):
                errors = [error(result, exact[i], RESULTS[i]), *(each[i] for each in others)]
                yield f"{plan.strategy}:{plan.arithmetic}", RESULTS[i], errors


def columns(errors: Errors) -> str:
    return "".join(f"{each:11.1e}" for each in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS, help="names in timm")
    parser.add_argument("--photographs", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--error-limit", type=float, default=1e-3)
    options = parser.parse_args()
    images, limit = photographs(options.photographs), options.error_limit
    simulations = "".join(f"{name:>11}" for name in FRACTION_BITS)

    layers: dict[tuple[str, str], list[tuple[Errors, str]]] = defaultdict(list)
    print(f"{'worst logits':26}{'accelerate':>11}{'inference':>11}{simulations}")
    for name in options.models:
        model = pretrained(name)
        print(f"{name:26}{columns(errors_of_logits(model, images, limit))}", flush=True)
        for choice, result, errors in errors_of_layers(model, images, limit):
            layers[choice, result].append((errors, name))

    heading = f"{'convkit':>11}{simulations}"
    print(f"\n{'':31}{'the worst':>33}{'the median':>33}\n{'layers':25}{'runs':>6}{heading * 2}")
    for (choice, result), runs in sorted(layers.items()):
        table = torch.tensor([errors for errors, _ in runs])
        figures = columns([*table.amax(0).tolist(), *table.median(0).values.tolist()])
        print(f"{choice:22}{result:3}{len(runs):6}{figures}  worst in {max(runs)[1]}")
    if over := sum(not errors[0] <= limit for runs in layers.values() for errors, _ in runs):
        raise SystemExit(f"{over} results are over the limit of {limit:g}")


if __name__ == "__main__":
    main()
