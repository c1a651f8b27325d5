"""The models that whole_models.py and runtimes.py time, with random weights."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torchvision
from torch import Tensor, nn


def _double_conv(channels_in: int, channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (channels_in, channels):
        conv = nn.Conv2d(width, channels, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """With the layers of the bench's unet workload."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_double_conv, (3, 32, 64, 128), (32, 64, 128, 256)))
        self.bottom = _double_conv(256, 512)
        self.up = nn.ModuleList(_double_conv(3 * n, n) for n in (256, 128, 64, 32))
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for block in self.up:
            x = block(torch.cat([skips.pop(), nn.functional.interpolate(x, scale_factor=2)], 1))
        scores: Tensor = self.head(x)
        return scores


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    size: int  # of the square input


def network(name: str) -> Network:
    """By name: unet, vgg16-features, or that of any classifier in torchvision."""
    if name == "unet":
        return Network(UNet, 256)
    if name == "vgg16-features":
        return Network(lambda: torchvision.models.vgg16().features, 224)
    if name not in torchvision.models.list_models(torchvision.models):
        raise ValueError(f"{name} is not unet, vgg16-features or a classifier in torchvision")
    return Network(torchvision.models.get_model_builder(name), 224)
