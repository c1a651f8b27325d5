"""Plans, on NumPy arrays."""

import ctypes
import os
import threading
from collections.abc import Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from convkit import _library
from convkit._arrays import FLOAT32, Array, address, dense, output
from convkit._layer import NO_CLAMP, Axes, Clamp, Geometry, describe, output_size, per_axis
from convkit._library import (
    ACTIVATIONS,
    BACKWARD_DATA,
    BACKWARD_WEIGHTS,
    FORWARD,
    PASSES,
    Handle,
    InvalidError,
    check,
    enumerator,
    int64,
    library,
)

Sizes = int | Sequence[int]
Padding = Literal["valid", "same", "same-lower"] | int | Sequence[int | tuple[int, int]]
Bounds = tuple[float | None, float | None]

_PADDING_MODES = ("valid", "same", "same-lower")  # in the order of cvk_padding


def _channels_first(name: str, shape: Sequence[int]) -> Axes:
    if not isinstance(shape, Sequence) and np.ndim(shape) != 1:
        given = "ndarray" if isinstance(shape, np.ndarray) else repr(shape)
        raise TypeError(f"{name}_shape must be a sequence of integers, not {given}")
    if not 3 <= len(shape) <= 5:
        raise InvalidError(f"{name} has the shape {tuple(shape)}; it needs 3, 4 or 5 dimensions")
    sizes = per_axis(f"the shape of {name}", shape, len(shape))
    return (sizes[0], sizes[-1], *sizes[1:-1])


def _pads(padding: Padding, rank: int) -> tuple[Axes, Axes]:
    if isinstance(padding, str):
        if padding not in _PADDING_MODES:
            raise InvalidError(f"padding ({padding!r}) must be a size or one of {_PADDING_MODES}")
        return (0,) * rank, (0,) * rank
    entries: Any = padding if isinstance(padding, Sequence | np.ndarray) else [padding]
    for entry in entries:
        if np.size(entry) > 2:
            raise InvalidError(f"padding {entry} must be a size, or a pair of (before, after)")
    pairs = [per_axis("padding", entry, 2) for entry in entries]
    before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    return per_axis("padding", before, rank), per_axis("padding", after, rank)


def _channels_last(shape: Axes) -> Axes:
    return (shape[0], *shape[2:], shape[1])


def _clamp(bounds: Bounds) -> Clamp:
    try:
        pairs = zip(bounds, NO_CLAMP, strict=True)
        low, high = (unbounded if bound is None else float(bound) for bound, unbounded in pairs)
    except (TypeError, ValueError):
        raise TypeError(f"clamp must be a pair, each a number or None, not {bounds!r}") from None
    return low, high


