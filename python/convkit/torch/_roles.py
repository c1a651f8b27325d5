"""What each node of a functional graph is to the executor.

The executor is the judge of what it can do: each node is tried in a net of its own, which is never
finished, at the sizes of the call that was captured.
"""

import enum
import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import free_symbols, has_free_symbols
from torch.utils import _pytree as pytree

from convkit._library import InvalidError, UnsupportedError
from convkit.torch._building import Builder, Value
from convkit.torch._strides import SYMBOLS, dense_order, examples
from convkit.torch._translation import STEPS, VIEWS

CONV = torch.ops.convkit.conv.default
_NORM = torch.ops.aten._native_batch_norm_legit_no_training.default


class Role(enum.Enum):
    CONSTANT = enum.auto()  # a weight, or what is computed from weights alone
    VIEW = enum.auto()  # which either side can take
    STEP = enum.auto()


# A string says why PyTorch keeps the node, and is empty where that needs no mention.
Roles = dict[fx.Node, Role | str]


def weights_of(graph: fx.Graph, static: set[int]) -> set[int]:
    """The indices of the inputs that outlive a call: those that Dynamo takes for `static`, as it
    does a module's tensors, and whatever else a layer takes for its weights."""
    nodes = graph.find_nodes(op="placeholder")
    layers = (n for n in graph.nodes if n.target in (CONV, _NORM))
    direct = {operand for n in layers for operand in n.args[1:5] if isinstance(operand, fx.Node)}
    return {i for i, n in enumerate(nodes) if (i in static or n in direct) and _can_be_constant(n)}


def roles_in(graph: fx.Graph, weights: set[int]) -> Roles:
    inputs = list(graph.find_nodes(op="placeholder"))
    tensors = [value for node in inputs if isinstance(value := node.meta.get("val"), Tensor)]
    sizes = free_symbols([tensor.shape for tensor in tensors if not tensor.is_nested])
    roles: Roles = {node: Role.CONSTANT if i in weights else "" for i, node in enumerate(inputs)}
    for node in graph.nodes:
        if node not in roles:
            roles[node] = _role(node, roles, set(sizes))
    return roles


def translated(b: Builder, node: fx.Node, args: Any, kwargs: Any) -> Any:
    result = (STEPS.get(node.target) or VIEWS[node.target])(b, *args, **kwargs)
    return Value(b.net, result.number, node.meta["val"]) if isinstance(result, Value) else result


def _role(node: fx.Node, roles: Roles, sizes: set[Any]) -> Role | str:
    if node.target is operator.getitem and isinstance(whole := node.args[0], fx.Node):
        return roles[whole] if isinstance(roles[whole], Role) else ""
    if _is_repeatable(node) and all(roles[n] is Role.CONSTANT for n in node.all_input_nodes):
        return Role.CONSTANT
    if node.op != "call_function" or not _tensors(node):
        return ""
    why = _obstacle(node, sizes) or _refusal(node, roles)
    if node.target in VIEWS or getattr(node.target, "is_view", False):
        return "" if why else Role.VIEW
    # A net returns only whole tensors. Writing to a part of one gives a part, as a view does.
    return why or (Role.STEP if _is_whole(_tensors(node)[0]) else Role.VIEW)


def _tensors(node: fx.Node) -> list[Tensor]:
    return [t for t in pytree.tree_leaves(node.meta.get("val")) if isinstance(t, Tensor)]


def _can_be_constant(node: fx.Node) -> bool:
    tensors = _tensors(node)
    return bool(tensors) and all(_is_in_memory(t) and not has_free_symbols(t) for t in tensors)


def _is_in_memory(t: Tensor) -> bool:
    is_dense = t.layout is torch.strided and not (t.is_nested or t.is_quantized)
    return is_dense and t.device.type == "cpu" and not (t.is_neg() or t._is_zerotensor())


def _is_whole(t: Tensor) -> bool:
    return dense_order(t) is not None and examples([t.storage_offset()]) == [0]


def _is_repeatable(node: fx.Node) -> bool:
    if node.op == "get_attr":  # nobody else can write to what torch.tensor() made
        is_fresh = all(u.target is torch.ops.aten.lift_fresh_copy.default for u in node.users)
        return is_fresh and _can_be_constant(node)
    target: Any = node.target
    is_known = getattr(target, "namespace", None) == "aten" or target in STEPS
    is_pure = is_known and torch.Tag.nondeterministic_seeded not in target.tags
    return is_pure and target is not CONV and _can_be_constant(node)


def _obstacle(node: fx.Node, sizes: set[Any]) -> str | None:
    """`sizes` has the symbols for those of the graph's inputs."""
    if node.target not in STEPS and node.target not in VIEWS:
        return "the executor has no such step"
    results = _tensors(node)[: None if node.target in VIEWS else 1]  # the rest may be indices
    for tensor in (*results, *(t for n in node.all_input_nodes for t in _tensors(n))):
        if tensor.dtype is not torch.float32:
            return f"it works on {tensor.dtype}, not float32"
        if not _is_in_memory(tensor):
            return "it works on other than plain tensors in the CPU's memory"
        if not _follow_from(sizes, tensor.shape) or 0 in examples(tensor.shape):
            return "it works on a tensor that is empty, or whose size can change with the data"
    numbers = [v for n in node.all_input_nodes if isinstance(v := n.meta.get("val"), SYMBOLS)]
    if not _follow_from(sizes, numbers):
        return "it takes a number that can change with each call"
    return None


def _follow_from(sizes: set[Any], numbers: Any) -> bool:
    return sizes.issuperset(free_symbols(numbers)) and None not in examples(numbers)


def _refusal(node: fx.Node, roles: Roles) -> str | None:
    b = Builder()

    def stand_in(operand: fx.Node) -> Any:
        value = operand.meta["val"]
        if not isinstance(value, Tensor):
            return examples([value])[0]
        if roles[operand] is Role.CONSTANT:  # until it is finished, a net reads only vectors
            make = torch.ones if value.dim() < 2 else torch.empty
            return make(examples(value.shape), dtype=torch.float32, device="cpu")
        return Value(b.net, b.add("input", sizes=examples(value.shape)).number, value)

    try:
        result = translated(b, node, *fx.map_arg((node.args, node.kwargs), stand_in))
    except (InvalidError, UnsupportedError) as error:
        return str(error)
    if isinstance(result, list) and any(user.args[1] >= len(result) for user in node.users):  # type: ignore[operator]
        return "the executor gives only the first of its results"
    return None
