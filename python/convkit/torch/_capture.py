"""How inference=True calls a module: as one graph that TorchDynamo has captured, if it can.

Each container of convolutions gets a Capture, where Module.compile() would put its function. A
call takes a graph whose guards hold, or captures one, or else runs the module's forward() as it is
written. Its children then do the same. So a hook or a graph break costs only the fusion in the
modules that enclose it, and what Dynamo cannot follow is run by Python alone.
"""

import threading
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch._C._dynamo.eval_frame import _debug_get_cache_entry_list, reset_code
from torch.fx._symbolic_trace import is_fx_symbolic_tracing
from torch.utils import _pytree as pytree

from convkit.torch._backend import backend
from convkit.torch._serving import is_plain, nothing_intercepts

_CALL = "_compiled_call_impl"  # which Module.__call__ prefers, and copies and pickles leave out
_KEPT = "_convkit_capture"  # the same object, under a name that they keep

_MOST_GRAPHS = 8  # for one module, as under torch.compile
_MOST_SIZES = 32  # that may miss, each only once, before they are worth a graph
# On one size, after which it is taken as fixed. A plain network has about ten. One that computes
# its padding has so many that capturing it with symbols would take minutes.
_MOST_GUARDS = 24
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

    def __init__(self, module: nn.Module) -> None:
        self.module: Any = module
        self.ran_graph = False  # in the last call
        self.obstacle: str | None = None  # why not, for the summary
        self._failure: str | None = None
        self._sizes: set[tuple[torch.Size, ...]] = set()  # of the calls that found no graph
        # Dynamo keeps graphs with a function's code, and limits their number. With code of its
        # own, a module takes none from other modules, and its graphs go when it does.
        self._forward = FunctionType(_forward.__code__.replace(), dict(globals()))
        weakref.finalize(self, reset_code, self._forward.__code__).atexit = False
        self._replay = torch._dynamo.run(self._forward)
        vars(module)[_CALL] = vars(module)[_KEPT] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Capture, (self.module,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        module = self.module
        if torch.compiler.is_compiling() or is_fx_symbolic_tracing():
            return module._call_impl(*args, **kwargs)
        self.ran_graph, self.obstacle = False, None
        if module.training or in_a_hurry() or not nothing_intercepts():
            return module._call_impl(*args, **kwargs)
        result = _MISSED if _has_hooks(module) else self._replay(module, args, kwargs)
        if result is _MISSED:
            return self._call_without_graph(args, kwargs)
        self.ran_graph = True
        return result

    def _call_without_graph(self, args: Any, kwargs: Any) -> Any:
        tensors = [t for t in pytree.arg_tree_leaves(*args, **kwargs) if isinstance(t, Tensor)]
        if obstacle := self._failure or self._find_obstacle(tensors):
            self.obstacle = obstacle
            return self.module._call_impl(*args, **kwargs)
        with _capturing:
            is_worth_it = self._is_worth_a_graph(tuple(tensor.shape for tensor in tensors))
            result, failure = self._capture(args, kwargs) if is_worth_it else (None, None)
        if not is_worth_it:
            return self._call_in_a_hurry(args, kwargs)
        if failure:
            result = self.module._call_impl(*args, **kwargs)
            self._failure = failure  # as that did not raise, the arguments were not at fault
        self.ran_graph, self.obstacle = not failure, failure
        return result

    def _call_in_a_hurry(self, args: Any, kwargs: Any) -> Any:
        self.obstacle = "no graph fitted a new size; one is captured if that size comes again"
        _thread.in_a_hurry = True
        try:
            return self.module._call_impl(*args, **kwargs)
        finally:
            _thread.in_a_hurry = False

    def _find_obstacle(self, tensors: list[Tensor]) -> str | None:
        if torch.is_grad_enabled() and any(
            t.requires_grad for group in (tensors, self.module.parameters()) for t in group
        ):
            return "it needed gradients; call it under torch.no_grad()"
        if any(map(_has_hooks, self.module.modules())):
            return "it, or a module in it, has a hook"
        if not any(map(is_plain, self.module.parameters())):
            return "no parameter of it is a float32 tensor on the CPU"
        if any(type(tensor) not in (Tensor, nn.Parameter) for tensor in tensors):
            return "it was given a subclass of Tensor"
        if self._graphs() >= _MOST_GRAPHS:
            return f"it has changed, or been called in other ways, over {_MOST_GRAPHS} times"
        return None

    def _is_worth_a_graph(self, sizes: tuple[torch.Size, ...]) -> bool:
        """Capturing takes seconds. A graph serves most sizes, but not both a batch of one and a
        larger one, say. A call with a size that may never come again should not wait."""
        if len(self._sizes) >= _MOST_SIZES:
            self._sizes = {sizes}
        is_new = sizes not in self._sizes
        self._sizes.add(sizes)
        return not is_new or not self._graphs()

    def _capture(self, args: Any, kwargs: Any) -> tuple[Any, str | None]:
        """The new graph's result; or else why there is no graph, and then nothing has run."""
        before = self._graphs()
        try:
            result = _compiled(self._forward)(self.module, args, kwargs)
        except Exception as error:
            if self._graphs() > before:  # it was raised by the graph
                raise
            reason = str(error).strip().partition("\n")[0]
            return None, f"TorchDynamo cannot capture it whole ({reason})"
        return result, "TorchDynamo is turned off" if result is _MISSED else None

    def _graphs(self) -> int:
        return len(_debug_get_cache_entry_list(self._forward.__code__))


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """With a symbol for each size of the inputs, and all else taken as it is."""
    from torch.fx.experimental import _config as shapes

    compiler = torch._dynamo.optimize(backend, error_on_graph_break=True, dynamic=True)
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
    compiled: Callable[..., Any] = exactly(symbols(compiler(function)))
    return compiled


def _has_hooks(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or nn.modules.module._has_any_global_hook()  # type: ignore[no-untyped-call]
    )


def capture_of(module: nn.Module) -> Capture | None:
    call = vars(module).get(_CALL)
    return call if isinstance(call, Capture) else None


def install(module: nn.Module) -> None:
    kind = type(module)
    # Copied by a way of its own, a module might take along a Capture that calls the original.
    usual = kind.__getstate__ is nn.Module.__getstate__ and not hasattr(kind, "__copy__")
    if usual and vars(module).get(_CALL) is None:
        Capture(module)


def uninstall(module: nn.Module) -> None:
    vars(module).pop(_KEPT, None)
    if capture_of(module):
        del vars(module)[_CALL]
