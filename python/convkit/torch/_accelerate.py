"""Turning a model's convolutions into ours, in place, and back."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from convkit._library import InvalidError, checked_limit
from convkit.torch import _capture
from convkit.torch._arguments import Strategy, per_pass
from convkit.torch._modules import COUNTERPARTS, Served
from convkit.torch._packed import release
from convkit.torch._state import tuning_at

Model = TypeVar("Model", bound=nn.Module)

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by dimensions
_OUR_NAMES = (
    "strategy", "error_limit",
    "_convkit", "_serve", "_arguments", "_padded", "_convolve", "_keeps_packed",
)  # fmt: skip
_ORIGINALS: dict[type, type] = {ours: theirs for theirs, ours in COUNTERPARTS.items()}


def accelerate(
    model: Model,
    inference: bool = False,
    *,
    strategy: Strategy = None,
    channels_last: bool = False,
    error_limit: float | None = None,
    tuning: str | os.PathLike[str] | None = None,
) -> Model:
    """Makes the model's convolution modules run on convkit, and returns the same model.

    Parameters, hooks and state_dict keys stay as they are, and each call reads the current weights.
    summary() tells which layers stay with PyTorch, and why.

    inference=True puts the model in eval mode. Calls that need no gradient then run as a graph that
    TorchDynamo captures in the first of them. convkit's executor runs all of it that it can, fused,
    and keeps the weights packed until they change. `tuning` is a file that `convkit tune` wrote,
    whose choices those calls then take.

    `strategy` and `error_limit` are those of conv2d, for every layer. None leaves each of convkit's
    modules its own, and error_limit=0 returns them to the default accuracy.

    channels_last=True also converts the model, as model.to(memory_format=torch.channels_last) does,
    which saves converting round each layer.
    """
    _check_type("accelerate", model)
    if is_torchscript(model):
        raise TypeError("accelerate cannot change TorchScript; give it the model before scripting")
    per_pass(strategy)
    checked_limit(error_limit)
    if tuning is not None and not inference:
        raise InvalidError("a tuning serves only inference; give inference=True too")
    held = tuning_at(tuning)
    release(model.parameters())
    if inference:
        model.eval()
    if channels_last:
        model._apply(_with_channels_last)  # type: ignore[no-untyped-call]
    for module in model.modules():
        if is_convolution(module) and why_not_converted(module) is None:
            _convert(module, strategy, error_limit, inference, held)
        _capture.uninstall(module)
        if inference and _holds_convolutions(module):
            _capture.install(module, held)
    return model


def restore(model: Model) -> Model:
    """Undoes accelerate(), and returns the same model, which can then be quantised or scripted.

    convkit's modules become PyTorch's, and packed weights are freed. The model stays in its present
    mode and memory format. Your own subclass of one of convkit's modules stays as it is.
    """
    _check_type("restore", model)
    release([*model.parameters(), *model.buffers()])
    for module in model.modules():
        _capture.uninstall(module)
        if isinstance(module, Served):
            module._serve(module.strategy, module.error_limit)
            _change_class(module, _original)
            if not isinstance(module, Served):
                del module.strategy, module.error_limit, module._convkit
    return model


def _check_type(function: str, model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"{function} takes a torch.nn.Module, not {type(model).__name__}")


def _holds_convolutions(module: nn.Module) -> bool:
    return not is_convolution(module) and any(map(is_convolution, module.modules()))


def _with_channels_last(tensor: Tensor) -> Tensor:
    """Module.to takes one format, and so refuses a model with both 2-D and 3-D layers."""
    if nn.parameter.is_lazy(tensor) or tensor.layout is not torch.strided:
        return tensor
    return tensor.to(memory_format=CHANNELS_LAST.get(tensor.dim(), torch.preserve_format))


def is_convolution(module: nn.Module) -> bool:
    return isinstance(module, tuple(COUNTERPARTS))


def is_torchscript(module: nn.Module) -> bool:
    return type(module).__module__.startswith("torch.jit.")


def has_own_forward(module: nn.Module) -> bool:
    """Whether a subclass comes between the caller and our convolution."""
    kind, ours = type(module), COUNTERPARTS[_base_of(type(module))]
    return any(getattr(kind, n) is not getattr(ours, n) for n in ("forward", "_conv_forward"))


def why_not_converted(module: nn.Module) -> str | None:
    if isinstance(module, Served):
        return None
    if "forward" in vars(module):
        return "its forward() has been replaced"
    for name in _OUR_NAMES:
        if hasattr(module, name):
            return f"{type(module).__name__} has its own `{name}`"
    return None


def _base_of(kind: type) -> type[nn.Module]:
    return next(base for base in COUNTERPARTS if issubclass(kind, base))


def _convert(module: Any, strategy: Strategy, error_limit: float | None, *inference: Any) -> None:
    if not isinstance(module, Served):
        _change_class(module, _counterpart)
    error_limit = module.error_limit if error_limit is None else error_limit
    module._serve(strategy or getattr(module, "strategy", None), error_limit, *inference)


def _change_class(module: Any, change: Callable[[Any], type]) -> None:
    kind = type(module)
    if parametrize.is_parametrized(module):
        # Such a module has a class to itself, and goes back to that class's first base.
        module.__class__ = type(kind.__name__, (change(kind.__bases__[0]),), dict(vars(kind)))
    else:
        module.__class__ = change(kind)
    if getattr(module, "cls_to_become", None) is not None:  # a lazy module
        module.cls_to_become = change(module.cls_to_become)


def _original(kind: type) -> type:
    made_here = kind.__module__ == __name__
    return kind.__bases__[0] if made_here else _ORIGINALS.get(kind, kind)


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
