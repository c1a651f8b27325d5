"""The back end of torch.compile(model, backend="convkit").

    TorchDynamo    a graph of the calls that the model makes
    here           the same, with our convolutions
    AOTAutograd    a functional graph of ATen's operations, with PyTorch's strides on record
    _roles         which of those the executor can do, by their _translation into its steps
    _partition     runs of them
    _execution     a function that calls a net for each run, and PyTorch for the rest

A graph that needs gradients stops at the second line. Autograd then sees each operation, as it
does without a compiler. So does a graph that would not be faithful otherwise (_fidelity).
"""

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from importlib.metadata import entry_points
from typing import Any

import torch
from torch import Tensor, fx

from convkit._library import InvalidError, checked_limit
from convkit.torch import _fidelity, _functions, _ops
from convkit.torch._execution import executable
from convkit.torch._serving import nothing_intercepts
from convkit.torch._state import HeldTuning, tuning_at
from convkit.torch._whole import WHOLE

Function = Callable[..., Any]

tuning_in_use: ContextVar[HeldTuning | None] = ContextVar("tuning")  # by fusing_backend

_FORWARD_HOOKS = "_forward_hooks", "_forward_pre_hooks"
_BACKWARD_HOOKS = "_backward_hooks", "_backward_pre_hooks"
_NAMES = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
_OUR_CONVOLUTIONS = {
    theirs: getattr(_functions, name)
    for name in _NAMES
    for packet in [getattr(torch.ops.aten, name)]  # as an exported model calls them
    for theirs in (getattr(torch, name), *(getattr(packet, o) for o in packet.overloads()))
}


def backend(
    module: fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Function:
    """pyproject.toml names this function. `options` are those of torch.compile."""
    others = dict(options or {})
    if (error_limit := others.pop("error_limit", None)) is not None:
        _set_limit(module.graph, checked_limit(error_limit))
    tuning = tuning_at(others.pop("tuning", None))
    if others:
        raise InvalidError(f"the convkit back end takes error_limit and tuning, not {[*others]}")
    as_written = _as_written(module)
    try:
        best = _fused(module, inputs, as_written, tuning)
    except _fidelity.UnfaithfulError:
        return as_written

    def run(*args: Any) -> Any:
        nonlocal best
        try:
            return best(*args)
        except _fidelity.UnfaithfulError:  # from its first run, which has changed nothing
            best = as_written
        return best(*args)

    return run


def fusing_backend(module: fx.GraphModule, inputs: Sequence[Any]) -> Function:
    """Raises UnfaithfulError, for a caller that can capture the model's parts instead."""
    _fidelity.check_python()
    return _fused(module, inputs, _as_written(module), tuning_in_use.get(None))


def _set_limit(graph: fx.Graph, error_limit: float) -> None:
    """On PyTorch's convolutions, which are about to become ours, and on those that are ours."""
    for node in graph.nodes:
        if node.target in _OUR_CONVOLUTIONS:
            node.update_kwarg("error_limit", error_limit)
        elif node.target is torch.ops.convkit.conv.default:
            layer = _ops.layer_from(node.args[4:])._replace(error_limit=error_limit)
            node.args = *node.args[:4], *_ops.flattened(layer)


def _as_written(module: fx.GraphModule) -> Function:
    _guard_hooks(_FORWARD_HOOKS + _BACKWARD_HOOKS * torch.is_grad_enabled())
    _guard_orders()
    _substitute(module, _OUR_CONVOLUTIONS)
    graph = copy.deepcopy(module.graph)
    for node in graph.nodes:
        node.meta.clear()  # it has weak references to the weights, which block swap_tensors
    return fx.GraphModule(module, graph).forward


def _fused(
    module: fx.GraphModule, inputs: Sequence[Any], as_written: Function, tuning: HeldTuning | None
) -> Function:
    from torch._dynamo.backends.debugging import boxed_nop
    from torch._functorch.aot_autograd import aot_module_simplified
    from torch._inductor import config

    values = [node.meta.get("example_value") for node in module.graph.nodes if node.all_input_nodes]
    if any(isinstance(value, Tensor) and value.grad_fn is not None for value in values):
        return as_written
    _fidelity.check_assignments(module.graph)
    _substitute(module, WHOLE)

    sources = [_source(node) for node in module.graph.find_nodes(op="placeholder")]

    def rewrite(functional: fx.GraphModule, given: Sequence[Any]) -> Function:
        _fidelity.check_outputs(module.graph, functional.graph)
        facts = _metadata()
        writes = facts.num_mutated_inp_runtime_indices or facts.grad_enabled_mutation is not None
        is_all = len(given) == len(sources) and not (writes or _fidelity.has_side_effects())
        return executable(functional, set(facts.static_input_indices), tuning, sources * is_all)

    with config.patch(fallback_random=True):  # which keeps a draw whose result is not used
        fused = aot_module_simplified(module, inputs, boxed_nop, inference_compiler=rewrite)  # type: ignore[arg-type]
    writes = _metadata().num_mutated_inp_runtime_indices

    def run(*args: Any) -> Any:
        is_safe = nothing_intercepts() and not (writes and _fidelity.share_memory(args))
        return (fused if is_safe else as_written)(*args)

    return run


def _source(node: fx.Node) -> str:
    """The expression by which Dynamo fetches an input, such as L['args'][0]."""
    name = getattr(getattr(node.meta.get("grapharg"), "source", None), "name", "")
    return str(name() if callable(name) else name)


def _metadata() -> Any:
    """What AOTAutograd has found out about the graph's inputs and outputs."""
    return torch._guards.TracingContext.get().fw_metadata


def _substitute(module: fx.GraphModule, targets: dict[Any, Function]) -> None:
    for node in module.graph.nodes:
        node.target = targets.get(node.target, node.target)
    module.recompile()


def _guard_hooks(kinds: tuple[str, ...]) -> None:
    """Dynamo notes where hooks could be, global ones too, but by default never counts them."""
    from torch._dynamo.guards import GuardBuilder, install_guard

    for guard in list(torch._guards.TracingContext.get().guards_context.dynamo_guards):
        if guard.name.endswith(kinds):
            install_guard(guard.originating_source.make_guard(GuardBuilder.SEQUENCE_LENGTH))


def _guard_orders() -> None:
    """Dynamo's own guards miss an OrderedDict's move_to_end."""
    from torch._dynamo.guards import GuardBuilder, install_guard
    from torch._dynamo.symbolic_convert import InstructionTranslator

    seen = InstructionTranslator.current_tx().output.side_effects
    for items in seen.keepalive:
        source = getattr(seen.id_to_variable.get(id(items)), "source", None)
        if isinstance(items, OrderedDict) and len(items) > 1 and source:
            install_guard(source.make_guard(GuardBuilder.MAPPING_KEYS_CHECK))


# PyTorch finds an installed convkit by itself, and refuses a name that is registered twice.
if not entry_points(group="torch_dynamo_backends", name="convkit"):
    torch._dynamo.register_backend(backend, name="convkit")
# Only for a registered back end does Dynamo drop its own weak references to the weights.
torch._dynamo.register_backend(fusing_backend, name="_convkit_whole", tags=("debug",))
