"""Packed weights: every call sees the current ones, and one copy serves every size."""

import gc
import weakref
from unittest import mock

import pytest
import torch
from torch import nn
from torch_checks import (
    assert_close,
    builds,
    fused,
    kernel_calls,
    pair,
    parts,
    reloaded,
    settled,
    stage,
)

import convkit
from convkit.torch import _building, accelerate, summary

X = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.usefixtures("without_gradients")


def other_weights(model):
    return {key: value + 0.1 for key, value in model.state_dict().items()}


def take_a_fused_step(model):
    with torch.enable_grad():
        model(X).square().mean().backward()
    model(X)
    torch.optim.AdamW(model.parameters(), 0.1, fused=True).step()


def halve_as_a_vector(model):
    vector = nn.utils.parameters_to_vector(model.parameters())
    nn.utils.vector_to_parameters(vector, model.parameters())
    model(X)
    vector *= 0.5


def write_in_another_process(model):
    model.share_memory()(X)
    child = torch.multiprocessing.get_context("fork").Process(target=model[0].weight.data.neg_)
    child.start()
    child.join()


def write_through(make_alias):
    """The alias is older than the packed weights."""

    def change(model):
        for tensor in (model[0].weight, model[1].running_mean):
            alias = make_alias(tensor.detach())
            before = model(X)
            alias[1] += 1
            assert not torch.allclose(model(X), before)

    return change


def write_to_borrowed_memory(model):
    array = model[0].weight.numpy().copy()
    model[0].weight.data = torch.from_numpy(array)
    model(X)
    array[-1, -1, -1, -1] = 3


def take_the_other_half(model):
    halves = torch.stack([model[0].weight, -model[0].weight])
    model[0].weight.data = halves[0]
    del halves
    for _ in range(4):
        model(X)
    model[0].weight.as_strided_((4, 3, 3, 3), (27, 9, 3, 1), 4 * 27)


CHANGES = {
    "load_state_dict": lambda m: m.load_state_dict(other_weights(m)),
    "assigning load": lambda m: m.load_state_dict(other_weights(m), assign=True),
    "loading a norm": lambda m: m[1].load_state_dict(other_weights(m[1])),
    "a bias through .data": lambda m: m[0].bias.data.add_(1),
    "one weight through .data": lambda m: m[0].weight.data[1, 2, 0].add_(1),
    "new data": lambda m: setattr(m[0].weight, "data", m[0].weight * 2),
    "another view of the data": lambda m: setattr(m[0].weight, "data", m[0].weight.mT),
    "swap_tensors": lambda m: torch.utils.swap_tensors(m[0].weight, nn.Parameter(-m[0].weight)),
    "another part of the data": take_the_other_half,
    "a new parameter": lambda m: setattr(m[0], "weight", nn.Parameter(-m[0].weight)),
    "new statistics": lambda m: (m[1].train()(torch.ones(2, 4, 2, 2)), m.eval()),
    "a fused optimiser": take_a_fused_step,
    "vector_to_parameters": halve_as_a_vector,
    "another process": write_in_another_process,
    "a new array": lambda m: m[0].weight.numpy().fill(0.1),
    "an old array": write_through(torch.Tensor.numpy),
    "an old view": write_through(torch.Tensor.detach),
    "DLPack": write_through(torch.from_dlpack),
    "borrowed memory": write_to_borrowed_memory,
}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_by_the_next_call(change):
    if change == "swap_tensors" and torch.__version__ < "2.11":
        pytest.skip("this TorchDynamo keeps weak references to the weights")
    plain, model = pair(stage())
    before = settled(model, X)
    for each in (plain, model):
        CHANGES[change](each)
    assert not torch.allclose(plain(X), before, atol=1e-3)
    assert_close(model(X), plain(X), 1e-4)
    assert fused(model) == ["batch norm, ReLU"]


def test_a_change_is_seen_though_freezing_is_on_for_other_models():
    from torch._inductor import config

    with config.patch(freezing=True):
        test_a_change_is_seen_by_the_next_call("another view of the data")
        assert config.freezing


@pytest.mark.parametrize("make", [stage, lambda: nn.Conv2d(3, 4, 3)], ids=["graph", "layer"])
@torch.inference_mode()
def test_a_write_to_an_inference_tensor_is_seen(make):
    plain, model = pair(make())
    model(X)
    for each in (plain, model):
        next(each.parameters()).mul_(2)
    assert_close(model(X), plain(X))


def test_layers_that_share_their_weights_both_see_a_change():
    plain = nn.Sequential(stage(3, 3), stage(3, 3))
    plain[1][0].weight = plain[0][0].weight
    plain, model = pair(plain)
    model(X)
    for each in (plain, model):
        each[0][0].weight.data.neg_()
    model[0](X)  # which puts the mark back
    assert_close(model(X), plain(X))


def test_weights_are_compared_only_while_something_shares_them():
    model = reloaded(accelerate(stage(), inference=True))
    array = model[0].weight.numpy()
    with builds() as built:
        model(X), model(X)
        assert "compares the weights of 1 layers" in summary(model).notes[0]
        del array
        model(X), model(X)
    assert len(built) == 1
    assert not summary(model).notes


