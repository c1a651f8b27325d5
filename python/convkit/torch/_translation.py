"""ATen's operations, as steps of the executor.

Each function takes a Builder and then the operator's own arguments, in which a tensor is a Value,
or a Tensor if it is constant. It raises UnsupportedError for what the executor cannot do. One that
stands for an operator with several results gives those that it can.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from convkit._library import FORWARD, UnsupportedError
from convkit.torch import _ops, _resizing, _whole  # noqa: F401 (it defines operators)
from convkit.torch._building import Builder, Operand, Value
from convkit.torch._strides import dense_order, lies_as, strides_for

Data = Value | Tensor
Translation = Callable[..., Any]

STEPS: dict[Any, Translation] = {}  # by operator
VIEWS: dict[Any, Translation] = {operator.getitem: lambda _, parts, index: parts[index]}


def _translates(
    names: str, table: dict[Any, Translation] = STEPS
) -> Callable[[Translation], Translation]:
    """A name is that of an overload in ATen, or in another namespace."""

    def enter(function: Translation) -> Translation:
        for name in names.split():
            space, _, name = name.rpartition("::")
            packet, _, overload = name.partition(".")
            operators = getattr(getattr(torch.ops, space or "aten"), packet)
            table[getattr(operators, overload or "default")] = function
        return function

    return enter


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def _require_constant(*weights: Data | None) -> None:
    _require(not any(isinstance(w, Value) for w in weights), "its weights are new in each call")


# ---- Layers with weights ----


@_translates("convkit::conv")
def conv(b: Builder, x: Data, w: Data, bias: Data | None, _: object, *flat: Any) -> Value:
    _require_constant(w, bias)
    geometry, strategies, error_limit = _ops.layer_from(flat)
    fields = geometry._asdict() | {"strategy": strategies[FORWARD], "error_limit": error_limit}
    return b.add("conv_transpose" if fields.pop("transposed") else "conv", x, w, bias, **fields)


@_translates("convkit::linear")
def linear(b: Builder, x: Data, w: Data, bias: Data | None = None) -> Value:
    _require_constant(w)
    is_own = bias is None or (isinstance(bias, Tensor) and bias.shape == w.shape[:1])
    y = b.add("linear", x, w, bias if is_own else None, error_limit=b.linear_limit)
    return y if is_own else b.add("add", y, bias)


@_translates("mm")
def mm(b: Builder, x: Data, w: Any, bias: Data | None = None) -> Any:
    _require_constant(w)
    return linear(b, x, w.t(), bias)


@_translates("addmm")
def addmm(b: Builder, bias: Data, x: Data, w: Data, beta: float = 1, alpha: float = 1) -> Any:
    _require(beta == alpha == 1, "it scales its terms")
    return mm(b, x, w, bias)


LAYERS = set(STEPS)  # those above, without which no net is worth building


# ---- Arithmetic ----


def _sum_of(kind: str, b: Builder, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return b.add(kind, x, y if alpha == 1 else b.add("multiply", y, alpha))


def _step(kind: str, **fields: Any) -> Translation:
    return lambda b, *operands: b.add(kind, *operands, **fields)


_translates("add.Tensor add.Scalar")(partial(_sum_of, "add"))
_translates("sub.Tensor sub.Scalar")(partial(_sum_of, "subtract"))
_translates("mul.Tensor mul.Scalar")(_step("multiply"))
_translates("div.Tensor div.Scalar")(_step("divide"))
_translates("maximum")(_step("maximum"))
_translates("sqrt")(_step("square_root"))


@_translates("rsub.Tensor rsub.Scalar")
def rsub(b: Builder, x: Data, y: Operand, alpha: float = 1) -> Value:
    return _sum_of("subtract", b, y, x, alpha)


@_translates("neg")
def neg(b: Builder, x: Data) -> Value:
    return b.add("multiply", x, -1)


@_translates("abs")
def absolute(b: Builder, x: Data) -> Value:
    return b.add("add", b.add("maximum", x, neg(b, x)), 0)  # which turns -0 into 0


@_translates("addcmul")
def addcmul(b: Builder, x: Data, y: Data, z: Data, value: float = 1) -> Value:
    return _sum_of("add", b, x, b.add("multiply", y, z), value)


@_translates("minimum")
def minimum(b: Builder, x: Data, y: Data) -> Any:
    return neg(b, b.add("maximum", neg(b, x), neg(b, y)))


@_translates("pow.Tensor_Scalar")
def power(b: Builder, x: Data, exponent: float) -> Any:
    _require(abs(exponent) in (0.5, 1, 2, 3), f"the executor has no power of {exponent}")
    if exponent < 0:
        return b.add("divide", 1, power(b, x, -exponent))
    if exponent == 0.5:
        return b.add("square_root", x)
    return b.value(x) if exponent == 1 else b.add("multiply", power(b, x, exponent - 1), x)


_translates("reciprocal")(partial(power, exponent=-1))
_translates("rsqrt")(partial(power, exponent=-0.5))


# ---- Activations ----


@_translates("clamp clamp_min")
def clamp(b: Builder, x: Data, min: float | None = None, max: float | None = None) -> Value:
    low, high = -math.inf if min is None else min, math.inf if max is None else max
    _require(low < high, "its bounds are not in order")
    return b.add("clamp", x, min=low, max=high)


_translates("relu")(partial(clamp, min=0))
_translates("clamp_max")(lambda b, x, max: clamp(b, x, None, max))
_translates("hardtanh")(lambda b, x, min=-1, max=1: clamp(b, x, min, max))
_translates("silu")(_step("activate", activation="silu"))
_translates("sigmoid")(_step("activate", activation="sigmoid"))
_translates("tanh")(_step("activate", activation="tanh"))
_translates("hardswish")(_step("activate", activation="hard_swish"))
_translates("hardsigmoid")(_step("activate", activation="hard_sigmoid"))
_translates("_prelu_kernel")(_step("activate", activation="prelu"))


@_translates("gelu")
def gelu(b: Builder, x: Data, approximate: str = "none") -> Value:
    return b.add("activate", x, activation="gelu" if approximate == "none" else "gelu_tanh")


@_translates("leaky_relu")
def leaky_relu(b: Builder, x: Data, negative_slope: float = 0.01) -> Value:
    return b.add("activate", x, activation="leaky_relu", negative_slope=negative_slope)


@_translates("glu")
def glu(b: Builder, x: Data, dim: int = -1) -> Value:
    first, second = split(b, x, x.shape[dim] // 2, dim)
    return b.add("multiply", first, b.add("activate", second, activation="sigmoid"))


# ---- Reductions ----


def _reduce(
    kind: str,
    b: Builder,
    x: Data,
    dim: Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: object = None,
) -> Any:
    shape = x.shape
    _require(shape, "its operand has no axes")
    axes = sorted(axis % len(shape) for axis in dim or range(len(shape)))
    y = b.add(kind, x, axes=axes)
    return y if keepdim else reshape(b, y, [n for axis, n in enumerate(shape) if axis not in axes])


mean = _translates("mean mean.dim")(partial(_reduce, "mean"))
total = _translates("sum sum.dim_IntList")(partial(_reduce, "sum"))
largest = _translates("amax max")(partial(_reduce, "largest"))
_translates("max.dim")(lambda b, x, dim, keepdim=False: [largest(b, x, [dim], keepdim)])


@_translates("linalg_vector_norm")
def vector_norm(b: Builder, x: Data, order: float = 2, *axes: Any, dtype: object = None) -> Value:
    _require(order == 2, "the executor has only the Euclidean norm")
    return b.add("square_root", total(b, power(b, x, 2), *axes))


@_translates("var_mean.correction")
def moments(
    b: Builder, x: Data, dim: Any = None, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    centre = mean(b, x, dim, True)
    squares = total(b, power(b, b.add("subtract", x, centre), 2), dim, keepdim)
    freedom = math.prod(x.shape) / math.prod(centre.shape) - (
        1 if correction is None else correction
    )
    return [b.add("divide", squares, max(freedom, 0)), reshape(b, centre, squares.shape)]


variance = _translates("var.correction")(lambda *args, **kwargs: moments(*args, **kwargs)[0])
_translates("std.correction")(lambda b, *args, **kw: b.add("square_root", variance(b, *args, **kw)))


# ---- Norms ----


@_translates("_native_batch_norm_legit_no_training")
def batch_norm(b: Builder, x: Data, *others: Any) -> list[Value]:
    *vectors, _momentum, epsilon = others
    _require_constant(*vectors)
    return [b.add("batch_norm", x, *vectors, epsilon=epsilon)]


@_translates("native_group_norm")
def group_norm(b: Builder, x: Data, scale: Data, shift: Data, *others: Any) -> list[Value]:
    *_sizes, groups, epsilon = others
    _require_constant(scale, shift)
    return [b.add("group_norm", x, scale, shift, groups=groups, epsilon=epsilon)]


@_translates("convkit::instance_norm")
def instance_norm(b: Builder, x: Data, mean: Data, variance: Data, *others: Any) -> Any:
    scale, shift, use_input_stats, momentum, epsilon = others
    if use_input_stats:
        return group_norm(b, x, scale, shift, x.shape[1], epsilon)[0]
    return batch_norm(b, x, scale, shift, mean, variance, momentum, epsilon)[0]


@_translates("native_layer_norm")
def layer_norm(
    b: Builder, x: Data, sizes: Sequence[int], scale: Data, shift: Data, epsilon: float
) -> list[Value]:
    _require_constant(scale, shift)
    return [b.add("layer_norm", x, scale, shift, axis=-len(sizes), epsilon=epsilon)]


_translates("_softmax")(lambda b, x, dim, _: b.add("softmax", x, axis=dim))


# ---- Pooling ----


def _pool(kind: str, b: Builder, x: Data, **fields: Any) -> Any:
    """Of the last two axes. PyTorch also takes an image without a batch, as its 1-D pools do."""
    fields["stride"] = fields["stride"] or fields["kernel"]
    fields = {name: (v * 2)[:2] if isinstance(v, list) else v for name, v in fields.items()}
    fields["pad_after"] = fields["pad_before"]
    if len(x.shape) == 3:
        return select(b, b.add(kind, unsqueeze(b, x, 0), **fields), 0, 0)
    return b.add(kind, x, **fields)


@_translates("max_pool2d_with_indices")
def max_pool(
    b: Builder,
    x: Data,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> list[Value]:
    window = {"kernel": [*kernel], "stride": [*stride], "pad_before": [*padding]}
    return [_pool("max_pool", b, x, **window, dilation=[*dilation], rounds_up=ceil_mode)]


@_translates("avg_pool2d")
def average_pool(
    b: Builder,
    x: Data,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Any:
    _require(divisor is None, "it has a divisor of its own")
    window = {"kernel": [*kernel], "stride": [*stride], "pad_before": [*padding]}
    return _pool(
        "average_pool", b, x, **window, rounds_up=ceil_mode, counts_padding=count_include_pad
    )


_MOST_UNEVEN_WINDOWS = 32  # along an axis, where each takes steps of its own


def _adaptive_pool(pool: str, reduction: str, b: Builder, x: Data, sizes: Sequence[int]) -> Any:
    """Of m windows on n pixels, window i spans from i n / m to (i + 1) n / m, rounded outwards."""
    axes = [*zip((-2, -1), x.shape[-2:], sizes, strict=True)]
    if all(n % m == 0 for _, n, m in axes):
        window = [n // m for _, n, m in axes]
        if max(window) == 1:
            return b.value(x)
        return _pool(pool, b, x, kernel=window, stride=window, pad_before=[0])
    _require(max(sizes) <= _MOST_UNEVEN_WINDOWS, "it has many windows, of uneven sizes")
    for axis, n, m in axes:
        windows = [narrow(b, x, axis, i * n // m, -(-(i + 1) * n // m)) for i in range(m)]
        x = cat(b, [b.add(reduction, window, axes=[axis]) for window in windows], axis)
    return x


_translates("_adaptive_avg_pool2d")(partial(_adaptive_pool, "average_pool", "mean"))
_translates("adaptive_max_pool2d")(lambda *args: [_adaptive_pool("max_pool", "largest", *args)])


# ---- Moving pixels ----

_BORDERS = {"constant": "fill", "reflect": "reflect", "replicate": "repeat", "circular": "wrap"}


@_translates("convkit::pad")
def pad(b: Builder, x: Data, pads: Sequence[int], mode: str, fill: float | None) -> Value:
    """`pads` has a pair for each of the last axes, from the innermost. A negative one crops."""
    _require(mode != "circular" or min(pads) >= 0, "it both wraps and crops")
    pads = [*pads, *[0] * (2 * len(x.shape) - len(pads))]
    before, after = pads[-2::-2], pads[::-2]
    y = b.value(x)
    if max(pads) > 0:
        ends = {"pad_before": before, "pad_after": after}
        ends = {name: [max(n, 0) for n in sizes] for name, sizes in ends.items()}
        y = b.add("pad", y, mode=_BORDERS[mode], fill=fill or 0, **ends)
    for axis, (first, last) in enumerate(zip(before, after, strict=True)):
        if min(first, last) < 0:
            y = narrow(b, y, axis, max(-first, 0), last if last < 0 else None)
    return y


_translates("constant_pad_nd")(lambda b, x, pads, fill=0: pad(b, x, pads, "constant", fill))
_translates("convkit::interpolate")(_resizing.resize)


@_translates("pixel_shuffle")
def pixel_shuffle(b: Builder, x: Data, factor: int) -> Value:
    _require(len(x.shape) == 4, "its operand is no batch of images")
    return b.add("pixel_shuffle", x, factor=factor)


@_translates("pixel_unshuffle")
def pixel_unshuffle(b: Builder, x: Data, factor: int) -> Any:
    *batch, channels, height, width = x.shape
    height, width = height // factor, width // factor
    blocks = reshape(b, x, [-1, channels, height, factor, width, factor])
    planes = b.transposed(blocks, [0, 1, 3, 5, 2, 4])
    return reshape(b, planes, [*batch, -1, height, width])


@_translates("channel_shuffle")
def channel_shuffle(b: Builder, x: Data, groups: int) -> Any:
    grouped = reshape(b, x, [x.shape[0], groups, -1, *x.shape[2:]])
    return reshape(b, transpose(b, grouped, 1, 2), x.shape)


@_translates("cat")
def cat(b: Builder, parts: Sequence[Data], dim: int = 0) -> Value:
    return b.add("concat", *parts, axis=dim)


@_translates("stack")
def stack(b: Builder, parts: Sequence[Data], dim: int = 0) -> Any:
    return cat(b, [unsqueeze(b, part, dim) for part in parts], dim)


@_translates("clone _to_copy")
@_translates("alias detach", VIEWS)
def same(b: Builder, x: Data, **_layout: object) -> Value:
    return b.value(x)


# ---- Writing to a part of a tensor, as a functional graph has it ----


@_translates("copy")
def overwrite(b: Builder, x: Data, source: Operand, non_blocking: bool = False) -> Value:
    return b.add("expand", source, sizes=x.shape)


_translates("zeros_like")(lambda b, x, **_: overwrite(b, x, 0))
_translates("ones_like")(lambda b, x, **_: overwrite(b, x, 1))
_translates("fill.Scalar fill.Tensor full_like")(lambda b, x, number, **_: overwrite(b, x, number))
_translates("new_zeros")(lambda b, x, sizes, **_: b.add("expand", 0, sizes=sizes))


@_translates("slice_scatter")
def replace(
    b: Builder,
    x: Data,
    part: Data,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Any:
    _require(step == 1, "it writes to scattered elements")
    taken = range(x.shape[dim])[start:end]
    before = [narrow(b, x, dim, 0, taken.start)] if taken.start > 0 else []
    after = [narrow(b, x, dim, taken.stop)] if taken.stop < x.shape[dim] else []
    return cat(b, [*before, part, *after], dim) if before or after else b.value(part)


@_translates("select_scatter")
def replace_one(b: Builder, x: Data, part: Data, dim: int, index: int) -> Any:
    return replace(b, x, unsqueeze(b, part, dim), dim, index, index + 1 or None)


# ---- Views ----


@_translates("view _unsafe_view", VIEWS)
def reshape(b: Builder, x: Data, sizes: Sequence[int]) -> Value:
    return b.add("reshape", x, sizes=sizes)


@_translates("as_strided", VIEWS)
def restride(b: Builder, x: Data, sizes: Sequence[int], strides: Any, offset: Any = None) -> Value:
    """Pooling to one pixel thus marks its result as having the channels last."""
    shape, order = x.shape, dense_order(getattr(x, "example", None))
    is_same = order and tuple(sizes) == shape and lies_as(shape, strides, strides_for(shape, order))
    _require(is_same and offset is None, "it reads memory by strides of its own")
    return b.value(x)


@_translates("unsqueeze", VIEWS)
def unsqueeze(b: Builder, x: Data, dim: int) -> Any:
    sizes = [*x.shape]
    sizes.insert(dim % (len(sizes) + 1), 1)
    return reshape(b, x, sizes)


@_translates("squeeze squeeze.dim squeeze.dims", VIEWS)
def squeeze(b: Builder, x: Data, dim: int | Sequence[int] | None = None) -> Any:
    shape = x.shape
    dims = range(len(shape)) if dim is None else [dim] if isinstance(dim, int) else dim
    axes = {axis % max(len(shape), 1) for axis in dims}
    return reshape(b, x, [n for axis, n in enumerate(shape) if n != 1 or axis not in axes])


@_translates("permute", VIEWS)
def permute(b: Builder, x: Data, dims: Sequence[int]) -> Value:
    return b.transposed(x, [axis % len(dims) for axis in dims])


@_translates("transpose.int t", VIEWS)
def transpose(b: Builder, x: Data, first: int = 0, second: int = -1) -> Value:
    axes = [*range(len(x.shape))]
    if axes:
        axes[first], axes[second] = axes[second], axes[first]
    return b.transposed(x, axes)


@_translates("expand", VIEWS)
def expand(b: Builder, x: Data, sizes: Sequence[int], implicit: bool = False) -> Value:
    shape = (1,) * (len(sizes) - len(x.shape)) + x.shape
    sizes = [old if new == -1 else new for old, new in zip(shape, sizes, strict=True)]
    return b.add("expand", x, sizes=sizes)


@_translates("slice.Tensor", VIEWS)
def narrow(
    b: Builder,
    x: Data,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    taken = range(x.shape[dim])[start:end:step]
    _require(taken, "its result is empty")
    return b.add("slice", x, axis=dim, begin=taken.start, count=len(taken), every=step)


@_translates("select.int", VIEWS)
def select(b: Builder, x: Data, dim: int, index: int) -> Any:
    size = x.shape[dim]
    _require(-size <= index < size, "its index is out of range")
    return squeeze(b, narrow(b, x, dim, index, index + 1 or None), dim)


@_translates("split.Tensor split_with_sizes", VIEWS)
def split(b: Builder, x: Data, sizes: int | Sequence[int], dim: int = 0) -> list[Value]:
    sizes = [sizes] * math.ceil(x.shape[dim] / sizes) if isinstance(sizes, int) else sizes
    return [narrow(b, x, dim, sum(sizes[:i]), sum(sizes[: i + 1])) for i in range(len(sizes))]


@_translates("unbind.int", VIEWS)
def unbind(b: Builder, x: Data, dim: int = 0) -> list[Value]:
    return [select(b, x, dim, index) for index in range(x.shape[dim])]