class Plan:
    """One pass of one layer, with its strategy chosen and its weights packed once.

    `stride`, `dilation` and `output_padding` are one integer, or one for each axis. So is
    `padding`, whose entries may also be pairs of (before, after); or it is "valid", "same" or
    "same-lower", as in ONNX. A transposed layer's weights are [in, kernel..., out / groups].

    The forward pass gives activation(clamp(conv(x) + bias + residual)), or with `residual_last`
    activation(clamp(conv(x) + bias)) + residual. clamp=(0, None) is ReLU. `activation` is None,
    "silu", "gelu", "gelu_tanh", "hard_swish", "hard_sigmoid", "sigmoid", "tanh", "leaky_relu",
    which takes `negative_slope`, or "prelu", which needs set_slopes.

    `strategy` and `isa` are names from strategies() and isas(); one that cannot do the job raises
    UnsupportedError. Otherwise the choice is that of the `tuning` file, or is timed for up to
    `measure_seconds`, or comes from a cost model, which counts packing if `training` is set.
    threads=0 follows OpenMP, within a container's CPU quota.

    `error_limit` is the error that the result may have, in relative L2 norm; None and 0 stand for
    1e-5. With 1e-3 the plan multiplies in 16-bit integers where that is faster.

    Many threads may run a plan at once, but none while its weights are being set.
    """

    def __init__(
        self,
        x_shape: Sequence[int],
        w_shape: Sequence[int],
        for_pass: Literal["forward", "backward-data", "backward-weights"] = "forward",
        *,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: Sizes = 0,
        clamp: Bounds = (None, None),
        strategy: str | None = None,
        threads: int = 0,
        isa: str | None = None,
        training: bool = False,
        measure_seconds: float = 0,
        tuning: str | os.PathLike[str] | None = None,
        error_limit: float | None = None,
        activation: str | None = None,
        negative_slope: float = 0.01,
        residual_last: bool = False,
    ) -> None:
        if for_pass not in PASSES:
            raise InvalidError(f"for_pass ({for_pass!r}) must be one of {PASSES}")
        x, w = _channels_first("x", x_shape), _channels_first("w", w_shape)
        rank = len(w) - 2
        geometry = Geometry(
            per_axis("stride", stride, rank),
            *_pads(padding, rank),
            per_axis("dilation", dilation, rank),
            bool(transposed),
            per_axis("output_padding", output_padding, rank),
            int64("groups", groups),
        )
        desc = describe(x, w, geometry, _clamp(clamp))
        desc.activation = enumerator("activation", activation, ACTIVATIONS)
        desc.negative_slope = negative_slope if activation == "leaky_relu" else 0
        desc.residual_last = bool(residual_last)
        if isinstance(padding, str):
            check(library.cvk_conv_set_padding(ctypes.byref(desc), _PADDING_MODES.index(padding)))
        self._x_shape, self._w_shape = _channels_last(x), _channels_last(w)
        self._y_shape = (desc.batch, *output_size(desc), desc.out_channels)
        self._pass = PASSES.index(for_pass)
        self._setting_weights = threading.Lock()
        options = _library.options(
            strategy, threads, isa, error_limit,
            training=bool(training), measure_seconds=measure_seconds,
        )  # fmt: skip
        loaded = None if tuning is None else _library.Tuning(tuning)
        options.tuning = loaded and loaded.address
        self._handle = Handle.create(desc, self._pass, options)

    @property
    def x_shape(self) -> Axes:
        return self._x_shape

    @property
    def w_shape(self) -> Axes:
        return self._w_shape

    @property
    def y_shape(self) -> Axes:
        return self._y_shape

    @property
    def strategy(self) -> str:
        """The name of the strategy that runs."""
        return str(library.cvk_plan_strategy(self._handle.address).decode())

    @property
    def arithmetic(self) -> str:
        """How it multiplies: "fp32", unless error_limit allows a faster way, such as "int16"."""
        return self._handle.arithmetic

    def explain(self) -> str:
        """What the plan chose, and why each other candidate lost."""
        size = library.cvk_plan_explain(self._handle.address, None, 0) + 1
        text = ctypes.create_string_buffer(size)
        library.cvk_plan_explain(self._handle.address, text, size)
        return text.value.decode()

    def set_weights(self, w: Array, bias: Array | None = None) -> None:
        """Packs a copy of the weights. Call it again whenever they change."""
        self._expect("set_weights", FORWARD, BACKWARD_DATA)
        w = dense("w", w, self.w_shape)
        bias = None if bias is None else dense("bias", bias, self.y_shape[-1:])
        with self._setting_weights:
            check(library.cvk_plan_set_weights(self._handle.address, address(w), address(bias)))

    def set_slopes(self, slopes: Array) -> None:
        """Gives activation="prelu" a copy of its slopes, one for each output channel."""
        slopes = dense("slopes", slopes, self.y_shape[-1:])
        with self._setting_weights:
            check(library.cvk_plan_set_slopes(self._handle.address, address(slopes)))

    def forward(
        self, x: Array, *, residual: Array | None = None, out: Array | None = None
    ) -> Array:
        """Returns y. `out` may be the residual itself, unless that is added last."""
        self._expect("forward", FORWARD)
        return self._forward(x, residual, out, None, None)

    def backward_data(self, dy: Array, *, out: Array | None = None) -> Array:
        """Returns dx. The clamp and the activation are no part of either gradient."""
        self._expect("backward_data", BACKWARD_DATA)
        return self._backward_data(dy, out, None)

    def backward_weights(self, x: Array, dy: Array) -> tuple[Array, Array]:
        """Returns dw and dbias."""
        self._expect("backward_weights", BACKWARD_WEIGHTS)
        x, dy = dense("x", x, self.x_shape), dense("dy", dy, self.y_shape)
        dw, dbias = np.empty(self.w_shape, np.float32), np.empty(self.y_shape[-1], np.float32)
        self._run(x, dy, dw, dbias, None)
        return dw, dbias

    def _forward(
        self,
        x: Array,
        residual: Array | None,
        out: Array | None,
        w: Array | None,
        bias: Array | None,
    ) -> Array:
        """Weights that are given are packed for this call alone, before anything is written."""
        x, y_shape = dense("x", x, self._x_shape), self._y_shape
        w = None if w is None else dense("w", w)
        bias = None if bias is None else dense("bias", bias, y_shape[-1:])
        residual = None if residual is None else dense("residual", residual, y_shape)
        if out is None:
            y = np.empty(y_shape, FLOAT32)
        else:
            in_place = (
                isinstance(out, np.ndarray)
                and residual is not None
                and residual.ctypes.data == out.ctypes.data
            )
            y = output(out, y_shape, x=x, residual=None if in_place else residual)
        self._run(x, w, y, bias, residual)
        return y

    def _backward_data(self, dy: Array, out: Array | None, w: Array | None) -> Array:
        dy = dense("dy", dy, self._y_shape)
        dx = output(out, self._x_shape, dy=dy)
        self._run(dy, None if w is None else dense("w", w), dx, None, None)
        return dx

    def _expect(self, method: str, *passes: int) -> None:
        if self._pass not in passes:
            needed = " or ".join(repr(PASSES[which]) for which in passes)
            raise InvalidError(f"{method} needs for_pass={needed}, not {PASSES[self._pass]!r}")

    def _run(self, *arrays: Array | None) -> None:
        check(library.cvk_python_run(self._handle.address, 0, *map(address, arrays)))

    def __reduce__(self) -> NoReturn:
        self._handle.__reduce__()  # even a shallow copy, whose weights would be this plan's

    def __repr__(self) -> str:
        shapes = f"x {self.x_shape}, w {self.w_shape}, y {self.y_shape}"
        return f"<convkit.Plan {PASSES[self._pass]} by {self._handle.choice}: {shapes}>"
