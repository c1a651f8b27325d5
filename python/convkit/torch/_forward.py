"""The forward() that accelerate() gives each container of convolutions.

It chooses, call by call, between the class's own and a fused one. The choice is made again
when the model changes.
"""

from collections.abc import Callable
from types import MethodType
from typing import Any

from torch import Tensor, nn

from convkit.torch._fusion import fused_forward
from convkit.torch._serving import nothing_watches
from convkit.torch._tracing import Trace
from convkit.torch._watch import Watch

Function = Callable[..., Any]


class Forward:
    def __init__(self, module: nn.Module, channels_last: bool, fuses: bool) -> None:
        self.module, self.channels_last, self.fuses = module, channels_last, fuses
        self._fused: dict[int, tuple[Watch, Function | None]] = {}  # by the number of inputs

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not nothing_watches():
            return type(self.module).forward(self.module, *args, **kwargs)
        forward = None
        if self.fuses and not self.module.training and not kwargs:
            forward = self._fused_forward(args)
        forward = forward or self.__wrapped__
        return forward(*args, **kwargs)

    def _fused_forward(self, args: tuple[Any, ...]) -> Function | None:
        if not all(type(argument) is Tensor for argument in args):
            return None
        known = self._fused.get(len(args))
        if known is None or known[0].changed():
            try:
                trace = Trace(self.module, len(args))
            except Exception:  # if the fault is the model's, its own forward() will raise it
                known = Watch([self.module], attributes=True), None
            else:
                known = Watch(set(trace.depends_on), attributes=True), fused_forward(trace)
            self._fused[len(args)] = known
        return known[1]

    # Tools that inspect a model's forward() find the original.
    @property
    def __wrapped__(self) -> Function:
        return MethodType(type(self.module).forward, self.module)

    def __getattr__(self, name: str) -> Any:
        if name in ("__code__", "__name__", "__qualname__"):
            return getattr(self.__wrapped__, name)
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Forward, (self.module, self.channels_last, self.fuses)
