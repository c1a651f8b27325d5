"""Uses of convolution that depend on each output reading its own window alone.

The layers are large enough for the default to choose Winograd, which mixes the pixels of a tile.
"""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import convkit

SIZE, CHANNELS = 48, 32
STRATEGIES = [None, "winograd-f2", "winograd-f4", "winograd-f6"]
each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def image(rng):
    return rng.standard_normal((1, SIZE, SIZE, CHANNELS), np.float32)


def filters(rng):
    return rng.standard_normal((CHANNELS, 3, 3, CHANNELS), np.float32) / np.float32(17)


def windows(x):
    padded = np.pad(x.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sliding_window_view(padded, (3, 3), axis=(1, 2))


def definition(x, w):
    return np.tensordot(windows(x), w.astype(np.float64), ([4, 5, 3], [1, 2, 3]))


def reads(marked):
    return windows(marked).any(axis=(3, 4, 5))


def test_the_default_for_these_layers_is_winograd():
    for which in ("forward", "backward-data", "backward-weights"):
        plan = convkit.Plan((1, SIZE, SIZE, CHANNELS), (CHANNELS, 3, 3, CHANNELS), which, padding=1)
        assert plan.strategy.startswith("winograd")


@each_strategy
def test_a_partial_convolution_finds_its_holes(strategy):
    mask = np.ones((1, SIZE, SIZE, CHANNELS), np.float32)
    mask[:, 17:35, 18:37] = 0
    ones = np.ones((CHANNELS, 3, 3, CHANNELS), np.float32)
    seen = convkit.conv(mask, ones, padding=1, strategy=strategy)
    assert np.array_equal((seen == 0).all(axis=3), ~reads(mask))
    np.testing.assert_allclose(seen, definition(mask, ones), rtol=1e-5)


@each_strategy
def test_a_weighted_sum_of_squares_is_never_negative(strategy, rng):
    squares = (image(rng) * np.exp(8 * image(rng)[..., :1].clip(-2, 2))) ** 2
    assert convkit.conv(squares, abs(filters(rng)), padding=1, strategy=strategy).min() >= 0


@each_strategy
@pytest.mark.parametrize("fill", [-9999, 1e20, np.finfo(np.float32).min, np.inf, np.nan])
def test_a_no_data_value_spoils_only_what_reads_it(strategy, fill, rng):
    clean, w, dy = image(rng), filters(rng), image(rng)
    missing = np.zeros((1, SIZE, SIZE, 1), bool)
    missing[:, 21:27, 30:35] = True
    x, spoiled = np.where(missing, np.float32(fill), clean), reads(missing)
    y = convkit.conv(x, w, padding=1, strategy=strategy)
    np.testing.assert_allclose(y[~spoiled], definition(clean, w)[~spoiled], atol=1e-4)
    if np.isfinite(fill):  # then a loss that leaves those outputs out has a clean gradient
        dy[spoiled] = 0
        dw, _ = convkit.conv_backward_weights(x, dy, w.shape, padding=1, strategy=strategy)
        right = np.tensordot(dy, windows(clean), ([0, 1, 2], [0, 1, 2])).transpose(0, 2, 3, 1)
        np.testing.assert_allclose(dw, right, atol=1e-4 * abs(right).max())


@each_strategy
def test_a_causal_layer_does_not_see_the_future(strategy, rng):
    x = rng.standard_normal((1, 1024, 64), np.float32)
    w = rng.standard_normal((64, 3, 64), np.float32) / np.float32(14)
    causal = {"padding": [(2, 0)], "strategy": strategy}
    y = convkit.conv(x, w, **causal)
    for now in range(500, 512):
        spiked, dy = x.copy(), np.zeros_like(y)
        spiked[:, now], dy[:, now] = 1e10, 1
        np.testing.assert_allclose(
            convkit.conv(spiked, w, **causal)[:, :now], y[:, :now], atol=5e-5
        )
        assert not convkit.conv_backward_data(dy, w, x.shape, **causal)[:, now + 1 :].any()


# On small whole numbers a direct sum is exact and Winograd's is not, which shows who did a tile.
@pytest.mark.parametrize("tile", [4, 6])
def test_ordinary_data_is_not_summed_directly(tile, rng):
    shading = np.linspace(3, 12, SIZE)[:, None] * np.linspace(1, 2, SIZE)[:, None, None]
    x = np.round(np.maximum(image(rng), 0) * shading).astype(np.float32)
    w, dy = np.round(filters(rng) * 50), np.round(image(rng) * 3)
    named = {"padding": 1, "strategy": f"winograd-f{tile}"}
    inexact = convkit.conv(x, w, **named) != definition(x, w)
    assert inexact.reshape(SIZE // tile, tile, SIZE // tile, -1).any(axis=(1, 3)).all()
    dw, _ = convkit.conv_backward_weights(x, dy, w.shape, **named)
    assert (dw != np.round(dw)).mean() > 0.9
