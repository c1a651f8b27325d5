"""Which of a model's convolutions run on convkit, and why the others do not."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import nn

from convkit.torch._accelerate import is_convolution, why_not_converted
from convkit.torch._modules import Served
from convkit.torch._serving import why_not


class LayerSummary(NamedTuple):
    name: str  # as in named_modules()
    served: bool
    detail: str  # why it stays with PyTorch, or what is fused into it


@dataclass(frozen=True)
class Summary:
    layers: list[LayerSummary]
    notes: list[str]

    def __repr__(self) -> str:
        served = sum(layer.served for layer in self.layers)
        lines = [f"{served} of {len(self.layers)} convolutions run on convkit."]
        width = max((len(layer.name) for layer in self.layers), default=0)
        for name, is_served, detail in self.layers:
            where = "convkit" if is_served else "PyTorch"
            lines.append(f"  {name:{width}}  {where}{detail and ': '}{detail}")
        return "\n".join(lines + self.notes)


def summary(model: nn.Module) -> Summary:
    """Print it. Autocast and fusion show only after a call, for it tells of each layer's last."""
    layers = [_layer(name, m) for name, m in model.named_modules() if is_convolution(m)]
    return Summary(layers, [])


def _layer(name: str, module: Any) -> LayerSummary:
    if not isinstance(module, Served):
        return LayerSummary(name, False, why_not_converted(module) or "it has not been accelerated")
    # Reading a parametrized weight would compute it, and spectral_norm's moves its state.
    w: Any = module._parameters.get("weight")
    known = w is not None and not nn.parameter.is_lazy(w)
    state = module._convkit
    if refusal := (why_not(w, w, None) if known else None) or state.refusal:
        return LayerSummary(name, False, refusal)
    return LayerSummary(name, True, state.fused and f"fused with {state.fused}")
