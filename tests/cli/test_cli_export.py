"""convkit export on whole models, and programs that are built on what it writes."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli_driver import ROOT, Convkit, one_line
from test_cli_tune import HASTY, HOSTILE, cc, with_checksum

onnx = pytest.importorskip("onnx")

import numpy as np  # noqa: E402
from onnx_models import Graph, normal, relative_error  # noqa: E402

HAS_ANOTHER_RUNTIME = any(map(importlib.util.find_spec, ["onnxruntime", "onnx.reference"]))
SAMPLE = ROOT / "tests/samples/export"
USER = [f"-I{ROOT}", "-include", "out/model.h", Path(__file__).with_name("exported_model_user.c")]
MODEL_FILES = {"model.c", "model.h", "model.weights", "example.floats"}
LAYER_FILES = {"convkit.c", "convkit.h", "layers.c", "layers.h", "example.c", "LICENSE"}
W, DEPTHWISE, LINEAR = normal(16, 3, 1, 1), normal(16, 1, 3, 3), normal(32, 5)


def two_by_two():
    """Its first input is read last, and its outputs include an input and a constant."""
    g = Graph(shift=(5,), unused=(1,))
    g.input(HOSTILE, ("n", 3, "side", 6))
    y = g.Clip(g.Conv(HOSTILE, W, name=HOSTILE + "\n\\"), 0.0, 6.0)
    z = g.Conv(g.Pad(y, [0, 0, 1, 1] * 2), DEPTHWISE, group=16)
    means = g.Flatten(g.GlobalAveragePool(g.Concat(y, z, axis=1)))
    model = g.model(
        g.Add(g.MatMul(means, LINEAR), "shift"), "shift", g.constant(np.float32([7])), y
    )
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def expected_of_two_by_two(shift, x):
    y = np.clip(np.einsum("nchw,oc->nohw", x, W[:, :, 0, 0]), 0, 6)
    padded = np.pad(y, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    z = np.einsum("nchwij,cij->nchw", windows, DEPTHWISE[:, 0])
    return [np.concatenate([y, z], 1).mean((2, 3)) @ LINEAR + shift, shift, np.float32([7]), y]


def export(convkit, model, *words):
    onnx.save(model, str(convkit.folder / "m.onnx"))
    return convkit("export", "m.onnx", *HASTY, "-o", "out", *words)


def run(folder, *words, feed=b""):
    environment = {"OMP_NUM_THREADS": "1"}
    return subprocess.run(words, cwd=folder, input=feed, capture_output=True, env=environment)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def link(build_folder, folder, *sources):
    """With the library that is already built, which saves compiling convkit.c."""
    cc(folder, "-Iout", *sources, build_folder / "libconvkit.a", "-fopenmp", "-lm", "-o", "user")


@pytest.fixture
def convkit(convkit):
    (convkit.folder / "tmp").mkdir()
    more = {"CONVKIT_PYTHON": sys.executable, "TMPDIR": str(convkit.folder / "tmp")}
    convkit.environment = convkit.environment | more
    yield convkit
    assert not any((convkit.folder / "tmp").iterdir())


@pytest.fixture(scope="module")
def exported(plain_environment, tmp_path_factory):
    """A folder with the export in out/, its example in a.out, and a user's program in user."""
    folder = tmp_path_factory.mktemp("model")
    environment = plain_environment | {"CONVKIT_PYTHON": sys.executable}
    convkit = Convkit(Path(os.environ["CONVKIT_BIN"]).resolve(), folder, environment)
    export(convkit, two_by_two(), "--input-shape", f"{HOSTILE}=1x3x4x6", "--batch", "2")
    sources = [str(path.relative_to(folder)) for path in folder.glob("out/*.c")]
    cc(folder, "-fopenmp", "-c", *sources)
    cc(folder, "-c", *USER)
    cc(folder, "-fopenmp", "example.o", "layers.o", "model.o", "convkit.o", "-lm")
    cc(folder, "-fopenmp", "exported_model_user.o", "model.o", "convkit.o", "-lm", "-o", "user")
    return folder


def test_a_program_gets_the_models_outputs_in_its_own_order(exported):
    assert names_in(exported / "out") == LAYER_FILES | MODEL_FILES
    shift, x = normal(5), normal(2, 3, 4, 6)
    done = run(
        exported, "./user", "out/model.weights", feed=shift.tobytes() + bytes(4) + x.tobytes()
    )
    assert done.returncode == 0, done.stderr
    expected = expected_of_two_by_two(shift, x)
    ends = np.cumsum([array.size for array in expected])
    for got, array in zip(
        np.split(np.frombuffer(done.stdout, "f"), ends[:-1]), expected, strict=True
    ):
        assert relative_error(got, array.reshape(-1)) < 1e-6
    assert b"depthwise" in done.stderr


def test_the_example_finds_its_files_from_anywhere_and_prints_its_time(exported, tmp_path):
    shutil.copy(exported / "a.out", tmp_path)
    for folder, *words in [
        (exported, "./a.out"),
        (tmp_path, exported / "a.out"),
        (tmp_path, "./a.out", exported / "out"),
    ]:
        done = run(folder, *words)
        assert done.returncode == 0, done.stderr
        assert re.search(rb"^\d+\.\d+ ms a call", done.stdout, re.MULTILINE)
        assert done.stdout.count(b": right\n") == (4 if HAS_ANOTHER_RUNTIME else 0)
        assert (b"NOT CHECKED" in done.stdout) != HAS_ANOTHER_RUNTIME
    assert b"out/model.weights: No such file" in run(tmp_path, "./a.out").stderr


