"""The convolution modules of torch.nn, of which these are subclasses."""

from typing import Any

import torch
from torch import Tensor, nn

from convkit._library import checked_limit
from convkit.torch._alone import convolve_alone
from convkit.torch._arguments import Arguments, Sizes, Strategy, parse_quickly, per_pass
from convkit.torch._capture import in_a_hurry
from convkit.torch._convolve import convolve
from convkit.torch._packed import release
from convkit.torch._serving import is_plain, nothing_intercepts
from convkit.torch._state import HeldTuning, State, tick


class Served(nn.modules.conv._ConvNd):
    """What all six share."""

    strategy: Strategy
    error_limit: float = 0.0  # a module that version 0.1 saved has none of its own
    _convkit: State

    def _serve(
        self,
        strategy: Strategy,
        error_limit: float | None,
        inference: bool = False,
        tuning: HeldTuning | None = None,
    ) -> None:
        per_pass(strategy)
        self.strategy, self.error_limit = strategy, checked_limit(error_limit)
        self._convkit = State(inference, tuning)

    def _arguments(self, output_padding: Sizes | None = None) -> Arguments:
        padding = self.padding if self.padding_mode == "zeros" else 0
        if self.transposed and output_padding is None:
            output_padding = self.output_padding
        sizes = self.stride, padding, self.dilation, output_padding
        return len(self.kernel_size), *sizes, self.groups, self.strategy, self.error_limit

    def _padded(self, x: Tensor) -> Tensor:
        if self.padding_mode == "zeros":
            return x
        return nn.functional.pad(x, self._reversed_padding_repeated_twice, self.padding_mode)

    def _convolve(self, x: Tensor, w: Tensor, bias: Tensor | None, arguments: Arguments) -> Tensor:
        if torch.compiler.is_compiling():
            return convolve(x, w, bias, arguments)
        state = self._convkit
        state.reached = tick()
        if state.inference and self._keeps_packed(x, w, bias, arguments[0]):
            return convolve_alone(state, parse_quickly(w.shape, arguments), x, w, bias)
        return convolve(x, w, bias, arguments, state)

    def _keeps_packed(self, x: Tensor, w: Tensor, bias: Tensor | None, rank: int) -> bool:
        """Not so a weight that is computed on each call, as under weight_norm."""
        tensors = (x, w) if bias is None else (x, w, bias)
        return (
            not (self.training or in_a_hurry())
            and w is self._parameters.get("weight")
            and bias is self._parameters.get("bias")
            and nothing_intercepts()
            and all(map(is_plain, tensors))
            and not (torch.is_grad_enabled() and any(t.requires_grad for t in tensors))
            and x.dim() == rank + 2
            and x.numel() * w.numel() > 0
        )

    def train(self, mode: bool = True) -> Any:
        if mode:
            release(self.parameters())
        return super().train(mode)

    def extra_repr(self) -> str:
        named = "" if self.strategy is None else f", strategy={self.strategy!r}"
        limit = f", error_limit={self.error_limit}" if self.error_limit else ""
        return f"{super().extra_repr()}{named}{limit}"  # type: ignore[no-untyped-call]


class _Conv(Served):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        *,
        strategy: Strategy = None,
        error_limit: float | None = None,
    ) -> None:
        sizes: Any = (in_channels, out_channels, kernel_size, stride, padding, dilation)
        others: Any = (groups, bias, padding_mode, device, dtype)
        super().__init__(*sizes, *others)
        self._serve(strategy, error_limit)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return self._convolve(self._padded(input), weight, bias, self._arguments())


class _ConvTranspose(Served):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        *,
        strategy: Strategy = None,
        error_limit: float | None = None,
    ) -> None:
        sizes: Any = (in_channels, out_channels, kernel_size, stride, padding, output_padding)
        others: Any = (groups, bias, dilation, padding_mode, device, dtype)
        super().__init__(*sizes, *others)
        self._serve(strategy, error_limit)

    def forward(self: Any, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if self.padding_mode != "zeros":
            raise ValueError("a transposed convolution supports only padding_mode='zeros'")
        extra = None
        if output_size is not None:
            sizes = (self.stride, self.padding, self.kernel_size, len(self.kernel_size))
            extra = tuple(self._output_padding(input, output_size, *sizes, self.dilation))
        y: Tensor = self._convolve(input, self.weight, self.bias, self._arguments(extra))
        return y


class Conv1d(_Conv, nn.Conv1d):
    """As torch.nn.Conv1d, with `strategy` and `error_limit` as conv1d takes them."""


class Conv2d(_Conv, nn.Conv2d):
    """As torch.nn.Conv2d, with `strategy` and `error_limit` as conv2d takes them."""


class Conv3d(_Conv, nn.Conv3d):
    """As torch.nn.Conv3d, with `strategy` and `error_limit` as conv3d takes them."""


class ConvTranspose1d(_ConvTranspose, nn.ConvTranspose1d):
    """As torch.nn.ConvTranspose1d, with `strategy` and `error_limit` as conv1d takes them."""


class ConvTranspose2d(_ConvTranspose, nn.ConvTranspose2d):
    """As torch.nn.ConvTranspose2d, with `strategy` and `error_limit` as conv2d takes them."""


class ConvTranspose3d(_ConvTranspose, nn.ConvTranspose3d):
    """As torch.nn.ConvTranspose3d, with `strategy` and `error_limit` as conv3d takes them."""


COUNTERPARTS: dict[type[nn.Module], type[Served]] = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
    nn.ConvTranspose3d: ConvTranspose3d,
}
