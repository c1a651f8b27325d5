"""Operators with many attributes, on random ones: the executor against ONNX Runtime."""

import itertools
import os
import random

import numpy as np
import pytest
from onnx_models import Graph, normal

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

from convkit.onnx import InferenceSession

ROUNDS = int(os.environ.get("CONVKIT_TEST_ROUNDS", 150))


def theirs(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def assert_same(g, y, x, may_leave=False):
    """Returns whether the executor ran it."""
    model, what = g.bytes(y), f"{x.shape}, opset {g.opset}, {g.nodes}, {g.constants[-3:]}"[:1500]
    (expected,), session = theirs(model, {"x": x}), InferenceSession(model, threads=1)
    (got,) = session.run(None, {"x": x})
    assert got.shape == expected.shape, what
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=2e-5, err_msg=what)
    is_ours = all(stage.runs_on == "convkit" for stage in session.stages({"x": x}))
    assert is_ours or may_leave, what
    return is_ours


def some(r, count, least, most):
    return [r.randint(least, most) for _ in range(count)]


def window(r, rank, kernel):
    attributes = {"strides": some(r, rank, 1, 4)}
    if r.random() < 0.4:
        return {"strides": [r.randint(1, k) for k in kernel]} | {
            "auto_pad": r.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        }
    pads = [r.randrange(k) for k in kernel * 2]
    return attributes | {"pads": pads, "dilations": some(r, rank, 1, 2)}


def conv(r):
    rank, groups = r.randint(1, 3), r.randint(1, 2)
    kernel, x = some(r, rank, 1, 3), normal(2, 2 * groups, *some(r, rank, 5, 9))
    g, w = Graph(x=x.shape), normal(3 * groups, 2, *kernel)
    return g, g.Conv("x", w, normal(len(w)), group=groups, **window(r, rank, kernel)), x


def conv_transpose(r):
    rank, groups = r.randint(1, 3), r.randint(1, 2)
    kernel, x = some(r, rank, 1, 4), normal(2, 2 * groups, *some(r, rank, 7, 9))
    g, attributes = Graph(x=x.shape), window(r, rank, kernel)
    strides = attributes["strides"]
    if r.random() < 0.3:
        full = [(n - 1) * s + k for n, s, k in zip(x.shape[2:], strides, kernel, strict=True)]
        attributes = {"strides": strides, "output_shape": [n - r.randint(0, 3) for n in full]}
    elif "pads" in attributes:
        attributes["output_padding"] = [r.randrange(stride) for stride in strides]
    return g, g.ConvTranspose("x", normal(2 * groups, 3, *kernel), group=groups, **attributes), x


def pool(r):
    rank = r.randint(1, 3)
    kernel, x = some(r, rank, 1, 3), normal(2, 3, *some(r, rank, 5, 9))
    g = Graph(19, x=x.shape)
    attributes = {"kernel_shape": kernel, "ceil_mode": r.randint(0, 1), **window(r, rank, kernel)}
    if r.random() < 0.5:
        return g, g.MaxPool("x", **attributes), x
    return g, g.AveragePool("x", count_include_pad=r.randint(0, 1), **attributes), x


def pad(r):
    x = normal(*some(r, r.randint(1, 4), 5, 7))
    g, mode = Graph(19, x=x.shape), r.choice(["constant", "reflect", "edge", "wrap"])
    return g, g.Pad("x", some(r, 2 * x.ndim, -1, 2), 1.5, mode=mode), x


def slices(r):
    x = normal(*some(r, 3, 1, 7))
    g, ends = Graph(x=x.shape), [r.choice([r.randint(-9, 9), -(2**63) + 1]) for _ in range(2)]
    steps = [r.choice([-2, -1, 1, 1, 3]) for _ in range(2)]
    return g, g.Slice("x", some(r, 2, -9, 9), ends, r.sample([-3, 1, 2], 2), steps), x


def gather(r):
    x, axis = normal(4, 5, 6), r.randint(-3, 2)
    g, shape = Graph(x=x.shape), r.choice([(), (1,), (3,), (2, 2)])
    indices = np.reshape(some(r, int(np.prod(shape)), -4, 3), shape)
    return g, g.Gather("x", indices, axis=axis), x


