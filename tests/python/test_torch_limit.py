"""error_limit reaches every pass, by every way of calling, and no call that did not ask for it.

Integers leave an error near 1e-4 and floats one near 1e-7, so a result shows which have run.
"""

import copy
import io
import math

import pytest
import torch
from numpy_reference import has_integers
from torch import nn
from torch.nn import functional
from torch_checks import fused, reloaded

import convkit
import convkit.torch as ours
from convkit.torch import accelerate, restore, summary
from convkit.torch._convolve import convolve

pytestmark = pytest.mark.skipif(not has_integers(convkit.isas()), reason="this CPU keeps fp32")

LIMIT, CHANNELS = 1e-3, 256  # so wide that integers are the faster
X = torch.randn(4, CHANNELS, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def plain():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(CHANNELS, CHANNELS, 1, bias=False))


def arithmetic(actual, exact):
    error = (actual.detach().double() - exact.detach()).norm() / exact.detach().norm()
    assert error <= LIMIT
    return "int16" if error > 1e-5 else "fp32"


def in_forward(call, plain):
    with torch.no_grad():
        return arithmetic(call(X), copy.deepcopy(plain).double()(X.double()))


def passes(call, x, w):
    x = x.clone().requires_grad_()
    y = call(x)
    return y, *torch.autograd.grad(y, (x, w), x.detach().flip(0))


def in_all_passes(call, w, plain):
    wide = copy.deepcopy(plain).double()
    return {*map(arithmetic, passes(call, X, w), passes(wide, X.double(), wide[0].weight))}


def limited(plain, **options):
    return accelerate(copy.deepcopy(plain), error_limit=LIMIT, **options)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("transposed", [False, True])
def test_functions_and_modules_take_it(rank, transposed):
    x = X.reshape(4, CHANNELS, *[(256,), (16, 16), (4, 8, 8)][rank - 1])
    kind = getattr(ours, f"Conv{'Transpose' * transposed}{rank}d")
    layer = kind(CHANNELS, CHANNELS, 1, bias=False, error_limit=LIMIT)
    name = f"conv{'_transpose' * transposed}{rank}d"
    exact = getattr(functional, name)(x.double(), layer.weight.double())
    assert arithmetic(layer(x), exact) == "int16"
    assert "error_limit=0.001" in repr(layer)
    for limit, expected in [(None, "fp32"), (LIMIT, "int16"), (0, "fp32")]:
        y = getattr(ours, name)(x, layer.weight, error_limit=limit)
        assert arithmetic(y, exact) == expected


def test_it_reaches_both_gradients_until_it_is_taken_back(plain):
    model = limited(plain)
    assert in_all_passes(model, model[0].weight, plain) == {"int16"}
    assert in_all_passes(accelerate(model), model[0].weight, plain) == {"int16"}
    assert in_all_passes(accelerate(model, error_limit=0), model[0].weight, plain) == {"fp32"}
    assert not hasattr(restore(limited(plain))[0], "error_limit")


def test_it_reaches_second_derivatives(plain):
    def second(model, x):
        x, dy = x.clone().requires_grad_(), x.flip(0).requires_grad_()
        (dx,) = torch.autograd.grad(model(x), x, dy, create_graph=True)
        return torch.autograd.grad(dx, (dy, model[0].weight), x.detach())

    exact = second(copy.deepcopy(plain).double(), X.double())
    assert {*map(arithmetic, second(limited(plain), X), exact)} == {"int16"}


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_compiled_model_follows_a_change_of_it(plain, dynamic):
    model = limited(plain)
    compiled = torch.compile(model, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for limit, expected in [(LIMIT, "int16"), (0, "fp32"), (2 * LIMIT, "int16")]:
        accelerate(model, error_limit=limit)
        assert in_all_passes(compiled, model[0].weight, plain) == {expected}


def test_an_exported_program_keeps_it_also_under_vmap(plain):
    file = io.BytesIO()
    torch.export.save(torch.export.export(limited(plain), (X,)), file)
    program = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert in_all_passes(program, next(program.parameters()), plain) == {"int16"}
    assert in_forward(lambda x: torch.vmap(program)(x[None])[0], plain) == "int16"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded, torch.fx.symbolic_trace])
def test_a_copy_keeps_it(plain, duplicate):
    assert in_forward(duplicate(limited(plain)), plain) == "int16"


def test_a_call_that_version_0_1_traced_runs_in_fp32(plain):
    arguments = (2, (1, 1), (0, 0), (1, 1), None, 1, None)
    assert in_forward(lambda x: convolve(x, plain[0].weight, None, arguments), plain) == "fp32"


@pytest.mark.parametrize("part", [lambda model: model, lambda model: model[0]])
def test_packed_weights_follow_a_change_of_it(plain, part):
    model = limited(plain, inference=True)
    assert in_forward(part(model), plain) == "int16"
    assert fused(model) == ["int16, within error_limit=0.001"]
    model[0].error_limit = 0
    assert in_forward(part(model), plain) == "fp32"
    assert fused(model) == [""]


def test_models_that_share_weights_each_keep_their_own_limit(plain):
    loose, exact = limited(plain, inference=True), accelerate(copy.deepcopy(plain), inference=True)
    loose[0].weight = exact[0].weight
    assert [in_forward(model, plain) for model in (loose, exact) * 2] == ["int16", "fp32"] * 2


@pytest.mark.parametrize("prepare", [copy.deepcopy, lambda m: accelerate(copy.deepcopy(m))])
def test_the_back_end_takes_it_as_an_option(plain, prepare):
    model = prepare(plain)
    compiled = torch.compile(model, backend="convkit", options={"error_limit": LIMIT})
    assert in_all_passes(compiled, model[0].weight, plain) == {"int16"}
    assert in_forward(compiled, plain) == "int16"
    assert summary(model).layers[0].detail == "int16"
    assert in_forward(torch.compile(model, backend="convkit"), plain) == "fp32"
    with pytest.raises(RuntimeError, match="takes error_limit and tuning"):
        torch.compile(model, backend="convkit", options={"limit": LIMIT})(X)


def test_the_summary_tells_each_layers_arithmetic():
    layers = nn.Conv2d(CHANNELS, CHANNELS, 1), nn.Conv2d(CHANNELS, CHANNELS, 3, groups=CHANNELS)
    model = limited(nn.Sequential(*layers))
    assert fused(model) == ["error_limit=0.001"] * 2
    model(X)
    assert fused(model) == ["int16, within error_limit=0.001", "fp32, within error_limit=0.001"]


@pytest.mark.parametrize("limit", [-1e-3, math.nan, "1e-3", [1e-3], torch.tensor(1e-3)])
def test_a_bad_limit_is_refused_and_changes_nothing(plain, limit):
    w = plain[0].weight
    for call in (
        lambda: accelerate(plain, inference=True, error_limit=limit),
        lambda: ours.Conv2d(1, 1, 1, error_limit=limit),
        lambda: ours.conv2d(X, w, error_limit=limit),
        lambda: ours.conv2d(X.double(), w.double(), error_limit=limit),
        lambda: ours.study(plain, X, error_limit=limit),
    ):
        with pytest.raises((TypeError, convkit.InvalidError), match=r"error_limit .*such as 1e-3"):
            call()
    assert plain.training
    assert type(plain[0]) is nn.Conv2d
