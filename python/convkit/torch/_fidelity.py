"""Noticing where a captured graph would not do quite what PyTorch does.

TorchDynamo takes a few liberties with Python. And the functional graph rests on the strides that
it has on record, which decide whether reshape() copies, but which are only predicted.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.utils import _pytree as pytree

from convkit.torch._strides import examples, lies_as


class UnfaithfulError(Exception):
    """Says what the model does that a graph would do otherwise."""


def check_python() -> None:
    """Of the code that Dynamo has just followed."""
    from torch._dynamo.symbolic_convert import InstructionTranslator
    from torch._dynamo.variables.misc import RandomVariable

    output = InstructionTranslator.current_tx().output
    if any(isinstance(v, RandomVariable) for v in output.side_effects.id_to_variable.values()):
        raise UnfaithfulError("a graph would repeat its draws from Python's random")
    if any(".__wrapped__" in g.name and "__import_torch" not in g.name for g in output.guards):
        raise UnfaithfulError("a graph would go round a functools cache")


def has_side_effects() -> bool:
    """Whether the code that Dynamo has just followed does anything beside its graph."""
    from torch._dynamo.symbolic_convert import InstructionTranslator
    from torch._dynamo.variables import TensorVariable

    follower = InstructionTranslator.current_tx()
    effects = follower.output.side_effects
    changed = filter(effects.is_modified, effects.id_to_variable.values())  # as new tensors are
    only_tensors = all(isinstance(v, TensorVariable) and v.source is None for v in changed)
    return (
        not only_tensors
        or any(effects.store_attr_mutations.values())
        or bool(follower.debug_locals)
    )


def check_assignments(graph: fx.Graph) -> None:
    names = {getattr(node.target, "__name__", None) for node in graph.nodes}
    if names & {"set_", "shallow_copy_data_"}:
        raise UnfaithfulError("it assigns to a tensor's .data")
    if any(_is_part_of_expanded(_written_by(node)) for node in graph.nodes):
        raise UnfaithfulError("it writes to a part of an expanded tensor")


def _example(node: Any) -> Tensor | None:
    value = node.meta.get("example_value") if isinstance(node, fx.Node) else None
    return value if isinstance(value, Tensor) and value.layout is torch.strided else None


def _written_by(node: fx.Node) -> Any:
    """The operand of an assignment, or the one that an operation returns if that was changed."""
    if node.target is operator.setitem:
        return node.args[0]
    result = _example(node)
    was_changed = result is not None and (result.is_inference() or result._version > 0)
    return next((n for n in node.all_input_nodes if was_changed and _example(n) is result), None)


def _is_part_of_expanded(node: Any) -> bool:
    """A functional graph carries such a write back wrongly, where it meets several copies."""
    if (view := _example(node)) is None:
        return False
    if any(
        step == 0 and size != 1
        for size, step in zip(examples(view.shape), examples(view.stride()), strict=True)
    ):
        return True
    bases = (n for n in node.all_input_nodes if share_memory([view, _example(n)]))
    return any(map(_is_part_of_expanded, bases))


def check_outputs(written: fx.Graph, functional: fx.Graph) -> None:
    """cumsum_() keeps its operand's layout, for one, and cumsum() does not. The functional graph's
    first outputs are the new values of the inputs that the model writes to."""
    theirs, ours = (pytree.tree_leaves(g.output_node().args) for g in (written, functional))
    for a, b in zip(reversed(theirs), reversed(ours), strict=False):
        if isinstance(a, fx.Node) and isinstance(b, fx.Node):
            _check_strides(a, a.meta.get("example_value"), b.meta.get("val"))


class CheckedRun(fx.Interpreter):
    """Compares each result's strides with those on record. On a transposed input, batch norm's
    are predicted wrongly, as are roll's with the channels last."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.extra_traceback = False

    def run_node(self, n: fx.Node) -> Any:
        if check := n.meta.get("check"):  # of the operations for which this node stands
            check(*self.fetch_args_kwargs_from_env(n)[0])
        result = super().run_node(n)
        if n.op == "call_function" and not n.meta.get("turned"):
            _check_strides(n, result, n.meta.get("val"))
        return result


def _check_strides(node: fx.Node, a: Any, b: Any) -> None:
    if not all(isinstance(t, Tensor) and t.layout is torch.strided for t in (a, b)):
        return
    shape, ours, theirs = examples(b.shape), examples(a.stride()), examples(b.stride())
    if not {0, None} & {*shape} and None not in ours + theirs and not lies_as(shape, ours, theirs):
        raise UnfaithfulError(f"a graph would give `{node.name}` another layout")


def share_memory(values: Sequence[Any]) -> bool:
    """If so, a write to one input shows in another, which a functional graph would miss."""
    storages = [
        value.untyped_storage()
        for value in values
        if isinstance(value, Tensor) and value.layout is torch.strided
    ]
    return len(set(storages)) < len(storages)
