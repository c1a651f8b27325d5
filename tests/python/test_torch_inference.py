"""inference=True: what is fused into a convolution, and what must not be."""

import functools
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_checks import assert_close, copies, fused, pair, parts, small_resnet, stage

from convkit.torch import summary

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.usefixtures("without_gradients")


def test_a_residual_block_is_one_call_a_convolution():
    plain, model = pair(small_resnet())
    assert_close(model(X), plain(X))
    whole = "batch norm, addition, ReLU"
    assert fused(model) == ["batch norm, ReLU", whole, "batch norm", "batch norm, ReLU", whole, ""]
    assert_close(model[0].conv1(X), plain[0].conv1(X))  # a layer alone is still itself


@pytest.mark.parametrize(
    ("layers", "shape", "expected"),
    [
        (
            [nn.Conv1d(4, 6, 3, groups=2), nn.BatchNorm1d(6, affine=False), nn.ReLU6()],
            (2, 4, 9),
            "batch norm, ReLU6",
        ),
        (
            [nn.Conv3d(2, 3, 2), nn.Identity(), nn.BatchNorm3d(3, eps=0.5)],
            (1, 2, 3, 4, 5),
            "batch norm",
        ),
        ([nn.ConvTranspose2d(4, 6, 3, 2, groups=2), nn.BatchNorm2d(6)], (1, 4, 3, 3), "batch norm"),
        (
            [nn.Conv2d(2, 3, 3, 1, 1, padding_mode="reflect"), nn.Dropout(), nn.Hardtanh(-1, 2)],
            (1, 2, 5, 5),
            "clamp",
        ),
        ([nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3, track_running_stats=False)], (2, 2, 5, 5), ""),
        ([nn.Conv2d(2, 3, 3), nn.ReLU(), nn.BatchNorm2d(3)], (2, 2, 5, 5), "ReLU"),
        ([nn.Conv2d(2, 3, 3), nn.LeakyReLU()], (2, 2, 5, 5), "leaky ReLU"),
        # Unbatched, the norm's channels are the convolution's positions.
        ([nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3)], (2, 5), ""),
    ],
)
def test_each_kind_of_layer(layers, shape, expected):
    plain, model = pair(nn.Sequential(*layers))
    x = 8 * torch.randn(shape)
    assert_close(model(x), plain(x))
    assert fused(model) == [expected]


def test_a_norm_whose_weight_is_a_plain_attribute_is_folded():
    plain = stage()
    del plain[1].weight
    plain[1].weight = torch.ones(4)
    plain, model = pair(plain)
    assert_close(model(X), plain(X))
    assert fused(model) == ["batch norm, ReLU"]


@pytest.mark.parametrize(
    ("activation", "expected"), [(nn.SiLU(), ["net"]), (nn.Mish(), ["net", "mish", "net"])]
)
def test_only_the_input_and_the_output_have_their_layout_converted(activation, expected):
    between = activation, nn.MaxPool2d(2), nn.Upsample(scale_factor=2, mode="bilinear")
    plain, model = pair(nn.Sequential(nn.Conv2d(3, 4, 3), *between, stage(4), stage(4)))
    assert_close(model(X), plain(X))
    assert (parts(model), copies(model)) == (expected, 2)


def test_with_the_channels_last_nothing_is_converted():
    plain, model = pair(small_resnet().to(memory_format=torch.channels_last))
    x = X.contiguous(memory_format=torch.channels_last)
    assert_close(model(x), plain(x))
    assert (parts(model), copies(model)) == (["net"], 0)


def test_a_default_device_and_the_profiler_leave_fusion_on():
    plain, model = pair(stage())
    with torch.device("cpu"):  # the mode that torch.set_default_device enters
        assert_close(model(X), plain(X))
    assert fused(model) == ["batch norm, ReLU"]
    model(X)
    with torch.profiler.profile() as profile:
        model(X)
    names = {event.name for event in profile.events()}
    assert "convkit::net" in names
    assert not any("batch_norm" in name for name in names)


def test_gradients_still_flow():
    x = X.clone().requires_grad_()
    plain, model = (each.requires_grad_(False) for each in pair(stage()))
    with torch.enable_grad():
        assert not model(X).requires_grad
        assert fused(model) == ["batch norm, ReLU"]
        theirs, mine = (torch.autograd.grad(m(x).square().sum(), x)[0] for m in (plain, model))
        assert_close(mine, theirs)
        assert model.requires_grad_()(X).requires_grad
    assert "needed gradients" in summary(model).notes[0]


# ---- Code that a careless trace would get wrong ----


class Nothing(nn.Module):
    def forward(self, x):
        return None


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.nothing = (
            nn.Conv2d(3, 3, 3, padding=1),
            nn.BatchNorm2d(3),
            Nothing(),
        )
        self.offset = nn.Parameter(torch.randn(3, 1, 1))
        self.calls, self.log, self.switches = 0, [], {"on": True}


