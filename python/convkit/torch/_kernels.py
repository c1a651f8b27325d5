"""The three passes, on float32 tensors in the CPU's memory. Autograd does not see them.

All that follows from the shapes and strides is worked out once, as a Job. No job holds weights,
so each call packs those that it is given.
"""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from convkit._layer import Axes, describe, output_size
from convkit._library import (
    BACKWARD_DATA,
    BACKWARD_WEIGHTS,
    FORWARD,
    PLANAR_FIRST,
    PLANAR_RESULT,
    PLANAR_SECOND,
    Handle,
    InvalidError,
    fail,
    library,
)
from convkit.torch._arguments import Layer
from convkit.torch._strides import (
    Layouts,
    address_of,
    dense_strides,
    lies_as,
    pixel_stride,
    pytorchs_layouts,
    with_channels_last,
)
from convkit.torch._threads import on_torch_threads

Operand = tuple[Axes, Axes]  # a shape and its strides

# The two operands and the result of each pass, as in python/native/native.h.
_ROLES = {FORWARD: "xwy", BACKWARD_DATA: "ywx", BACKWARD_WEIGHTS: "xyw"}
_run, _run_both = library.cvk_python_run, library.cvk_python_run_gradients


class Job(NamedTuple):
    plan: Handle
    planar: int  # the tensors whose layout the native call converts
    scattered: int  # the operands that must be gathered before it
    shape: Axes  # of the result
    strides: Axes
    layouts: Layouts  # of the result, and of a forward pass's gradients


def plan_job(
    which: int,
    first: Operand,
    second: Operand,
    result: Axes,
    layer: Layer,
    channels_last: bool | None,
    threads: int,
) -> Job:
    """The forward pass finds its own `result`; channels_last=None gives it PyTorch's layout."""
    roles = _ROLES[which]
    shapes = dict(zip(roles, (first[0], second[0], result), strict=True))
    desc = describe(shapes["x"], shapes["w"], layer.geometry)
    y = (desc.batch, desc.out_channels, *output_size(desc))
    if which == FORWARD:
        result = y
    elif shapes["y"] != y:
        raise InvalidError(f"the output's gradient has the shape {tuple(shapes['y'])}, not {y}")

    planar = scattered = 0
    for role, flag, (shape, strides) in (
        (roles[0], PLANAR_FIRST, first),
        (roles[1], PLANAR_SECOND, second),
    ):
        pixel = pixel_stride(shape, strides)
        if pixel == shape[1] or 0 in shape:
            continue
        if lies_as(shape, strides, dense_strides(shape, False)):
            planar |= flag
        elif pixel and role != "w":
            setattr(desc, f"{role}_pixel_stride", pixel)
        else:
            scattered |= flag

    if channels_last is None:
        layouts = pytorchs_layouts(_stand_in(first), _stand_in(second), layer.geometry)
    else:
        layouts = Layouts(channels_last, channels_last)
    strides = dense_strides(result, layouts.activations)
    if pixel_stride(result, strides) != result[1] and 0 not in result:
        planar |= PLANAR_RESULT
    options = on_torch_threads(layer.strategies[which], layer.error_limit, threads, training=True)
    plan = Handle.create(desc, which, options)
    return Job(plan, planar, scattered, tuple(result), strides, layouts)


def _stand_in(operand: Operand) -> Tensor:
    """For questions about its layout. Its memory is never touched."""
    return torch.empty_strided(*operand, dtype=torch.float32, device="cpu")


# A job takes a few KiB, and a network at one size takes up to a few hundred jobs.
@functools.lru_cache(maxsize=4096)
def _remembered_job(has_onednn: bool, *arguments: Any) -> Job:
    """PyTorch's layout depends on whether its oneDNN is switched on."""
    return plan_job(*arguments)


def job_for(
    which: int, a: Tensor, b: Tensor, result: Axes, layer: Layer, channels_last: bool | None
) -> Job:
    first, second = (a.shape, a.stride()), (b.shape, b.stride())
    threads, onednn = torch.get_num_threads(), torch._C._get_mkldnn_enabled()
    return _remembered_job(onednn, which, first, second, result, layer, channels_last, threads)


def run(job: Job, first: Tensor, second: Tensor, bias: int | None) -> Tensor:
    plan, planar, scattered, shape, strides, _ = job
    if scattered & PLANAR_FIRST:
        first = with_channels_last(first)
    if scattered & PLANAR_SECOND:
        second = with_channels_last(second)
    result = first.new_empty_strided(shape, strides)
    if status := _run(
        plan.address, planar, first.data_ptr(), address_of(second), result.data_ptr(), bias, None
    ):
        fail(status)
    return result


def forward(job: Job, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return run(job, x, w, None)
    if bias.shape != job.shape[1:2]:
        raise InvalidError(f"the bias has the shape {tuple(bias.shape)}, not {job.shape[1:2]}")
    bias = bias.contiguous()
    return run(job, x, w, address_of(bias))


def backward_data(
    dy: Tensor, w: Tensor, x_shape: Axes, layer: Layer, channels_last: bool
) -> Tensor:
    return run(job_for(BACKWARD_DATA, dy, w, x_shape, layer, channels_last), dy, w, None)


def backward_weights(
    x: Tensor,
    dy: Tensor,
    w_shape: Axes,
    layer: Layer,
    channels_last: bool,
    dbias: Tensor | None = None,
) -> Tensor:
    """Fills dbias too, if it is given."""
    job = job_for(BACKWARD_WEIGHTS, x, dy, w_shape, layer, channels_last)
    return run(job, x, dy, None if dbias is None else dbias.data_ptr())


def backward_both(
    x: Tensor, w: Tensor, dy: Tensor, layer: Layer, layouts: Layouts, dbias: Tensor | None
) -> tuple[Tensor, Tensor]:
    """dx and dw, for which dy is converted only once."""
    data = job_for(BACKWARD_DATA, dy, w, x.shape, layer, layouts.activations)
    weights = job_for(BACKWARD_WEIGHTS, x, dy, w.shape, layer, layouts.weights)
    if data.scattered & PLANAR_FIRST:
        dy = with_channels_last(dy)
    if data.scattered & PLANAR_SECOND:
        w = with_channels_last(w)
    if weights.scattered & PLANAR_FIRST:
        x = with_channels_last(x)
    dx = dy.new_empty_strided(data.shape, data.strides)
    dw = dy.new_empty_strided(weights.shape, weights.strides)
    if status := _run_both(
        data.plan.address, data.planar, weights.plan.address, weights.planar,
        x.data_ptr(), address_of(w), dy.data_ptr(), dx.data_ptr(), dw.data_ptr(),
        None if dbias is None else dbias.data_ptr(),
    ):  # fmt: skip
        fail(status)
    return dx, dw
