"""Inference with weights that are packed once, and a batch norm folded into them."""

from typing import Any

import torch
from torch import Tensor

from convkit._layer import NO_CLAMP, Axes, Clamp, Geometry
from convkit._library import FORWARD, PLANAR_SECOND, Handle, check, library
from convkit.torch import _kernels
from convkit.torch._arguments import Arguments, Layer, parse_quickly
from convkit.torch._kernels import Job
from convkit.torch._serving import is_plain, nothing_watches
from convkit.torch._state import State
from convkit.torch._strides import with_channels_last

_MOST_JOBS = 256  # input sizes, for one layer


class _Weights:
    """The plans for one value of a layer's tensors."""

    def __init__(self, stamp: list[Any], tensors: list[Tensor]) -> None:
        self.stamp = stamp
        self.alive = [tensor.detach() for tensor in tensors]  # so that no address is used again
        self.by_choice: dict[tuple[str, int, Layer], Handle] = {}
        self.jobs: dict[tuple[Any, ...], Job] = {}


class PackedConv:
    """clamp(norm(conv(x)) + residual) in one call."""

    def __init__(
        self, state: State, norm: Any = None, clamp: Clamp = NO_CLAMP, fused: str = ""
    ) -> None:
        self._state, self._norm, self._clamp, self._fused = state, norm, clamp, fused
        self._weights = _Weights([], [])

    def run(
        self,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        arguments: Arguments,
        residual: Tensor | None = None,
    ) -> Tensor | None:
        """None if the call is not a plain one, or needs a gradient."""
        inputs = [x] if residual is None else [x, residual]
        tensors = [t for t in (w, bias, *self._norm_tensors()) if t is not None]
        if not nothing_watches() or not all(map(is_plain, inputs + tensors)):
            return None
        if torch.is_grad_enabled() and any(t.requires_grad for t in inputs + tensors):
            # An optimiser's step may follow, and a fused one leaves no trace.
            self._state.generation += any(t.requires_grad for t in tensors)
            return None
        if x.dim() != w.dim() or not x.numel() or not w.numel():
            return None

        stamp: list[Any] = [self._state.generation, w.shape, self._norm_stamp()]
        stamp += [(t.data_ptr(), t.is_inference() or t._version) for t in tensors]
        weights = self._weights
        if weights.stamp != stamp:
            weights = self._weights = _Weights(stamp, tensors)
        layer = parse_quickly(w.shape, arguments)
        key = (x.shape, x.stride(), layer, None, torch.get_num_threads())
        job = weights.jobs.get(key)
        if job is None:
            if len(weights.jobs) >= _MOST_JOBS:
                weights.jobs.clear()
            job = weights.jobs[key] = self._plan(weights, w, bias, *key)

        if residual is not None:
            if residual.shape != job.shape:
                return None
            residual = with_channels_last(residual)
        self._state.refusal, self._state.fused = None, self._fused
        return _kernels.run(job, x, None, None, None if residual is None else residual.data_ptr())

    def _norm_tensors(self) -> tuple[Tensor | None, ...]:
        if self._norm is None:
            return ()
        learned, running = self._norm._parameters, self._norm._buffers
        return learned["weight"], learned["bias"], running["running_mean"], running["running_var"]

    def _norm_stamp(self) -> tuple[float, int | None] | None:
        """A batch norm in training mode moves its statistics without raising their versions."""
        if self._norm is None:
            return None
        batches = self._norm._buffers.get("num_batches_tracked")
        return self._norm.eps, None if batches is None else batches.item()

    def _plan(
        self,
        weights: _Weights,
        w: Tensor,
        bias: Tensor | None,
        shape: Axes,
        strides: Axes,
        layer: Layer,
        channels_last: bool | None,
        threads: int,
    ) -> Job:
        """Each size of input gets its best strategy, and those that agree share a packed copy."""
        operands = (shape, strides), (w.shape, w.stride())
        job = _kernels.plan_job(
            FORWARD, *operands, (), layer, channels_last, threads, self._clamp, training=False
        )
        choice = (job.plan.choice, threads, layer)
        if choice in weights.by_choice:
            plan = weights.by_choice[choice].resize(job.desc)
        else:
            plan = job.plan
            if bias is not None:
                _kernels.check_bias(bias, job.shape[1])
            w, bias = self._folded(w.detach(), bias, layer.geometry)
            w, bias = with_channels_last(w), None if bias is None else bias.contiguous()
            biases = None if bias is None else bias.data_ptr()
            check(library.cvk_plan_set_weights(plan.address, w.data_ptr(), biases))
            weights.by_choice[choice] = plan
        return job._replace(plan=plan, planar=job.planar & ~PLANAR_SECOND)

    @torch.no_grad()
    def _folded(
        self, w: Tensor, bias: Tensor | None, geometry: Geometry
    ) -> tuple[Tensor, Tensor | None]:
        """norm(y) = (y - mean) * scale + beta, with scale = gamma / sqrt(variance + eps)."""
        if self._norm is None:
            return w, bias
        gamma, beta, mean, variance = self._norm_tensors()
        assert mean is not None and variance is not None
        scale = (1 if gamma is None else gamma) / (variance.double() + self._norm.eps).sqrt()
        bias = ((0 if bias is None else bias) - mean.double()) * scale + (
            0 if beta is None else beta
        )
        ones, groups = (1,) * (w.dim() - 2), geometry.groups
        scale = scale.float().view(
            (groups, 1, -1, *ones) if geometry.transposed else (groups, -1, 1, *ones)
        )
        return (torch.unflatten(w, 0, (groups, -1)) * scale).flatten(0, 1), bias.float()
