"""Running a user's model on an example. Only ever a copy of each runs, so neither changes."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from convkit._library import InvalidError

# The model's one input, a tuple of its positional arguments, or a dict of its keyword arguments.
Example = Tensor | tuple[Any, ...] | list[Any] | Mapping[str, Any]


class Inputs(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Inputs":
        return Inputs(*pytree.tree_map_only(Tensor, change, (self.args, self.kwargs)))

    def give_to(self, model: nn.Module) -> Any:
        return model(*self.args, **self.kwargs)


def inputs_of(example: Example) -> Inputs:
    if not isinstance(example, Tensor | list | tuple | Mapping) or _is_shape(example):
        given = f"the shape {example}" if _is_shape(example) else type(example).__name__
        raise TypeError(
            "example must be a tensor such as torch.randn(1, 3, 224, 224), a tuple of the model's "
            f"arguments or a dict of its keywords, not {given}"
        )
    if isinstance(example, Mapping):
        inputs = Inputs((), dict(example))
    else:
        inputs = Inputs(tuple(example) if isinstance(example, tuple) else (example,), {})
    return inputs.map(lambda tensor: tensor.detach().clone())


def _is_shape(example: object) -> bool:
    return isinstance(example, list | tuple) and {type(item) for item in example} == {int}


def uncompiled(model: nn.Module) -> nn.Module:
    """What torch.compile() was given."""
    inner = model._modules.get("_orig_mod")
    return model if inner is None else inner


def copy_of(model: nn.Module) -> nn.Module:
    """In eval mode, and not compiled."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    copies: dict[int, Any] = {}
    for module in model.modules():  # deepcopy refuses computed weights, as pruning leaves them
        for value in vars(module).values():
            if isinstance(value, Tensor) and not value.is_leaf:
                copies[id(value)] = value.detach().clone()
    try:
        for module in reversed(list(model.modules())):
            if uncompiled(module) is not module:
                copies[id(module)] = copy.deepcopy(uncompiled(module), copies)
        twin = copy.deepcopy(model, copies)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise InvalidError(
            f"the model must be copied so that it stays as it is, but copy.deepcopy says: {error}"
        ) from error
    with contextlib.suppress(NotImplementedError):  # an exported model has but one mode
        twin.eval()
    return twin


@contextlib.contextmanager
def leaving_no_trace() -> Iterator[None]:
    """No gradients are recorded, and the user's random numbers go on from where they were."""
    with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
        yield


@contextlib.contextmanager
def guarding(model: nn.Module) -> Iterator[None]:
    """A copy shares the model's closures, and through them might run the model itself."""
    names = {id(module): name for name, module in model.named_modules()}

    def refuse(module: nn.Module, _: object) -> None:
        if id(module) in names:
            raise InvalidError(
                f"a copy of the model still calls the original's {names[id(module)] or 'forward'}, "
                "which that might change; make the closure that refers to it a method"
            )

    with nn.modules.module.register_module_forward_pre_hook(refuse):
        yield
