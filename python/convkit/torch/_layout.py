"""Keeping the channels last between the steps of a graph, wherever nothing can tell.

Converting before and after every convolution can cost as much as the convolution. So its result
keeps the channels last, as does all that is computed from it by operations that give the same
values in any layout. Every other operation, and the graph's output, gets the layout that PyTorch
would give it, which the graph has on record. Views such as view() and as_strided() depend on it,
dropout draws its mask in memory order, and GroupNorm and a training BatchNorm lose digits with the
channels last.
"""

import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch.utils import _pytree as pytree

from convkit.torch._steps import Convolution, Reorder, add_step, step_of

aten = torch.ops.aten


def _operators(names: str) -> set[Any]:
    return {getattr(aten, name) for name in names.split()}


# Beside those that PyTorch tags as pointwise.
_INDIFFERENT = _operators("""
    _native_batch_norm_legit_no_training native_layer_norm _prelu_kernel
    hardswish hardsigmoid hardtanh leaky_relu elu gelu mish softplus
    max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d _adaptive_avg_pool2d
    mean amax cat constant_pad_nd reflection_pad2d replication_pad2d pixel_shuffle sym_size
""")
# These pick elements by their indices, whatever the strides.
_VIEWS = _operators(
    "slice split split_with_sizes permute transpose squeeze unsqueeze expand alias detach"
)


def keep_channels_last(graph: fx.Graph) -> None:
    indifferent: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if _is_indifferent(node, indifferent):
            indifferent.add(node)

    for node in list(graph.nodes):
        step, order = step_of(node), _order(node.meta.get("val"))
        if isinstance(step, Convolution):
            last = _puts_channels_last(node, indifferent)
            node.meta["step"] = step._replace(channels_last=last)
            if not last or order in (None, _channels_last_order(node)):
                continue
        elif node not in indifferent or not any(n.meta.get("turned") for n in node.all_input_nodes):
            continue
        node.meta["turned"] = True  # its layout may differ from PyTorch's
        particular = [user for user in node.users if user not in indifferent]
        if particular and order is not None:
            restored = add_step(node, Reorder(order), (node,))
            for user in particular:
                user.replace_input_with(node, restored)


def _is_indifferent(node: fx.Node, later: set[fx.Node]) -> bool:
    """To its operands' layout. `later` holds those that are, of the nodes after this one."""
    if step_of(node) is not None:
        return True
    source: Any = node.args[0] if node.target is operator.getitem else node
    kind = getattr(source.target, "overloadpacket", None)
    if kind in _VIEWS:  # one that needs PyTorch's strides must be taken of a tensor that has them
        return later.issuperset(node.users)
    if kind is None:
        return False
    tags = source.target.tags
    pointwise = torch.Tag.pointwise in tags and torch.Tag.nondeterministic_seeded not in tags
    if not (pointwise or kind in _INDIFFERENT or kind is torch.ops.convkit.interpolate):
        return False
    results = pytree.tree_leaves(node.meta["val"])
    return all(_order(result) is not None for result in results if isinstance(result, Tensor))


def _puts_channels_last(step: fx.Node, indifferent: set[fx.Node]) -> bool:
    """If all its users need the channels first, a convolution converts quicker than PyTorch."""
    result = step.meta["val"]
    order = _order(result)
    if order is None:  # its size depends on the data, and PyTorch's layout must do
        return bool(examples(result.stride())[1] == 1)
    return order != tuple(range(result.dim())) or not indifferent.isdisjoint(step.users)


def _channels_last_order(node: fx.Node) -> tuple[int, ...]:
    return 0, *range(2, node.meta["val"].dim()), 1


def _order(value: Any) -> tuple[int, ...] | None:
    """The axes of a dense tensor, from the outermost; None for anything else."""
    if not isinstance(value, Tensor) or value.layout is not torch.strided:
        return None
    shape, strides = examples(value.shape), examples(value.stride())
    if None in shape + strides:
        return None
    order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], shape[axis] == 1))
    dense = torch.empty_permuted(shape, order, device="meta")
    return tuple(order) if list(dense.stride()) == strides else None


def examples(sizes: Any) -> list[Any]:
    """A symbol's value in the call that is being captured; None if it depends on the data."""
    return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]