@pytest.mark.parametrize(
    ("make_alias", "is_compared"),
    [(torch.Tensor.detach, False), (torch.Tensor.numpy, True), (torch.from_dlpack, True)],
)
def test_an_alias_from_before_the_capture_is_compared_only_if_it_could_write_unseen(
    make_alias, is_compared
):
    plain, model = pair(stage())
    state = model.state_dict()
    alias = make_alias(state["0.weight"])
    model(X), model(X)
    assert bool(summary(model).notes) == is_compared
    alias[1] += 1
    plain[0].weight[1] += 1
    assert_close(model(X), plain(X))


def test_weights_are_packed_once_for_all_sizes_and_graphs():
    plain, model = pair(nn.Sequential(stage(32, 32)))
    with builds() as built:
        for shape in ((1, 4, 4), (1, 64, 48), (3, 9, 9), (3, 9, 9), (1, 4, 4)):
            x = torch.randn(shape[0], 32, *shape[1:])
            assert_close(model(x), plain(x))
        model[0](x)
    assert built == [False, True, True]


def test_only_a_change_of_values_builds_a_net_and_that_is_like_the_last():
    plain, model = pair(nn.Sequential(stage(3, 8), stage(8, 4)))
    model(X)
    with builds() as built:
        model[0][0].weight.data_ptr()  # PyTorch takes this for a write
        model(X)
        assert built == []
        for each in (plain, model):
            each[0][0].weight.neg_()
            each(X)
            each[0][0].bias = nn.Parameter(torch.ones(8))
        assert_close(model(X), plain(X))
    assert built == [True, True]


def test_the_nets_of_many_sizes_are_bounded():
    layer = accelerate(nn.Conv2d(3, 4, 1), inference=True)
    with kernel_calls() as calls:
        for width in range(1, 100):
            layer(torch.ones(1, 3, 2, width))
    nets = [weakref.ref(calls.pop().args[0]) for _ in range(99)]
    gc.collect()
    assert [net() is not None for net in nets] == [True] * 64 + [False] * 35


def test_a_large_call_does_not_leave_its_memory_behind(monkeypatch):
    monkeypatch.setattr(_building, "_MOST_IDLE_BYTES", 2**20)
    model = accelerate(nn.Sequential(stage(3, 32), stage(32, 4)), inference=True)
    for size, is_kept in ((256, False), (16, True)):
        model(torch.ones(1, 3, size, size))
        assert (summary(model).scratch_bytes > convkit.scratch_bytes()) == is_kept


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.state = nn.Conv2d(3, 3, 1), nn.Buffer(torch.zeros_like(X))

    def forward(self, x):
        self.state = self.conv(x + self.state).tanh()
        return self.state


def test_a_tensor_that_changes_with_every_call_becomes_an_input():
    plain, model = pair(Recurrent())
    with builds() as built:
        for _ in range(20):
            assert_close(model(X), plain(X))
    assert (len(built), parts(model)) == (4, ["net"])


def test_the_nets_follow_pytorchs_number_of_threads():
    plain, model = pair(stage())
    threads = torch.get_num_threads()
    settled(model, X)
    torch.set_num_threads(threads + 1)
    try:
        with mock.patch.object(
            _building, "on_torch_threads", wraps=_building.on_torch_threads
        ) as spy:
            assert_close(model(X), plain(X))
    finally:
        torch.set_num_threads(threads)
    assert spy.call_args.args[2] == threads + 1


def test_a_size_that_stays_gets_its_own_strategy_in_place_of_the_first():
    def kept_after(*sizes):
        layer = accelerate(nn.Conv2d(64, 64, 3, padding=1), inference=True)
        for size in sizes:
            layer(torch.ones(1, 64, size, size))
        return summary(layer).kept_bytes

    small, large = (convkit.Plan((1, n, n, 64), (64, 3, 3, 64), padding=1) for n in (1, 48))
    assert small.strategy != large.strategy
    assert kept_after(1, 48) == kept_after(1) != kept_after(48)
    assert kept_after(1, *[48] * 30) == kept_after(48)
    assert kept_after(*[1, 48] * 30) == kept_after(1)


def test_the_summary_counts_the_bytes_and_training_gives_them_back():
    layer = accelerate(nn.Conv2d(64, 64, 1, bias=False), inference=True, strategy="blocked")
    layer(torch.ones(1, 64, 5, 5))
    kept = summary(layer).kept_bytes
    assert 1 <= kept / layer.weight.nbytes < 1.1
    assert f"Packed weights take {kept:,} bytes" in str(summary(layer))
    assert summary(layer.train()).kept_bytes == 0


def test_training_frees_the_nets_that_have_no_convolution_too():
    layers = nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 4, 1)), nn.Mish(), nn.Linear(8, 8)
    model = accelerate(nn.Sequential(*layers), inference=True)
    model(X)
    assert parts(model) == ["net", "mish", "net"]
    assert summary(model[2]).kept_bytes > 0
    assert summary(model.train()).kept_bytes == 0


def test_a_model_takes_its_weights_and_their_packed_copy_with_it():
    model = accelerate(stage(), inference=True)
    with kernel_calls() as calls:
        model(X)
    gone = [weakref.ref(each) for each in (calls.pop().args[0], model[0].weight.untyped_storage())]
    del model
    gc.collect(), gc.collect()  # the first may only make Dynamo let go
    assert [each() for each in gone] == [None, None]
