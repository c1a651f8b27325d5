"""Making one step of each run of convolution, batch norm, addition and clamp.

The graph is functional: nothing in it writes to a tensor. So a value with one user can be left
out, and nobody can tell.
"""

import math
import operator
from typing import Any

import torch
from torch import Tensor, fx

from convkit._layer import Clamp
from convkit.torch import _ops
from convkit.torch._steps import Convolution, add_step

aten = torch.ops.aten

# The bounds that each operator has where its call gives none.
_CLAMPS = {
    aten.relu.default: (0.0, None),
    aten.hardtanh.default: (-1.0, 1.0),
    aten.clamp.default: (None, None),
    aten.clamp_min.default: (None, None),
}
_CLAMP_NAMES = {(0.0, math.inf): "ReLU", (0.0, 6.0): "ReLU6"}


def fuse(graph: fx.Graph) -> None:
    # Of two convolutions that meet in an addition, the later one takes it.
    for node in reversed(list(graph.nodes)):
        if node.target is torch.ops.convkit.conv.default:
            _fuse_from(node)


def _fuse_from(conv: Any) -> None:
    x, w, bias, channels_last, *layer = conv.args
    step = Convolution(_ops.layer_from(layer), channels_last, stored=_are_stored(w, bias))
    chain, done, norm, residual = [conv], [], (), None

    def following() -> Any:
        users = list(chain[-1].users)
        if not step.stored or len(users) != 1:
            return None
        if users[0].target is aten.clone.default:  # dropout in eval mode, for one
            chain.append(users[0])
            return following()
        return users[0]

    if (node := following()) and _is_frozen_norm(node):
        norm, step = node.args[1:5], step._replace(epsilon=node.args[6])
        chain += [node, *node.users]
        done.append("batch norm")
    if (node := following()) and (residual := _other_term(node, chain[-1])):
        chain.append(node)
        done.append("addition")
    if (node := following()) and (clamp := _clamp(node)):
        step = step._replace(clamp=clamp)
        chain.append(node)
        done.append(_CLAMP_NAMES.get(clamp, "clamp"))

    step = step._replace(fused=", ".join(done))
    chain[-1].replace_all_uses_with(add_step(chain[-1], step, (x, w, bias, norm, residual)))
    for node in reversed(chain):
        conv.graph.erase_node(node)


def _are_stored(*nodes: fx.Node | None) -> bool:
    """Parameters and buffers are inputs of a fixed shape. What the graph computes is always new."""
    return all(
        node.op == "placeholder" and not node.meta["val"]._has_symbolic_sizes_strides
        for node in nodes
        if node is not None
    )


def _is_like(node: Any, shape: Any, result: Tensor) -> bool:
    """If sizes are symbols, Dynamo checks before each call that this still holds."""
    value = node.meta.get("val") if isinstance(node, fx.Node) else None
    if not isinstance(value, Tensor) or value.layout is not torch.strided:
        return False
    alike = (value.dtype, value.device, value.dim()) == (result.dtype, result.device, len(shape))
    return alike and value.shape == shape


def _is_frozen_norm(node: Any) -> bool:
    if node.target is not aten._native_batch_norm_legit_no_training.default:
        return False
    y, *vectors, _, epsilon = node.args
    result = y.meta["val"]
    return (
        _are_stored(*vectors)
        and all(v is None or _is_like(v, result.shape[1:2], result) for v in vectors)
        and isinstance(epsilon, int | float)
        and [(user.target, user.args[1]) for user in node.users] == [(operator.getitem, 0)]
    )


def _other_term(node: Any, value: fx.Node) -> Any:
    """None unless the node adds to the value a tensor just like it."""
    if node.target is not aten.add.Tensor or node.kwargs:
        return None
    other, result = node.args[node.args[0] is value], value.meta["val"]
    if other is value or not _is_like(other, result.shape, result):
        return None
    return other


def _clamp(node: Any) -> Clamp | None:
    if node.target not in _CLAMPS or node.kwargs or len(node.all_input_nodes) > 1:
        return None
    bounds: list[Any] = list(_CLAMPS[node.target])
    bounds[: len(node.args) - 1] = node.args[1:]
    low, high = bounds
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    return (float(low), float(high)) if low < high else None
