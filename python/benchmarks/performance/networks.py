"""The models that models.py and pytorch.py time, with random weights."""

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


def _trial() -> nn.Module:
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 1)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class Network(NamedTuple):
    make: Callable[[], nn.Module]
    size: int = 224  # of the square input


TRIAL = "A tiny model"  # for --quick
NETWORKS = {
    "VGG-16's features": Network(lambda: torchvision.models.vgg16().features),
    "U-Net": Network(UNet, 256),
    "DenseNet-121": Network(torchvision.models.densenet121),
    "ResNet-18": Network(torchvision.models.resnet18),
    "ResNet-50": Network(torchvision.models.resnet50),
    "ResNeXt-50": Network(torchvision.models.resnext50_32x4d),
    "ConvNeXt-T": Network(torchvision.models.convnext_tiny),
    "EfficientNet-B0": Network(torchvision.models.efficientnet_b0),
    "MobileNet-V2": Network(torchvision.models.mobilenet_v2),
    TRIAL: Network(_trial, 16),
}
