"""Calling a captured graph without asking all of TorchDynamo's guards.

The guards form a tree, which leads from the module to each attribute and tensor that the graph
depends on: thousands, for MobileNet. Most of them only look at dicts, constants and the records of
tensors. Once they have passed, they will pass for as long as a Watch on those holds. So a Shortcut
has such a Watch, and a copy of the tree with only the other guards.

Then comes Dynamo's code for the graph, which collects the weights from the module. If all that it
leads to is one net, whose weights the Watch covers, the Shortcut goes straight to that net.
"""

import re
from collections import OrderedDict
from collections.abc import Callable
from types import FunctionType
from typing import Any

from torch import Tensor, nn
from torch._C._dynamo import guards
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list as graphs_of

from convkit.torch import _watch
from convkit.torch._execution import SoleNet, witness
from convkit.torch._packed import Shelf, Watched

# The kinds of guard that look at nothing but what a Watch sees of their object, or at a constant.
_OF_ANY = {"TYPE_MATCH", "ID_MATCH"}
_OF_DICTS = _OF_ANY | {"DICT_CONTAINS", "DICT_LENGTH", "LENGTH_CHECK"}
_OF_TENSORS = _OF_ANY | {"TENSOR_MATCH", "DIMENSION_DYNAMIC_MARKING_GUARD"}
_OF_CONSTANTS = _OF_ANY | {
    "EQUALS_MATCH",
    "LENGTH_CHECK",
    "NONE_MATCH",
    "TRUE_MATCH",
    "FALSE_MATCH",
}
_KEY = re.compile(r"(?:\.(\w+)|\['([^'\\]*)'\])$")  # with which the source of a dict's value ends
_OUR_CODE = "G['__import_convkit_dot_"  # the globals of this package, which do not change
_UNKNOWN = object()


class Shortcut:
    """To one graph of `function`, whose arguments are `module`, `args` and `kwargs`."""

    def __init__(self, function: FunctionType, graph: Any, module: nn.Module) -> None:
        self._code, self._guards = function.__code__, graph.guard_manager
        self._collect_and_call: Callable[..., Any] = FunctionType(graph.code, function.__globals__)
        self._watch, root = _watch.Watch(), self._guards.root
        self._watched: set[str] = set()  # by their sources, such as L['module'].training
        self._asked: set[str] = set()
        self._tensors: set[str] = set()  # that are watched, though a guard may have to be asked too
        self._sole_net: tuple[Shelf, Watched, list[int]] | None = None  # and its inputs, in `args`
        for branch in root.get_child_managers():
            if branch.get_source() == "L['module']":
                self._cover(branch, module)
        self._others = root.clone_manager(lambda node: not self._is_covered(node))

    def is_open(self, arguments: dict[str, Any]) -> bool:
        """Dynamo drops a graph if an object goes on whose identity it rests."""
        return (
            self._watch.holds()
            and self._guards in [graph.guard_manager for graph in graphs_of(self._code)]
            and self._others.check(arguments)
        )

    def call(self, module: nn.Module, args: Any, kwargs: Any) -> Any:
        """Only while it is open."""
        if sole := self._sole_net:
            shelf, watched, places = sole
            if (result := shelf.rerun(watched, [args[place] for place in places])) is not None:
                return result
        token = witness.set(seen := list[SoleNet]())
        try:
            result = self._collect_and_call(module, args, kwargs)
        finally:
            witness.reset(token)
        if len(seen) == 1 and seen[0].result is result:
            self._note(seen[0], len(args))
        return result

    def _note(self, net: SoleNet, count: int) -> None:
        places, watched = {f"L['args'][{i}]": i for i in range(count)}, net.shelf.watched
        if watched and self._tensors.issuperset(net.weights) and places.keys() >= {*net.inputs}:
            self._sole_net = net.shelf, watched, [places[source] for source in net.inputs]

    def _is_covered(self, node: Any) -> bool:
        source = node.get_source()
        return source.startswith(_OUR_CODE) or (
            source in self._watched and source not in self._asked
        )

    def _cover(self, node: Any, value: Any) -> bool:
        """Watches what the node's guards look at, and those beneath it. Returns whether that was
        possible for all of them."""
        if isinstance(value, nn.Module):
            self._watch.add_module(value)
            kinds, children = _OF_ANY, _children(node, "GetGenericDict", lambda _: vars(value))
        elif type(value) in (dict, OrderedDict):
            self._watch.add_dict(value)
            kinds, children = _OF_DICTS, _items(node, value)
        elif isinstance(value, Tensor) and _watch.can_watch(value):
            self._watch.add_tensor(value)
            self._tensors.add(node.get_source())
            kinds, children = _OF_TENSORS, _children(node, "", lambda _: _UNKNOWN)
        elif _is_constant(value):
            kinds, children = _OF_CONSTANTS, _children(node, "TupleGetItem", lambda _: None)
        else:
            self._asked.add(node.get_source())
            return False
        covered = [self._cover(*child) for child in children]
        covered += [type(guard).__name__ in kinds for guard in node.get_leaf_guards()]
        (self._watched if all(covered) else self._asked).add(node.get_source())
        return all(covered)


def shortcut_for(function: FunctionType, arguments: dict[str, Any]) -> Shortcut | None:
    """To the graph that serves these arguments."""
    for graph in graphs_of(function.__code__) if _watch.works() else ():
        if (tree := graph.guard_manager).root and tree.check(arguments):
            try:
                shortcut = Shortcut(function, graph, arguments["module"])
            except (AttributeError, TypeError):  # this PyTorch has another kind of tree
                return None
            # Once more, since another thread may have changed something before the watch began.
            return shortcut if tree.check(arguments) else None
    return None


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


def _children(node: Any, accessor: str, value_of: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    """Each with the object that it guards, if the named kind of accessor leads to it."""
    return [
        (child, value_of(child) if type(way).__name__ == f"{accessor}GuardAccessor" else _UNKNOWN)
        for way, child in zip(node.get_accessors(), node.get_child_managers(), strict=True)
    ]


def _items(node: Any, items: dict[Any, Any]) -> list[tuple[Any, Any]]:
    def by_key(child: Any) -> Any:
        key = _KEY.search(child.get_source())
        return items.get(key[1] or key[2], _UNKNOWN) if key else _UNKNOWN

    if not isinstance(node, guards.DictGuardManager):
        return _children(node, "DictGetItem", by_key)
    entries = list(dict.items(items))
    by_place = node.get_key_value_managers().items()
    return [c for at, pair in by_place for c in zip(pair, entries[at], strict=True) if c[0]]
