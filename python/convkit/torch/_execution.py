"""Running a functional graph: its runs on the executor, and the rest in PyTorch."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from convkit.torch import _ops, _partition
from convkit.torch._building import Builder, Value
from convkit.torch._changes import mark_despite_aliases
from convkit.torch._fidelity import CheckedRun
from convkit.torch._packed import Keeper, Left, RestlessError, Shelf
from convkit.torch._partition import Piece, is_row_major
from convkit.torch._roles import CONV, Role, Roles, roles_in, translated, weights_of
from convkit.torch._state import HeldTuning


class SoleNet(NamedTuple):
    """A call of a model that was nothing but a call of one net."""

    shelf: Shelf
    inputs: list[str]  # by their sources
    weights: list[str]
    result: Tensor


witness: ContextVar[list[SoleNet] | None] = ContextVar("witness", default=None)  # to learn of such


def executable(
    module: fx.GraphModule, static: set[int], tuning: HeldTuning | None, sources: list[str]
) -> Callable[[list[Any]], Any]:
    """It takes the graph's inputs as one list, as AOTAutograd prefers. Those at the indices in
    `static` are a module's tensors. `sources` says where each comes from, and is empty if the
    model does anything beside the graph."""
    _work_out_sizes(module.graph)
    weights, program = weights_of(module.graph, static), None

    def run(values: list[Any]) -> Any:
        nonlocal weights, program
        if program is None:  # not before now, since all tensors are fake while compiling
            first = Program(module, weights, tuning, sources)
            results = first.run_checked(values)
            program = first
            return results
        try:
            return program.run(values)
        except RestlessError as error:
            weights = weights - {program.weights[index] for index in error.args[0]}
        program = Program(module, weights, tuning, sources)
        return program.run(values)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _work_out_sizes(graph: fx.Graph) -> None:
    """From those of the inputs. Asking a tensor for its size would end the run that makes it."""
    inputs = [n for n in graph.find_nodes(op="placeholder") if _expression(n) is not None]
    by_symbol = {_expression(node): node for node in inputs}
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        size = _expression(node)
        if size is not None and size.free_symbols <= by_symbol.keys():
            symbols = list(size.free_symbols)
            node.target, node.args = _formula(size, symbols), tuple(map(by_symbol.get, symbols))


def _expression(node: fx.Node) -> Any:
    value = node.meta.get("val")
    return value.node.expr if isinstance(value, torch.SymInt) else None


def _formula(expression: Any, symbols: list[Any]) -> Callable[..., int]:
    @functools.lru_cache(256)
    def size(*values: int) -> int:
        return int(expression.subs(zip(symbols, values, strict=True)))

    return size


class Program:
    """A graph with one node for each run, which calls the rack of that run's nets."""

    def __init__(
        self,
        module: fx.GraphModule,
        stored: set[int],
        tuning: HeldTuning | None,
        sources: list[str],
    ) -> None:
        roles = roles_in(module.graph, stored)
        schedule = _partition.cut(module.graph, roles)
        pieces = [item for item in schedule if isinstance(item, Piece)]
        indifferent = _partition.indifferent_nodes(schedule)
        inputs = {node: i for i, node in enumerate(module.graph.find_nodes(op="placeholder"))}
        read = {node for piece in pieces for node in piece.body}
        weights = [node for node in inputs if node in read]
        self.weights = [inputs[node] for node in weights]  # their indices among the inputs
        self._is_weight = [node in read for node in inputs]
        sole = _partition.inputs_of_sole_run(schedule) if sources else None
        self._sole = (
            [[sources[inputs[n]] for n in nodes] for nodes in (sole, weights)] if sole else []
        )

        graph, copies = fx.Graph(), dict[fx.Node, fx.Node]()
        racks, given_weights, values = map(graph.placeholder, ("racks", "weights", "values"))
        parts: list[GraphRun | Left] = []
        for item in schedule:
            if isinstance(item, Piece):
                parts.append(run := GraphRun(module, item, roles, weights, indifferent))
                rack = graph.call_function(operator.getitem, (racks, pieces.index(item)))
                operands = tuple(copies[node] for node in item.inputs)
                results = graph.call_method("run", (rack, given_weights, operands))
                results.meta["check"] = run.check
                for index, node in enumerate(item.outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, index))
            elif item in inputs:
                copies[item] = graph.call_function(operator.getitem, (values, inputs[item]))
            else:
                copies[item] = graph.node_copy(item, copies.__getitem__)
                copies[item].meta["turned"] = item in indifferent
                if why := _why_left(item, roles):
                    parts.append(Left(str(item.target).split(".")[-2:][0], why))
        self._module, self._keeper = fx.GraphModule(module, graph), Keeper(parts, tuning)

    def run(self, values: list[Any]) -> Any:
        weights = [*itertools.compress(values, self._is_weight)]
        shelf = self._keeper.shelf_for(weights)
        results = self._module.forward(shelf.racks, weights, values)
        if self._sole and (seen := witness.get()) is not None:
            seen.append(SoleNet(shelf, self._sole[0], self._sole[1], results[0]))
        return results

    def run_checked(self, values: list[Any]) -> Any:
        """Raises UnfaithfulError."""
        weights = [*itertools.compress(values, self._is_weight)]
        mark_despite_aliases(weights)
        racks = self._keeper.shelf_for(weights).racks
        return CheckedRun(self._module).run(racks, weights, values, enable_io_processing=False)


