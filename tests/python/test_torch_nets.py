"""What the executor takes of a captured graph, and that it gives PyTorch's results."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_checks import HERE, assert_close, builds, fused, pair, parts, reloaded, stage
from tunings import write_tuning

import convkit
from convkit.torch import _capture, accelerate, summary

pytestmark = pytest.mark.usefixtures("without_gradients")
either_layout = pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])


class After(nn.Module):
    """A convolution, and then a function of its result and of some parameters."""

    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.function = nn.Conv2d(3, 8, 1), function
        self.vector = nn.Parameter(torch.rand(8) + 0.5)
        self.matrix = nn.Parameter(torch.randn(5, 8))

    def forward(self, x):
        return self.function(self.conv(x), self.vector, self.matrix)


def assert_same(model, plain, x):
    for mine, theirs in zip(model(x), plain(x), strict=True):
        assert_close(mine, theirs)
        assert all(
            n == 1 or a == b
            for n, a, b in zip(mine.shape, mine.stride(), theirs.stride(), strict=True)
        )


def arithmetic(y, v, _):
    column, positive = v[:, None, None], y * y + 1
    return (
        *(y + 2, 2 - y, y * column, y / column, 1 / positive, -y, y / y.shape[2]),
        *(
            torch.add(y, positive, alpha=3),
            torch.sub(y, column, alpha=0.5),
            torch.rsub(y, positive),
        ),
        *(torch.maximum(y, -column), torch.minimum(y, y[:, :1]), y * y.mean(), y**2, y**3),
        *(positive.sqrt(), positive.rsqrt(), positive**-2, y.clone(), y.contiguous() + 0),
        *(y.abs(), torch.addcmul(column, y, positive, value=2)),
    )


def activations(y, v, _):
    y = 4 * y
    return (
        *(f(y) for f in (F.relu, F.relu6, F.hardtanh, F.silu, F.gelu, F.hardswish, F.hardsigmoid)),
        *(y.sigmoid(), y.tanh(), F.gelu(y, approximate="tanh"), F.leaky_relu(y, 0.3), F.glu(y, 1)),
        *(F.prelu(y, v), F.prelu(y, v[:1]), y.clamp(-1, 2), y.clamp_max(1), y.clamp(min=-1)),
    )


def reductions(y, *_):
    return (
        *(y.mean((2, 3)), y.mean(1, keepdim=True), y.sum((0, -1)), y.square().sum(), y.max()),
        *(y.amax((1, 2)), y.max(1, keepdim=True)[0], y.norm(dim=(2, 3)), F.normalize(y)),
        *(y.var(1), y.std((2, 3), keepdim=True), *torch.var_mean(y + 50, 1, correction=0)),
        *(y.softmax(1), y.softmax(-1), y.flatten(2).softmax(2)),
    )


def norms(y, v, _):
    return (
        F.batch_norm(y, v, v, eps=0.1),
        F.batch_norm(y.mean((2, 3)), v, v, v, -v),
        F.group_norm(y, 2, v, -v),
        F.group_norm(y, 1),
        F.instance_norm(y, weight=v),
        F.instance_norm(y, v, v, None, v, use_input_stats=False),
        F.layer_norm(y.permute(0, 2, 3, 1), [8], v, v, 0.1),
        F.layer_norm(y, y.shape[1:]),
        F.rms_norm(y.permute(0, 2, 3, 1), [8], v),
    )


def pools(y, *_):
    return (
        *(F.max_pool2d(y, 2), F.max_pool2d(y, (3, 2), (2, 1), 1, (1, 2)), F.max_pool2d(y[0], 2)),
        *(F.max_pool2d(y, 3, 2, 1, ceil_mode=True), F.avg_pool2d(y, 3, 2, 1, ceil_mode=True)),
        *(F.avg_pool2d(y, 2), F.avg_pool2d(y, 3, 1, 1, count_include_pad=False)),
        *(F.max_pool1d(y[:, :, 0].contiguous(), 3, 2), F.avg_pool1d(y.flatten(2), 4, 2, 2)),
        *(F.adaptive_avg_pool2d(y, size) for size in (1, (3, 2), (5, 4))),
        *(F.adaptive_max_pool2d(y, size) for size in (1, (5, 4))),
    )


def paddings(y, *_):
    modes = "constant", "reflect", "replicate", "circular"
    return (
        *(F.pad(y, (1, 2, 3, 0), mode) for mode in modes),
        *(F.pad(y, (-1, 2, 1, -2), mode) for mode in modes[:3]),
        *(F.pad(y, (0, 1, 0, 0, 2, 1), value=3), F.pad(y.flatten(2), (4, 1), "reflect")),
    )


def resizings(y, *_):
    return (
        *(F.interpolate(y, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")),
        F.interpolate(y, (7, 20), mode="bilinear", align_corners=True),
        F.interpolate(y, scale_factor=(0.7, 1.6), mode="bilinear", recompute_scale_factor=True),
        F.interpolate(y.flatten(2), scale_factor=2.5, mode="linear"),
        *(F.pixel_shuffle(y, 2), F.pixel_unshuffle(y[:, :, :4, :4], 2)),
        F.channel_shuffle(y.contiguous(), 2),
    )


def views(y, *_):
    taken = (
        *(y[:, 1:7:2, -3:], y[-1], y[:, 2, :, 1], *y.chunk(3, 1), *y.split([1, 7], 1)),
        *(y.permute(3, 0, 1, 2), y.reshape(len(y), 2, -1), y.mT, y[:, None], y[:, :1].squeeze(1)),
        *(y[:, :1].expand(-1, 4, -1, -1), y[0, 0].t(), y[:, :2].unbind(1)[1], y.detach()),
    )
    joined = torch.cat([y, y[:, :3]], 1), torch.cat([y, 2 * y], -1), torch.stack([y, -y], 2)
    return *(2 * view for view in taken), *joined


def writes(y, *_):
    z, blank = y.clone(), y.new_zeros(y.shape)
    z[..., :2] = y[..., 2:4].sigmoid()
    z[:, 3:5] *= 2
    z[:, -1] = 7
    z[:, :8] += torch.ones_like(y)
    blank[:, 4:] = y[:, :1]
    return z, blank


def linear_layers(y, v, m):
    rows, last = y.mean((2, 3)), y.permute(0, 2, 3, 1)
    return (
        *(F.linear(rows, m), F.linear(last, m, v[:5]), F.linear(last, m, last[..., :5][0, 0, 0])),
        F.conv2d(y[:, :1], torch.tensor([[[[1.0, -2.0]]]])),
        *(rows @ m.T, rows[:, :5] @ m, torch.addmm(rows[:, :5], rows, m.T)),
        F.conv2d(y, (m - m.mean(1, keepdim=True)).div(m.std(1, keepdim=True))[..., None, None]),
    )


@either_layout
@pytest.mark.parametrize(
    "function",
    [
        arithmetic,
        activations,
        reductions,
        norms,
        pools,
        paddings,
        resizings,
        views,
        writes,
        linear_layers,
    ],
)
def test_each_operation_joins_the_net_at_any_size(function, layout, monkeypatch):
    monkeypatch.setattr(_capture, "perf_counter", float)  # so that no size waits for its graph
    plain, model = pair(After(function))
    for shape in ((2, 3, 6, 10), (3, 3, 9, 7)):
        x = torch.randn(shape).contiguous(memory_format=layout)
        assert_same(model, plain, x)
        assert (parts(model), summary(model).notes) == (["net"], [])


@either_layout
@pytest.mark.parametrize(
    ("mode", "shape", "amount"),
    [
        # PyTorch's kernels for small and large images round these in different ways.
        ("nearest", (10, 3), {"scale_factor": 2.05}),
        ("nearest", (10, 90), {"scale_factor": 2.05}),
        ("nearest-exact", (2, 140), {"size": (47, 41)}),
        ("bilinear", (3, 30000), {"size": (4, 70001)}),
    ],
)
def test_resizing_takes_pytorchs_pixels(mode, shape, amount, layout):
    plain, model = pair(After(lambda y, *_: [F.interpolate(y, mode=mode, **amount)]))
    assert_same(model, plain, torch.randn(1, 3, *shape).contiguous(memory_format=layout))
    assert parts(model) == ["net"]


def beyond_the_executor(y, v, m):
    aside = torch.ones(y.shape[3]).cumsum(0)  # which needs nothing of the net
    values, places = F.max_pool2d(y + aside, 2, return_indices=True)
    doubled = values.double() * places
    return doubled, F.conv2d(values, values[:1, :, :2, :2]), F.conv2d(values, m[..., None, None])


def test_the_summary_says_what_runs_where_and_why():
    plain, model = pair(After(beyond_the_executor))
    assert_same(model, plain, torch.randn(2, 3, 8, 8))
    assert summary(model).parts == [
        (False, "ones: the executor has no such step"),
        (False, "cumsum: the executor has no such step"),
        (True, "copy x 2, convolution x 1, addition x 1"),
        (False, "max_pool2d_with_indices: the executor gives only the first of its results"),
        (False, "_to_copy: it works on torch.float64, not float32"),
        (False, "mul: it works on torch.float64, not float32"),
        (False, "conv: its weights are new in each call"),
        (True, "copy x 2, convolution x 1"),
    ]
    assert "\nThe last call ran 2 nets on convkit's executor.\n" in str(summary(model))


def test_a_1_d_pool_has_the_layout_of_the_kernel_that_pytorch_takes():
    plain, model = pair(After(lambda y, *_: [F.max_pool1d(y.flatten(2), 2).relu()]))
    assert_same(model, plain, torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last))


def test_an_input_may_have_any_strides():
    plain = After(lambda y, *_: [y.relu()])
    x = torch.randn(4, 6, 8, 8)
    compiled = torch.compile(plain, backend="convkit", dynamic=False)
    for view in (
        x[:, :3],
        x[:, ::2, 1:],
        x[:3].permute(3, 0, 2, 1),
        x[:, :1].expand(-1, 3, -1, -1),
    ):
        assert_same(compiled, plain, view)
        assert parts(plain) == ["net"]


def test_a_size_that_the_executor_refuses_is_left_to_pytorch():
    plain, model = pair(After(lambda y, *_: [F.adaptive_avg_pool2d(y, 40)]))
    for size, expected in ((80, "net"), (90, "a whole run, at this size"), (120, "net")):
        assert_same(model, plain, torch.randn(2, 3, size, size))
        assert parts(model) == [expected]


def test_a_number_that_changes_builds_no_net():
    conv = nn.Conv2d(3, 4, 1)
    compiled = torch.compile(lambda x, t: conv(x)[:, t % 4] * t, backend="convkit", dynamic=True)
    x = torch.randn(2, 3, 4, 4)
    with builds() as built:
        for t in range(2, 9):
            assert_close(compiled(x, t), conv(x)[:, t % 4] * t)
    assert len(built) == 1


def test_layers_keep_their_own_strategies_in_one_net():
    plain, model = pair(nn.Sequential(*(nn.Conv2d(8, 8, 3) for _ in range(2)), nn.Linear(4, 4)))
    model[0].strategy, model[1].strategy = "winograd-f2", "naive"
    x = torch.randn(1, 8, 8, 8)
    assert_close(model(x), plain(x))
    assert (parts(model), summary(model).choices) == (["net"], {"0": "winograd-f2", "1": "naive"})
    assert "\n  1  convkit (naive)\n" in str(summary(model))
    model[0].stride = (2, 2)
    with pytest.raises(convkit.UnsupportedError, match="winograd-f2 needs"):
        model[:1](x)


def test_a_tuning_chooses(tmp_path):
    path, x = tmp_path / "my.tuning", torch.randn(1, 3, 8, 8)
    plan = convkit.Plan(
        (1, 8, 8, 3), (4, 3, 3, 3), padding=1, strategy="naive", threads=torch.get_num_threads()
    )
    write_tuning(path, plan)
    plain, model = pair(stage(), tuning=path)
    compiled = torch.compile(plain, backend="convkit", options={"tuning": path})
    assert_close(compiled(x), plain(x))
    assert summary(plain).choices == {"0": "naive"}
    path.unlink()  # it has been read
    for each, is_tuned in ((model, True), (copy.deepcopy(model), True), (reloaded(model), False)):
        for part in (each, each[0]):
            part(x)
            assert (summary(each).choices == {"0": "naive"}) == is_tuned


def test_a_tuning_that_cannot_serve_is_refused_and_changes_nothing():
    model = stage()
    with pytest.raises(convkit.InvalidError, match="give inference=True too"):
        accelerate(model, tuning=HERE / "absent.tuning")
    with pytest.raises(convkit.InvalidError, match=r"absent\.tuning"):
        accelerate(model, inference=True, tuning=HERE / "absent.tuning")
    assert (model.training, type(model[0])) == (True, nn.Conv2d)


class Vocoder(nn.Module):
    """HiFi-GAN's generator, in small."""

    def __init__(self, weight_norm):
        super().__init__()
        self.first, self.last = (weight_norm(nn.Conv1d(*n, 7, padding=3)) for n in ((5, 8), (4, 1)))
        self.up = weight_norm(nn.ConvTranspose1d(8, 4, 8, 4, 2))
        self.blocks = nn.ModuleList(
            weight_norm(nn.Conv1d(4, 4, 3, dilation=n, padding=n)) for n in (1, 3)
        )

    def forward(self, x):
        x = self.up(F.leaky_relu(self.first(x), 0.1))
        x = sum(x + block(F.leaky_relu(x, 0.1)) for block in self.blocks) / 2
        return self.last(F.leaky_relu(x)).tanh()


@pytest.mark.filterwarnings("ignore:.*weight_norm.*is deprecated")
@pytest.mark.parametrize("wrap", [nn.utils.parametrizations.weight_norm, nn.utils.weight_norm])
def test_weights_that_are_computed_from_parameters_are_packed_and_follow_them(wrap):
    plain, model = Vocoder(wrap).eval(), Vocoder(wrap)
    model.load_state_dict(plain.state_dict())
    accelerate(model, inference=True)
    x = torch.randn(1, 5, 12)
    with builds() as built:
        for _ in range(3):
            assert_close(model(x), plain(x))
        for each in (plain, model):
            [*each.up.parameters()][1].data.mul_(2)
        assert_close(model(x), plain(x))
    assert_close(model.up.weight, plain.up.weight)
    assert (built, parts(model).count("net")) == ([False, True], 1)
    assert fused(model) == ["leaky ReLU", "tanh", "", "addition", "addition"]
