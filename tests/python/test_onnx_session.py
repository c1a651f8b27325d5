"""convkit.onnx.InferenceSession on its own, against NumPy."""

import gc
import math
import pickle
import re
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Graph, normal, relative_error
from pinned import assert_pinned
from python_names import python_names

import convkit
import convkit.onnx
from convkit.onnx import InferenceSession, NodeArg, _program
from convkit.onnx._rules import RULES

pytestmark = pytest.mark.usefixtures("without_ort")

ROOT = Path(__file__).resolve().parents[2]
W = normal(8, 3, 1, 1)


def pointwise(x, w=W):
    return np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0])


def classifier(shape=("n", 3, "h", "w")):
    """Conv, Relu, and x.view(x.size(0), -1)."""
    g = Graph(x=shape)
    y = g.Relu(g.Conv("x", W))
    batch = g.Unsqueeze(g.Gather(g.Shape(y), 0), [0])
    return g.model(g.Reshape(y, g.Concat(batch, [-1], axis=0)))


def assert_classifies(session, x):
    (y,) = session.run(None, {"x": x})
    assert relative_error(y, np.maximum(pointwise(x), 0).reshape(len(x), -1)) < 1e-6


def work_of(session, **feeds):
    return [stage.work for stage in session.stages(feeds) if stage.work != "copy"]


@pytest.fixture
def nets(monkeypatch):
    """For each network that is made: it, and the one whose weights it was offered."""
    made, network = [], _program.network

    def spy(steps, like=None, **options):
        made.append((network(steps, like, **options), like))
        return made[-1][0]

    monkeypatch.setattr(_program, "network", spy)
    return made


def test_the_public_names_are_the_pinned_ones():
    assert_pinned("convkit.onnx.txt", list(python_names(convkit.onnx)))


