"""The race of a whole ONNX model: its inputs, its reference in fp64, and its checks."""

import os
import subprocess
import sys

import pytest
from cli_driver import QUICK, ROOT, medians, one_line

np = pytest.importorskip("numpy")
onnx = pytest.importorskip("onnx")
pytest.importorskip("onnx.inliner")  # An older onnx has no reference evaluator.

from convkit_onnx import runtime  # noqa: E402
from convkit_onnx.tensors import RefusalError  # noqa: E402
from convkit_race import feeds, reference  # noqa: E402

if not runtime.is_installed():
    pytest.skip("needs onnxruntime", allow_module_level=True)

node = onnx.helper.make_node
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype(np.float32)


def model_of(nodes, inputs, opset=20, **weights):
    """`inputs` has each one's shape, with its type in front unless that is float."""
    infos = [
        onnx.helper.make_tensor_value_info(name, *(s if type(s) is tuple else (FLOAT, s)))
        for name, s in inputs.items()
    ]
    stored = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    outputs = [onnx.helper.make_tensor_value_info("y", FLOAT, None)]
    graph = onnx.helper.make_graph(nodes, "g", infos, outputs, stored)
    opsets = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)


def convolution_then(*nodes):
    conv = node("Conv", ["x", "w"], ["c"], pads=[1] * 4)
    return model_of([conv, *nodes], {"x": ["n", 3, "h", "w"]}, w=normal(4, 3, 3, 3))


# ---- The reference ----

PLANE = {"kernel_shape": [3, 2], "strides": [2, 3]}


@pytest.mark.parametrize(
    ("kind", "weights", "attributes"),
    [
        ("Conv", [(6, 2, 3, 2), (6,)], {"group": 2, "dilations": [2, 1], "pads": [1, 0, 2, 3]}),
        ("Conv", [(4, 1, 3, 2)], {"group": 4, "auto_pad": "SAME_LOWER", **PLANE}),
        ("ConvTranspose", [(4, 3, 3, 2), (6,)], {"group": 2, "pads": [1, 0, 0, 1], **PLANE}),
        ("ConvTranspose", [(4, 3, 3, 2)], {"output_padding": [1, 2], "dilations": [2, 1], **PLANE}),
        ("ConvTranspose", [(4, 3, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("MaxPool", [], {"ceil_mode": 1, "pads": [1, 0, 0, 1], **PLANE}),
        ("AveragePool", [], {"ceil_mode": 1, "pads": [1, 1, 0, 1], **PLANE}),
        ("AveragePool", [], {"ceil_mode": 1, "count_include_pad": 1, "pads": [1] * 4, **PLANE}),
        ("BatchNormalization", [(4,)] * 4, {"epsilon": 9.0, "momentum": 0.9}),
        ("LayerNormalization", [(8, 10), (8, 10)], {"axis": -2}),
        ("Gelu", [], {}),
        ("Gelu", [], {"approximate": "tanh"}),
        ("HardSwish", [], {}),
    ],
)
def test_the_reference_agrees_with_onnx_runtime(tmp_path, kind, weights, attributes):
    stored = {f"w{i}": normal(*shape) + i for i, shape in enumerate(weights)}
    model = model_of([node(kind, ["x", *stored], ["y"], **attributes)], {"x": None}, **stored)
    onnx.save(model, tmp_path / "m.onnx")
    x = {"x": normal(2, 4, 8, 10)}
    (exact,) = reference.exact_outputs(tmp_path / "m.onnx", x)
    assert exact.dtype == np.float64
    np.testing.assert_allclose(runtime.session(model).run(None, x)[0], exact, atol=2e-5)


def test_the_reference_keeps_what_fp32_would_round_away(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["sum"]), node("Sub", ["sum", "one"], ["y"])]
    ones = {"w": np.ones((1, 2, 1), np.float32), "one": np.ones(1, np.float32)}
    onnx.save(model_of(nodes, {"x": [1, 2, 1]}, **ones), tmp_path / "m.onnx")
    x = np.array([[[1], [2**-40]]], np.float32)
    assert reference.exact_outputs(tmp_path / "m.onnx", {"x": x})[0].item() == 2**-40


@pytest.mark.parametrize(
    ("outputs", "expected", "distance"),
    [
        ([[3.0, 4.5], [1.0]], [[3.0, 4.0], [1.0]], 0.1),
        ([[1, 2, 3, 9]], [[1, 2, 3, 4]], 0.25),
        ([[np.nan, 1.0]], [[np.nan, 1.0]], 0),
        ([[np.nan, 1.0]], [[2.0, 1.0]], np.inf),
        ([[1.0]], [[1.0, 1.0]], np.inf),
    ],
)
def test_the_distance_is_that_of_the_worst_output(outputs, expected, distance):
    arrays = ([*map(np.array, side)] for side in (outputs, expected))
    assert reference.distance(*arrays) == pytest.approx(distance)


# ---- The inputs ----

TWO = model_of([node("Relu", ["x"], ["y"])], {"x": ["n", 3], "ids": (INT64, ["count"])}).graph
X, IDS = normal(2, 3), np.array([4, 5], np.int32)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x=1.npy", np.asfortranarray(X.astype(">f8")))
    np.save("ids.npy", IDS)
    np.save("flat.npy", X[0])
    np.save("huge.npy", X.astype(float) * 1e300)
    np.save("objects.npy", np.array([{}]))
    np.savez("both.npz", ids=IDS, x=X)
    onnx.save_tensor(onnx.numpy_helper.from_array(IDS, "ids"), "ids.pb")
    (tmp_path / "cut.npy").write_bytes((tmp_path / "flat.npy").read_bytes()[:-4])
    (tmp_path / "photo.png").write_bytes(b"\x89PNG")


@pytest.mark.parametrize(
    "options",
    [
        ["x=1.npy", "ids.npy"],
        ["ids=ids.npy", "x=x=1.npy"],
        ["both.npz"],
        ["ids.pb", "x=both.npz"],
    ],
)
def test_files_find_their_inputs_and_fix_their_shapes(files, options):
    given = feeds.read(TWO, options)
    assert feeds.as_shape_options(TWO, given, [], -1) == ["x=2x3", "ids=2"]
    arrays = feeds.completed(TWO, given, [], -1)
    assert (arrays["x"].dtype, arrays["ids"].dtype) == (np.float32, np.int64)
    assert (arrays["x"].tolist(), arrays["ids"].tolist()) == (X.tolist(), IDS.tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["none.npy"], "No such file"),
        (["photo.png"], "not a .npy, .npz or .pb file"),
        (["cut.npy"], r"^--input \(cut.npy\): "),
        (["objects.npy"], "Object arrays cannot be loaded"),
        (["ids.npy"], "it holds int32, but the input x takes float32"),
        (["flat.npy"], r"it is 3, but the model takes x \(n x 3\)"),
        (["huge.npy"], "values beyond float32"),
        (["z=ids.npy"], "no input z, but x"),
        (["both.npz", "ids.pb"], "ids is in both.npz already"),
    ],
)
def test_a_file_that_does_not_fit_says_why(files, options, message):
    with pytest.raises(RefusalError, match=message):
        feeds.read(TWO, options)


