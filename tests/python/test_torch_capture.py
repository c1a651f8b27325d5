"""inference=True: a captured graph runs only while it does what the model would."""

import copy
import itertools
import sys
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from torch import nn
from torch.fx.experimental import _config as shape_config
from torch_checks import (
    HERE,
    assert_close,
    captures,
    fused,
    kernel_calls,
    pair,
    reloaded,
    settled,
    stage,
)

from convkit.torch import _capture, _execution, _watch, summary

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.usefixtures("without_gradients")


FUSED = "batch norm, ReLU"
GAINS = {"outer": 1.0}


class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.gain = stage(), stage(4), 1.0

    def forward(self, x):
        return self.second(self.between(self.first(x))) * self.gain * GAINS["outer"]

    def between(self, y):
        return y


class Particular(Two):
    def __init__(self):
        super().__init__()
        self.offsets, self.factors = [0.0], {"last": 1.0}

    def forward(self, x):
        y = super().forward(x) * self.factors["last"] + self.offsets[0]
        return y if self.first[0].weight.requires_grad else 2 * y


def hooked(module):
    module.register_forward_hook(lambda *args: -args[2])
    return module


def narrow(model):
    for tensor in model.second.state_dict(keep_vars=True).values():
        if tensor.dim():
            tensor.data = tensor.data[:2].clone()


CHANGES = {
    "an attribute": lambda m: setattr(m, "gain", 2.0),
    "a global": lambda m: GAINS.update(outer=3.0),
    "a method": lambda m: setattr(m, "between", torch.neg),
    "a forward": lambda m: setattr(m.first[2], "forward", torch.tanh),
    "a class": lambda m: setattr(m.first[2], "__class__", nn.Tanh),
    "a module's dict": lambda m: setattr(m, "__dict__", vars(m) | {"gain": 2.0}),
    "a list's item": lambda m: m.offsets.__setitem__(0, 1.0),
    "a dict's item": lambda m: m.factors.update(last=2.0),
    "requires_grad": lambda m: m.first[0].weight.requires_grad_(False),
    "a new layer": lambda m: m.first.append(nn.Conv2d(4, 4, 1)),
    "a layer with a hook": lambda m: m.first.__setitem__(2, hooked(nn.ReLU())),
    "a padding mode": lambda m: setattr(m.first[0], "padding_mode", "circular"),
    "an epsilon": lambda m: setattr(m.first[1], "eps", 1.0),
    "fewer channels": narrow,
    "a hook": lambda m: hooked(m.first[1]),
    "a hook on the model": hooked,
    "a pre-hook": lambda m: m.second[0].register_forward_pre_hook(lambda _, args: -args[0]),
    "training mode": lambda m: m.train(),
    "a norm in training mode": lambda m: m.first[1].train(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_by_the_next_call(change, monkeypatch):
    monkeypatch.setitem(GAINS, "outer", 1.0)
    plain, model = pair(Particular())
    before = settled(model, X)
    for each in (plain, model):
        torch.manual_seed(0)
        CHANGES[change](each)
    expected = plain(X)
    assert expected.shape != before.shape or not torch.allclose(expected, before, atol=1e-3)
    assert_close(model(X), expected, 1e-4)


@pytest.mark.skipif(torch.__version__ < "2.11", reason="this TorchDynamo does not guard methods")
def test_a_change_to_a_class_is_seen_by_the_next_call(monkeypatch):
    plain, model = pair(Two())
    settled(model, X)
    monkeypatch.setattr(Two, "between", lambda _, y: -y)
    assert_close(model(X), plain(X))


def test_the_quickest_way_is_only_for_inputs_that_suit_its_graph():
    plain, model = pair(nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten()))
    settled(model, X)
    for x in (X[:1], X[..., :3, :3].contiguous(), X.mT, torch.randn(3, 3, 9, 5)):
        assert_close(model(x), plain(x))
    with torch.enable_grad():
        assert model(X).requires_grad


needs_watching = pytest.mark.skipif(sys.version_info >= (3, 13), reason="dicts have no version")


@needs_watching
def test_a_model_that_is_one_net_goes_straight_to_it():
    plain, model = pair(stage())
    settled(model, X)
    with mock.patch.object(_execution.Program, "run", side_effect=AssertionError):
        assert_close(model(-X), plain(-X))
    assert (fused(model), summary(model).notes) == ([FUSED], [])


def takes_a_size(self, x, other):
    return nn.functional.interpolate(self.first(x), other.shape[2:])


def takes_either(self, x, other):
    return self.first(other) - self.first(x).mean()


def keeps_a_log(self, x, other):
    GAINS["seen"] = other
    return self.first(x)


def labels_its_result(self, x, other):
    y = self.first(x)
    y.label = x
    return y


def writes_to_an_input(self, x, other):
    other.add_(1)
    return self.first(x)


def ignores_an_input(self, x, other):
    return self.first(x)


def reads_a_global(self, x, other):
    return self.first(x) * GAINS["tensor"]


@pytest.mark.parametrize(
    "forward",
    [
        takes_a_size,
        takes_either,
        keeps_a_log,
        labels_its_result,
        writes_to_an_input,
        ignores_an_input,
        reads_a_global,
    ],
)
def test_going_straight_to_a_net_skips_nothing(forward, monkeypatch):
    outcomes = []
    for model in pair(type("Model", (Two,), {"forward": forward})()):
        monkeypatch.setitem(GAINS, "seen", X)
        monkeypatch.setitem(GAINS, "tensor", nn.Parameter(torch.ones(1)))
        results = []
        for call in range(9):
            x = X.clone()
            other = x if call < 6 else X + call if call < 8 else torch.ones(2, 3, 5, 7)
            if call == 7:
                GAINS["tensor"] = nn.Parameter(-torch.ones(1))
            y = model(x, other)
            results += y, other, GAINS["seen"], getattr(y, "label", -x)
        outcomes.append(results)
    for theirs, mine in zip(*outcomes, strict=True):
        assert_close(mine, theirs)


@needs_watching
def test_this_pytorchs_tensors_can_be_watched():
    assert _watch.works()


def test_a_hook_costs_only_the_fusion_round_it_and_only_while_it_is_there():
    _, model = pair(Two())
    model(X)
    with model.first[0].register_forward_hook(lambda *_: None):
        model(X)
        assert fused(model) == ["", FUSED]
        assert "has a hook" in summary(model).notes[0]
    with captures() as graphs:
        model(X)
    assert (fused(model), summary(model).notes, graphs) == ([FUSED] * 2, [], [])


def test_a_global_hook_sees_every_module():
    plain, model = pair(Two())
    model(X)
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda m, _, y: seen.append(y)):
        plain(X), model(X)
    assert len(seen) == 2 * len(list(plain.modules()))
    for theirs, mine in zip(seen[:9], seen[9:], strict=True):
        assert_close(mine, theirs)


