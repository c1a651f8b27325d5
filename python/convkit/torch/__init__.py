"""convkit's convolutions in PyTorch.

model = convkit.torch.accelerate(model)
"""

try:
    import torch as _torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "convkit.torch needs PyTorch: pip install torch", name="torch"
    ) from None
if _torch.__version__ < "2.10.0.dev0":  # this string compares as a version
    raise ImportError(f"convkit.torch needs PyTorch 2.10 or later, not {_torch.__version__}")

from convkit.torch._accelerate import accelerate, restore
from convkit.torch._functions import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from convkit.torch._layers import layers
from convkit.torch._modules import (
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
)
from convkit.torch._study import study
from convkit.torch._summary import summary

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "accelerate",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "layers",
    "restore",
    "study",
    "summary",
]
