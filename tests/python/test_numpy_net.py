"""The private binding of the executor. The C suites test the executor itself."""

import copy
import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy_reference import Layer, assert_close, random

import convkit
from convkit import _library, _workspaces
from convkit._net import Net, checksum

W, BIAS = random(8, 4, 3, 3), random(8)


def block(size, like=None, **options):
    """max(conv(x), 0) beside x, and the mean of that."""
    net = Net(**options)
    x = net.add("input", sizes=(1, 4, size, size))
    w, bias = net.constant(np.asfortranarray(W)), net.constant(BIAS.copy())
    y = net.add("conv", x, w, bias, name="stém", pad_before=(1, 1), pad_after=[1, 1])
    both = net.add("concat", net.add("clamp", y, max=np.inf), x, axis=1)
    net.add("output", both)
    net.add("output", net.add("mean", both, axes=(2, -1)))
    gc.collect()  # the constants' arrays have no other owner
    net.finish(like)
    return net


def assert_runs(net, seed=0):
    x = random(*net.input_sizes[0], seed=seed)
    last, w = x.transpose(0, 2, 3, 1), W.transpose(0, 2, 3, 1)
    y = Layer(last.shape, w.shape, padding=((1, 1), (1, 1))).forward(last, w) + BIAS
    expected = np.concatenate([np.maximum(y, 0).transpose(0, 3, 1, 2), x], 1)
    both, mean = net.run([np.asfortranarray(x)])
    assert_close(both, expected)
    assert_close(mean, expected.mean((2, 3), keepdims=True))


def test_a_network_runs_and_describes_itself():
    net = block(5, strategy="im2col")
    assert_runs(net)
    assert net.output_sizes == [(1, 12, 5, 5), (1, 12, 1, 1)]
    (layer,) = (stage for stage in net.stages() if stage.choice)
    assert layer[:5] == (4, "stém", "conv + clamp", "im2col", 2 * 25 * W.size)
    assert len(net.time([random(1, 4, 5, 5)])) == len(net.stages())
    assert net.weight_bytes >= W.nbytes
    assert net.steps[1] == ("constant", (), "", {"sizes": W.shape})


def test_another_size_takes_the_packed_weights_and_outlives_the_first():
    net = block(9, like=block(4))
    gc.collect()
    assert_runs(net)


def test_scalars_and_empty_tensors():
    net = Net()
    two = net.constant(np.array(2, np.float32))
    for sizes in ((), (0, 3)):
        net.add("output", net.add("multiply", net.add("input", sizes=sizes), two))
    net.finish()
    scalar, empty = net.run([np.array(3, np.float32), np.empty((0, 3), np.float32)])
    assert (scalar.shape, scalar, empty.shape) == ((), 6, (0, 3))


@pytest.mark.parametrize(
    ("kind", "inputs", "fields", "error", "words"),
    [
        ("convolve", (1,), {}, convkit.InvalidError, "kind"),
        ("softmax", (1,), {"axes_": 1}, TypeError, "axes_"),
        ("softmax", (1,), {"axis": 2**64}, convkit.InvalidError, "too large"),
        ("softmax", (2**64 + 1,), {}, convkit.InvalidError, "too large"),
        ("softmax", (1,), {"axis": 2, "name": "head"}, convkit.InvalidError, "head"),
        ("pad", (1,), {"mode": "nearest"}, convkit.InvalidError, "reflect"),
        ("activate", (1,), {"activation": "relu"}, convkit.InvalidError, "silu"),
        ("reshape", (1,), {"sizes": (1,) * 9}, convkit.UnsupportedError, "at most 8"),
        ("constant", (), {"sizes": (3,), "data": np.ones(3)}, TypeError, "float64"),
        ("constant", (), {"sizes": (9,), "data": BIAS}, convkit.InvalidError, "shape"),
    ],
)
def test_a_bad_step_is_refused_and_forgotten(kind, inputs, fields, error, words):
    net = Net()
    net.add("input", sizes=(2, 3))
    with pytest.raises(error, match=words):
        net.add(kind, *inputs, **fields)
    assert net.add("output", 1) == len(net.steps) == 2


def test_bad_calls_are_refused(tmp_path):
    net, x = block(3), random(1, 4, 3, 3)
    for arrays in ([], [x, x], [x[:, :2]]):
        with pytest.raises(convkit.InvalidError):
            net.run(arrays)
    for addresses in ([], [x.ctypes.data] * 2):
        with pytest.raises(convkit.InvalidError):
            net.run_at(addresses, [])
    with pytest.raises(convkit.InvalidError):
        Net().run([])
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(net)
    with pytest.raises(convkit.InvalidError, match="absent"):
        Net(tuning=tmp_path / "absent")


def test_ready_options_are_taken():
    net = block(3, options=_library.options(strategy="naive"))
    assert {stage.choice for stage in net.stages()} == {"", "naive"}


def test_threads_share_networks_and_workspaces():
    nets = [block(size, threads=1) for size in (7, 40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: assert_runs(nets[seed % 2], seed), range(60)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_its_parents_network():
    net = block(40)
    assert_runs(net)
    x = random(*net.input_sizes[0], seed=1)
    expected, _ = net.run([x])  # The child must keep out of NumPy's BLAS, which may hang there.
    if not (child := os.fork()):
        status = 1
        try:
            signal.alarm(120)
            status = int(not np.array_equal(net.run([x])[0], expected))
        finally:
            os._exit(status)
    assert_runs(net, seed=2)
    assert os.waitpid(child, 0)[1] == 0


def test_one_workspace_serves_all_and_goes_with_the_network_that_needed_it(monkeypatch):
    gc.collect()
    monkeypatch.setattr(_workspaces, "_needs", {})
    monkeypatch.setattr(_workspaces, "_idle", [])
    small, large = block(4), block(50)
    for net in (small, large, small):
        assert_runs(net)
    assert _workspaces.idle_bytes() == large.workspace_size > small.workspace_size
    del large
    assert_runs(small)
    assert _workspaces.idle_bytes() == small.workspace_size
    del small, net
    assert _workspaces.idle_bytes() == 0


def test_a_checksum_is_of_the_bytes_alone():
    assert checksum(W) == checksum(W.tobytes()) != checksum(W.tobytes()[:-1])
