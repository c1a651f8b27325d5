"""Models of which ONNX Runtime must run some nodes: what runs where, and that the result is its."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import Graph, normal, relative_error
from test_ort_operators import onnxruntime, theirs

from convkit.onnx import InferenceSession, _program

X = normal(1, 4, 6, 6)
W = normal(4, 4, 1, 1)
TYPES = onnx.TensorProto


def assert_as_theirs(session, model, feeds):
    for got, expected in zip(session.run(None, feeds), theirs(model, feeds), strict=True):
        assert got.dtype == expected.dtype
        assert relative_error(got.astype(float), expected.astype(float)) < 1e-5


def route(model, *feeds):
    """Checks each call, and gives the last one's stages, with ONNX Runtime's in brackets."""
    session = InferenceSession(model)
    for feed in feeds or [{"x": X}]:
        assert_as_theirs(session, model, feed)
    stages = [stage for stage in session.stages(feed) if stage.work != "copy"]
    return [s.work if s.runs_on == "convkit" else f"[{s.work}]" for s in stages]


def test_a_foreign_part_lasts_until_the_next_convolution():
    g = Graph(x=X.shape)
    y = g.Relu(g.Conv("x", W))
    y = g.Relu(g.Conv(g.Add(g.Cos(g.Relu(g.Softplus(y))), y), W))
    model = g.bytes(g.Erf(y))
    assert route(model) == [
        "conv + clamp",
        "[Softplus + Relu + Cos + Add]",
        "conv + clamp",
        "[Erf]",
    ]
    summary = InferenceSession(model).summary({"x": X})
    assert "Softplus: convkit lacks that operation" in summary
    assert "ms on onnxruntime, in 2 of the stages" in summary


def test_independent_foreign_nodes_share_a_part():
    g = Graph(x=X.shape)
    model = g.bytes(*(g.Conv(g.Elu(g.Conv("x", W * i)), W) for i in (1, 2)))
    assert route(model) == ["conv", "conv", "[2 Elu]", "conv", "conv"]


def test_one_session_of_theirs_serves_all_sizes_and_sizes_cross_it(monkeypatch):
    g = Graph(x=(1, 4, "h", "w"))
    y = g.Softplus(g.Conv("x", W, strides=[2, 2]))
    sizes = g.Concat(g.Shape(y, end=2), g.Shape("x", start=2), axis=0)
    model = g.bytes(g.Relu(g.Resize(g.Conv(y, W), "", "", sizes)))
    feeds = [{"x": normal(1, 4, h, w)} for h, w in ((6, 6), (5, 6), (6, 5), (9, 4), (5, 5)) * 2]
    parts, make = [], _program.ForeignPart
    monkeypatch.setattr(_program, "ForeignPart", lambda *words: parts.append(0) or make(*words))
    assert route(model, *feeds)[2:4] == ["conv", "resize"]
    assert len(parts) == 1


def test_sizes_may_depend_on_the_data():
    g = Graph(x=X.shape)
    kept = g.Compress(
        "x", g.Greater(g.Reshape(g.ReduceMean("x", axes=[0, 1, 2]), [-1]), 0.0), axis=3
    )
    feeds = [{"x": np.abs(X) * np.sign(np.arange(6, dtype="f") - n + 0.5)} for n in (1, 4, 2, 1)]
    assert route(g.bytes(g.Conv(kept, W)), *feeds) == ["mean", "[Greater + Compress]", "conv"]


def test_other_types_are_onnx_runtimes():
    g = Graph(x=X.shape)
    half = g.Conv(g.Cast("x", to=TYPES.FLOAT16), W.astype("f2"))
    model = g.bytes(g.ArgMax(g.Conv(g.Cast(half, to=TYPES.FLOAT), W), axis=1))
    assert route(model) == ["[2 Cast + Conv]", "conv", "[ArgMax]"]


def test_integer_inputs_are_data_and_large_constants_reach_onnx_runtime():
    g = Graph()
    ids = g.input("ids", (1, 3), TYPES.INT64)
    model = g.bytes(g.MatMul(g.Gather(normal(5000, 8), ids), normal(8, 4)))
    feeds = [{"ids": np.array([[i, 7, 4999]])} for i in range(3)]
    assert route(model, *feeds) == ["[Gather]", "linear"]


def test_computed_weights_are_onnx_runtimes():
    g = Graph(x=X.shape)
    model = g.bytes(g.Conv(g.Conv("x", g.Mul(W, g.GlobalAveragePool("x"))), W))
    assert route(model, {"x": X}, {"x": -X}) == ["mean", "multiply", "[Conv]", "conv"]


def test_weights_that_keep_changing_go_to_onnx_runtime():
    g = Graph(x=X.shape, w=W.shape)
    model = g.bytes(g.Conv("x", "w"))
    feeds = [{"x": X, "w": W * i} for i in range(1, _program.MOST_PINNINGS + 3)]
    assert route(model, *feeds[:2]) == ["conv"]
    assert route(model, *feeds) == ["[Conv]"]


def test_a_subgraph_reads_our_values_and_the_models_constants():
    g, then, otherwise = Graph(x=X.shape), Graph(), Graph()
    y, w = g.Relu("x"), g.constant(W)
    z = g.If(
        g.Greater(g.ReduceSum("x", keepdims=0), 0.0),
        then_branch=then.graph(then.Conv(y, w)),
        else_branch=otherwise.graph(otherwise.Mul(y, 3.0)),
    )
    assert route(g.bytes(g.Conv(z, w)), {"x": X}, {"x": -X})[-2:] == ["[Greater + If]", "conv"]


def test_one_constant_branch_does_not_make_a_result_constant():
    g, then, otherwise = Graph(x=X.shape), Graph(), Graph()
    z = g.If(
        g.Greater(g.ReduceSum("x", keepdims=0), 1e9),
        then_branch=then.graph(then.Identity(X)),
        else_branch=otherwise.graph(otherwise.Neg("x")),
    )
    session = InferenceSession(g.bytes(g.Conv(z, W)))
    for factor in (1, 2):
        session.run(None, {"x": X * factor})
    assert len(session._program.start.legs[0].next.legs) == 1


def test_a_value_that_no_array_can_carry_stays_with_onnx_runtime():
    g = Graph(x=X.shape)
    sequence = g.SequenceConstruct(g.Relu("x"))
    longer = g.SequenceInsert(sequence, g.Conv(g.SequenceAt(sequence, 0), W))
    (ours, foreign) = route(g.bytes(g.ConcatFromSequence(longer, axis=1)))
    assert ours == "clamp"
    assert "Conv" in foreign


def test_strings_and_sequences_may_be_inputs_and_outputs():
    g = Graph(x=X.shape)
    g.inputs.append(helper.make_tensor_sequence_value_info("many", TYPES.FLOAT, None))
    words = g.Identity(g.input("words", (2,), TYPES.STRING))
    model = g.bytes(g.SequenceInsert("many", g.Relu("x")), words)
    session = InferenceSession(model)
    assert [i.type for i in session.get_inputs()][1:] == ["seq(tensor(float))", "tensor(string)"]
    many, words = session.run(None, {"x": X, "many": [X], "words": np.array(["a", "b"], object)})
    assert np.array_equal(many, [X, np.maximum(X, 0)])
    assert words.tolist() == ["a", "b"]


def test_functions_are_opened_and_other_domains_left():
    body = [helper.make_node("Conv", ["a", "w"], ["b"]), helper.make_node("Relu", ["b"], ["c"])]
    opsets = [helper.make_opsetid("", 17)]
    g = Graph(x=X.shape)
    model = g.model(g.Gelu(g.Block("x", W, domain="mine"), domain="com.microsoft"))
    model.functions.append(helper.make_function("mine", "Block", ["a", "w"], ["c"], body, opsets))
    assert route(model.SerializeToString()) == ["conv + clamp", "[com.microsoft.Gelu]"]


def test_onnx_runtimes_arguments_are_taken_and_left_as_they_were():
    g, options = Graph(x=X.shape), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = g.bytes(g.Softplus(g.Conv("x", W)))
    session = InferenceSession(model, options, providers=["CPUExecutionProvider"])
    fed = onnxruntime.OrtValue.ortvalue_from_numpy(X)
    (y,) = session.run(None, {"x": fed}, onnxruntime.RunOptions())
    assert relative_error(y, theirs(model, {"x": X})[0]) < 1e-6
    assert options.enable_cpu_mem_arena


def test_onnx_runtimes_threads_do_not_spin_against_ours(monkeypatch):
    seen, make = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *a: seen.append(a[1]) or make(*a))
    g = Graph(x=X.shape)
    InferenceSession(g.bytes(g.Softplus("x")), threads=3)
    (options,) = seen
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert options.intra_op_num_threads == 3


def test_inputs_and_outputs_are_described_as_onnx_runtime_describes_them():
    g = Graph(x=("n", 3, None, -1), scalar=())
    model = g.model(g.Add("x", "scalar"))
    model.graph.output[0].type.CopyFrom(g.inputs[0].type)
    sessions = [
        make(model.SerializeToString()) for make in (InferenceSession, onnxruntime.InferenceSession)
    ]
    ours, wanted = (
        [(a.name, a.type, a.shape) for a in s.get_inputs() + s.get_outputs()] for s in sessions
    )
    assert ours == wanted


def test_sizes_that_make_no_sense_fail_and_leave_the_session_usable():
    g = Graph(x=(1, "c", 6, 6))
    model = g.bytes(g.Conv("x", W))
    session = InferenceSession(model)
    with pytest.raises(Exception, match=r"(?i)channels"):
        session.run(None, {"x": normal(1, 5, 6, 6)})
    assert_as_theirs(session, model, {"x": X})


def test_the_script_of_the_manuals_costs_runs_both_runtimes(tmp_path):
    g = Graph(x=(1, 4, "h", "w"))
    onnx.save(g.model(g.Conv("x", W)), tmp_path / "m.onnx")
    script = Path(__file__).resolve().parents[2] / "python/benchmarks/onnx_costs.py"
    words = [sys.executable, script, tmp_path / "m.onnx", "1x4x6x6", "1x4x5x5"]
    printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert (printed.count("ms at first"), printed.count("MiB")) == (4, 2)
