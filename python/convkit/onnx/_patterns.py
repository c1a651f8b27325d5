"""Single steps that exporters write as several: activations, norms and pixel shuffles.

Each function looks back from a new value, and gives a simpler one that equals it, or None.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convkit._library import UnsupportedError
from convkit.onnx._values import ERF, Value, scalar

# ---- Activations ----
#
# GELU has dozens of spellings, with the factors in any order. So a chain of steps on one tensor is
# known by what it does to some numbers: every tenth where the curves bend, and powers beyond.

_POWERS = 10.0 ** np.arange(1, 39)
_PROBES = np.concatenate([np.linspace(-8, 8, 161), _POWERS, -_POWERS])
_LONGEST_CHAIN = 9  # as for GELU by tanh, with its cube as two products

_erf = np.vectorize(math.erf)
_CUBIC = math.sqrt(2 / math.pi) * (_PROBES + 0.044715 * _PROBES**3)
_CURVES = {
    "gelu": _PROBES * (1 + _erf(_PROBES / math.sqrt(2))) / 2,
    "gelu_tanh": _PROBES * (1 + np.tanh(_CUBIC)) / 2,
    "hard_swish": _PROBES * np.clip(_PROBES / 6 + 0.5, 0, 1),
    "hard_sigmoid": np.clip(_PROBES / 6 + 0.5, 0, 1),
}
_POINTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "clamp": lambda x, min, max: np.clip(x, min, max),
    "activate": lambda x, activation: (
        np.tanh(x) if activation == "tanh" else np.clip(x / 6 + 0.5, 0, 1)
    ),
    ERF: _erf,
}


def _is_pointwise(value: Value) -> bool:
    activation = value.fields.get("activation", "tanh")
    return value.kind in _POINTWISE and activation in ("tanh", "hard_sigmoid")


def _curve(value: Value, x: Value, depth: int = _LONGEST_CHAIN) -> Any:
    """What the value is where x is the probes; None if it depends on anything else."""
    if value is x:
        return _PROBES
    if depth == 0 or not _is_pointwise(value):
        return scalar(value)
    operands = []
    for each in value.inputs:
        operands.append(_curve(each, x, depth - 1))
        if operands[-1] is None:
            return None
    return _POINTWISE[value.kind](*operands, **value.fields)


def _activation(value: Value) -> Value | None:
    chain, level = {}, [value]
    for _ in range(_LONGEST_CHAIN):
        level = [*{each: 0 for step in level if _is_pointwise(step) for each in step.inputs}]
        chain.update(dict.fromkeys(level))
    if not any(step.kind in (ERF, "clamp", "activate") for step in (value, *chain)):
        return None
    with np.errstate(all="ignore"):
        for x in chain:
            curve = _curve(value, x) if x.shape == value.shape else None
            for activation, wanted in _CURVES.items() if curve is not None else ():
                if np.all(np.abs(curve - wanted) <= 3e-7 * np.maximum(1, np.abs(wanted))):
                    return x.activate(activation)
    return None


# ---- Norms ----


@dataclass(frozen=True)
class Norm:
    """A layer norm over some axes; or, with groups, a group norm, whose `axes` are (1,).

    The scale and the shift have x's rank, and vary only along the axes.
    """

    x: Value
    axes: tuple[int, ...]
    epsilon: float
    groups: int = 0
    scale: Any = None
    shift: Any = None

    def value(self) -> Value:
        x, axes = self.x, self.axes
        sizes = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
        affine = [
            None if each is None else np.broadcast_to(each, sizes).reshape([sizes[a] for a in axes])
            for each in (self.scale, self.shift)
        ]
        if self.groups:
            y = x.then("group_norm", *affine, groups=self.groups, epsilon=self.epsilon)
        else:
            order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
            y = x.transpose(order).then(
                "layer_norm", *affine, axis=x.ndim - len(axes), epsilon=self.epsilon
            )
            y = y.transpose([order.index(axis) for axis in range(x.ndim)])
        y.norm = self
        return y


def _either_way(value: Value) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    a, b = value.inputs
    return (a, b), (b, a)


def _affine_norm(value: Value) -> Value | None:
    """A norm times a constant, or plus one."""
    for y, constant in _either_way(value):
        norm: Norm | None = y.norm
        if norm is None or constant.kind != "constant" or value.shape != y.shape:
            continue
        c = np.asarray(constant).reshape((1,) * (y.ndim - constant.ndim) + constant.shape)
        varies = {axis for axis, size in enumerate(c.shape) if size != 1}
        if not varies.issubset(norm.axes) or not np.isfinite(c).all():
            continue
        if value.kind == "add":
            return replace(norm, shift=c if norm.shift is None else norm.shift + c).value()
        scale = c if norm.scale is None else norm.scale * c
        return replace(
            norm, scale=scale, shift=None if norm.shift is None else norm.shift * c
        ).value()
    return None


def _centred(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    """x and the axes, if it is x - mean(x)."""
    if value.kind != "subtract":
        return None
    x, mean = value.inputs
    return (x, mean.fields["axes"]) if mean.kind == "mean" and mean.inputs[0] is x else None


def _layer_norm_of(difference: Value, deviation: Value) -> Value | None:
    """(x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon)"""
    centred = _centred(difference)
    if not centred or deviation.kind != "square_root" or deviation.inputs[0].kind != "add":
        return None
    for variance, constant in _either_way(deviation.inputs[0]):
        epsilon = scalar(constant)
        if epsilon is None or variance.kind != "mean" or variance.fields["axes"] != centred[1]:
            continue
        square = variance.inputs[0]
        is_square = square.kind == "multiply" and all(_centred(i) == centred for i in square.inputs)
        if is_square and epsilon >= 0:
            return Norm(*centred, epsilon).value()
    return None


def _layer_norm(value: Value) -> Value | None:
    if value.kind == "divide":
        return _layer_norm_of(*value.inputs)
    for difference, factor in _either_way(value):
        if factor.kind == "divide" and scalar(factor.inputs[0]) == 1:
            return _layer_norm_of(difference, factor.inputs[1])
    return None


def _group_norm(value: Value) -> Value | None:
    """An instance norm of [batch, groups, the rest], reshaped to the channels again."""
    norm: Norm | None = value.inputs[0].norm
    if not norm or norm.groups != norm.x.shape[1] or value.ndim < 3:
        return None
    if value.shape[0] != norm.x.shape[0] or value.shape[1] % norm.groups:
        return None
    scale, shift = (
        None
        if each is None
        else np.broadcast_to(each.reshape(-1), norm.groups)
        .repeat(value.shape[1] // norm.groups)
        .reshape(1, -1, *[1] * (value.ndim - 2))
        for each in (norm.scale, norm.shift)
    )
    return replace(norm, x=norm.x.reshape(value.shape), scale=scale, shift=shift).value()


def _pixel_shuffle(value: Value) -> Value | None:
    """[n, c, r, r, h, w], transposed to [n, c, h, r, w, r] and reshaped to [n, c, h r, w r]."""
    turned = value.inputs[0]
    if turned.kind != "transpose" or turned.fields["axes"] != (0, 1, 4, 2, 5, 3):
        return None
    x: Value = turned.inputs[0]
    n, c, r, across, h, w = x.shape
    if r != across or value.shape != (n, c, h * r, w * r):
        return None
    return x.reshape((n, c * r * r, h, w)).then("pixel_shuffle", factor=r)


_ENDING_IN: dict[str, list[Callable[[Value], Value | None]]] = {
    "add": [_affine_norm],
    "multiply": [_affine_norm, _layer_norm, _activation],
    "divide": [_layer_norm, _activation],
    "reshape": [_group_norm, _pixel_shuffle],
}


def simplest(value: Value) -> Value:
    try:
        found = (pattern(value) for pattern in _ENDING_IN.get(value.kind, ()))
        return next((each for each in found if each and each.shape == value.shape), value)
    except UnsupportedError:  # The single step has limits that the several have not.
        return value
