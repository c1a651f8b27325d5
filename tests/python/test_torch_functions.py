"""The functions and modules, against PyTorch's own in float64."""

import copy
import gc
import inspect
import itertools

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode
from torch_checks import assert_close, kernel_calls

import convkit
import convkit.torch as ours
from convkit._library import Handle

LAST = torch.channels_last
MODULES = [f"Conv{kind}{rank}d" for kind in ("", "Transpose") for rank in (1, 2, 3)]
CASES = {
    "1-D": ("conv1d", (2, 6, 19), (8, 3, 5), {"stride": 2, "padding": 3, "groups": 2}),
    "2-D": ("conv2d", (2, 5, 9, 11), (7, 5, 3, 3), {"padding": 1}),
    "pointwise": ("conv2d", (2, 5, 4, 3), (7, 5, 1, 1), {}),
    "depthwise": ("conv2d", (1, 6, 9, 8), (6, 1, 3, 3), {"groups": 6, "stride": [2, 1]}),
    "same": ("conv2d", (1, 3, 8, 9), (4, 3, 2, 4), {"padding": "same", "dilation": (3, 1)}),
    "valid": ("conv2d", (1, 3, 8, 9), (4, 3, 2, 4), {"padding": "valid", "stride": (2,)}),
    "3-D": ("conv3d", (1, 3, 5, 6, 7), (4, 3, 3, 2, 3), {"padding": (1, 0, 2)}),
    "1-D transposed": ("conv_transpose1d", (2, 4, 7), (4, 3, 4), {"stride": 2, "groups": 2}),
    "2-D transposed": (
        "conv_transpose2d",
        (2, 4, 5, 6),
        (4, 5, 3, 3),
        {"stride": 2, "padding": 1, "output_padding": (1, 0), "dilation": (1, 2)},
    ),
    "3-D transposed": ("conv_transpose3d", (1, 2, 3, 4, 5), (2, 3, 2, 2, 2), {"stride": 2}),
}


def last(t):
    return t.movedim(1, -1).contiguous().movedim(-1, 1)


# Each gives the same values in other memory.
LAYOUTS = {
    "contiguous": lambda t: t,
    "channels last": last,
    "channel slice": lambda t: last(torch.cat([t + 1, t, t + 2], 1)).narrow(
        1, t.shape[1], t.shape[1]
    ),
    "every other": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "reversed axes": lambda t: t.transpose(0, -1).contiguous().transpose(0, -1),
    "negated view": lambda t: torch.complex(t, -t).conj().imag,
}

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")


def operands(case):
    name, x, w, options = CASES[case]
    torch.manual_seed(0)
    channels = w[1] * options.get("groups", 1) if "transpose" in name else w[0]
    return name, [torch.randn(shape) for shape in (x, w, channels)], options


def leaves(tensors, dtype=torch.float32):
    return [t.detach().to(dtype).requires_grad_() for t in tensors]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", CASES)
def test_results_and_gradients_are_pytorchs_in_any_layout(case, layout):
    name, (x, w, bias), options = operands(case)
    lay = LAYOUTS[layout]
    mine = leaves([lay(x), lay(w), bias.repeat_interleave(2)[::2]])
    theirs = leaves([x, w, bias], torch.float64)
    with kernel_calls() as calls:
        y = getattr(ours, name)(*mine, **options)
        dy = torch.randn(y.shape)
        gradients = torch.autograd.grad(y, mine, lay(dy))
    assert len(calls) == 3
    expected = getattr(functional, name)(*theirs, **options)
    references = torch.autograd.grad(expected, theirs, dy.double())
    for actual, reference in zip((y, *gradients), (expected, *references), strict=True):
        assert_close(actual, reference)


