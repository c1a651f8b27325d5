"""Convolution and its gradients in one call each. Plan explains the arguments, and saves packing
the weights again when a layer runs many times."""

from collections.abc import Sequence

from convkit._arrays import Array, checked
from convkit._kept import plan_for
from convkit._plan import Bounds, Padding, Sizes


def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    residual: Array | None = None,
    clamp: Bounds = (None, None),
    strategy: str | None = None,
    threads: int = 0,
    isa: str | None = None,
    out: Array | None = None,
    error_limit: float | None = None,
) -> Array:
    """clamp(conv(x, w) + bias + residual), for x of [batch, size..., in] and w of
    [out, kernel..., in / groups]."""
    plan = plan_for(
        checked("x", x).shape, checked("w", w).shape, "forward", stride, padding, dilation, groups,
        False, 0, clamp, strategy, threads, isa, error_limit,
    )  # fmt: skip
    return plan._forward(x, residual, out, w, bias)


def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    residual: Array | None = None,
    clamp: Bounds = (None, None),
    strategy: str | None = None,
    threads: int = 0,
    isa: str | None = None,
    out: Array | None = None,
    error_limit: float | None = None,
) -> Array:
    """The same for a transposed convolution, with w of [in, kernel..., out / groups]."""
    plan = plan_for(
        checked("x", x).shape, checked("w", w).shape, "forward", stride, padding, dilation, groups,
        True, output_padding, clamp, strategy, threads, isa, error_limit,
    )  # fmt: skip
    return plan._forward(x, residual, out, w, bias)


def conv_backward_data(
    dy: Array,
    w: Array,
    x_shape: Sequence[int],
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: Sizes = 0,
    strategy: str | None = None,
    threads: int = 0,
    isa: str | None = None,
    out: Array | None = None,
    error_limit: float | None = None,
) -> Array:
    """dx, the gradient of the input, from dy, that of the output."""
    plan = plan_for(
        x_shape, checked("w", w).shape, "backward-data", stride, padding, dilation, groups,
        transposed, output_padding, (None, None), strategy, threads, isa, error_limit,
    )  # fmt: skip
    return plan._backward_data(dy, out, w)


def conv_backward_weights(
    x: Array,
    dy: Array,
    w_shape: Sequence[int],
    *,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: Sizes = 0,
    strategy: str | None = None,
    threads: int = 0,
    isa: str | None = None,
    error_limit: float | None = None,
) -> tuple[Array, Array]:
    """dw and dbias, the gradients of the weights and the bias."""
    plan = plan_for(
        checked("x", x).shape, w_shape, "backward-weights", stride, padding, dilation, groups,
        transposed, output_padding, (None, None), strategy, threads, isa, error_limit,
    )  # fmt: skip
    return plan.backward_weights(x, dy)
