"""Which calls convkit serves, and which of those may go round PyTorch's dispatcher."""

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad, profiler
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext

_PLAIN = (Tensor, torch.nn.Parameter)
_SERVED = (*_PLAIN, FakeTensor, FunctionalTensor)

# A mode, a tracer or a transform adds its key to these.
_Keys, _Key = torch._C.DispatchKeySet, torch._C.DispatchKey
_USUAL_KEYS = (_Keys(_Key.BackendSelect) | _Keys(_Key.ADInplaceOrView)).raw_repr()


def nothing_intercepts() -> bool:
    """No compiler, tracer, mode or transform would take an operator's call, or change it."""
    return not (
        torch.compiler.is_compiling()
        or torch._C._dispatch_tls_local_include_set().raw_repr() & ~_USUAL_KEYS
        or (torch._C._is_torch_function_mode_enabled() and not _only_sets_the_device())
        or torch.is_autocast_enabled("cpu")
        or forward_ad._current_level >= 0
    )


def _only_sets_the_device() -> bool:
    """torch.set_default_device is a mode too, but leaves alone what is computed from tensors."""
    modes = _get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    return all(type(mode) is DeviceContext for mode in modes)


def nothing_watches() -> bool:
    """Nor would the profiler see it."""
    return nothing_intercepts() and not profiler._is_profiler_enabled


def is_plain(tensor: Tensor) -> bool:
    """Its address and strides lead to its float32 values."""
    return (
        type(tensor) in _PLAIN
        and tensor.dtype is torch.float32
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_neg())
    )


def why_not(x: Tensor, w: Tensor, bias: Tensor | None) -> str | None:
    """Why a call must stay with PyTorch; None if it need not."""
    for name, tensor in (("weight", w), ("input", x), ("bias", w if bias is None else bias)):
        if type(tensor) not in _SERVED:
            return f"the {name} is a {type(tensor).__name__}, not a plain tensor"
        if tensor.device.type != "cpu":
            return f"the {name} is on {tensor.device}, not the CPU"
        if tensor.dtype != torch.float32:
            return f"the {name} is {tensor.dtype}, not float32"
        if tensor.layout != torch.strided or tensor.is_nested:
            return f"the {name} is not a dense tensor"
    if torch.is_autocast_enabled("cpu"):
        return "autocast is on"
    if torch._C._are_functorch_transforms_active():
        return "it runs under a transform of torch.func"
    if forward_ad._current_level >= 0:
        return "forward-mode differentiation is on"
    if torch.onnx.is_in_onnx_export():
        return "it is being exported to ONNX"
    return None