class OwnState(Two):
    def __getstate__(self):
        return dict(vars(self))


@pytest.mark.parametrize("kind", [Two, OwnState])
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, reloaded])
def test_a_copy_runs_with_its_own_attributes(duplicate, kind):
    plain, model = pair(kind())
    model(X)
    twin = duplicate(model)
    twin.gain = 2.0
    assert_close(twin(X), 2 * plain(X))
    assert fused(twin) == [FUSED] * 2
    assert_close(model(X), plain(X))


class Negated(Two):
    def forward(self, x):
        return -super().forward(x)


def test_a_module_that_takes_over_the_attributes_of_another_runs_its_own_forward():
    plain, model = pair(Two())
    heir = Negated()
    vars(heir).update(vars(model))
    assert_close(heir(X), -plain(X))


class Talks(Two):
    def between(self, y):
        print("positive" if y.sum() > 0 else "zero")
        return y


def test_the_parts_on_each_side_of_a_graph_break_are_fused(capfd):
    plain, model = pair(Talks())
    for _ in range(2):
        assert_close(model(X), plain(X))
    assert capfd.readouterr() == ("positive\n" * 4, "")
    assert fused(model) == [FUSED] * 2
    assert "cannot capture it whole" in summary(model).notes[0]


def test_a_bad_input_raises_as_ever_and_does_not_end_fusion():
    _, model = pair(stage())
    with pytest.raises(ValueError, match="the input has 5 channels"):
        model(torch.ones(1, 5, 8, 8))
    model(X)
    assert fused(model) == [FUSED]


def test_one_graph_serves_many_sizes_and_another_is_captured_once_a_size_repays_it(monkeypatch):
    # By this clock the first capture takes three seconds, and each call without a graph one.
    monkeypatch.setattr(_capture, "perf_counter", itertools.chain([-3], itertools.count()).__next__)
    plain, model = pair(Two())

    def run(*shape):
        x = torch.randn(shape)
        assert_close(model(x), plain(x))
        return fused(model) == [FUSED] * 2

    with captures() as graphs:
        assert all(run(1, 3, height, width) for height in (8, 9, 30) for width in range(8, 20))
        assert not any(run(batch, 3, 8, 8) for batch in (2, 3, 4, 3, 2, 3))
        assert len(graphs) == 1
        assert run(3, 3, 8, 8)
        assert run(7, 3, 5, 6)
        assert len(graphs) == 2


