"""Cutting a functional graph into runs for the executor, and what PyTorch does between them.

A run grows until PyTorch needs one of its values. An operation that needs nothing of the run goes
before it. The graph is functional, so nobody can tell.

Views and constants belong to no side: each side that needs one works it out. So a run gives only
whole, new tensors, of which PyTorch takes the views, and those alias each other as they should.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils import _pytree as pytree

from convkit.torch._roles import CONV, Role, Roles
from convkit.torch._strides import SYMBOLS, dense_order, examples
from convkit.torch._translation import LAYERS


@dataclass(eq=False)
class Piece:
    """The nodes of a run. Each list is in the graph's order."""

    steps: list[fx.Node]
    body: list[fx.Node] = field(default_factory=list)  # with the views and constants that it needs
    inputs: list[fx.Node] = field(default_factory=list)
    outputs: list[fx.Node] = field(default_factory=list)


Schedule = list[fx.Node | Piece]


def cut(graph: fx.Graph, roles: Roles) -> Schedule:
    """All that a call must do, in order."""
    needed: set[fx.Node] = set()
    schedule: Schedule = []
    places = {node: index for index, node in enumerate(graph.nodes)}
    for item in reversed(_grouped(graph, roles)):
        if isinstance(item, Piece):
            found = sorted(_with_helpers(item.steps, roles), key=places.__getitem__)
            inside = {*item.steps, *(n for n in found if roles[n] in (Role.VIEW, Role.CONSTANT))}
            item.body = [node for node in found if node in inside]
            item.inputs = [node for node in found if node not in inside]
            item.outputs = [node for node in item.steps if node in needed]
            needed.update(item.inputs)
        elif item in needed or roles[item] not in (Role.VIEW, Role.CONSTANT):
            needed.update(item.all_input_nodes)
        else:
            continue
        schedule.append(item)
    return schedule[::-1]


def _grouped(graph: fx.Graph, roles: Roles) -> Schedule:
    schedule: Schedule = []
    waiting: dict[fx.Node, None] = {}  # the steps of the open run and the views of them, in order
    for node in graph.nodes:
        follows = any(operand in waiting for operand in node.all_input_nodes)
        if roles[node] is Role.STEP or (roles[node] is Role.VIEW and follows):
            waiting[node] = None
            continue
        if follows or node.op == "output":
            steps = [n for n in waiting if roles[n] is Role.STEP]
            if any(step.target in LAYERS for step in steps):
                schedule += Piece(steps), *(n for n in waiting if roles[n] is Role.VIEW)
            else:
                schedule += waiting
            waiting = {}
        schedule.append(node)
    return schedule


def _with_helpers(steps: Iterable[fx.Node], roles: Roles) -> set[fx.Node]:
    """The steps and their operands, and through views and constants, the operands of those."""
    found, unseen = set(steps), list(steps)
    while unseen:
        for operand in set(unseen.pop().all_input_nodes) - found:
            found.add(operand)
            if roles[operand] in (Role.VIEW, Role.CONSTANT):
                unseen.append(operand)
    return found


def sources_of(node: Any, roles: Roles) -> set[fx.Node]:
    """The graph's inputs from which a constant is computed."""
    return {n for n in _with_helpers([node], roles) if n.op == "placeholder"}


def inputs_of_sole_run(schedule: Schedule) -> list[fx.Node] | None:
    """If a call is one run with one result, for which PyTorch does nothing but work out numbers
    from the sizes of those tensors."""
    pieces = [item for item in schedule if isinstance(item, Piece)]
    *others, output = (item for item in schedule if isinstance(item, fx.Node))
    if len(pieces) != 1 or pytree.tree_leaves(output.args) != pieces[0].outputs[:1]:
        return None
    tensors = [node for node in pieces[0].inputs if isinstance(node.meta["val"], Tensor)]
    numbers = [node.meta.get("val") for node in others if node not in tensors]
    if any(n.op != "placeholder" for n in tensors) or not all(
        isinstance(n, SYMBOLS) for n in numbers
    ):
        return None
    sizes = free_symbols([node.meta["val"].shape for node in tensors])
    return tensors if sizes.issuperset(free_symbols(numbers)) else None


# ---- Layouts between the runs ----


def indifferent_nodes(schedule: Schedule) -> set[fx.Node]:
    """Those whose layout only runs would see, at once or after pointwise operations. They can keep
    the channels last, which saves two conversions round an activation that the executor lacks."""
    particular: set[fx.Node] = set()
    nodes = [item for item in schedule if isinstance(item, fx.Node)]
    for node in reversed(nodes):
        if node in particular or not _is_pointwise(node):
            particular.update([node, *node.all_input_nodes])
    outputs = [node for item in schedule if isinstance(item, Piece) for node in item.outputs]
    return {node for node in (*nodes, *outputs) if node not in particular and is_row_major(node)}


def is_row_major(node: fx.Node) -> bool:
    order = dense_order(node.meta.get("val"))
    return order is not None and [*order] == sorted(order)


def _is_pointwise(node: fx.Node) -> bool:
    tags = getattr(node.target, "tags", ())
    is_random = torch.Tag.nondeterministic_seeded in tags
    return torch.Tag.pointwise in tags and not is_random and is_row_major(node)


def order_of(output: fx.Node, piece: Piece, indifferent: set[fx.Node]) -> tuple[int, ...]:
    """The layout of a run's result: PyTorch's, or else that of a convolution which is like it."""

    def channels(value: Tensor) -> object:
        return value.dim(), examples(value.shape[1:2])

    value = output.meta["val"]
    convolved = [channels(node.meta["val"]) for node in piece.steps if node.target is CONV]
    if output in indifferent and channels(value) in convolved:
        return 0, *range(2, value.dim()), 1
    return dense_order(value) or ()
