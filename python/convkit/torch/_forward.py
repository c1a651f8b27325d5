"""Loading the models that version 0.1 saved, whose containers had a forward() of ours."""

from typing import Any

from torch import nn

from convkit.torch._capture import install


def Forward(module: nn.Module, channels_last: bool, inference: bool) -> None:
    """Pickle calls this while the module is still empty, and then stores the result as its
    forward(). So the module gets a __setstate__, for one use, that leaves it out."""

    def set_state(state: dict[str, Any]) -> None:
        del vars(module)["__setstate__"], state["forward"]
        module.__setstate__(state)  # type: ignore[no-untyped-call]
        if inference:
            install(module)

    vars(module)["__setstate__"] = set_state
