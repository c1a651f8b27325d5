"""Turning a model's convolutions into ours, in place."""

import functools
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from convkit.torch._arguments import Strategy, per_pass
from convkit.torch._forward import Forward
from convkit.torch._modules import COUNTERPARTS, Served
from convkit.torch._names import is_torchscript, names_reached

Model = TypeVar("Model", bound=nn.Module)

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by dimensions


def accelerate(
    model: Model, inference: bool = False, *, strategy: Strategy = None, channels_last: bool = False
) -> Model:
    """Makes the model's convolution modules run on convkit, and returns the same model.

    Parameters, hooks and state_dict keys stay as they are, and each call reads the current weights.
    summary() tells which layers stay with PyTorch, and why.

    inference=True puts the model in eval mode. Calls that need no gradient then use weights that
    were packed once, with batch norm folded in, and fuse additions and ReLU. load_state_dict() and
    most other changes renew those weights; after a write through `.data`, call accelerate() again.

    `strategy` is that of conv2d, for every layer. channels_last=True also converts the model, as
    model.to(memory_format=torch.channels_last) does, which saves converting round each layer.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"accelerate takes a torch.nn.Module, not {type(model).__name__}")
    if is_torchscript(model):
        raise TypeError("accelerate cannot change TorchScript; give it the model before scripting")
    per_pass(strategy)
    if inference:
        model.eval()
    if channels_last:
        model._apply(_with_channels_last)  # type: ignore[no-untyped-call]
    for module in model.modules():
        if is_convolution(module) and why_not_converted(module) is None:
            _convert(module)._serve(strategy or getattr(module, "strategy", None), inference)
    for module in model.modules():
        _replace_forward(module, inference)
    return model


def _with_channels_last(tensor: Tensor) -> Tensor:
    """Module.to takes one format, and so refuses a model with both 2-D and 3-D layers."""
    if nn.parameter.is_lazy(tensor) or tensor.layout is not torch.strided:
        return tensor
    return tensor.to(memory_format=CHANNELS_LAST.get(tensor.dim(), torch.preserve_format))


def is_convolution(module: nn.Module) -> bool:
    return isinstance(module, tuple(COUNTERPARTS))


def why_not_converted(module: nn.Module) -> str | None:
    if isinstance(module, Served):
        return None
    kind, base = type(module), _base_of(type(module))
    if "forward" in vars(module):
        return "its forward() has been replaced"
    own = any(
        getattr(kind, name) is not getattr(base, name) for name in ("forward", "_conv_forward")
    )
    if own and not names_reached(module) & {"forward", "_conv_forward"}:
        return f"{kind.__name__} computes its convolution itself"
    for name in ("strategy", "_convkit", "_serve", "_arguments", "_padded", "_convolve", "_renew"):
        if hasattr(module, name):
            return f"{kind.__name__} has its own `{name}`"
    return None


def _base_of(kind: type) -> type[nn.Module]:
    return next(base for base in COUNTERPARTS if issubclass(kind, base))


def _convert(module: Any) -> Served:
    kind: Any = type(module)
    if isinstance(module, Served):
        return module
    if parametrize.is_parametrized(module):
        # Such a module has a class to itself, and goes back to that class's first base.
        module.__class__ = type(kind.__name__, (_counterpart(kind.__bases__[0]),), dict(vars(kind)))
    else:
        module.__class__ = _counterpart(kind)
    if getattr(module, "cls_to_become", None) is not None:  # a lazy module
        module.cls_to_become = _counterpart(module.cls_to_become)
    converted: Served = module
    return converted


@functools.cache
def _counterpart(kind: type[nn.Module]) -> type[Served]:
    """For a subclass of PyTorch's module, a class that puts ours between the two."""
    if kind in COUNTERPARTS:
        return COUNTERPARTS[kind]

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return _new, (kind,), self.__getstate__()

    members = {"__reduce_ex__": reduce, "__module__": __name__}
    return type(kind.__name__, (kind, COUNTERPARTS[_base_of(kind)]), members)


def _new(kind: type) -> Served:
    """Saved models name this function."""
    return object.__new__(_counterpart(kind))


def _replace_forward(module: nn.Module, inference: bool) -> None:
    if isinstance(vars(module).get("forward"), Forward):
        del module.forward
    if "forward" in vars(module) or type(module).forward is nn.Module.forward:
        return
    # These copy or rebuild their own forward().
    if isinstance(module, Served | torch.fx.GraphModule) or is_torchscript(module):
        return
    if inference and any(isinstance(inner, Served) for inner in module.modules()):
        module.forward = Forward(module, False, True)