@pytest.mark.parametrize("case", CASES)
def test_second_derivatives_are_pytorchs(case):
    name, tensors, options = operands(case)

    def second(library, dtype):
        inputs = leaves(tensors, dtype)
        y = getattr(library, name)(*inputs, **options)
        first = torch.autograd.grad(y.square().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), inputs)

    for pair in zip(second(ours, torch.float32), second(functional, torch.float64), strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("wanted", [0, 1, 2])
def test_one_gradient_alone(wanted):
    _, tensors, options = operands("2-D")
    tensors[wanted].requires_grad_()
    mine, theirs = (
        torch.autograd.grad(library.conv2d(*tensors, **options).relu_().sum(), tensors[wanted])[0]
        for library in (ours, functional)
    )
    assert_close(mine, theirs)


@pytest.mark.parametrize("case", CASES)
def test_unbatched_and_empty_inputs(case):
    name, (x, w, bias), options = operands(case)
    mine, theirs = getattr(ours, name), getattr(functional, name)
    with kernel_calls() as calls:
        assert_close(mine(x[0], w, bias, **options), theirs(x[0], w, bias, **options))
    assert len(calls) == 1
    assert mine(x[:0], w, **options).shape == theirs(x[:0], w, **options).shape


def test_channels_last_tensors_are_read_and_written_where_they_lie():
    x = torch.randn(2, 12, 6, 6).to(memory_format=LAST)[:, 4:].requires_grad_()
    w = torch.randn(8, 8, 3, 3).to(memory_format=LAST).requires_grad_()
    dy = torch.randn(2, 8, 4, 4).to(memory_format=LAST)
    with kernel_calls() as calls:
        y = ours.conv2d(x, w)
        dx, dw = torch.autograd.grad(y, (x, w), dy)
    expected = [
        (0, *(t.data_ptr() for t in call)) for call in ((x, w, y), (dy, w, dx), (x, dy, dw))
    ]
    assert [call.args[1:5] for call in calls] == expected  # 0: nothing is converted


def in_each_order(shape):
    """Even where sizes of 1 make them the same memory, PyTorch tells these apart."""
    yield torch.randn(shape)
    yield torch.randn(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def assert_pytorchs_strides(name, x, w, **options):
    def strides(library):
        inputs = leaves([x, w])
        y = getattr(library, name)(*inputs, **options)
        return [t.stride() for t in (y, *torch.autograd.grad(y, inputs, torch.ones(y.shape)))]

    expected = strides(functional)
    assert strides(ours) == expected, (x.shape, x.stride(), w.shape, w.stride())
    with FlopCounterMode(display=False):  # which makes it take the registered operators
        assert strides(ours) == expected


@pytest.mark.parametrize("kind", ["conv", "conv_transpose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_results_and_gradients_have_pytorchs_strides(rank, kind):
    """A batch of 1 takes PyTorch's plain kernels, and one of 16 takes oneDNN's."""
    for batch, ins, outs, (size, taps) in itertools.product(
        (1, 16), (1, 3), (1, 2), ((1, 1), (3, 1), (2, 2), (3, 2))
    ):
        filters = (outs, ins) if kind == "conv" else (ins, outs)
        for x, w in itertools.product(
            in_each_order((batch, ins, *[size] * rank)), in_each_order((*filters, *[taps] * rank))
        ):
            assert_pytorchs_strides(f"{kind}{rank}d", x, w)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", CASES)
def test_a_view_gets_pytorchs_strides(case, layout):
    name, (x, w, _), options = operands(case)
    lay = LAYOUTS[layout]
    for pair in ((lay(x), w), (x, lay(w)), (lay(x)[0], w), (lay(x)[:, :1].expand(x.shape), w)):
        assert_pytorchs_strides(name, *pair, **options)


def test_the_layout_follows_pytorchs_choice_of_back_end():
    x, w = last(torch.randn(2, 4, 5, 5, 5)), torch.randn(4, 4, 3, 3, 3)
    for enabled in (True, False):
        with torch.backends.mkldnn.flags(enabled, allow_tf32=None):
            assert_pytorchs_strides("conv3d", x, w)


def test_plans_for_sizes_that_are_long_past_are_freed():
    def plans():
        return sum(type(each) is Handle for each in gc.get_objects())

    before, x, w = plans(), torch.ones(1, 1, 6000), torch.ones(1, 1, 1)
    for size in range(1, 6000):
        ours.conv1d(x[..., :size], w)
    assert plans() - before <= 4096


@pytest.mark.parametrize("name", MODULES)
def test_modules_have_pytorchs_signature_and_first_weights(name):
    def described(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    mine, theirs = getattr(ours, name), getattr(nn, name)
    assert described(mine) == [*described(theirs), ("strategy", None), ("error_limit", None)]
    assert described(mine.forward) == described(theirs.forward)
    made = []
    for kind in (mine, theirs):
        torch.manual_seed(0)
        made.append(kind(4, 6, 3, 2, 1, 1, 2))
    assert isinstance(made[0], theirs)
    assert repr(made[0]) == repr(made[1])
    x = torch.randn(2, 4, *[6] * int(name[-2]))
    with kernel_calls() as calls:
        assert_close(made[0](x), made[1](x))
    assert len(calls) == 1


@pytest.mark.parametrize("padding", [2, "same", "valid"])
@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_padding_modes(rank, mode, padding):
    options = {"padding": padding, "padding_mode": mode}
    mine = getattr(ours, f"Conv{rank}d")(2, 3, 4, **options)
    theirs = getattr(nn, f"Conv{rank}d")(2, 3, 4, **options)
    theirs.load_state_dict(mine.state_dict())
    x = torch.randn(2, 2, *[5] * rank)
    assert_close(mine(x), theirs(x))


def test_a_transposed_module_takes_an_output_size():
    mine, theirs = ours.ConvTranspose2d(2, 3, 3, 2), nn.ConvTranspose2d(2, 3, 3, 2)
    theirs.load_state_dict(mine.state_dict())
    x = torch.randn(1, 2, 4, 4)
    assert_close(mine(x, output_size=[10, 9]), theirs(x, output_size=[10, 9]))


@pytest.mark.parametrize("which", ["forward", "backward-data", "backward_weights"])
def test_a_strategy_applies_to_its_pass_alone(which):
    layer = copy.deepcopy(ours.Conv2d(4, 3, 5, strategy={which: "depthwise"}))
    x = torch.randn(1, 4, 8, 8, requires_grad=True)
    refused = pytest.raises(convkit.UnsupportedError, match="depthwise")
    if which == "forward":
        with refused:
            layer(x)
        return
    fine, failing = (layer.weight, x) if which == "backward-data" else (x, layer.weight)
    failing.requires_grad_(False)
    assert torch.autograd.grad(layer(x).sum(), fine)[0].shape == fine.shape
    failing.requires_grad_(True)
    y = layer(x)
    with refused:
        y.sum().backward()


def test_named_strategies_round_differently():
    x, w = torch.randn(1, 16, 12, 12), torch.randn(16, 16, 3, 3)
    plain, winograd = (ours.conv2d(x, w, strategy=name) for name in ("naive", "winograd-f4"))
    assert_close(winograd, plain)
    assert not torch.equal(winograd, plain)


X, W = torch.ones(1, 4, 6, 6), torch.ones(4, 4, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.conv2d(X[:, :3], W), "input has 3 channels"),
        (lambda: ours.conv2d(X, W, torch.ones(5)), r"bias has the shape \(5,\)"),
        (lambda: ours.conv2d(X[0, 0], W), "Expected 3D"),
        (lambda: ours.conv2d(X, W[0]), "weight has 4 dimensions, not 3"),
        (lambda: ours.conv2d(X[..., :2], W), "kernel"),
        (lambda: ours.conv2d(X, W, stride=0), "stride"),
        (lambda: ours.conv2d(X, W, stride=(1, 1, 1)), "stride"),
        (lambda: ours.conv2d(X, W, padding=-1), "pad"),
        (lambda: ours.conv2d(X, W, padding="full"), "'full'"),
        (lambda: ours.conv2d(X, W, stride=2, padding="same"), "strided"),
        (lambda: ours.conv2d(X, W, groups=0), "groups"),
        (lambda: ours.conv_transpose2d(X, W, output_padding=1), "output_padding"),
        (lambda: ours.conv2d(X, W, strategy="fft"), "no strategy 'fft'"),
        (lambda: ours.Conv2d(1, 1, 1, strategy={"backward": "naive"}), "pass 'backward'"),
        (lambda: ours.conv2d(X.double(), W.double(), strategy="blocked"), "float64"),
    ],
)
def test_a_bad_call_names_its_cause(call, message):
    with pytest.raises(convkit.Error, match=message):
        call()


def test_transforms_of_torch_func_give_pytorchs_results():
    x, w = torch.randn(3, 2, 5, 5), torch.randn(4, 2, 3, 3)

    def transformed(conv):
        yield torch.func.vmap(torch.func.grad(lambda w, x: conv(x, w).square().sum()), (None, 0))(
            w, x
        )
        yield torch.func.jvp(conv, (x, w), (x + 1, w + 1))[1]
        with torch.autograd.forward_ad.dual_level():
            y = conv(torch.autograd.forward_ad.make_dual(x, x + 1), w)
            tangent = torch.autograd.forward_ad.unpack_dual(y).tangent
        yield tangent
        yield torch.autograd.functional.jacobian(lambda w: conv(x, w), w, vectorize=True)

    for pair in zip(transformed(ours.conv2d), transformed(functional.conv2d), strict=True):
        assert_close(*pair)
