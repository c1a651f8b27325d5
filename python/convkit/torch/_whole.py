"""Functions that stay one operator in a functional graph.

AOTAutograd would take them apart into indexing, reshaping and arithmetic, for a compiler to put
together again. Whole, each is one step of the executor, or else one call of PyTorch's kernel. These
operators have no derivative.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from convkit.torch._serving import why_not

aten = torch.ops.aten
Function = Callable[..., Any]


def _operator(name: str, arguments: str, function: Function) -> Function:
    """The result calls `function` itself on tensors that convkit does not serve."""
    torch.library.define(f"convkit::{name}", f"({arguments}) -> Tensor")
    torch.library.impl(f"convkit::{name}", "default", function)
    torch.library.register_fake(f"convkit::{name}", function)

    def call(*args: Any) -> Any:
        if any(why_not(t, t, None) for t in args if isinstance(t, Tensor)):
            return function(*args)
        return getattr(torch.ops.convkit, name).default(*args)

    return call


_linear = _operator("linear", "Tensor input, Tensor weight, Tensor? bias", functional.linear)
_pad = _operator("pad", "Tensor input, SymInt[] pad, str mode, float? value", functional.pad)
_instance_norm = _operator(
    "instance_norm",
    "Tensor input, Tensor? mean, Tensor? variance, Tensor? weight, Tensor? bias, "
    "bool use_input_stats, float momentum, float eps",
    functional.instance_norm,
)
_interpolate = _operator(
    "interpolate",
    "Tensor input, SymInt[]? size, float[]? scale_factor, str mode, bool? align_corners, "
    "bool? recompute_scale_factor, bool antialias",
    functional.interpolate,
)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return _linear(input, weight, bias)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Any:
    return _pad(input, pad, mode, value)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    writes = use_input_stats and running_mean is not None
    function: Function = functional.instance_norm if writes else _instance_norm
    return function(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    by_axis = [
        value if value is None or isinstance(value, list | tuple) else [value] * (input.dim() - 2)
        for value in (size, scale_factor)
    ]
    return _interpolate(input, *by_axis, mode, align_corners, recompute_scale_factor, antialias)


def max_pool1d(*args: Any, **kwargs: Any) -> Any:
    """Without indices or gradients, it has a kernel of its own, whose result is contiguous."""
    y = functional.max_pool1d(*args, **kwargs)
    return y.contiguous() if isinstance(y, Tensor) else y


# What to call in place of PyTorch's functions, and of the operators of an exported model.
WHOLE: dict[Any, Function] = {
    **dict.fromkeys((functional.linear, aten.linear.default), linear),
    **dict.fromkeys((functional.pad, torch._C._nn.pad, aten.pad.default), pad),
    functional.instance_norm: instance_norm,
    functional.interpolate: interpolate,
    functional.max_pool1d: max_pool1d,
}
