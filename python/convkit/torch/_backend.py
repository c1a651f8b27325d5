"""The back end of torch.compile(model, backend="convkit").

    TorchDynamo    a graph of the calls that the model makes
    here           the same, with our convolutions
    AOTAutograd    a functional graph of ATen's operations, with PyTorch's strides on record
    _fusion        convolutions, with what follows them, become steps
    _layout        the channels stay last between the steps
    _execution     a function that runs it all

A graph that needs gradients stops at the second line. Autograd then sees each operation, as it
does without a compiler.
"""

import copy
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any

import torch
from torch import Tensor, fx

from convkit.torch import _functions
from convkit.torch._execution import executable
from convkit.torch._fusion import fuse
from convkit.torch._interpolation import interpolate
from convkit.torch._layout import keep_channels_last
from convkit.torch._serving import nothing_intercepts

Function = Callable[..., Any]

_FORWARD_HOOKS = "_forward_hooks", "_forward_pre_hooks"
_BACKWARD_HOOKS = "_backward_hooks", "_backward_pre_hooks"
_NAMES = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
_OUR_CONVOLUTIONS = {
    theirs: getattr(_functions, name)
    for name in _NAMES
    for packet in [getattr(torch.ops.aten, name)]  # as an exported model calls them
    for theirs in (getattr(torch, name), *(getattr(packet, o) for o in packet.overloads()))
}


def backend(module: fx.GraphModule, inputs: Sequence[Any]) -> Function:
    """pyproject.toml names this function."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._dynamo.backends.debugging import boxed_nop

    _guard_hooks(_FORWARD_HOOKS + _BACKWARD_HOOKS * torch.is_grad_enabled())
    _substitute(module, _OUR_CONVOLUTIONS)
    as_written = fx.GraphModule(module, copy.deepcopy(module.graph)).forward
    values = [node.meta.get("example_value") for node in module.graph.nodes if node.all_input_nodes]
    if any(isinstance(value, Tensor) and value.grad_fn is not None for value in values):
        return as_written

    _substitute(module, {torch.nn.functional.interpolate: interpolate})
    fused = aot_autograd(fw_compiler=boxed_nop, inference_compiler=_compile)(module, inputs)
    return lambda *args: (fused if nothing_intercepts() else as_written)(*args)


def _compile(module: fx.GraphModule, _: Sequence[Any]) -> Function:
    fuse(module.graph)
    keep_channels_last(module.graph)
    return executable(module)


def _substitute(module: fx.GraphModule, targets: dict[Any, Function]) -> None:
    for node in module.graph.nodes:
        node.target = targets.get(node.target, node.target)
    module.recompile()


def _guard_hooks(kinds: tuple[str, ...]) -> None:
    """Dynamo notes each module that has no hooks, but by default never checks that again."""
    from torch._dynamo.guards import GuardBuilder, install_guard

    for guard in list(torch._guards.TracingContext.get().guards_context.dynamo_guards):
        is_unchecked = guard.create_fn is GuardBuilder.EMPTY_NN_MODULE_HOOKS_DICT
        if is_unchecked and guard.name.endswith(kinds):
            install_guard(guard.originating_source.make_guard(GuardBuilder.SEQUENCE_LENGTH))


# PyTorch finds an installed convkit by itself, and refuses a name that is registered twice.
if not entry_points(group="torch_dynamo_backends", name="convkit"):
    torch._dynamo.register_backend(backend, name="convkit")
