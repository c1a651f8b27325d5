"""Models as sources: the command finds the importer, and merges, saves and reports its answer."""

import sys

import pytest
from cli_driver import QUICK, SMALL, one_line, write_program
from test_cli_layers import fields, rows_of

onnx = pytest.importorskip("onnx")

NAME = '=HYPERLINK("x")\x1b[2J<script>\0$\\frac$'


@pytest.fixture
def convkit(convkit):
    """With a model whose first convolution comes again after a different one."""
    helper = onnx.helper
    convs = [(NAME, "x", "w", "a"), ("dot", "a", "one", "b"), ("again", "b", "w", "c")]
    nodes = [
        helper.make_node("Conv", [x, w], [y], name, auto_pad="SAME_UPPER")
        for name, x, w, y in convs
    ]
    nodes += [helper.make_node("MatMul", ["c", "c"], ["d"], "scores")]
    shapes = {"x": ["n", 4, "side", "side"], "w": [4, 4, 3, 3], "one": [4, 4, 1, 1]}
    inputs = [
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in shapes.items()
    ]
    model = helper.make_model(helper.make_graph(nodes, "g", inputs, []))
    onnx.save(model, str(convkit.folder / "my model.onnx"))
    convkit.environment = convkit.environment | {"CONVKIT_PYTHON": sys.executable}
    return convkit


def test_equal_layers_are_merged_in_network_order_and_read_back(convkit):
    (convkit.folder / "my model.onnx").rename(convkit.folder / "no extension")
    done = convkit("layers", "no extension", "--input-shape", "x=1x4x8x8", "--batch", "3")
    first, second = rows_of(done.stdout)
    assert fields(first, "count batch height kernel_h pad_h") == [2, 3, 8, 3, 1]
    assert first["name"] == """'=HYPERLINK("x") [2J<script> $\\frac$"""
    assert (second["name"], second["count"]) == ("dot", "1")
    assert "skipped: no extension: scores: it multiplies two activations" in done.stderr
    assert convkit("layers", "-", feed=done.stdout).stdout == done.stdout


def test_from_a_model_to_the_report(convkit):
    pytest.importorskip("matplotlib")
    words = ["my model.onnx", SMALL, "--input-shape=1x4x8x8", "--strategy", "naive,default"]
    done = convkit("bench", *words, *QUICK, "--report", "out")
    results = convkit.load("out/results.json")
    assert "my model:dot" in {entry["layer"] for entry in results["benchmarks"]}
    (skipped,) = results["context"]["skipped"]
    assert [skipped[key] for key in ("source", "name", "count")] == ["my model.onnx", "scores", 1]
    page = (convkit.folder / "out/index.html").read_text()
    assert skipped["reason"] in page
    assert "[2J<script>" not in page
    assert "\x1b" not in done.stdout + done.stderr


def test_equal_layers_in_two_branches_stay_apart_and_long_names_keep_their_end(convkit):
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT
    convs = [helper.make_node("Conv", [x, "w"], [y], "é" * 200) for x, y in ("xa", "ab")]
    body = helper.make_graph(convs, "body", [], [helper.make_tensor_value_info("b", kind, None)])
    choice = helper.make_node("If", ["flag"], ["y"], then_branch=body, else_branch=body)
    shapes = {"x": [1, 4, 8, 8], "w": [4, 4, 1, 1], "flag": []}
    inputs = [helper.make_tensor_value_info(name, kind, shape) for name, shape in shapes.items()]
    model = helper.make_model(helper.make_graph([choice], "g", inputs, []))
    onnx.save(model, str(convkit.folder / "if.onnx"))
    rows = rows_of(convkit("layers", "if.onnx").stdout)
    assert [(row["name"], row["count"]) for row in rows] == [
        ("é" * 124 + f" ({side})", "2") for side in ("then", "else")
    ]


def test_a_dynamic_model_asks_for_its_shape(convkit):
    assert "--input-shape x=1x4xNxN" in one_line(convkit.refusal("bench", "my model.onnx"))


def test_a_shape_needs_a_model(convkit):
    assert "no source is one" in convkit.refusal("layers", "resnet18", "--input-shape", "1x3x9x9")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not an ONNX model"),
        (b"\x08\x07\x3a\xff\x7f", "or it is cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "`git lfs pull`"),
        (b"\x08\x07\x3a\x00", "has no layer that convkit can study"),
    ],
)
def test_a_file_that_holds_no_layers_says_why(convkit, contents, message):
    (convkit.folder / "bad.onnx").write_bytes(contents)
    assert message in one_line(convkit.refusal("layers", "bad.onnx"))


def test_a_file_past_the_limit_is_not_read(convkit):
    with (convkit.folder / "huge.onnx").open("wb") as sparse:
        sparse.truncate(3 << 30)
    assert "limit of 2 GiB" in convkit.refusal("layers", "huge.onnx")


def test_without_onnx_the_message_says_how_to_get_it(convkit):
    (convkit.folder / "onnx").mkdir()  # as beside many a model
    script = f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n'
    bare = write_program(convkit.folder / "bin/python3", script)
    message = convkit.refusal("layers", "my model.onnx", env={"CONVKIT_PYTHON": bare})
    assert "Python 3.10 or later with onnx; run `pip install onnx`" in one_line(message)


def test_an_importer_that_dies_is_quoted(convkit):
    script = '#!/bin/sh\n[ "$1" = -c ] || { echo Traceback; echo MemoryError >&2; exit 1; }\n'
    broken = write_program(convkit.folder / "python", script)
    message = convkit.refusal("layers", "my model.onnx", env={"CONVKIT_PYTHON": broken})
    assert "the importer ended with status 1: MemoryError" in message
