"""Convolution, its gradients and GEMM on the CPU, for NumPy arrays of float32.

Activations are NHWC and weights OHWI, with I = in_channels / groups; likewise in 1-D and 3-D.
For PyTorch, import convkit.torch; for ONNX models, convkit.onnx.
"""

import importlib
from types import ModuleType

from convkit._conv import conv, conv_backward_data, conv_backward_weights, conv_transpose
from convkit._gemm import gemm
from convkit._library import Error, InvalidError, UnsupportedError, isas, scratch_bytes, strategies
from convkit._library import version as __version__
from convkit._plan import Plan

__all__ = [
    "Error",
    "InvalidError",
    "Plan",
    "UnsupportedError",
    "__version__",
    "conv",
    "conv_backward_data",
    "conv_backward_weights",
    "conv_transpose",
    "gemm",
    "isas",
    "scratch_bytes",
    "strategies",
]


def __getattr__(name: str) -> ModuleType:
    """Lets convkit.torch and convkit.onnx work after `import convkit`, which imports neither."""
    if name in ("torch", "onnx"):
        return importlib.import_module(f"convkit.{name}")
    raise AttributeError(f"module 'convkit' has no attribute {name!r}")
