"""The registered operators, under opcheck, the compiler, export and other watchers."""

import copy
import io

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from torch_checks import assert_close, kernel_calls, small_resnet

import convkit.torch as ours

ops = torch.ops.convkit
NO_STRATEGIES = (None, None, None)
# x, w, y, and the geometry
LAYERS = {
    "2-D": (
        (2, 4, 7, 6),
        (6, 2, 3, 2),
        (2, 6, 4, 6),
        ([2, 1], [1, 0], [1, 1], [1, 1], False, [0, 0], 2),
    ),
    "1-D transposed": ((2, 3, 5), (3, 4, 3), (2, 4, 10), ([2], [1], [1], [1], True, [1], 1)),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize(("layer", "channels_last"), [("2-D", True), ("1-D transposed", False)])
def test_opcheck(layer, channels_last):
    *shapes, geometry = LAYERS[layer]
    x, w, dy, bias = (torch.randn(s, requires_grad=True) for s in (*shapes, shapes[2][1]))
    rest = (channels_last, *geometry, *NO_STRATEGIES)
    for op, operands in (
        (ops.conv, (x, w, bias)),
        (ops.conv_backward_data, (dy, w, list(x.shape))),
        (ops.conv_backward_weights, (x, dy, list(w.shape))),
    ):
        assert set(torch.library.opcheck(op.default, (*operands, *rest)).values()) == {"SUCCESS"}


def test_an_operator_checks_its_own_operands():
    *shapes, geometry = LAYERS["2-D"]
    x, w, dy = map(torch.ones, shapes)
    rest = (False, *geometry, *NO_STRATEGIES)
    with pytest.raises(RuntimeError, match=r"float32, not torch\.float16"):
        ops.conv(x.half(), w, None, *rest)
    with pytest.raises(RuntimeError, match="gradient has the shape"):
        ops.conv_backward_data(dy[:1], w, x.shape, *rest)


def test_a_model_trains_under_the_compiler_with_any_size():
    plain = small_resnet()
    model = ours.accelerate(copy.deepcopy(plain))
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, shape in (("default", (2, 3, 8, 10)), ("fail_on_recompile", (5, 3, 12, 14))):
        x = torch.randn(shape)
        with torch.compiler.set_stance(stance), kernel_calls() as calls:
            compiled(x).square().sum().backward()
        assert len(calls) == 6 + 4 + 6  # two layers read x, which needs no gradient
        plain(x).square().sum().backward()
        assert_close(model[0].conv1.weight.grad, plain[0].conv1.weight.grad, 1e-4)


def test_inductor_compiles_round_the_operators():
    def network(conv, x, w):
        return conv(conv(x, w, padding="same").relu(), w, None, [2, 1]).flatten(1)

    x, w = torch.randn(2, 4, 8, 8), torch.randn(4, 4, 3, 3).to(memory_format=torch.channels_last)
    with kernel_calls() as calls:
        y = torch.compile(network, fullgraph=True)(ours.conv2d, x, w)
    assert len(calls) == 2
    assert_close(y, network(torch.conv2d, x, w))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_is_saved_and_runs_any_batch(strict):
    plain = small_resnet().eval()
    model, x = ours.accelerate(copy.deepcopy(plain), inference=True), torch.randn(5, 3, 8, 8)
    with torch.no_grad():
        model(x)
    batch = {"input": {0: torch.export.Dim("batch")}}
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(model, (x[:2],), dynamic_shapes=batch, strict=strict), file
    )
    file.seek(0)
    loaded = torch.export.load(file).module()
    with kernel_calls() as calls:
        assert_close(loaded(x), plain(x))
    assert len(calls) == 6


@pytest.mark.parametrize("traced_in", [torch.contiguous_format, torch.channels_last])
def test_an_exported_layer_answers_each_input_in_pytorchs_layout(traced_in):
    plain = torch.nn.Conv2d(3, 4, 3)
    example = torch.randn(2, 3, 8, 8).to(memory_format=traced_in)
    sizes = [{axis: torch.export.Dim(f"size{axis}", min=4, max=999) for axis in (2, 3)}]
    layer = ours.accelerate(copy.deepcopy(plain))
    exported = torch.export.export(layer, (example,), dynamic_shapes=sizes).module()
    for layout in (torch.contiguous_format, torch.channels_last):
        x = torch.randn(2, 3, 90, 100).to(memory_format=layout)
        assert exported(x).stride() == plain(x).stride()


def test_a_symbolic_trace_keeps_our_convolutions():
    plain, x = small_resnet().eval(), torch.randn(2, 3, 8, 8)
    traced = torch.fx.symbolic_trace(ours.accelerate(copy.deepcopy(plain), inference=True))
    with kernel_calls() as calls:
        assert_close(copy.deepcopy(traced)(x), plain(x))
    assert len(calls) == 6


def test_the_flop_counter_counts_what_it_would_for_pytorch():
    def flops(model):
        with FlopCounterMode(display=False) as counter:
            model(torch.randn(2, 3, 8, 8, requires_grad=True)).sum().backward()
        return counter.get_total_flops()

    assert flops(ours.accelerate(small_resnet())) == flops(small_resnet()) > 0


def test_the_profiler_sees_each_pass():
    layer, x = ours.Conv2d(3, 4, 3), torch.randn(1, 3, 8, 8, requires_grad=True)
    with torch.autograd.profiler.profile() as profile:
        layer(x).sum().backward()
    names = {event.name for event in profile.function_events}
    assert {f"convkit::conv{p}" for p in ("", "_backward_data", "_backward_weights")} <= names