def test_a_model_that_keeps_changing_is_not_captured_for_ever():
    plain, model = pair(nn.Sequential(nn.Conv2d(3, 2, 1), nn.LeakyReLU()))
    with captures() as graphs:
        for slope in range(12):
            plain[1].negative_slope = model[1].negative_slope = slope / 4
            assert_close(model(X), plain(X))
    assert len(graphs) == 8


def test_many_models_of_one_class_are_all_fused():
    for channels in range(2, 13):
        plain, model = pair(nn.Sequential(nn.Conv2d(3, channels, 1), nn.ReLU()))
        assert_close(model(X), plain(X))
        assert fused(model) == ["ReLU"]


def test_threads_may_share_a_model():
    plain, model = pair(Two())
    inputs = [torch.randn(1 + i % 2, 3, 4 + 2 * (i % 5), 8) for i in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(torch.no_grad()(model), inputs))
    for x, y in zip(inputs, results, strict=True):
        assert_close(y, plain(x))
    model(X)
    assert (fused(model), summary(model).notes) == ([FUSED] * 2, [])


def test_no_setting_and_no_random_number_is_changed():
    def settings():
        configs = torch._dynamo.config, shape_config
        return [c.get_config_copy() for c in configs], torch.get_rng_state().tolist()

    _, model = pair(stage())
    before = settings()
    model(X)
    assert settings() == before


def test_the_model_can_still_be_compiled_and_exported():
    plain, model = pair(Two())
    assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(X), plain(X))
    assert_close(torch.export.export(model, (X,)).module()(X), plain(X))
    assert_close(torch.fx.symbolic_trace(model)(X), plain(X))


def test_the_compiler_may_break_its_graph_inside_the_model():
    plain, model = pair(nn.Sequential(Talks()))
    model(X)
    assert_close(torch.compile(model, backend="convkit")(X), plain(X))


def test_other_weights_can_be_swapped_in_and_differentiated():
    def loss(weights, model):
        return torch.func.functional_call(model, weights, X).square().sum()

    plain, model = pair(stage())
    model(X)
    weights = {name: 2 * p for name, p in plain.named_parameters()}
    assert_close(loss(weights, model), loss(weights, plain))
    theirs, mine = (torch.func.grad(loss)(weights, each) for each in (plain, model))
    assert_close(mine["0.weight"], theirs["0.weight"])


# ---- What version 0.1 saved ----

SAMPLES = HERE.parent / "samples/torch"


def test_the_models_that_it_saved_run_as_new_ones_do():
    saved = torch.load(SAMPLES / "models.pt", weights_only=False)
    assert len(saved["models"]) == 10
    for name, model in saved["models"].items():
        with kernel_calls() as calls:
            assert_close(model(saved["x"]), saved["y"])
        assert len(calls) == 2
        assert fused(model) == [FUSED if "inference" in name else "", ""]
        assert model[1].strategy == ("im2col" if "strategy" in name else None)
        twin = copy.copy(reloaded(model))
        twin._modules = {}
        assert twin(X) is X


def test_a_program_that_it_exported_runs():
    saved = torch.load(SAMPLES / "models.pt", weights_only=False)
    with kernel_calls() as calls:
        assert_close(torch.export.load(SAMPLES / "exported.pt2").module()(saved["x"]), saved["y"])
    assert len(calls) == 2


class Ordered(Two):
    def __init__(self):
        super().__init__()
        self.functions = OrderedDict(first=torch.sigmoid, second=torch.neg)

    def between(self, y):
        for function in self.functions.values():
            y = function(y)
        return y


def test_a_call_follows_a_new_order_in_an_ordered_dict():
    theirs, ours = pair(Ordered())
    for _ in range(4):
        assert_close(ours(X), theirs(X))
    for model in theirs, ours:
        model.functions.move_to_end("first")
    assert_close(ours(X), theirs(X))


class FillsAnExpandedView(Two):
    def between(self, y):
        y[:, :1].expand_as(y)[..., 1] = 4
        return y


class ZeroesAnExpandedView(Two):
    def between(self, y):
        y[:, :1].expand_as(y).zero_()
        return y


@pytest.mark.parametrize("kind", [FillsAnExpandedView, ZeroesAnExpandedView])
def test_a_write_through_an_expanded_view_is_not_multiplied(kind):
    theirs, ours = pair(kind())
    assert_close(ours(X), theirs(X))
    assert_close(torch.compile(theirs, backend="convkit")(X), theirs(X))
