"""What the PyTorch tests share."""

import contextlib
import copy
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import torch
from torch import nn

from convkit._net import Net
from convkit.torch import _backend, _capture, _kernels, _watch, accelerate, summary
from convkit.torch._execution import GraphRun

HERE = Path(__file__).resolve().parent


def assert_close(actual, expected, tolerance=2e-5):
    """Relative to the largest expected value, which may not be zero."""
    assert actual.shape == expected.shape
    scale = expected.detach().abs().max().item()
    assert scale > 0
    assert (actual.detach().double() - expected.detach()).abs().max().item() <= tolerance * scale


@contextlib.contextmanager
def kernel_calls():
    """Yields a list of the arguments of each pass that the library runs. For a convolution in a
    net, that is the net."""
    run_both, run_at, check = _kernels._run_both, Net.run_at, GraphRun.check

    def leave_out_check(*arguments):  # a first call may also try a net's operations one by one
        before = len(spy.call_args_list)
        check(*arguments)
        del spy.call_args_list[before:]

    def note_net(net, *addresses):
        spy.call_args_list += [mock.call(net) for s in net.stages() if s.work.startswith("conv")]
        return run_at(net, *addresses)

    def note_both(data_plan, data_planar, weights_plan, weights_planar, x, w, dy, dx, dw, dbias):
        spy.call_args_list += [
            mock.call(data_plan, data_planar, dy, w, dx, None, None),
            mock.call(weights_plan, weights_planar, x, dy, dw, dbias, None),
        ]
        return run_both(
            data_plan, data_planar, weights_plan, weights_planar, x, w, dy, dx, dw, dbias
        )

    with (
        mock.patch.object(_kernels, "_run", wraps=_kernels._run) as spy,
        mock.patch.object(_kernels, "_run_both", note_both),
        mock.patch.object(Net, "run_at", note_net),
        mock.patch.object(GraphRun, "check", leave_out_check),
    ):
        yield spy.call_args_list


@contextlib.contextmanager
def builds():
    """Yields a list with an entry for each net that is built: whether it is like an earlier one,
    and so shares the packed weights that are still right."""
    finish, likes = Net.finish, []

    def note(net, like=None):
        likes.append(like is not None)
        finish(net, like)

    with mock.patch.object(Net, "finish", note):
        yield likes


@contextlib.contextmanager
def captures():
    """Yields a list with an entry for each graph that is fused."""
    with mock.patch.object(_backend, "executable", wraps=_backend.executable) as spy:
        yield spy.call_args_list


def pair(plain, **options):
    """The model in eval mode, and a copy of it after accelerate(inference=True)."""
    plain = with_statistics(plain).eval()
    return plain, accelerate(copy.deepcopy(plain), inference=True, **options)


def settled(model, x):
    """The model's result, after so many calls that the next takes the quickest way."""
    for _ in range(5):
        y = model(x)
    capture = _capture.capture_of(model)
    with mock.patch.object(capture, "_replay", wraps=capture._replay) as long_way:
        model(x)
    assert long_way.called != _watch.works()
    return y


def fused(model):
    return [layer.detail.removeprefix("fused with ") for layer in summary(model).layers]


def parts(model):
    """What the last call ran: "net" for each net, and the names of PyTorch's operations."""
    return ["net" if p.served else p.detail.partition(":")[0] for p in summary(model).parts]


def copies(model):
    """How many stages of the last call's nets only copy."""
    return sum(int(n) for p in summary(model).parts for n in re.findall(r"copy x (\d+)", p.detail))


def reloaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


def with_statistics(model):
    """A fresh batch norm is nearly the identity, and would hide a wrong fold."""
    for norm in model.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm):
            for tensor in (norm.weight, norm.running_var):
                if tensor is not None:
                    nn.init.uniform_(tensor, 0.5, 2)
            for tensor in (norm.bias, norm.running_mean):
                if tensor is not None:
                    nn.init.normal_(tensor, std=0.3)
    return model


class Block(nn.Module):
    """A residual block as torchvision writes it."""

    def __init__(self, channels_in=3, channels=8):
        super().__init__()
        self.conv1 = nn.Conv2d(channels_in, channels, 3, padding=1, bias=False)
        self.norm1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)
        self.norm2 = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = None
        if channels_in != channels:
            self.shortcut = nn.Sequential(
                nn.Conv2d(channels_in, channels, 1), nn.BatchNorm2d(channels)
            )

    def forward(self, x):
        out = self.norm2(self.conv2(self.relu(self.norm1(self.conv1(x)))))
        if self.shortcut is not None:
            x = self.shortcut(x)
        out += x
        return self.relu(out)


def small_resnet():
    """Six convolutions, for inputs of three channels."""
    torch.manual_seed(0)
    layers = Block(3, 8), nn.MaxPool2d(2), Block(8, 8), nn.ConvTranspose2d(8, 4, 2, stride=2)
    return with_statistics(nn.Sequential(*layers))


def stage(channels_in=3, channels=4):
    """The least that has something to fuse, and so the quickest to capture."""
    layers = nn.Conv2d(channels_in, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()
    return with_statistics(nn.Sequential(*layers))


def run_python(*arguments, **environment):
    """Returns what it prints."""
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
