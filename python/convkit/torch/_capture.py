"""How inference=True calls a module: as one graph that TorchDynamo has captured, if it can.

Each container of convolutions gets a Capture, where Module.compile() would put its function. A
call takes a graph whose guards hold, or captures one, or else runs the module's forward() as it is
written. Its children then do the same. So a hook or a graph break costs only the fusion in the
modules that enclose it, and what Dynamo cannot follow is run by Python alone.
"""

import math
import sys
import threading
import weakref
from collections.abc import Callable
from time import perf_counter
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list as graphs_of
from torch._C._dynamo.eval_frame import get_eval_frame_callback, reset_code
from torch.fx._symbolic_trace import is_fx_symbolic_tracing
from torch.nn.utils.weight_norm import WeightNorm
from torch.utils import _pytree as pytree

from convkit.torch._backend import fusing_backend, tuning_in_use
from convkit.torch._serving import is_plain, nothing_intercepts
from convkit.torch._shortcut import Shortcut, shortcut_for
from convkit.torch._state import HeldTuning

Sizes = tuple[torch.Size, ...]  # of the tensors in a call

_CALL = "_compiled_call_impl"  # which Module.__call__ prefers, and copies and pickles leave out
_KEPT = "_convkit_capture"  # the same object, under a name that they keep

_MOST_GRAPHS = 8  # for one module, as under torch.compile
_MOST_SIZES = 256  # whose time without a graph is on record
# On one size, after which it is taken as fixed. A plain network has about ten. One that computes
# its padding has so many that capturing it with symbols would take minutes.
_MOST_GUARDS = 24
# Finding a shortcut costs as much as a hundred calls save. The first is sought after two calls in a
# row the long way, and each further one after four times as many, up to this.
_MOST_PATIENCE = 512
_MISSED = object()
_capturing = threading.RLock()  # Dynamo captures one graph at a time in any case


class _Thread(threading.local):
    in_a_hurry = False


_thread = _Thread()


def in_a_hurry() -> bool:
    """Whether the call has a new size, on which nothing is to be captured or packed to keep."""
    return _thread.in_a_hurry


def _forward(module: nn.Module, args: Any, kwargs: Any) -> Any:
    """Dynamo runs a graph in place of this function, if it has one for the call."""
    if not torch.compiler.is_dynamo_compiling():
        return _MISSED
    return module.forward(*args, **kwargs)