def matmul(r):
    x, w = (
        normal(*some(r, r.randint(0, 3), 1, 4), 5),
        normal(*r.choice([(5,), (5, 3), (1, 1, 5, 3)])),
    )
    if r.random() < 0.3:
        x = np.swapaxes(x, -1, -min(2, x.ndim)).copy()
        return (g := Graph(x=x.shape)), g.MatMul(normal(3, 5), "x"), x
    return (g := Graph(x=x.shape)), g.MatMul("x", w), x


def softmax(r):
    x = normal(*some(r, 3, 1, 5))
    return (g := Graph(r.choice([7, 11, 13]), x=x.shape)), g.Softmax("x", axis=r.randint(0, 2)), x


def old_resize(r):
    x, opset = normal(1, 2, *some(r, 2, 2, 12)), r.choice([7, 9, 10])
    g, mode = Graph(opset, x=x.shape), r.choice(["nearest", "linear"])
    scales = [1.0, 1.0, *(r.choice([1, 1.5, 2, 3, 1.7] + [0.5, 0.7] * (opset == 10)) for _ in "hw")]
    if opset == 7:
        return g, g.Upsample("x", scales=[*map(float, scales)], mode=mode), x
    return g, (g.Upsample if opset == 9 else g.Resize)("x", np.float32(scales), mode=mode), x


@pytest.mark.parametrize(
    "make", [conv, conv_transpose, pool, pad, slices, gather, matmul, softmax, old_resize]
)
def test_random_attributes_give_onnx_runtimes_result(make):
    ours = [assert_same(*make(random.Random(seed)), may_leave=True) for seed in range(ROUNDS)]
    assert sum(ours) > 0.9 * ROUNDS


TRANSFORMATIONS = [
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
    "tf_half_pixel_for_nn", "tf_crop_and_resize",
]  # fmt: skip
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "linear"]


@pytest.mark.parametrize(
    ("transformation", "rounding"), [*itertools.product(TRANSFORMATIONS, ROUNDINGS)]
)
def test_resize_reads_the_pixels_that_onnx_runtime_reads(transformation, rounding):
    r = random.Random(0)
    mode = {"mode": "linear"} if rounding == "linear" else {"nearest_mode": rounding}
    for _ in range(ROUNDS // 5):
        axes = r.choice([(2, 3), (2, 3), (3,), (1, 2), (2, 3, 4)])
        x = normal(*(r.randint(2, 30) if a in axes else 2 for a in range(max(4, axes[-1] + 1))))
        g = Graph(11 if transformation == "tf_half_pixel_for_nn" else 19, x=x.shape)
        roi = np.float32([[0.1, 0.8] if a in axes else [0, 1] for a in range(x.ndim)]).T.reshape(-1)
        sizes = [r.randint(1, 40) if a in axes else n for a, n in enumerate(x.shape)]
        scales = [
            r.choice([0.5, 0.6, 0.7, 1.1, 1.5, 2, 3]) if a in axes else 1 for a in range(x.ndim)
        ]
        extent = [np.float32(scales)] if r.random() < 0.5 else [np.float32([]), sizes]
        y = g.Resize("x", roi, *extent, coordinate_transformation_mode=transformation, **mode)
        keeps_a_size = any(sizes[a] == x.shape[a] for a in axes)
        assert_same(g, y, x, may_leave=keeps_a_size and transformation == "tf_crop_and_resize")


def test_where_a_stride_makes_the_padding_negative_onnx_runtime_decides():
    g = Graph(19, x=(1, 1, 8))
    y = g.AveragePool("x", kernel_shape=[2], auto_pad="SAME_UPPER", strides=[4])
    assert not assert_same(g, y, normal(1, 1, 8), may_leave=True)


def test_a_dilated_window_beyond_the_edge_is_averaged_as_onnx_runtime_does():
    """One of ONNX's backend tests counts the pixels beyond the edge, though they are no padding."""
    g, window = Graph(19, x=(1, 1, 32)), {"kernel_shape": [5], "dilations": [2], "strides": [3]}
    y = g.AveragePool("x", ceil_mode=1, count_include_pad=1, **window)
    assert_same(g, y, normal(1, 1, 32))
