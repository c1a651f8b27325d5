"""The one-call functions keep their plans, and no result may show that."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy_reference import random

import convkit
from convkit import _kept

X, W = random(1, 9, 9, 3), random(4, 3, 3, 3)


def by_a_new_plan(w, **arguments):
    plan = convkit.Plan(X.shape, w.shape, training=True, **arguments)
    plan.set_weights(w)
    return plan.forward(X)


def test_a_second_call_plans_nothing_and_uses_its_own_weights(monkeypatch):
    convkit.conv(X, W, random(4))
    expected = by_a_new_plan(2 * W)
    monkeypatch.setattr(_kept, "Plan", None)
    np.testing.assert_array_equal(convkit.conv(X, 2 * W), expected)


class Size:
    """An integer that can change, and has the same hash afterwards."""

    value = 1

    def __index__(self):
        return self.value


def test_an_argument_that_has_changed_is_read_again():
    size, sizes = Size(), [1, 1]
    for value in (1, 2):
        size.value = sizes[0] = sizes[1] = value
        for stride in ((size, size), sizes, np.array(sizes)):
            expected = by_a_new_plan(W, stride=value)
            np.testing.assert_array_equal(convkit.conv(X, W, stride=stride), expected)


def test_a_bad_argument_is_refused_after_an_equal_good_one():
    convkit.conv(X, W, stride=1)
    with pytest.raises(TypeError, match="stride"):
        convkit.conv(X, W, stride=1.0)


def test_the_environment_is_read_on_each_call(monkeypatch):
    convkit.conv(X, W)
    monkeypatch.setenv("CONVKIT_ISA", "abacus")
    with pytest.raises(convkit.InvalidError, match="CONVKIT_ISA"):
        convkit.conv(X, W)


def test_threads_share_a_plan_but_not_their_weights():
    weights = [random(*W.shape) for _ in range(4)]
    with ThreadPoolExecutor(len(weights)) as pool:
        results = pool.map(lambda w: [convkit.conv(X, w) for _ in range(200)], weights)
        for w, ys in zip(weights, results, strict=True):
            np.testing.assert_array_equal(ys, [by_a_new_plan(w)] * len(ys))
