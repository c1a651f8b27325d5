"""accelerate() changes who convolves, and nothing else."""

import copy

import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.nn.utils import parametrizations, parametrize, prune
from torch.utils.checkpoint import checkpoint
from torch_checks import assert_close, kernel_calls, reloaded, small_resnet, stage

from convkit.torch import Conv2d, accelerate, restore, summary

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
either_mode = pytest.mark.parametrize("inference", [False, True])


def test_it_trains_as_the_plain_model_does():
    plain, model = small_resnet(), small_resnet()
    optimisers = [torch.optim.SGD(m.parameters(), 0.05, fused=True) for m in (plain, model)]
    assert accelerate(model) is model
    for _ in range(3):
        for each, optimiser in zip((plain, model), optimisers, strict=True):
            optimiser.zero_grad()
            each(X).square().mean().backward()
            optimiser.step()
    for mine, theirs in zip(model.state_dict().values(), plain.state_dict().values(), strict=True):
        assert_close(mine, theirs, 1e-4)
    assert all(p.grad.stride() == p.stride() for p in model.parameters())


def test_even_in_eval_mode_each_call_sees_the_current_weights():
    layer = accelerate(nn.Conv2d(3, 4, 3, bias=False).eval())
    with torch.no_grad():
        before = layer(X)
        layer.weight.data.mul_(2)
        assert_close(layer(X), 2 * before)


@either_mode
def test_parameters_keys_and_hooks_stay(inference):
    model, seen = small_resnet().eval(), []
    for module in (model, model[0], model[0].conv1, model[0].norm1):
        module.register_forward_hook(lambda m, _, y: seen.append(y.view(-1).clone()))
    model[2].conv1.register_forward_pre_hook(lambda m, args: args[0] * 2)
    before = {
        key: (id(t), t.stride(), t.clone()) for key, t in model.state_dict(keep_vars=True).items()
    }
    with torch.no_grad():
        model(X)
        accelerate(model, inference)(X)
    assert len(seen) == 8
    for theirs, mine in zip(seen[:4], seen[4:], strict=True):
        assert_close(mine, theirs)
    after = model.state_dict(keep_vars=True)
    assert list(after) == list(before)
    for key, (identity, strides, values) in before.items():
        assert (id(after[key]), after[key].stride()) == (identity, strides)
        assert torch.equal(after[key], values)


@either_mode
@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded])
@torch.no_grad()
def test_a_copy_is_accelerated_and_on_its_own(duplicate, inference):
    model = accelerate(small_resnet().eval(), inference)
    expected = model(X)
    other = duplicate(model)
    model[0].conv1.weight.zero_()
    with kernel_calls() as calls:
        assert torch.equal(other(X), expected)
    assert len(calls) == 6
    assert not torch.equal(model(X), expected)


@either_mode
@torch.no_grad()
def test_what_we_cannot_serve_stays_with_pytorch_and_the_summary_says_why(inference):
    plain, model = small_resnet().eval(), accelerate(small_resnet().eval(), inference)

    def verdicts():
        return {(layer.served, layer.detail) for layer in summary(model).layers}

    model(X)
    assert str(summary(model)).startswith("6 of 6 convolutions run on convkit.\n  0.conv1 ")
    with kernel_calls() as calls:
        with torch.autocast("cpu"):
            y = model(X)
            assert y.dtype == torch.bfloat16
            assert_close(y, plain(X), 2e-2)
        assert {served for served, _ in verdicts()} == {False}
        assert (False, "autocast is on") in verdicts()
        assert_close(model.double()(X.double()), plain.double()(X.double()), 1e-12)
        assert verdicts() == {(False, "the weight is torch.float64, not float32")}
    assert not calls
    model.float()(X)
    assert {served for served, _ in verdicts()} == {True}
    assert model.to("meta")(X.to("meta")).shape == (2, 4, 8, 8)
    assert "3             PyTorch: the weight is on meta, not the CPU" in str(summary(model))


class Scaled(nn.Conv2d):
    def forward(self, x):
        return 3 * super().forward(x)


class Standardised(nn.Conv2d):
    def forward(self, x):
        return self._conv_forward(x, self.weight / self.weight.std(), self.bias)


class Separate(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, 2 * self.weight, stride=2)


