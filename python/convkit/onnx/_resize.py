"""Resize and Upsample, as the position in x of each row and column of the result.

Which pixel is nearest can turn on the last bit, so the positions are worked out in float32, in the
order in which ONNX Runtime does it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from convkit._library import UnsupportedError
from convkit.onnx._definitions import integers, positive_axes
from convkit.onnx._values import Value

_HALF = np.float32(0.5)
_TIE = 1e-6  # A position that is this near to the middle of two pixels counts as in the middle.


def _positions(transformation: str, n: int, m: int, scale: Any, region: Any) -> Any:
    """Of m results among n pixels."""
    i, last = np.arange(m, dtype=np.float32), np.float32(n - 1)
    if transformation == "tf_crop_and_resize":
        start, end = region
        if scale == 1 and (start, end) != (0, 1):
            raise UnsupportedError("runtimes disagree on a crop that keeps its size")
        if m == 1:
            return np.full(1, _HALF * (start + end) * last)
        return start * last + i * (end - start) * last / np.float32(m - 1)
    if scale == 1 or (m == 1 and transformation in ("pytorch_half_pixel", "align_corners")):
        return i
    if transformation in ("half_pixel", "pytorch_half_pixel"):
        return (i + _HALF) / scale - _HALF
    if transformation == "half_pixel_symmetric":
        offset = np.float32(n / 2) * (np.float32(1) - np.float32(m) / (scale * np.float32(n)))
        return (offset + (i.astype(np.float64) + 0.5) / scale - 0.5).astype(np.float32)
    if transformation == "tf_half_pixel_for_nn":
        return (i + _HALF) / scale
    if transformation == "asymmetric":
        return i / scale
    if transformation == "align_corners":
        return i * last / np.float32(m - 1)
    raise UnsupportedError(f"its coordinate_transformation_mode is {transformation}")


def _nearest(positions: Any, nearest_mode: str, scale: Any) -> Any:
    exact = positions.astype(np.float64)
    return {
        "round_prefer_floor": np.ceil(exact - 0.5 - _TIE),
        "round_prefer_ceil": np.floor(exact + 0.5 + _TIE),
        "floor": np.floor(exact),
        "ceil": np.ceil(exact),
        "before_opset_11": np.ceil(exact) if scale < 1 else np.floor(exact),
    }[nearest_mode]


def _sample(x: Value, positions: dict[int, Any]) -> Value:
    """The executor resizes the last one or two axes of an image. Others are brought there."""
    if x.ndim in (3, 4) and min(positions) >= 2:
        sizes = [len(positions[a]) if a in positions else n for a, n in enumerate(x.shape)]
        spatial = [positions.get(a, np.arange(x.shape[a])) for a in range(2, x.ndim)]
        pairs = zip(spatial, x.shape[2:], strict=True)
        if all(np.array_equal(at, np.arange(len(at)) * n // len(at)) for at, n in pairs):
            return x.then("resize", sizes=tuple(sizes), mode="nearest")
        return x.then("resize", *(at.astype(np.float32) for at in spatial), sizes=tuple(sizes))
    if x.ndim == 4 and set(positions) <= {1, 2}:  # channels last, as from TensorFlow
        moved = {axis + 1: at for axis, at in positions.items()}
        return _sample(x.transpose((0, 3, 1, 2)), moved).transpose((0, 2, 3, 1))
    for axis, at in positions.items():
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        rows = x.reshape((math.prod(before), 1, x.shape[axis], math.prod(after)))
        x = _sample(rows, {2: at}).reshape((*before, len(at), *after))
    return x


def _extents(
    old: Sequence[int], scales: Any, sizes: list[int], policy: str
) -> tuple[list[int], Any]:
    """The new sizes of some axes, and their scales."""
    lengths = np.array(old, np.float32)
    if not sizes:
        return integers(lengths * scales), scales
    scales = np.array(sizes, np.float32) / lengths
    if policy == "stretch":
        return sizes, scales
    scales[:] = {"not_larger": scales.min(), "not_smaller": scales.max()}[policy]
    return integers((lengths * scales).astype(np.float64) + 0.5), scales


def resize(
    x: Value,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    antialias: int = 0,
    cubic_coeff_a: float = 0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
) -> Value:
    transformation = coordinate_transformation_mode
    if x.recorder.opset < 11:
        scales, transformation, nearest_mode = roi, "asymmetric", "before_opset_11"
    if mode not in ("nearest", "linear") or antialias:
        raise UnsupportedError("it is antialiased" if antialias else f"its mode is {mode}")
    chosen = positive_axes(axes or range(x.ndim), x.ndim)
    scales = np.asarray(() if scales is None else scales).astype(np.float32)
    if sorted((len(scales), len(integers(sizes)))) != [0, len(chosen)]:
        raise ValueError(f"it needs either {len(chosen)} scales or as many sizes")
    old = [x.shape[axis] for axis in chosen]
    new, scales = _extents(old, scales, integers(sizes), keep_aspect_ratio_policy)
    if min(old + new) <= 0:
        raise UnsupportedError("it has no pixels")
    crops = transformation == "tf_crop_and_resize"
    if new == old and not crops:
        return x
    regions = np.asarray(roi).astype(np.float32).reshape(2, -1).T if crops else [None] * len(old)

    positions = {}
    for axis, n, m, scale, region in zip(chosen, old, new, scales, regions, strict=True):
        at = _positions(transformation, n, m, scale, region)
        if crops and not (at.min() >= 0 and at.max() <= n - 1):
            raise UnsupportedError("it reaches beyond the image")
        at = np.clip(_nearest(at, nearest_mode, scale) if mode == "nearest" else at, 0, n - 1)
        if not np.array_equal(at, np.arange(n)):
            positions[axis] = at
    return _sample(x, positions) if positions else x


def upsample(x: Value, scales: Any, *, mode: str = "nearest") -> Value:
    return resize(x, scales, scales, mode=mode)