def _why_left(node: fx.Node, roles: Roles) -> str:
    role = roles[node]
    if role is Role.STEP and node.target is not operator.getitem:
        return "no convolution or linear layer comes with it"
    return role if isinstance(role, str) else ""


class GraphRun:
    """A Run, as _packed.py has it."""

    def __init__(
        self,
        module: fx.GraphModule,
        piece: Piece,
        roles: Roles,
        weights: list[fx.Node],
        indifferent: set[fx.Node],
    ) -> None:
        layers = [_ops.layer_from(n.args[4:]) for n in module.graph.nodes if n.target is CONV]
        self.settings: object = {(layer.strategies, layer.error_limit) for layer in layers}
        self._strictest = min((layer.error_limit for layer in layers), default=0.0)
        indices = {node: index for index, node in enumerate(weights)}
        own = [node for node in piece.body if node in indices]
        self.reads: Sequence[int] = [indices[node] for node in own]
        self.sources = {
            node.name: [indices[w] for w in _partition.sources_of(node.args[1], roles)]
            for node in piece.steps
            if node.target is CONV
        }
        self._orders = [_partition.order_of(node, piece, indifferent) for node in piece.outputs]
        self._may_be_turned = [node in indifferent for node in piece.inputs]
        dense = [n for n in piece.body + piece.inputs if isinstance(n.meta["val"], Tensor)]
        self._is_row_major = all(is_row_major(n) for n in dense if n.meta["val"].dim() > 2)

        graph, copies = fx.Graph(), dict[fx.Node, fx.Node]()
        for node in own + piece.inputs:
            copies[node] = graph.placeholder(node.name)
            copies[node].meta["val"] = node.meta["val"]
        for node in piece.body:
            if node not in copies:
                copies[node] = graph.node_copy(node, copies.__getitem__)
            copies[node].meta.update(constant=roles[node] is Role.CONSTANT, name=node.name)
        graph.output([copies[node] for node in piece.outputs])
        self._module = fx.GraphModule(module, graph)

    def build(self, b: Builder, weights: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        b.linear_limit = self._strictest
        operands = *(weights[index] for index in self.reads), *map(b.input, inputs)
        results = _Translator(self._module, b).run(*operands, enable_io_processing=False)
        for result, order in zip(results, self._orders, strict=True):
            b.output(result, order)

    def without_net(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> Any:
        return self._module.forward(*self._operands(weights, inputs))

    def check(self, _rack: object, weights: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        """That PyTorch would give the strides on record. Where all is row-major, it does."""
        if not self._is_row_major:
            operands = self._operands(weights, inputs)
            CheckedRun(self._module).run(*operands, enable_io_processing=False)

    def _operands(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> list[Any]:
        pairs = zip(inputs, self._may_be_turned, strict=True)
        return [*(weights[i] for i in self.reads), *(x.contiguous() if t else x for x, t in pairs)]


class _Translator(fx.Interpreter):
    """PyTorch computes the constants, and all else becomes steps."""

    def __init__(self, module: fx.GraphModule, builder: Builder) -> None:
        super().__init__(module)
        self.extra_traceback, self._builder = False, builder

    def run_node(self, n: fx.Node) -> Any:
        if n.op == "call_function" and not n.meta["constant"]:
            self._builder.name = n.meta["name"]
            return translated(self._builder, n, *self.fetch_args_kwargs_from_env(n))
        result = super().run_node(n)
        if isinstance(result, Value):
            result.example = n.meta["val"]
        return result
