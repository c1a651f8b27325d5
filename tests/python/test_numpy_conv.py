"""The functions that convolve, against the definition."""

import itertools

import numpy as np
import pytest
from numpy_reference import Layer, assert_close, random

import convkit

PLAIN = Layer((2, 9, 8, 20), (24, 3, 3, 20), padding=((1, 1), (1, 1)))
LAYERS = {
    "plain": PLAIN,
    "1-D": Layer((3, 17, 4), (6, 5, 2), (2,), ((3, 1),), (2,), groups=2),
    "uneven": Layer((2, 11, 9, 5), (7, 3, 2, 5), (2, 1), ((0, 2), (3, 1)), (1, 3)),
    "depthwise": Layer((1, 8, 7, 19), (19, 3, 3, 1), padding=((1, 1), (1, 1)), groups=19),
    "3-D": Layer((2, 5, 6, 7, 3), (4, 2, 3, 1, 3), (1, 2, 3), ((1, 0), (0, 1), (2, 2))),
    "no images": Layer((0, 5, 5, 3), (4, 3, 3, 3)),
    "transposed 1-D": Layer((2, 6, 3), (3, 4, 5), (3,), ((1, 2),), transposed=True),
    "transposed": Layer(
        (2, 5, 4, 6), (6, 3, 2, 4), (2, 3), ((1, 0), (0, 1)), (2, 1), 3, True, (1, 2)
    ),
    "transposed 3-D": Layer((1, 3, 4, 2, 2), (2, 2, 3, 2, 3), (2, 1, 2), transposed=True),
}
every_layer = pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)


def forward(layer, *tensors, **more):
    arguments = layer.arguments | more
    function = convkit.conv_transpose if arguments.pop("transposed", False) else convkit.conv
    return function(*tensors, **arguments)


def check_every_pass(layer, bound=1e-5, **options):
    x, w, bias, dy = layer.tensors()
    arguments = layer.arguments | options
    assert_close(forward(layer, x, w, bias, **options), layer.forward(x, w) + bias, bound)
    dx = convkit.conv_backward_data(dy, w, x.shape, **arguments)
    assert_close(dx, layer.backward_data(dy, w), bound)
    gradients = convkit.conv_backward_weights(x, dy, w.shape, **arguments)
    for actual, expected in zip(gradients, layer.backward_weights(x, dy), strict=True):
        assert_close(actual, expected, bound)


def test_a_worked_example_pins_the_reference_too():
    x, w = np.float32([1, 2, 3]).reshape(1, 3, 1), np.float32([10, 1]).reshape(1, 2, 1)
    plain = Layer(x.shape, w.shape, padding=((1, 0),))
    transposed = Layer(x.shape, w.shape, (2,), transposed=True)
    for layer, y in ((plain, [1, 12, 23]), (transposed, [10, 1, 20, 2, 30, 3])):
        assert layer.forward(x, w).ravel().tolist() == y
        assert forward(layer, x, w).ravel().tolist() == y


@every_layer
@pytest.mark.parametrize("isa", convkit.isas())
def test_every_pass_follows_the_definition(layer, isa):
    check_every_pass(layer, isa=isa, threads=3)


@pytest.mark.parametrize("strategy", convkit.strategies())
def test_every_strategy_can_be_named(strategy):
    narrow = Layer((1, 9, 9, 4), (4, 5, 5, 4))
    others = {"depthwise": LAYERS["depthwise"], "planar": narrow, "winograd-fn": narrow}
    check_every_pass(others.get(strategy, PLAIN), 1e-4, strategy=strategy)


@every_layer
@pytest.mark.parametrize("clamp", [(0, None), (None, 0.5), (-1, 2)])
def test_the_bias_and_the_residual_come_before_the_clamp(layer, clamp):
    x, w, bias, residual = layer.tensors()
    y = forward(layer, x, w, bias, residual=residual, clamp=clamp)
    assert_close(y, np.clip(layer.forward(x, w) + bias + residual, *clamp))


@pytest.mark.parametrize(
    ("padding", "pairs"),
    [
        (2, ((2, 2), (2, 2))),
        (np.int64(2), ((2, 2), (2, 2))),
        ([1, 2], ((1, 1), (2, 2))),
        (np.array([[0, 1], [2, 3]]), ((0, 1), (2, 3))),
        ((1, (0, 2)), ((1, 1), (0, 2))),
        ([(0, 2)], ((0, 2), (0, 2))),
        ("valid", ((0, 0), (0, 0))),
        ("same", ((0, 1), (1, 2))),
        ("same-lower", ((1, 0), (2, 1))),
    ],
)
def test_each_way_to_give_the_padding(padding, pairs):
    layer = Layer((1, 8, 7, 2), (3, 3, 4, 2), (2, 2), pairs)
    check_every_pass(layer, padding=padding, stride=2)


def test_same_padding_multiplies_a_transposed_layers_size_by_the_stride():
    layer = Layer((1, 4, 5, 2), (2, 3, 4, 3), (2, 2), ((0, 1), (1, 1)), transposed=True)
    assert layer.y_shape == (1, 8, 10, 3)
    check_every_pass(layer, padding="same")


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(array.shape)
    copy[...] = array
    return copy


def read_only(array):
    return np.frombuffer(array.tobytes(), np.float32).reshape(array.shape)


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.repeat(array, 2, -1)[..., ::2],
        misaligned,
        read_only,
    ],
    ids=["Fortran", "backwards", "sliced", "misaligned", "read-only"],
)
def test_inputs_may_lie_in_memory_in_any_way_and_stay_as_they_were(stored):
    x, w, bias, dy = tensors = list(map(stored, PLAIN.tensors()))
    y = convkit.conv(x, w, bias, residual=dy, padding=1)
    assert_close(y, PLAIN.forward(x, w) + bias + dy)
    assert_close(convkit.conv_backward_data(dy, w, x.shape, padding=1), PLAIN.backward_data(dy, w))
    dw, _ = convkit.conv_backward_weights(x, dy, w.shape, padding=1)
    assert_close(dw, PLAIN.backward_weights(x, dy)[0])
    assert all(itertools.starmap(np.array_equal, zip(tensors, PLAIN.tensors(), strict=True)))


def test_out_is_overwritten_and_returned():
    x, w, _, dy = PLAIN.tensors()
    y, dx = np.full_like(dy, np.nan), np.full_like(x, np.nan)
    assert convkit.conv(x, w, padding=1, out=y) is y
    assert convkit.conv_backward_data(dy, w, x.shape, padding=1, out=dx) is dx
    assert_close(y, PLAIN.forward(x, w))
    assert_close(dx, PLAIN.backward_data(dy, w))


def test_out_may_be_the_residual_under_another_name():
    x, w, _, _ = PLAIN.tensors()
    sums = random(2, *PLAIN.y_shape)
    expected = PLAIN.forward(x, w) + sums[1]
    convkit.conv(x, w, padding=1, residual=sums[1], out=sums[1])
    assert_close(sums[1], expected)
