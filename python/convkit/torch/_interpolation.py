"""interpolate() as one operator.

AOTAutograd would take it apart into indexing and arithmetic, for a compiler to fuse again. Run one
by one, those are many times slower than PyTorch's kernel.
"""

from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """As torch.nn.functional.interpolate, but with no derivative."""
    by_axis = [
        value if value is None or isinstance(value, list | tuple) else [value] * (input.dim() - 2)
        for value in (size, scale_factor)
    ]
    others = mode, align_corners, recompute_scale_factor, antialias
    return cast(Tensor, torch.ops.convkit.interpolate.default(input, *by_axis, *others))


torch.library.define(
    "convkit::interpolate",
    "(Tensor input, SymInt[]? size, float[]? scale_factor, str mode, bool? align_corners, "
    "bool? recompute_scale_factor, bool antialias) -> Tensor",
)
torch.library.impl("convkit::interpolate", "default", functional.interpolate)
torch.library.register_fake("convkit::interpolate", functional.interpolate)
