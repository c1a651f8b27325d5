import copy
import math
import pickle

import numpy as np
import pytest
from numpy_reference import Layer, assert_close, random
from tunings import write_tuning

import convkit
from convkit import Plan
from convkit._library import library

LAYER = Layer((2, 9, 8, 20), (24, 3, 3, 20), padding=((1, 1), (1, 1)))
X, W, BIAS, DY = LAYER.tensors()


def plan_for(which="forward", **options):
    return Plan(X.shape, W.shape, which, padding=1, **options)


def test_a_plan_keeps_its_own_weights_until_it_gets_new_ones():
    plan, w, bias = plan_for(), W.copy(), BIAS.copy()
    plan.set_weights(w, bias)
    w *= -2
    bias[:] = np.nan
    for x in (X, random(*X.shape, seed=9)):
        assert_close(plan.forward(x), LAYER.forward(x, W) + BIAS)
    plan.set_weights(w)
    assert_close(plan.forward(X), LAYER.forward(X, w))


SLOPES = random(24, seed=5)
ACTIVATIONS = {
    None: lambda y: y,
    "silu": lambda y: y / (1 + np.exp(-y)),
    "gelu": lambda y: y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2,
    "gelu_tanh": lambda y: y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2,
    "hard_swish": lambda y: y * np.clip(y / 6 + 0.5, 0, 1),
    "hard_sigmoid": lambda y: np.clip(y / 6 + 0.5, 0, 1),
    "sigmoid": lambda y: 1 / (1 + np.exp(-y)),
    "tanh": np.tanh,
    "leaky_relu": lambda y: np.where(y < 0, 0.25 * y, y),
    "prelu": lambda y: np.where(y < 0, SLOPES * y, y),
}


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_follows_the_clamp_with_the_residual_before_or_after(name, last):
    plan = plan_for(clamp=(-2, None), activation=name, negative_slope=0.25, residual_last=last)
    plan.set_weights(W / 8, BIAS)
    if name == "prelu":
        plan.set_slopes(SLOPES)
    y = LAYER.forward(X, W / 8) + BIAS + DY * (not last)
    assert_close(plan.forward(X, residual=DY), ACTIVATIONS[name](np.maximum(y, -2)) + DY * last)


def test_an_activation_that_cannot_work_is_refused():
    with pytest.raises(convkit.InvalidError, match=r"activation \('swish'\) must be one of .*silu"):
        plan_for(activation="swish")
    with pytest.raises(convkit.InvalidError, match="PRELU"):
        plan_for().set_slopes(SLOPES)
    plan, y = plan_for(activation="prelu", residual_last=True), DY.copy()
    plan.set_weights(W)
    with pytest.raises(convkit.InvalidError, match="slopes"):
        plan.forward(X)
    with pytest.raises(convkit.InvalidError, match="slopes has the shape"):
        plan.set_slopes(SLOPES[:-1])
    plan.set_slopes(SLOPES)
    with pytest.raises(convkit.InvalidError, match="residual"):
        plan.forward(X, residual=y, out=y)


def test_plans_for_the_gradients():
    plan = plan_for("backward-data")
    plan.set_weights(W)
    assert_close(plan.backward_data(DY), LAYER.backward_data(DY, W))
    gradients = plan_for("backward-weights").backward_weights(X, DY)
    for actual, expected in zip(gradients, LAYER.backward_weights(X, DY), strict=True):
        assert_close(actual, expected)


def test_a_plan_tells_its_shapes_and_its_choice():
    plan = Plan(list(X.shape), np.array(W.shape), padding=1, strategy="im2col")
    assert (plan.x_shape, plan.w_shape, plan.y_shape) == (X.shape, W.shape, DY.shape)
    assert plan.strategy == "im2col"
    assert repr(plan) == f"<convkit.Plan forward by im2col: x {X.shape}, w {W.shape}, y {DY.shape}>"
    explanation = plan_for().explain()
    assert all(strategy in explanation for strategy in convkit.strategies())


@pytest.mark.parametrize("name", ["x_shape", "w_shape", "y_shape"])
def test_the_shapes_that_guard_its_memory_cannot_be_changed(name):
    with pytest.raises(AttributeError):
        setattr(plan_for(), name, (1, 1, 1, 1))


def test_a_measured_plan_is_right():
    plan = plan_for(measure_seconds=0.01)
    plan.set_weights(W)
    assert_close(plan.forward(X), LAYER.forward(X, W))


def test_a_tuning_file_chooses(tmp_path):
    write_tuning(tmp_path / "my.tuning", plan_for(strategy="naive"))
    assert plan_for().strategy != "naive"
    assert plan_for(tuning=tmp_path / "my.tuning").strategy == "naive"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_plan_refuses_to_be_copied(duplicate):
    with pytest.raises(TypeError, match="a plan cannot be copied"):
        duplicate(plan_for())


def test_a_plan_is_freed_with_its_last_reference(monkeypatch):
    freed, destroy = [], library.cvk_plan_destroy
    monkeypatch.setattr(library, "cvk_plan_destroy", lambda p: (freed.append(p), destroy(p)))
    plan = plan_for()
    address = plan._handle.address
    assert freed == []
    del plan
    assert freed == [address]
