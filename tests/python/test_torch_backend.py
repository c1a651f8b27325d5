"""torch.compile(model, backend="convkit"), on models that have not been accelerated."""

import copy
import re

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch_checks import HERE, assert_close, captures, fused, kernel_calls, run_python, stage

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(model, **options):
    return torch.compile(model, backend="convkit", **options)


@torch.no_grad()
@pytest.mark.parametrize("dynamic", [None, True])
def test_models_that_share_a_graph_keep_their_own_weights(dynamic):
    models = [stage().eval() for _ in range(3)]
    with captures() as graphs:
        for model in models * 2:
            assert_close(compiled(model, dynamic=dynamic)(X), model(X))
            assert fused(model) == ["batch norm, ReLU"]
    assert len(graphs) == 1


@torch.no_grad()
def test_weights_may_be_an_argument_of_any_size():
    w, fast = torch.randn(5, 3, 2, 2), compiled(lambda x, w: torch.conv2d(x, w).relu())
    for weights in (lambda: w, lambda: w, lambda: w[:4], lambda: w[:2], lambda: -w):
        assert_close(fast(X, weights()), torch.conv2d(X, weights()).relu())


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.up = nn.Conv1d(3, 4, 4, padding="same"), nn.ConvTranspose1d(4, 2, 2, 2)

    def forward(self, x):
        y = self.conv(x).relu()
        return self.up(y if y.sum() > 0 else -y).clamp(-0.1, 0.1)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@torch.no_grad()
def test_it_fuses_on_each_side_of_a_graph_break():
    model = Broken()
    assert_close(compiled(model)(X[:, :, 0]), model(X[:, :, 0]))
    assert fused(model) == ["ReLU", "clamp"]


class Outer(nn.Sequential):
    def forward(self, x):
        return self[0](x)


@pytest.mark.filterwarnings("ignore:.*global hooks")
@torch.no_grad()
def test_hooks_that_are_added_later_run():
    model = Outer(stage()).eval()
    fast = compiled(model)
    fast(X)
    with nn.modules.module.register_module_forward_hook(
        lambda module, _, y: y + 1 if isinstance(module, nn.Conv2d) else y
    ):
        assert_close(fast(X), model(X))
    model[0][1].register_forward_hook(lambda *args: -args[2])
    assert_close(fast(X), model(X))


def assigns_data(x, w):
    w.data *= 2
    return torch.conv2d(x, w)


def normalises_a_transpose(x, w):
    return torch.batch_norm(x.mT, None, None, None, None, True, 0, 1e-5, False).mT.contiguous()


@torch.no_grad()
@pytest.mark.parametrize("function", [assigns_data, normalises_a_transpose])
def test_what_a_functional_graph_would_change_runs_as_written(function):
    fast, ours, theirs = compiled(function), torch.ones(2, 3, 1, 1), torch.ones(2, 3, 1, 1)
    for _ in range(2):
        y, expected = fast(X, ours), function(X, theirs)
        assert_close(y, expected)
        assert y.stride() == expected.stride()


class WithFeatures(nn.Sequential):
    def forward(self, x):
        features = self[0](x)
        return self[1](features).square().mean(), features


def test_gradients_of_any_order_are_pytorchs_and_ours_to_compute():
    plain = WithFeatures(stage(), stage(4))
    model = copy.deepcopy(plain)

    def gradients(run, owner):
        loss, features = run(X)
        (slope,) = torch.autograd.grad(loss, features, create_graph=True)
        (loss + slope.square().sum()).backward()
        return slope, owner[0][0].weight.grad, owner[1][0].weight.grad, owner[0][1].running_var

    with kernel_calls() as calls:
        ours = gradients(compiled(model), model)
    assert len(calls) > 6
    for mine, theirs in zip(ours, gradients(plain, plain), strict=True):
        assert_close(mine, theirs, 1e-4)


@torch.no_grad()
def test_a_tangent_is_not_lost():
    model = stage().eval()
    fast = compiled(model)
    fast(X)
    with forward_ad.dual_level():
        x = forward_ad.make_dual(X, torch.ones_like(X))
        assert_close(*(forward_ad.unpack_dual(run(x)).tangent for run in (fast, model)))


@torch.no_grad()
def test_what_convkit_cannot_serve_stays_with_pytorch():
    model = stage().eval()
    with kernel_calls() as calls:
        with torch.autocast("cpu"):
            assert_close(compiled(model)(X), model(X), 2e-2)
        assert_close(compiled(model.double())(X.double()), model(X.double()), 1e-12)
    assert not calls


WITHOUT_IMPORT = """
import sys, torch
model = torch.nn.Sequential(torch.nn.Conv2d(1, 1, 1), torch.nn.ReLU()).requires_grad_(False)
torch.compile(model, backend="convkit")(torch.ones(1, 1, 2, 2))
print(sys.modules["convkit.torch"].summary(model).layers[0].detail)
"""


def test_pytorch_finds_an_installed_back_end_and_needs_no_compiler(tmp_path):
    project = (HERE.parents[1] / "pyproject.toml").read_text()
    group, name, value = re.search(r'entry-points\.(\w+)]\n(\w+) = "(.*)"', project).groups()
    (tmp_path / "convkit-1.dist-info").mkdir()
    (tmp_path / "convkit-1.dist-info/METADATA").write_text("Name: convkit\nVersion: 1\n")
    (tmp_path / "convkit-1.dist-info/entry_points.txt").write_text(f"[{group}]\n{name} = {value}\n")
    (tmp_path / "program.py").write_text(WITHOUT_IMPORT)
    assert run_python(tmp_path / "program.py", PATH="", CXX="none") == "fused with ReLU\n"
