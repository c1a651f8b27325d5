"""A convolution that is called outside any graph, as a net of one step."""

from collections.abc import Sequence
from typing import Any, cast

from torch import Tensor

from convkit._library import FORWARD
from convkit.torch import _kernels, _ops, _translation
from convkit.torch._arguments import Layer
from convkit.torch._building import Builder
from convkit.torch._packed import Keeper, RestlessError
from convkit.torch._state import State
from convkit.torch._strides import pytorchs_layouts


class _LoneRun:
    """A Run, as _packed.py has it."""

    def __init__(self, layer: Layer, has_bias: bool) -> None:
        self.layer = layer
        self.settings: object = layer
        self.reads: Sequence[int] = range(1 + has_bias)
        self.sources = {"": [0]}

    def build(self, b: Builder, weights: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        (x,), (w, bias, *_) = inputs, (*weights, None)
        y = _translation.conv(b, b.input(x), w, bias, None, *_ops.flattened(self.layer))
        is_last = pytorchs_layouts(x, weights[0], self.layer.geometry).activations
        b.output(y, (0, *range(2, x.dim()), 1) if is_last else tuple(range(x.dim())))

    def without_net(self, weights: Sequence[Tensor], inputs: Sequence[Any]) -> list[Tensor]:
        x, w, bias = inputs[0], weights[0], (*weights, None)[1]
        return [_kernels.forward(_kernels.job_for(FORWARD, x, w, (), self.layer, None), x, w, bias)]


def convolve_alone(state: State, layer: Layer, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """On plain tensors that need no gradient."""
    weights = [w] if bias is None else [w, bias]
    signature, alone = [layer, *[(t.shape, t.stride()) for t in weights]], state.alone
    if alone is None or alone[0] != signature:
        run = _LoneRun(layer, bias is not None)
        alone = state.alone = signature, run, Keeper([run], state.tuning)
    _, run, keeper = alone
    try:
        rack = keeper.shelf_for(weights).racks[0]
    except RestlessError:  # plain tensors that stand in for the parameters, anew in each call
        return cast(Tensor, run.without_net(weights, [x])[0])
    return cast(Tensor, rack.run(weights, [x])[0])