@pytest.mark.skipif(not HAS_ANOTHER_RUNTIME, reason="needs onnxruntime, or a recent onnx")
def test_the_example_notices_a_wrong_step(exported):
    source = (exported / "out/model.c").read_text()
    assert source.count(".max = 6.0") == 1
    (exported / "wrong.c").write_text(source.replace(".max = 6.0", ".max = 0.5"))
    cc(exported, "-fopenmp", "-Iout", "wrong.c", "example.o", "convkit.o", "-lm", "-o", "wrong")
    done = run(exported, "./wrong")
    assert (done.returncode, done.stdout.count(b"WRONG")) == (1, 2)


def flipped(at):
    return lambda data: data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "status 1: bad is cut short"),
        (lambda data: data[:30], "status 1: bad is cut short"),
        (lambda data: data + b"\0", "status 1: bad is damaged"),
        (flipped(100), "status 1: bad is damaged"),
        (flipped(0), "status 1: bad is damaged, or was not written"),
        (flipped(56), "status 1: bad belongs to another model, or is damaged"),
        (lambda data: data.replace(b"floats 1", b"floats 2"), "status 2: bad has a later format"),
        (lambda _: (SAMPLE / "model.weights").read_bytes(), "status 1: bad belongs to another"),
    ],
)
def test_wrong_weights_are_refused_and_nothing_leaks(exported, spoil, message):
    (exported / "bad").write_bytes(spoil((exported / "out/model.weights").read_bytes()))
    done = run(exported, "./user", "bad")
    assert done.returncode == 1
    assert message in done.stderr.decode()


def test_the_sample_of_version_1_is_still_read(convkit, build_folder):
    convkit("export", SAMPLE / "model.onnx", *HASTY, "-o", "out")
    link(build_folder, convkit.folder, *USER, "out/model.c")
    done = run(
        convkit.folder, "./user", SAMPLE / "model.weights", feed=np.float32([1, 10]).tobytes()
    )
    assert np.frombuffer(done.stdout, "f").tolist() == [21, 43, 65]


def test_the_limit_and_the_winners_reach_the_model(convkit, build_folder):
    g = Graph(x=(1, 32, 16, 16))
    model = g.model(g.Conv("x", normal(32, 32, 3, 3), pads=[1] * 4))
    done = export(convkit, model, "--error-limit", "1e-3")
    winner = re.search(r" forward +(\S+) ", done.stdout)[1]
    source = (convkit.folder / "out/model.c").read_text()

    def choice(text, threads="1"):
        (convkit.folder / "edited.c").write_text(text)
        link(build_folder, convkit.folder, *USER, "edited.c")
        done = run(convkit.folder, "./user", "out/model.weights", threads, feed=bytes(4))
        return done.stderr.decode().strip()

    assert choice(source) == winner
    # No cost model would choose naive. Its line holds only under that limit, and for one thread.
    tuning = re.search(r"winners\[\] =(.*?);", source, re.DOTALL)[1]
    _, cpu, line, _ = re.findall(r'"(.*)\\n"', tuning)
    assert "threads=1 error_limit=1000e-6 ->" in line
    text = with_checksum(cpu.removeprefix("cpu "), line.split("->")[0] + "-> naive")
    with_naive = source.replace(tuning, '"' + text.replace("\n", "\\n") + '"')
    assert choice(with_naive) == "naive"
    assert choice(with_naive, threads="2") != "naive"


def lacking():
    g = Graph(x=(1, 3, 4, 4))
    return g.model(g.Cos(g.Conv(g.Softplus("x"), W)))


def cubic():
    g = Graph(x=(1, 3, 4, 4))
    return g.model(g.Resize(g.Conv("x", W), "", np.float32([1, 1, 2, 2]), mode="cubic", name="up"))


def weightless():
    g = Graph(x=(1, 3, 4, 4), w=W.shape)
    return g.model(g.Conv("x", "w"))


def plain():
    g = Graph(x=(1, 3, 4, 4))
    return g.model(g.Conv("x", W))


@pytest.mark.parametrize(
    ("make", "words", "reason"),
    [
        (lacking, [], "convkit lacks Softplus, Cos"),
        (cubic, [], "convkit cannot run Resize (up): its mode is cubic"),
        (weightless, [], "it has no weights, but takes them as inputs, such as w"),
        (plain, ["--batch", "2"], "its input is fixed at 1x3x4x4"),
        (plain, [SAMPLE / "model.onnx"], "a folder holds one model"),
    ],
)
def test_an_obstacle_is_named_and_no_earlier_model_stays(convkit, exported, make, words, reason):
    out = shutil.copytree(exported / "out", convkit.folder / "out")
    assert f"no model.c: {reason}" in one_line(export(convkit, make(), *words).stderr)
    assert names_in(out) == LAYER_FILES
    assert "layers.h" in (out / "example.c").read_text()


def test_edited_files_are_neither_replaced_nor_removed(convkit, exported):
    out = shutil.copytree(exported / "out", convkit.folder / "out")
    weights = out / "model.weights"
    weights.write_bytes(flipped(100)(weights.read_bytes()))
    before = {path: path.read_bytes() for path in out.iterdir()}
    for source in (SAMPLE / "model.onnx", "in=1,out=1,size=1,kernel=1"):
        assert "model.weights has been edited" in convkit.refusal("export", source, "-o", "out")
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_the_users_own_model_c_is_in_the_way_only_of_a_model(convkit):
    (convkit.folder / "out").mkdir()
    convkit.write("out/model.c", "mine")
    assert "model.c was not written" in convkit.refusal(
        "export", SAMPLE / "model.onnx", "-o", "out"
    )
    export(convkit, lacking())
    assert (convkit.folder / "out/model.c").read_text() == "mine"