@pytest.mark.parametrize(("shapes", "batch"), [(["x=5x3"], -1), ([], 5)])
def test_options_may_not_contradict_a_file(files, shapes, batch):
    with pytest.raises(RefusalError, match=r"is 2x3, but --\S+ is 5"):
        feeds.as_shape_options(TWO, feeds.read(TWO, ["both.npz"]), shapes, batch)


def test_other_inputs_are_random_and_follow_the_batch():
    arrays = feeds.completed(TWO, {}, ["ids=50"], 7)
    assert (arrays["x"].shape, set(arrays["ids"])) == ((7, 3), {0, 1})


# ---- The checks ----


@pytest.fixture
def outcomes(tmp_path, build_folder, monkeypatch):
    """Of a race on y = -x, whose contestants multiply that by their factors."""
    monkeypatch.syspath_prepend(build_folder / "python")
    from convkit_race import contestants, race

    def run(kind="Neg", **factors):
        onnx.save(model_of([node(kind, ["x"], ["y"])], {"x": [2, 3]}), tmp_path / "m.onnx")
        entered = [
            contestants.Contestant(
                name, "", name == "peer", 1e-3 * (name == "lossy"), opener(factor), {}
            )
            for name, factor in factors.items()
        ]
        found = race.run(tmp_path / "m.onnx", {"x": X}, entered, race.Timing(1, 2, 0))
        return found.reference, [(each.outcome, len(each.rounds)) for each in found.contestants]

    def opener(factor):
        return lambda feeds: lambda: [-feeds["x"] * (factor() if callable(factor) else factor)]

    return run


