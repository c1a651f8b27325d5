"""The operators under differentiation, in reverse and forward mode, and under vmap.

Each pass is linear in both of its operands. So its gradients are the other two passes, with the
result's gradient g in the result's place:

    y  = conv(x, w)       dx = data(g, w)        dw  = weights(x, g)
    dx = data(dy, w)      ddy = conv(g, w)       dw  = weights(g, dy)
    dw = weights(x, dy)   dx = data(dy, g)       ddy = conv(x, g)

and its tangent is the pass itself, by the product rule: f(a, b)' = f(a', b) + f(a, b'). All these
are calls of the operators, so they nest to any order.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from convkit.torch._arguments import Layer
from convkit.torch._ops import ROLES, call, layer_from
from convkit.torch._strides import Layouts, pytorchs_layouts

Gradients = tuple[Tensor | None, ...]

_GIVING = {roles[2]: name for name, roles in ROLES.items()}  # the operator for each result


def bias_gradient(dy: Tensor) -> Tensor:
    return dy.sum([0, *range(2, dy.dim())])


def gradients(
    name: str,
    a: Tensor,
    b: Tensor,
    g: Tensor,
    layouts: Layouts,
    layer: Layer,
    needs: Sequence[bool],
) -> Gradients:
    """Of an operator's two operands, and of its bias."""
    tensors = dict(zip(ROLES[name], (a, b, g), strict=True))

    def gradient(role: str) -> Tensor:
        first, second = (tensors[operand] for operand in ROLES[_GIVING[role]][:2])
        third = None if role == "y" else tensors[role].shape
        last = layouts.weights if role == "w" else layouts.activations
        return call(_GIVING[role], first, second, third, last, layer)

    return (
        gradient(ROLES[name][0]) if needs[0] else None,
        gradient(ROLES[name][1]) if needs[1] else None,
        bias_gradient(g) if needs[2] else None,
    )


class ConvkitOperator(torch.autograd.function._SingleLevelFunction):
    """Ties a result that has been computed to its operands.

    torch.library.register_autograd has no forward mode, and drops tangents in silence. Like those
    of PyTorch's own operators, this node serves one level of torch.func's nested transforms.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, third: object, record: tuple[Any, ...]) -> Any:
        result, ctx.operator, ctx.last, ctx.layer = record
        ctx.shape = result.shape
        ctx.save_for_backward(a, b)
        ctx.save_for_forward(a, b)
        ctx.set_materialize_grads(False)
        return result

    @staticmethod
    def backward(ctx: Any, g: Tensor | None) -> Gradients:
        if g is None:
            return (None,) * 4
        (a, b), layer, last = ctx.saved_tensors, ctx.layer, ctx.last
        layouts = pytorchs_layouts(a, b, layer.geometry) if last is None else Layouts(last, last)
        return *gradients(ctx.operator, a, b, g, layouts, layer, ctx.needs_input_grad), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
        da, db, dbias, _ = tangents
        third = None if ctx.operator == "conv" else ctx.shape
        # PyTorch turns forward mode off here, but an outer jvp must see these calls.
        with forward_ad._set_fwd_grad_enabled(True):
            a, b = (torch._unpack_dual(t, 0)[0] for t in ctx.saved_tensors)
            terms = [
                call(ctx.operator, first, second, third, ctx.last, ctx.layer)
                for first, second in ((da, b), (a, db))
                if first is not None and second is not None
            ]
            if dbias is not None:
                spread = dbias.reshape(-1, *[1] * (a.dim() - 2)).expand(ctx.shape)
                terms.append(spread if terms else spread.clone())
            return functools.reduce(torch.add, terms)

    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)


@_disable_dynamo
def _differentiate(name: str, keys: Any, *arguments: Any) -> Any:
    a, b, third, last, *flat = arguments
    op = getattr(torch.ops.convkit, name).default
    with torch._C._AutoDispatchBelowAutograd():
        result = op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
    record = result, name, last, layer_from(flat)
    with enable_single_level_autograd_function():
        return ConvkitOperator.apply(a, b, third, record)  # type: ignore[attr-defined]


def _vmap(name: str, info: Any, in_dims: Sequence[Any], *arguments: Any) -> tuple[Tensor, int]:
    """One call serves all that is mapped: as more images if they share the weights, or else as
    more groups."""
    a, b, third, last, *flat = arguments
    count, layer = max(info.batch_size, 1), layer_from(flat)
    has_bias = isinstance(third, Tensor)
    shares = name != "conv_backward_weights" and in_dims[1] is None
    shares &= not has_bias or in_dims[2] is None
    axes: dict[str, Any] = {"x": 0, "y": 0, "w": None} if shares else {"x": 1, "y": 1, "w": 0}

    def merged(t: Tensor, mapped: int | None, axis: int | None) -> Tensor:
        if axis is None:
            return t
        t = t.expand(count, *t.shape) if mapped is None else t.movedim(mapped, 0)
        if info.batch_size == 0:  # a layer needs a group, so it runs on zeros
            t = t.sum(0, keepdim=True)
        return t.movedim(0, axis).flatten(axis, axis + 1)

    a_axis, b_axis, axis = (axes[role] for role in ROLES[name])
    a, b = merged(a, in_dims[0], a_axis), merged(b, in_dims[1], b_axis)
    if has_bias:
        third = merged(third, in_dims[2], axes["w"])
    elif third is not None:
        third = [size * count if i == axis else size for i, size in enumerate(third)]
    if not shares:
        geometry = layer.geometry._replace(groups=layer.geometry.groups * count)
        layer = layer._replace(geometry=geometry)
    result = torch.unflatten(call(name, a, b, third, last, layer), axis, (count, -1))
    return result.narrow(axis, 0, info.batch_size), axis


_library: Any = torch.library.Library("convkit", "FRAGMENT")  # type: ignore[no-untyped-call]
for _name in ROLES:
    _library.impl(_name, functools.partial(_differentiate, _name), "Autograd", with_keyset=True)
    torch.library.register_vmap(f"convkit::{_name}", functools.partial(_vmap, _name))
