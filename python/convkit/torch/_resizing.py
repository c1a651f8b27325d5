"""interpolate() as a step, on exactly PyTorch's pixels.

Which pixels PyTorch reads depends on how it rounds, and that on the kernel that it picks for the
sizes and the layout. So we do not repeat its formulas, but ask: a resized ramp 0, 1, 2... holds the
position of each result.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from convkit._library import UnsupportedError
from convkit.torch._building import Builder, Value
from convkit.torch._strides import dense_order

_MODES = {
    "nearest": "nearest",
    "nearest-exact": "nearest",
    "linear": "linear",
    "bilinear": "linear",
}
_LONGEST = 2**24  # beyond which floats skip whole numbers
# PyTorch picks the same kernel for any greater number of channels, or length of the other axis.
_ENOUGH_CHANNELS, _ENOUGH_PIXELS = 4, 129


def resize(
    b: Builder,
    x: Value | Tensor,
    size: list[int] | None,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Value:
    batch, channels, *old = x.shape
    new = size or [math.floor(n * scale) for n, scale in zip(old, scale_factor, strict=True)]
    if mode not in _MODES or antialias or len(old) > 2 or max(old) > _LONGEST:
        raise UnsupportedError("the executor resizes only 1 or 2 axes, by nearest or linear pixels")
    is_last = dense_order(getattr(x, "example", x)) == (0, 2, 3, 1)
    layout = torch.channels_last if is_last else torch.contiguous_format

    def resized(line: Tensor, axis: int) -> Tensor:
        sizes, scales = [min(n, _ENOUGH_PIXELS) for n in new], [1.0] * len(old)
        sizes[axis] = old[axis]
        image = line.view(-1, *[1] * (len(old) - 1 - axis))
        image = image.expand(1, min(channels, _ENOUGH_CHANNELS), *sizes)
        sizes[axis], scales[axis] = new[axis], scale_factor and scale_factor[axis]
        amounts: tuple[Any, Any] = (
            (sizes, None) if size or recompute_scale_factor else (None, scales)
        )
        image = image.contiguous(memory_format=layout)
        image = functional.interpolate(image, *amounts, mode, align_corners)
        return image[0, 0].movedim(axis, -1).reshape(-1, new[axis])[0]

    def positions(axis: int) -> Tensor:
        ramp = torch.arange(old[axis], dtype=torch.float32, device="cpu")
        if _MODES[mode] == "nearest":
            return resized(ramp, axis).clone()
        # Interpolating rounds a large position, but not its fraction, which 0, 1, 0, 1... shows.
        whole, zigzag = resized(ramp, axis).floor(), resized(ramp % 2, axis)
        return (whole + (zigzag - whole % 2).abs()).clamp(0, old[axis] - 1)

    return b.add(
        "resize",
        x,
        *map(positions, range(len(old))),
        sizes=[batch, channels, *new],
        mode=_MODES[mode],
    )
