"""What rewriting puts into a graph, and execution carries out.

A rewritten graph holds ATen's operations and these steps. A step only describes its work. Its node
is a call_module, whose module is left for execution to supply.
"""

from typing import Any, NamedTuple

from torch import fx

from convkit._layer import NO_CLAMP, Clamp
from convkit.torch._arguments import Layer


class Convolution(NamedTuple):
    """clamp(norm(conv(x, w) + bias) + residual).

    Its operands are x, w, bias, norm and residual, with any strides. `norm` is empty, or a batch
    norm's scale, shift, mean and variance. The bias, residual, scale and shift may be None.
    """

    layer: Layer
    channels_last: bool | None  # of the result; None leaves that to PyTorch's rule
    stored: bool = True  # the weights outlive the call; if not, nothing is fused
    epsilon: float = 0  # the norm's
    clamp: Clamp = NO_CLAMP
    fused: str = ""  # all that follows the convolution, in words


class Reorder(NamedTuple):
    """Its one operand, laid out densely with its axes in this order, the outermost first."""

    order: tuple[int, ...]


Step = Convolution | Reorder


def add_step(after: fx.Node, step: Step, operands: tuple[Any, ...]) -> fx.Node:
    """Its result has the shape of that of `after`."""
    name = f"{after.name}_{type(step).__name__.lower()}"
    with after.graph.inserting_after(after):
        node = after.graph.create_node("call_module", name, operands)
    node.meta.update(step=step, val=after.meta["val"])
    return node


def step_of(node: fx.Node) -> Step | None:
    return node.meta.get("step")
