"""Running a rewritten graph from Python, one node after another."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx

from convkit._library import FORWARD
from convkit.torch import _kernels
from convkit.torch._changes import Stamper, mark_despite_aliases
from convkit.torch._fidelity import CheckedRun
from convkit.torch._packed import PackedConv
from convkit.torch._steps import Convolution, Reorder, Step, step_of

# The graph is functional, but an activation is quicker where its operand is in the cache already.
_IN_PLACE = {
    getattr(torch.ops.aten, name).default: getattr(torch.ops.aten, name + "_").default
    for name in ("silu", "hardswish", "leaky_relu", "gelu", "elu", "mish", "sigmoid", "tanh")
}


def executable(module: fx.GraphModule) -> Callable[[list[Any]], Any]:
    """It takes the graph's inputs as one list, as AOTAutograd prefers."""
    graph, stored = module.graph, set()
    inputs = list(graph.find_nodes(op="placeholder"))
    with graph.inserting_before():
        stamp = graph.placeholder("stamp")
    for node in graph.nodes:
        step = step_of(node)
        if isinstance(step, Convolution) and step.stored:
            _, w, bias, norm, _ = node.args
            stored |= {w, bias, *norm}
            node.args = stamp, *node.args
        if step is not None:
            setattr(module, node.target, _function_for(step))
        elif node.target in _IN_PLACE and _is_spare(node.args[0]):
            node.target = _IN_PLACE[node.target]
    module, stamper = fx.GraphModule(module, graph), Stamper()
    is_stored = [node in stored for node in inputs]
    has_run = False

    def run(values: list[Any]) -> Any:
        nonlocal has_run
        # All at once, while Dynamo's guards have them in the cache. Those check their shapes.
        tensors = list(itertools.compress(values, is_stored))
        stamp = stamper.stamp(tensors, torch.get_num_threads())
        if has_run:
            return module.forward(stamp, *values)
        results = CheckedRun(module).run(stamp, *values, enable_io_processing=False)
        mark_despite_aliases(tensors)
        has_run = True
        return results

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _is_spare(node: fx.Node) -> bool:
    return isinstance(step_of(node), Convolution) and len(node.users) == 1


def _function_for(step: Step) -> Callable[..., Tensor]:
    if isinstance(step, Reorder):
        return functools.partial(_reorder, step)
    return PackedConv(step).run if step.stored else functools.partial(_convolve, step)


def _convolve(step: Convolution, x: Tensor, w: Tensor, bias: Tensor | None, *_: object) -> Tensor:
    job = _kernels.job_for(FORWARD, x, w, (), step.layer, step.channels_last)
    return _kernels.forward(job, x, w, bias)


def _reorder(step: Reorder, x: Tensor) -> Tensor:
    result = torch.empty_permuted(x.shape, step.order, dtype=x.dtype, device=x.device)
    return x if result.stride() == x.stride() else result.copy_(x)