def test_the_manuals_example_runs_and_its_table_has_every_operator(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/onnx.md").read_text()
    onnx.save(classifier(), str(tmp_path / "model.onnx"))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "conv + clamp" in capsys.readouterr().out
    rows = re.findall(r"^\| [\w ]+ \| (`.*?) \|.*\|$", page, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == set(RULES)


def test_a_model_is_a_path_or_bytes(tmp_path):
    onnx.save(classifier(), str(tmp_path / "m.onnx"))
    for model in (tmp_path / "m.onnx", str(tmp_path / "m.onnx"), classifier().SerializeToString()):
        assert_classifies(
            InferenceSession(model, providers=["CPUExecutionProvider"]), normal(2, 3, 4, 5)
        )
    assert InferenceSession(model).get_inputs() == [
        NodeArg("x", "tensor(float)", ["n", 3, "h", "w"])
    ]


def test_a_supported_model_does_not_import_onnx_runtime(tmp_path):
    onnx.save(classifier((1, 3, 2, 2)), str(tmp_path / "m.onnx"))
    script = """
import sys, convkit, numpy
convkit.onnx.InferenceSession(sys.argv[1]).run(None, {"x": numpy.ones((1, 3, 2, 2), "f")})
assert "onnxruntime" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "m.onnx"], check=True)


def test_each_size_is_translated_once_and_shares_the_weights(nets):
    session = InferenceSession(classifier().SerializeToString())
    for shape in [(1, 3, 4, 5), (2, 3, 6, 3)] * 3:
        assert_classifies(session, normal(*shape))
    (first, no_net), (_, like) = nets
    assert (no_net, like) == (None, first)


def test_the_size_that_was_used_longest_ago_is_forgotten(nets):
    session = InferenceSession(classifier().SerializeToString())
    for width in range(2, _program.MOST_LEGS + 2):
        for shape in ((1, 3, 1, 1), (1, 3, 1, width)):
            assert_classifies(session, normal(*shape))
    assert len(nets) == _program.MOST_LEGS + 1
    assert_classifies(session, normal(1, 3, 1, 2))
    assert len(nets) == _program.MOST_LEGS + 2


def test_threads_share_a_session_across_sizes():
    session = InferenceSession(classifier().SerializeToString(), threads=1)
    inputs = [normal(1, 3, 2, 1 + i % (_program.MOST_LEGS + 5)) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: assert_classifies(session, x), inputs))


def test_a_model_of_fixed_sizes_is_ready_at_once_and_keeps_no_raw_weights(nets):
    g, w = Graph(x=(1, 512)), normal(512, 512)
    model = g.bytes(g.MatMul("x", w))
    gc.disable()
    tracemalloc.start()
    try:
        session = InferenceSession(model)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert len(nets) == 1
    assert held < w.nbytes / 4
    x = normal(1, 512)
    assert relative_error(session.run(None, {"x": x})[0], x @ w) < 1e-6
    assert len(nets) == 1


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "input x is missing"),
        (None, {"y": normal(1, 3, 2, 2)}, "y is not among the inputs"),
        (None, {"x": normal(1, 3, 2, 2), "y": normal(1)}, "y is not among the inputs"),
        (None, {"x": normal(1, 3, 2, 2).astype(float)}, "is float64, and must be float32"),
        (None, {"x": normal(1, 4, 2, 2)}, r"shape \[1, 4, 2, 2\], and must have \['n', 3,"),
        (None, {"x": normal(1, 3, 2)}, r"shape \[1, 3, 2\]"),
        (["x"], {"x": normal(1, 3, 2, 2)}, "x is not among the outputs"),
    ],
)
def test_a_wrong_call_is_refused(names, feed, message, is_warm):
    session = InferenceSession(classifier().SerializeToString())
    if is_warm:
        assert_classifies(session, normal(1, 3, 2, 2))
    with pytest.raises(convkit.InvalidError, match=message):
        session.run(names, feed)


def test_an_input_may_be_strided_read_only_empty_or_a_list():
    session = InferenceSession(classifier().SerializeToString())
    x = normal(1, 3, 4, 4)
    for fed in (x, x[..., ::-1], x.transpose(0, 1, 3, 2), np.broadcast_to(x[..., :1], x.shape)):
        assert_classifies(session, fed)
    assert np.array_equal(session.run(None, {"x": x.tolist()}), session.run(None, {"x": x}))
    g = Graph(x=("n", 3, 4, 4))
    (y,) = InferenceSession(g.bytes(g.Conv("x", W))).run(None, {"x": x[:0]})
    assert y.shape == (0, 8, 4, 4)


@pytest.mark.parametrize("size", [2, "n"])
def test_outputs_come_in_the_order_asked_for_and_are_the_callers_own(size):
    g, x = Graph(x=(size,), unused=(1,)), np.float32([1, -2])
    wanted = {
        g.Neg("x"): [-1, 2],
        "x": [1, -2],
        g.Identity("x"): [1, -2],
        g.Shape("x"): [2],
        g.constant(np.float32([7])): [7],
    }
    session = InferenceSession(g.bytes(*wanted))
    assert [output.name for output in session.get_outputs()] == list(wanted)
    for names in (None, list(wanted)[::-1], ["x"], None):
        results = session.run(names, {"x": x, "unused": normal(1)})
        assert [result.tolist() for result in results] == [wanted[n] for n in names or wanted]
        for result in results:
            result[...] = 0


def test_weights_that_are_inputs_are_followed_when_they_change(nets):
    g, x, w = Graph(x=(1, 3, 2, 2), w=W.shape), normal(1, 3, 2, 2), W.copy()
    session = InferenceSession(g.bytes(g.Conv("x", "w")))
    for _ in range(_program.MOST_PINNINGS + 2):
        w[0] += 1
        for _ in range(2):
            assert relative_error(session.run(None, {"x": x, "w": w})[0], pointwise(x, w)) < 1e-6
    assert len(nets) == _program.MOST_PINNINGS + 2


def test_an_initializer_that_is_also_an_input_may_be_replaced():
    g, x = Graph(x=(1, 3, 2, 2)), normal(1, 3, 2, 2)
    w = g.input(g.constant(W), W.shape)
    session = InferenceSession(g.bytes(g.Conv(g.Neg("x"), g.Identity(w))))
    assert [each.name for each in session.get_inputs()] == ["x"]
    for feed, factor in (({}, -1), ({w: 2 * W}, -2), ({}, -1), ({w: 3 * W}, -3)):
        assert relative_error(session.run(None, {"x": x, **feed})[0], factor * pointwise(x)) < 1e-6


def test_an_if_that_the_sizes_decide_is_no_obstacle():
    g, then, otherwise = Graph(x=("n", 2)), Graph(), Graph()
    y = g.If(
        g.Equal(g.Gather(g.Shape("x"), 0), 1),
        then_branch=then.graph(then.Squeeze("x", [0])),
        else_branch=otherwise.graph(otherwise.Neg("x")),
    )
    session = InferenceSession(g.bytes(g.Relu(y)))
    assert session.run(None, {"x": [[1, -2]]})[0].tolist() == [1, 0]
    assert session.run(None, {"x": [[1, -2], [3, -4]]})[0].tolist() == [[0, 2], [0, 4]]


def test_an_output_that_nothing_reads_need_not_be_one_that_we_have():
    g = Graph(9, x=(1, 1, 2))
    y, _ = g.MaxPool(g.Dropout("x", outputs=2)[0], kernel_shape=[2], outputs=2)
    assert InferenceSession(g.bytes(y)).run(None, {"x": [[[1, 3]]]})[0].tolist() == [[[3]]]
    y, *_ = g.BatchNormalization("x", *[np.float32([1])] * 4, outputs=5)
    with pytest.raises(convkit.UnsupportedError, match="training"):
        InferenceSession(g.bytes(y))


def test_nodes_may_be_out_of_order_and_those_that_lead_nowhere_do_not_count():
    g = Graph(x=(2,))
    y = g.Relu(g.Neg("x"))
    g.Det(y)
    g.nodes.reverse()
    assert InferenceSession(g.bytes(y)).run(None, {"x": [1, -2]})[0].tolist() == [0, 2]


@pytest.mark.parametrize("size", [4, "n"])
def test_without_onnx_runtime_the_error_names_the_operation(size):
    g = Graph(x=(size,))
    with pytest.raises(convkit.UnsupportedError, match=r"Softplus \(v1_0\).*install onnxruntime"):
        InferenceSession(g.bytes(g.Softplus(g.Relu("x"))))


def test_an_unknown_attribute_or_operator_set_is_not_guessed_at():
    g = Graph(x=(4,))
    with pytest.raises(convkit.UnsupportedError, match="leak"):
        InferenceSession(g.bytes(g.Relu("x", leak=1)))
    g = Graph(99, x=(4,))
    with pytest.raises(convkit.UnsupportedError, match="operator sets up to"):
        InferenceSession(g.bytes(g.Relu("x")))


@pytest.mark.filterwarnings("ignore:Unexpected end-group")  # from an old protobuf
def test_what_is_no_model_is_refused(tmp_path):
    whole = classifier().SerializeToString()
    for contents in (b"", b"hello", whole[:-20]):
        with pytest.raises(convkit.InvalidError, match="not an ONNX model"):
            InferenceSession(contents)
    with pytest.raises(FileNotFoundError):
        InferenceSession(tmp_path / "none.onnx")
    with pytest.raises(convkit.InvalidError, match="reads nobody"):
        InferenceSession(Graph(x=(1,)).bytes("nobody"))
    with pytest.raises(convkit.InvalidError, match="error_limit"):
        InferenceSession(whole, error_limit=-1)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(InferenceSession(whole))


def test_external_data_is_read_once_and_only_from_the_models_folder(tmp_path):
    path, data = tmp_path / "in/m.onnx", tmp_path / "in/m.data"
    path.parent.mkdir()
    onnx.save(
        classifier(), str(path), save_as_external_data=True, location="m.data", size_threshold=0
    )
    session, whole = InferenceSession(path), data.read_bytes()
    data.write_bytes(bytes(len(whole) - 4))
    assert_classifies(session, normal(1, 3, 2, 2))
    with pytest.raises(convkit.InvalidError, match="cut short"):
        InferenceSession(path)
    data.unlink()
    with pytest.raises(convkit.InvalidError, match=r"m\.data, which is missing"):
        InferenceSession(path)
    (tmp_path / "dat").write_bytes(whole)
    path.write_bytes(path.read_bytes().replace(b"m.data", b"../dat"))
    with pytest.raises(convkit.InvalidError, match="outside the model's folder"):
        InferenceSession(path)


def test_the_options_reach_the_layers(tmp_path):
    g, x = Graph(x=(1, 32, 16, 16)), normal(1, 32, 16, 16)
    model = g.bytes(g.Conv("x", normal(32, 32, 3, 3), pads=[1] * 4))
    for limit in (None, 1e-3):
        plan = convkit.Plan(
            (1, 16, 16, 32), (32, 3, 3, 32), padding=1, threads=1, error_limit=limit
        )
        stages = InferenceSession(model, threads=1, error_limit=limit).stages({"x": x})
        (conv,) = (stage for stage in stages if stage.flops)
        assert conv.flops == 2 * 16 * 16 * 32 * 32 * 9
        assert f" by {conv.choice}:" in repr(plan)
    with pytest.raises(convkit.InvalidError, match=r"no\.tuning"):
        InferenceSession(model, tuning=tmp_path / "no.tuning")


def test_the_summary_has_a_line_for_each_stage():
    session, feeds = InferenceSession(classifier().SerializeToString()), {"x": normal(1, 3, 4, 4)}
    head, *rows, total = session.summary(feeds).splitlines()
    assert head.startswith("runs on")
    assert len(rows) == len(session.stages(feeds))
    assert sum("conv + clamp" in row for row in rows) == 1
    assert "ms on convkit" in total


# ---- Single steps that exporters write as several ----

X = 3 * normal(2, 8, 3, 5)
GELU = X * (1 + np.vectorize(math.erf)(X / math.sqrt(2))) / 2
GELU_TANH = X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2
SCALE, SHIFT = normal(8, 1, 1), normal(8, 1, 1)


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def one_plus_erf(g, divisor=2**0.5):
    return g.Add(g.Erf(g.Div("x", divisor)), 1.0)


def gelu_by_tanh(g, cube):
    inner = g.Mul(math.sqrt(2 / math.pi), g.Add("x", g.Mul(0.044715, cube)))
    return g.Mul(0.5, g.Mul("x", g.Add(1.0, g.Tanh(inner))))


def layer_norm(g, axis, over=None):
    d = g.Sub("x", g.ReduceMean("x", axes=[axis]))
    variance = g.ReduceMean(g.Pow(d, 2.0), axes=[axis if over is None else over])
    return g.Div(d, g.Sqrt(g.Add(variance, 1e-5)))


def group_norm(g):
    rows = g.Reshape("x", [0, 2, -1])
    y = g.InstanceNormalization(rows, np.float32([1, 2]), np.float32([0, 3]))
    return g.Add(g.Mul(g.Reshape(y, g.Shape("x")), SCALE), SHIFT)


def by_groups():
    y = normalised(X.reshape(2, 2, -1), 2) * [[1], [2]] + [[0], [3]]
    return y.reshape(X.shape) * SCALE + SHIFT


SPELLINGS = {
    "gelu": (lambda g: g.Mul(g.Mul("x", one_plus_erf(g)), 0.5), GELU, ["gelu"]),
    "gelu, halved first": (lambda g: g.Mul(g.Div("x", 2.0), one_plus_erf(g)), GELU, ["gelu"]),
    "tanh, by Pow": (lambda g: gelu_by_tanh(g, g.Pow("x", 3.0)), GELU_TANH, ["gelu_tanh"]),
    "tanh, by Mul": (
        lambda g: gelu_by_tanh(g, g.Mul("x", g.Mul("x", "x"))),
        GELU_TANH,
        ["gelu_tanh"],
    ),
    "hard swish": (
        lambda g: g.Div(g.Mul("x", g.Clip(g.Add("x", 3.0), 0.0, 6.0)), 6.0),
        X * np.clip(X + 3, 0, 6) / 6,
        ["hard_swish"],
    ),
    "layer norm": (lambda g: layer_norm(g, -1), normalised(X, -1), ["layer_norm"]),
    "layer norm of channels": (
        lambda g: g.Add(g.Mul(SCALE, layer_norm(g, 1)), SHIFT),
        normalised(X, 1) * SCALE + SHIFT,
        ["layer_norm"],
    ),
    "group norm": (group_norm, by_groups(), ["statistics", "group_norm"]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_becomes_one_step(name):
    spell, expected, work = SPELLINGS[name]
    g = Graph(x=X.shape)
    session = InferenceSession(g.bytes(spell(g)))
    assert relative_error(session.run(None, {"x": X})[0], expected) < 1e-6
    assert work_of(session, x=X) == work


def test_what_only_resembles_a_spelling_is_not_taken_for_it():
    g = Graph(x=X.shape)
    with pytest.raises(convkit.UnsupportedError, match="Erf"):
        InferenceSession(g.bytes(g.Mul(g.Mul("x", one_plus_erf(g, 1.414)), 0.5)))
    g, d = Graph(x=X.shape), X - X.mean(3, keepdims=True)
    near = {
        layer_norm(g, 3, over=2): d / np.sqrt((d * d).mean(2, keepdims=True) + 1e-5),
        g.Mul(layer_norm(g, 3), SCALE): normalised(X, 3) * SCALE,
        g.Div(g.Mul("x", g.Clip(g.Add("x", 3.0), 0.0, 50.0)), 6.0): X * np.clip(X + 3, 0, 50) / 6,
    }
    results = InferenceSession(g.bytes(*near)).run(None, {"x": X})
    assert max(map(relative_error, results, near.values())) < 1e-6


def test_a_weight_norm_is_computed_beforehand():
    g, x, length = Graph(x=("n", 3, 2, 2)), normal(1, 3, 2, 2), normal(8, 1, 1, 1)
    v = g.constant(W)
    session = InferenceSession(
        g.bytes(g.Conv("x", g.Mul(g.Div(v, g.ReduceL2(v, axes=[1, 2, 3])), length)))
    )
    w = W / np.linalg.norm(W, axis=1, keepdims=True) * length
    assert relative_error(session.run(None, {"x": x})[0], pointwise(x, w)) < 1e-6
    assert work_of(session, x=x) == ["conv"]