@either_mode
@torch.no_grad()
def test_subclasses_keep_their_behaviour(inference):
    plain = nn.Sequential(Scaled(3, 4, 1), nn.ReLU(), Standardised(4, 4, 3), Separate(4, 4, 3))
    model = reloaded(accelerate(copy.deepcopy(plain), inference))
    with kernel_calls() as calls:
        assert_close(model(X), plain(X))
    assert len(calls) == (3 if inference else 2)  # a graph shows its call of conv2d too
    assert isinstance(model[0], Scaled)
    detail = "" if inference else "Separate has its own forward(), which has not called ours"
    assert summary(model).layers[2] == ("3", inference, detail)


@either_mode
@pytest.mark.filterwarnings("ignore:.*weight_norm.*is deprecated")
@pytest.mark.parametrize(
    "wrap",
    [
        parametrizations.weight_norm,
        nn.utils.weight_norm,
        lambda m: prune.l1_unstructured(m, "weight", 0.5),
    ],
)
@torch.no_grad()
def test_computed_weights_are_computed_on_each_call(wrap, inference):
    plain, model = (nn.Sequential(wrap(nn.Conv2d(3, 4, 3)), nn.ReLU()) for _ in range(2))
    accelerate(model, inference)
    for _ in range(3):
        for mine, theirs in zip(model.parameters(), plain.parameters(), strict=True):
            mine.data.copy_(theirs.normal_())
        model[0].load_state_dict(dict(plain[0].named_buffers()), strict=False)
        with kernel_calls() as calls:
            assert_close(model(X), plain(X))
        assert len(calls) == 1


def test_a_parametrization_can_still_be_removed():
    layer = accelerate(parametrizations.weight_norm(nn.Conv2d(3, 4, 3)))
    before = layer(X)
    parametrize.remove_parametrizations(layer, "weight")
    with kernel_calls() as calls:
        assert_close(layer(X), before)
    assert len(calls) == 1


def test_a_lazy_layer_is_served_once_it_knows_its_size():
    model = accelerate(nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyConvTranspose2d(2, 3)))
    assert "2 of 2" in str(summary(model))
    with kernel_calls() as calls:
        assert torch.equal(model(X), reloaded(model)(X))
    assert len(calls) == 4


def test_checkpointing_gives_the_same_gradients():
    class Checkpointed(nn.Sequential):
        def forward(self, x):
            for layer in self:
                x = checkpoint(layer, x, use_reentrant=False)
            return x

    plain, model = small_resnet(), accelerate(Checkpointed(*small_resnet()))
    for each in (plain, model):
        each(X).square().sum().backward()
    assert_close(model[0].conv1.weight.grad, plain[0].conv1.weight.grad, 1e-4)


def test_bad_arguments_leave_the_model_alone():
    model = small_resnet()
    with pytest.raises(ValueError, match="no strategy 'fft'"):
        accelerate(model, inference=True, strategy="fft")
    assert model.training
    assert summary(model).layers[0].detail == "it has not been accelerated"
    with pytest.raises(TypeError, match="not OrderedDict"):
        accelerate(model.state_dict())
    with pytest.raises(TypeError, match="restore takes a torch"):
        restore(model.state_dict())


@either_mode
@torch.no_grad()
def test_restore_leaves_no_trace_of_convkit(inference):
    def make():
        torch.manual_seed(0)
        wrapped = parametrizations.weight_norm(nn.Conv2d(4, 4, 1))
        layers = stage(), Scaled(4, 4, 1), wrapped, nn.LazyConv2d(2, 1)
        return nn.Sequential(*layers).eval()

    def outline(model):
        return [(type(m).__mro__[1:], type(m).__name__, set(vars(m))) for m in model.modules()]

    model = accelerate(make(), inference, strategy="im2col")
    model[:3](X)
    assert restore(model) is model
    assert outline(model[:3]) == outline(make()[:3])
    assert summary(model).kept_bytes == 0
    with kernel_calls() as calls:
        assert_close(model[:3](X), make()[:3](X))
        model(X)
    assert not calls
    assert type(model[3]) is nn.Conv2d
    assert type(restore(Conv2d(1, 1, 1))) is nn.Conv2d


@pytest.mark.filterwarnings("ignore")  # PyTorch deprecates both
@torch.no_grad()
def test_a_restored_model_can_be_scripted_and_quantised():
    model = accelerate(stage(), inference=True)
    expected = model(X)
    assert_close(torch.jit._script.script(restore(model))(X), expected)
    model = quantization.QuantWrapper(quantization.fuse_modules(model, [["0", "1", "2"]]))
    model.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    quantization.prepare(model, inplace=True)(X)
    assert_close(quantization.convert(model)(X), expected, 0.1)