def reused(self, x):
    y = self.conv(x)
    return self.norm(y) * y


def changes_its_input(self, x):
    x += self.norm(self.conv(x))
    return x.relu()


def changes_an_alias(self, x):
    y = self.norm(self.conv(x))
    z = y.mT
    z += 1
    return y


def changes_an_operand_meanwhile(self, x):
    y = self.conv(x)
    x.mul_(2)
    return y + x


def broadcasts(self, x):
    mean = x.mean((2, 3), keepdim=True)
    return functional.relu(self.conv(x) + mean) + (self.conv(x) + self.offset)


def adds_a_number(self, x):
    size = x.size(1)
    return torch.add(self.conv(x) + size, self.conv(x), alpha=3)


def counts(self, x):
    self.calls += 1
    return self.conv(x).relu() * self.calls


def logs(self, x):
    self.log.append(x)
    return self.conv(x).relu() * len(self.log)


def draws(self, x):
    return self.conv(x).relu() * random.random() + torch.rand(1)


def draws_with_numpy(self, x):
    return self.conv(x).relu() * np.random.rand()


def draws_in_vain(self, x):
    torch.rand(3)
    return self.conv(x) + torch.rand(1)


def shuffles(self, x):
    order = [0, 1, 2]
    random.shuffle(order)
    return self.conv(x)[:, order]


@functools.cache
def table_of(owner):
    return torch.rand(8)


def reads_a_cache(self, x):
    return self.conv(x) + table_of(self)


def catches_an_error(self, x):
    y = self.conv(x)
    try:
        return y[torch.tensor([len(y)])]
    except IndexError:
        return y


def sums_in_place(self, x):
    return self.conv(x).contiguous(memory_format=torch.channels_last).cumsum_(1)


def writes_to_a_reshaped_roll(self, x):
    y = self.conv(x).contiguous(memory_format=torch.channels_last).roll(1, 2)
    y.permute(0, 2, 3, 1).reshape(-1, 3).zero_()
    return y + 1


def squeezes_a_selection(self, x):
    y = self.conv(x)
    return y[y == y.max()].squeeze()


def changes_its_weights(self, x):
    self.conv.weight.mul_(0.5)
    self.norm.running_mean.add_(1)
    return self.norm(self.conv(x))


def clamps_crosswise(self, x):
    return self.conv(x).clamp(1, -1) + self.conv(x).clamp(max=self.offset)


def reads_a_negated_view(self, x):
    return self.conv(torch._neg_view(x))


def asks_a_type(self, x):
    return self.conv(x).relu() if isinstance(x, torch.Tensor) else x


def asks_for_none(self, x):
    skip = self.nothing(x)
    return self.conv(x).relu() if skip is None else x


def asks_values(self, x):
    return self.conv(x).relu() if x.sum() > 0 else -x


def reads_a_dict(self, x):
    return self.conv(x).relu() if self.switches["on"] else x


@pytest.mark.parametrize(
    "forward",
    [
        reused,
        changes_its_input,
        changes_an_alias,
        changes_an_operand_meanwhile,
        broadcasts,
        adds_a_number,
        counts,
        logs,
        draws,
        draws_with_numpy,
        draws_in_vain,
        shuffles,
        pytest.param(reads_a_cache, marks=pytest.mark.filterwarnings("ignore:.*lru_cache")),
        catches_an_error,
        sums_in_place,
        writes_to_a_reshaped_roll,
        squeezes_a_selection,
        changes_its_weights,
        clamps_crosswise,
        reads_a_negated_view,
        asks_a_type,
        asks_for_none,
        asks_values,
        reads_a_dict,
    ],
)
def test_awkward_code_behaves_as_before(forward):
    outcomes = []
    for model in pair(type("Model", (Awkward,), {"forward": forward})()):
        random.seed(0)
        np.random.seed(0)
        torch.manual_seed(0)
        inputs = [X.clone(), -X, X + 1]
        results = [model(x) for x in inputs[:2]]
        model.switches["on"] = False
        outcomes.append([*results, model(inputs[2]), *inputs])
    for theirs, mine in zip(*outcomes, strict=True):
        assert_close(mine, theirs)
        assert mine.stride() == theirs.stride()


class Doubles(Awkward):
    def forward(self, x, other):
        x.mul_(2)
        return self.conv(other)


def test_inputs_may_come_to_share_their_memory():
    plain, model = pair(Doubles())
    model(X.clone(), X)
    x = X.clone()
    assert_close(model(x, x.detach()), plain.conv(2 * X))


class Encodes(Awkward):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, x):
        return self.encoder(self.conv(x)[:, 0], src_key_padding_mask=torch.ones(2, 8).triu(5) > 0)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_an_encoder_gives_its_padding_the_usual_values():
    plain, model = pair(Encodes())
    assert_close(model(X), plain(X))
