"""Prints performance/zoo.csv: a random sample of the convolutions of many networks.

They come from two models of each of timm's families, from torchvision's, and from some networks
for sound. Models run on PyTorch's meta device, so nothing is downloaded and nothing computed.
"""

import csv
import math
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import timm
import torch
import torchvision
from torch.utils._python_dispatch import TorchDispatchMode

SAMPLE = 800  # layers
RARE_SHARE = 1 / 8  # of those are 1-D or 3-D, which a plain sample would almost lack
MOST_FLOPS = 8e9  # larger layers are few and alike, and would take most of the study's time


class Layer(NamedTuple):
    in_channels: int
    out_channels: int
    input: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    pad: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1
    transposed: int = 0

    def flops(self) -> float:
        pixels = math.prod(self.input) / (1 if self.transposed else math.prod(self.stride))
        return (
            2 * pixels * math.prod(self.kernel) * self.in_channels * self.out_channels / self.groups
        )


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.layers: list[Layer] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        y = func(*args, **kwargs or {})
        if func is torch.ops.aten.convolution.default:
            x, w, _, stride, pad, dilation, transposed, _, groups = args
            rank = x.ndim - 2
            steps = (tuple(each) * (rank // len(each)) for each in (stride, pad, dilation))
            sizes = (x.shape[1], y.shape[1], tuple(x.shape[2:]), tuple(w.shape[2:]))
            self.layers.append(Layer._make((*sizes, *steps, groups, int(transposed))))
        return y


def layers_of(make: Callable[[], Any], shape: tuple[int, ...] | None) -> list[Layer]:
    """Those that ran before anything needed real values, which the meta device lacks."""
    recorder = Recorder()
    try:
        with torch.device("meta"), torch.no_grad():
            model = make().eval()
            x = torch.empty(1, *(shape or model.pretrained_cfg["input_size"]))
            with recorder:
                model(x)
    except (RuntimeError, NotImplementedError):
        pass
    return recorder.layers


def image_and_video_layers() -> Iterator[tuple[str, list[Layer]]]:
    for family in timm.list_modules():
        names = timm.list_models(module=family)
        for name in names[len(names) // 4 :: len(names) // 2 + 1]:
            yield name, layers_of(partial(timm.create_model, name), None)
    models = torchvision.models
    for module, shape, options in (
        (models, (3, 224, 224), {}),
        (models.segmentation, (3, 384, 384), {"weights_backbone": None}),
        (models.video, (3, 16, 112, 112), {}),
    ):
        for name in models.list_models(module):
            yield name, layers_of(partial(models.get_model, name, **options), shape)


def line(
    channels: tuple[int, int],
    size: int,
    kernel: int,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
) -> Layer:
    pad = (kernel - 1) // 2 * dilation
    return Layer(*channels, (size,), (kernel,), (stride,), (pad,), (dilation,), groups)


def sound_layers() -> Iterator[tuple[str, list[Layer]]]:
    """With the sizes in each network's paper, on about a second of sound; Whisper's on thirty."""
    vocoder, size = [line((80, 512), 86, 7)], 86
    for width, rate in ((256, 8), (128, 8), (64, 2), (32, 2)):
        vocoder += [
            Layer(2 * width, width, (size,), (2 * rate,), (rate,), (rate // 2,), (1,), 1, 1)
        ]
        size *= rate
        vocoder += [line((width, width), size, k, 1, d) for k in (3, 7, 11) for d in (1, 3, 5)]
    yield "hifi_gan", [*vocoder, line((32, 1), size, 7)]
    yield (
        "whisper",
        [line(c, 3000, 3, s) for w in (384, 512) for c, s in (((80, w), 1), ((w, w), 2))],
    )
    yield (
        "quartznet",
        [
            line((c, c), 100, k, groups=c)
            for c, k in ((256, 33), (256, 39), (512, 51), (512, 63), (512, 75))
        ],
    )
    yield "conformer", [line((c, c), 100, 31, groups=c) for c in (144, 256, 512)]
    separator = [line((512, 512), 1000, 3, 1, 2**i, 512) for i in range(8)]
    decoder = Layer(512, 1, (1000,), (16,), (8,), (0,), (1,), 1, 1)
    yield (
        "conv_tasnet",
        [line((1, 512), 8000, 16, 8), line((128, 512), 1000, 1), *separator, decoder],
    )
    yield "wavenet", [line((64, 128), 16000, 2, 1, 4**i) for i in range(5)]
    yield (
        "ecapa_tdnn",
        [line((80, 512), 100, 5), *(line((64, 64), 100, 3, 1, d) for d in (2, 3, 4))],
    )
    widths = (2, 64, 128, 256, 512, 1024)
    yield "demucs", [line((widths[i], widths[i + 1]), 44100 // 4**i, 8, 4) for i in range(5)]


def main() -> None:
    warnings.simplefilter("ignore")
    names: dict[Layer, str] = {}
    for model, layers in (*image_and_video_layers(), *sound_layers()):
        for i, layer in enumerate(layers):
            if layer.flops() <= MOST_FLOPS:
                names.setdefault(layer, f"{model}.{i}")
    layers = list(names)
    random.Random(0).shuffle(layers)
    rare = [layer for layer in layers if len(layer.input) != 2][: int(SAMPLE * RARE_SHARE)]
    layers = rare + [layer for layer in layers if len(layer.input) == 2]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(("name", *Layer._fields))
    for layer in layers[:SAMPLE]:
        cells = ("x".join(map(str, v)) if isinstance(v, tuple) else v for v in layer)
        table.writerow((names[layer], *cells))


if __name__ == "__main__":
    main()