class Capture:
    """Saved models name this class. Making one installs it."""

    def __init__(self, module: nn.Module, tuning: HeldTuning | None = None) -> None:
        self.module: Any = module
        self._tuning = tuning
        self.ran_graph = False  # in the last call
        self.obstacle: str | None = None  # why not, for the summary
        self._failure: str | None = None
        self._price = 0.0  # of the dearest graph, in seconds
        self._unfused: dict[Sizes, float] = {}  # the seconds that each size has run without one
        # Dynamo keeps graphs with a function's code, and limits their number. With code of its
        # own, a module takes none from other modules, and its graphs go when it does.
        self._forward = FunctionType(_forward.__code__.replace(), dict(globals()))
        weakref.finalize(self, reset_code, self._forward.__code__).atexit = False
        self._replay = torch._dynamo.run(self._forward)
        self._shortcut: Shortcut | None = None
        self._replays, self._patience = 0, 2
        vars(module)[_CALL] = vars(module)[_KEPT] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Capture, (self.module, self._tuning)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        module = self.module
        if torch.compiler.is_compiling() or is_fx_symbolic_tracing():
            return module._call_impl(*args, **kwargs)
        # A module that was given another's __dict__ has that one's Capture too.
        caller = sys._getframe(1).f_locals.get("self")
        if caller is not module and isinstance(caller, nn.Module):
            return caller._call_impl(*args, **kwargs)  # type: ignore[no-untyped-call]
        self.ran_graph, self.obstacle = False, None
        if module.training or in_a_hurry() or not nothing_intercepts():
            return module._call_impl(*args, **kwargs)
        try:
            result = _MISSED if _has_hooks(module) else self._call_graph(args, kwargs)
        except Exception as error:
            failure = _explained(error)
        else:
            if result is _MISSED:
                return self._call_without_graph(args, kwargs)
            self.ran_graph = True
            return result
        result = self._call_after(failure, args, kwargs)
        self._replay, self._shortcut = lambda *_: _MISSED, None
        return result

    def _call_graph(self, args: Any, kwargs: Any) -> Any:
        module, shortcut = self.module, self._shortcut
        if get_eval_frame_callback() is not None:  # Dynamo would try to compile the shortcut
            return self._replay(module, args, kwargs)
        arguments = {"module": module, "args": args, "kwargs": kwargs}
        if self._replays >= self._patience:
            self._replays, self._patience = 0, min(4 * self._patience, _MOST_PATIENCE)
            shortcut = self._shortcut = shortcut_for(self._forward, arguments)
        if shortcut and shortcut.is_open(arguments):
            self._replays = 0
            return shortcut.call(module, args, kwargs)
        result = self._replay(module, args, kwargs)
        self._replays += result is not _MISSED
        return result

    def _call_without_graph(self, args: Any, kwargs: Any) -> Any:
        tensors = [t for t in pytree.arg_tree_leaves(*args, **kwargs) if isinstance(t, Tensor)]
        if obstacle := self._failure or self._find_obstacle(tensors):
            self.obstacle = obstacle
            return self.module._call_impl(*args, **kwargs)
        # Capturing takes seconds. A graph serves most sizes, but not both a batch of one and a
        # larger one, say. A size gets its own once it has run for that long without, so that
        # waiting at most doubles its time.
        sizes = tuple(tensor.shape for tensor in tensors)
        if self._unfused.get(sizes, 0) < self._price:
            return self._call_in_a_hurry(sizes, args, kwargs)
        try:
            result = self._capture(sizes, args, kwargs)
        except Exception as error:
            failure = _explained(error)
        else:
            if result is not _MISSED:
                self.ran_graph = True
                return result
            failure = "TorchDynamo is turned off"
        return self._call_after(failure, args, kwargs)

    def _call_after(self, failure: str, args: Any, kwargs: Any) -> Any:
        """A graph changes nothing before its end, so the call can start again. Then an error is
        PyTorch's own, and forward() may catch it."""
        result = self.module._call_impl(*args, **kwargs)
        self.obstacle = self._failure = failure  # as that did not raise, the graph was at fault
        return result

    def _call_in_a_hurry(self, sizes: Sizes, args: Any, kwargs: Any) -> Any:
        self.obstacle = "no graph fitted a new size; one is captured once that size repays it"
        if len(self._unfused) >= _MOST_SIZES:
            self._unfused.clear()
        start, _thread.in_a_hurry = perf_counter(), True
        try:
            return self.module._call_impl(*args, **kwargs)
        finally:
            _thread.in_a_hurry = False
            self._unfused[sizes] = self._unfused.get(sizes, 0) + perf_counter() - start

    def _find_obstacle(self, tensors: list[Tensor]) -> str | None:
        if torch.is_grad_enabled() and any(
            t.requires_grad for group in (tensors, self.module.parameters()) for t in group
        ):
            return "it needed gradients; call it under torch.no_grad()"
        if _has_hooks(self.module) or any(map(_has_users_hooks, self.module.modules())):
            return "it, or a module in it, has a hook"
        if any(getattr(m, "use_nested_tensor", False) for m in self.module.modules()):
            return "in a graph, its TransformerEncoder would give other values for padding"
        if not any(map(is_plain, self.module.parameters())):
            return "no parameter of it is a float32 tensor on the CPU"
        if any(type(tensor) not in (Tensor, nn.Parameter) for tensor in tensors):
            return "it was given a subclass of Tensor"
        if self._graphs() >= _MOST_GRAPHS:
            return f"it has changed, or been called in other ways, over {_MOST_GRAPHS} times"
        return None

    def _capture(self, sizes: Sizes, args: Any, kwargs: Any) -> Any:
        with _capturing:
            start = perf_counter()
            tuning_in_use.set(self._tuning)
            result = _compiled(self._forward)(self.module, args, kwargs)
            self._price = max(self._price, perf_counter() - start)
            self._unfused[sizes] = math.inf
        return result

    def _graphs(self) -> int:
        return len(graphs_of(self._forward.__code__))


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """With a symbol for each size of the inputs, and all else taken as it is."""
    from torch._inductor import config as inductor
    from torch.fx.experimental import _config as shapes

    compiler = torch._dynamo.optimize(fusing_backend, error_on_graph_break=True, dynamic=True)
    exactly = torch._dynamo.config.patch(
        specialize_float=True,
        trace_numpy=False,  # its stand-in for NumPy draws other random numbers
        suppress_errors=False,
        # These would miss requires_grad_(), and a new shape or dtype through .data.
        skip_tensor_guards_with_matching_dict_tags=False,
        use_recursive_dict_tags_for_guards=False,
        record_runtime_overhead=False,
    )
    symbols = shapes.patch(  # type: ignore[attr-defined]
        use_duck_shape=False,  # a square image is not always square
        symbol_guard_limit_before_specialize=_MOST_GUARDS,
    )
    thawed = inductor.patch(freezing=False)  # or Dynamo would take the weights for constants
    compiled: Callable[..., Any] = exactly(symbols(thawed(compiler(function))))
    return compiled


def _explained(error: Exception) -> str:
    reason = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
    return f"TorchDynamo cannot capture it whole ({reason})"


def _has_hooks(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or nn.modules.module._has_any_global_hook()  # type: ignore[no-untyped-call]
    )


def _has_users_hooks(module: nn.Module) -> bool:
    """The hook of torch.nn.utils.weight_norm only computes a weight, which a graph can do."""
    others = module._forward_hooks or module._backward_hooks or module._backward_pre_hooks
    return bool(others) or any(
        type(h) is not WeightNorm for h in module._forward_pre_hooks.values()
    )


def capture_of(module: nn.Module) -> Capture | None:
    call = vars(module).get(_CALL)
    return call if isinstance(call, Capture) else None


def install(module: nn.Module, tuning: HeldTuning | None = None) -> None:
    kind = type(module)
    # Copied by a way of its own, a module might take along a Capture that calls the original.
    usual = kind.__getstate__ is nn.Module.__getstate__ and not hasattr(kind, "__copy__")
    if usual and vars(module).get(_CALL) is None:
        Capture(module, tuning)


def uninstall(module: nn.Module) -> None:
    vars(module).pop(_KEPT, None)
    if capture_of(module):
        del vars(module)[_CALL]