@pytest.mark.parametrize(
    ("factor", "ours", "lossy"),
    [
        (1 + 1e-5, ("right", 2), ("right", 2)),
        (1 + 1e-3, ("inexact", 2), ("right", 2)),
        (1.5, ("wrong", 0), ("inexact", 2)),
        (np.nan, ("wrong", 0), ("wrong", 0)),
        (lambda: 1 / 0, ("failed", 0), ("failed", 0)),
    ],
)
def test_each_runtime_is_held_to_its_own_bound(outcomes, factor, ours, lossy):
    assert outcomes(peer=1, ours=factor, lossy=factor) == ("fp64", [("right", 2), ours, lossy])


def test_a_model_that_magnifies_everybodys_rounding_gets_a_wider_bound(outcomes):
    assert outcomes(peer=1.001, ours=1.002)[1] == [("right", 2)] * 2


def test_without_a_reference_in_fp64_the_peer_is_one(outcomes):
    assert outcomes("NobodysOperator", peer=1, ours=2) == ("peer", [("right", 2), ("wrong", 0)])


def test_a_peer_that_is_far_from_fp64_can_clear_others_but_not_convict_them(outcomes):
    found = outcomes(peer=5, same=5, other=1)
    assert found == ("peer", [("right", 2), ("right", 2), ("unchecked", 2)])


def test_outputs_that_change_from_call_to_call_prove_nothing(outcomes):
    assert outcomes(peer=np.random.rand, ours=1) == ("", [("unchecked", 2)] * 2)


# ---- Through the command ----


def test_from_a_model_and_an_input_to_lines_that_run(convkit):
    name = 'it\'s "my" model.onnx'
    onnx.save(convolution_then(node("Elu", ["c"], ["y"])), convkit.folder / name)
    np.save(convkit.folder / "x.npy", normal(2, 3, 6, 5))
    words = ["bench", name, "--input", "x.npy", "--strategy", "default", "--error-limit", "2e-3"]
    done, results = convkit.timed(*words, env={"CONVKIT_PYTHON": sys.executable})
    assert medians(results)[0]["description"].startswith("in=3,out=4,size=6x5,")
    (race,) = results["context"]["onnx_models"]
    assert race["inputs"] == [{"name": "x", "shape": "2x3x6x5", "file": "x.npy"}]
    assert (race["reference"], race["is_exportable"]) == ("fp64", False)
    assert min(race["shares"]["convolution"], race["shares"]["peer"]) > 0
    assert "It leaves Elu to ONNX Runtime" in one_line(done.stdout)
    runtimes = {each["name"]: each for each in race["contestants"]}
    script = []
    for each in (runtimes[key] for key in ("ONNX Runtime", "convkit", "convkit at 2e-3")):
        assert (each["outcome"], len(each["rounds"])) == ("right", 3)
        assert 0 < each["rel_error"] < max(1e-6, each["error_limit"])
        script.append(each["code"]["ONNX"])
    program = convkit.write("use.py", "\n".join(script))
    line = f"{runtimes['convkit']['code']['shell']}\nexec {sys.executable} {program}"
    env = convkit.environment | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run(["/bin/sh", "-c", line], cwd=convkit.folder, env=env, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux binds threads")
def test_the_race_keeps_all_the_cpus_that_the_command_was_given(convkit):
    onnx.save(convolution_then(node("Relu", ["c"], ["y"])), convkit.folder / "m.onnx")
    spy = "import atexit, os, sys\nif 'convkit_race' in sys.orig_argv[1]:\n"
    spy += "    atexit.register(lambda: open('cpus', 'w').write(str(os.sched_getaffinity(0))))"
    convkit.write("sitecustomize.py", spy)
    words = ["m.onnx", "--input-shape=1x3x4x4", "--strategy=naive", "--repetitions=1"]
    env = {"CONVKIT_PYTHON": sys.executable, "PYTHONPATH": convkit.folder}
    convkit("bench", *words, "--threads=2", env=env)
    assert (convkit.folder / "cpus").read_text() == str(os.sched_getaffinity(0))


def test_an_input_is_refused_before_anything_is_measured(convkit):
    model = ROOT / "tests/samples/export/model.onnx"
    words = ["--input", "none.npy", *QUICK]
    said = convkit.refusal("bench", model, *words, env={"CONVKIT_PYTHON": sys.executable})
    assert "--input (none.npy): No such file" in said
    assert "no source is one" in convkit.refusal("bench", "resnet18", *words)
