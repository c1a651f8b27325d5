"""Comparing the outputs of two ways to run a whole model. convkit._turns compares their times."""

import dataclasses
import math
from collections.abc import Mapping

import torch
from torch import Tensor


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    items = value if isinstance(value, list | tuple) else []
    return [tensor for item in items for tensor in tensors_in(item)]


def difference(output: object, expected: object) -> float:
    """For the worst tensor, the relative L2 distance; for labels, the share that differ."""
    ours, theirs = tensors_in(output), tensors_in(expected)
    if [(t.shape, t.dtype) for t in ours] != [(t.shape, t.dtype) for t in theirs]:
        return math.inf
    return max(map(_distance, ours, theirs), default=0.0)


def _distance(a: Tensor, b: Tensor) -> float:
    a, b = a.detach().to_dense(), b.detach().to_dense()
    same = (a == b) | (a.isnan() & b.isnan())
    if same.all():
        return 0.0
    if not (b.is_floating_point() or b.is_complex()):
        return float((~same).double().mean())
    wide = torch.promote_types(b.dtype, torch.float64)
    a, b = a.to(wide), b.to(wide)
    distance = float((a - b)[~same].norm() / b[b.isfinite()].norm())
    return math.inf if math.isnan(distance) else distance
