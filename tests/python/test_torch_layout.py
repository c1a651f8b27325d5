"""Every tensor has the layout, the aliases and the place in the graph that PyTorch gives it."""

import copy

import pytest
import torch
from torch import nn
from torch_checks import assert_close, kernel_calls, small_resnet

from convkit.torch import accelerate

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
either_mode = pytest.mark.parametrize("inference", [False, True])


class Around(nn.Module):
    """Two convolutions, and a function that uses them."""

    def __init__(self, use):
        super().__init__()
        self.first, self.second, self.use = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3), use

    def forward(self, x):
        return self.use(self, self.first(x).relu())


def writes_through_a_view(self, y):
    y.flatten(1)[:, ::3] = 0
    return [self.second(y)]


def writes_to_a_copy(self, y):
    y.permute(0, 2, 3, 1).contiguous().sigmoid_()
    return [self.second(y)]


def reads_memory_in_order(self, y):
    return [y.view(len(y), -1), self.second(y).as_strided((5, 4), (7, 2), 3)]


def draws_a_mask(self, y):
    return [self.second(nn.functional.dropout(y))]


def returns_aliases(self, y):
    return [y, y[:, 2:5], y.mT, self.second(y[:, :, 1:])]


def keeps_an_attribute(self, y):
    self.kept = nn.functional.max_pool2d(y, 2)
    return [self.second(y).mean((2, 3), keepdim=True)]


@either_mode
@pytest.mark.parametrize(
    "use",
    [
        writes_through_a_view,
        writes_to_a_copy,
        reads_memory_in_order,
        draws_a_mask,
        returns_aliases,
        keeps_an_attribute,
    ],
)
@torch.no_grad()
def test_code_that_can_tell_the_layout_finds_pytorchs(use, inference):
    plain = Around(use).eval()
    outcomes = []
    for model in (plain, accelerate(copy.deepcopy(plain), inference)):
        torch.manual_seed(0)
        results = model(X)
        results[0].add_(1)  # which its aliases see
        outcomes.append([*results, getattr(model, "kept", X)])
    for theirs, mine in zip(*outcomes, strict=True):
        assert_close(mine, theirs)
        assert mine.stride() == theirs.stride()


@either_mode
@pytest.mark.parametrize("norm", [nn.GroupNorm(8, 8), nn.BatchNorm2d(8, track_running_stats=False)])
@torch.no_grad()
def test_a_norm_keeps_its_digits_on_data_with_an_offset(norm, inference):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(1, 8, 3), norm, nn.Conv2d(8, 4, 1))
    kelvin = torch.randn(1, 1, 256, 256) + 290
    exact = copy.deepcopy(plain).double()(kelvin.double())
    assert_close(accelerate(plain, inference)(kelvin), exact, 1e-3)


@either_mode
def test_returned_features_lie_on_the_way_to_the_scores(inference):
    plain = Around(lambda self, y: (self.second(y).square().sum(), y))
    theirs, mine = (
        torch.autograd.grad(*model(X))[0]
        for model in (plain, accelerate(copy.deepcopy(plain), inference))
    )
    assert_close(mine, theirs)


@either_mode
@torch.no_grad()
def test_channels_last_converts_the_model_as_to_does(inference):
    plain = small_resnet().eval().to(memory_format=torch.channels_last)
    model = accelerate(small_resnet().eval(), inference, channels_last=True)
    assert [p.stride() for p in model.parameters()] == [p.stride() for p in plain.parameters()]
    with kernel_calls() as calls:
        y = model(X)
    assert len(calls) == 6
    assert_close(y, plain(X))
    assert y.stride() == plain(X).stride()


def test_channels_last_takes_layers_of_every_rank():
    layers = [nn.Conv1d(2, 4, 3), nn.Conv2d(2, 4, 3), nn.Conv3d(2, 4, 3), nn.LazyConv2d(4, 3)]
    accelerate(nn.ModuleList(layers), channels_last=True)
    outputs = [layer(torch.ones(2, 2, *[5] * len(layer.kernel_size))) for layer in layers]
    assert [y.stride(1) for y in outputs] == [3, 1, 1, 9]
