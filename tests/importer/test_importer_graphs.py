"""The importer on graphs that hold one difficulty each."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx import TensorProto, helper, numpy_helper  # noqa: E402

from convkit_onnx.survey import survey  # noqa: E402
from convkit_onnx.tensors import RefusalError  # noqa: E402

pytestmark = pytest.mark.usefixtures("with_and_without_ort")

WEIGHTS = {"w": np.zeros((4, 4, 3, 3), np.float32), "m": np.zeros((4, 6), np.float32)}
IMAGE = {"x": [1, 4, 8, 8]}


def node(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs.split(), outputs.split(), **attributes)


def infos(shapes, element_type=TensorProto.FLOAT):
    return [helper.make_tensor_value_info(n, element_type, shape) for n, shape in shapes.items()]


def body(*nodes):
    return helper.make_graph(nodes, "body", [], infos({nodes[-1].output[0]: None}))


def model_of(nodes, inputs=IMAGE, constants=None, declared=None, opset=13, functions=()):
    values = WEIGHTS | (constants or {})
    stored = [numpy_helper.from_array(np.array(v), n) for n, v in values.items() if n not in inputs]
    graph = helper.make_graph(
        nodes, "g", infos(inputs), [], stored, value_info=infos(declared or {})
    )
    opsets = [
        helper.make_opsetid("", opset),
        *(helper.make_opsetid(d, 1) for d in ("own", "com.microsoft")),
    ]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    model.functions.extend(functions)
    return model


def field(found, key):
    return [dict(f.split("=") for f in typed.split(","))[key] for _, typed in found.layers]


def reasons(found):
    return " | ".join(reason for _, reason in found.skipped)


@pytest.mark.parametrize(
    ("mode", "before", "after", "next_input"),
    [
        ("SAME_UPPER", "0x1", "1x1", "4x4"),
        ("SAME_LOWER", "1x1", "0x1", "4x4"),
        ("VALID", "0x0", "0x0", "3x3"),
    ],
)
def test_auto_pad_depends_on_the_size_and_the_stride(read, mode, before, after, next_input):
    nodes = [node("Conv", "x w", "a", auto_pad=mode, strides=[2, 2]), node("Conv", "a w", "b")]
    found = read(model_of(nodes, {"x": [1, 4, 8, 7]}))
    assert (field(found, "pad_before")[0], field(found, "pad_after")[0]) == (before, after)
    assert field(found, "input")[1] == next_input


def test_the_default_domain_may_go_by_its_long_name(read):
    nodes = [node("Relu", "x", "a", domain="ai.onnx"), node("Conv", "a w", "b", domain="ai.onnx")]
    found = read(model_of(nodes))
    assert (field(found, "input"), found.skipped) == (["8x8"], [])


def test_an_open_batch_is_one_and_other_open_sizes_are_asked_for(read):
    conv = [node("Relu", "x", "a"), node("Conv", "a w", "b")]
    found = read(model_of(conv, {"x": ["n", 4, 8, 8]}))
    assert (found.assumes_batch, field(found, "batch")) == (True, ["1"])
    dynamic = model_of(conv, {"x": ["n", 4, "h", -1]})
    with pytest.raises(RefusalError, match=r"x \(n x 4 x h x \?\) .* --input-shape x=1x4xNxN"):
        read(dynamic)
    for shape in ("2x4x9x7", "x=2x4x9x7", "x=[2, 4, 9, 7]"):
        found = read(dynamic, shape)
        assert (found.assumes_batch, field(found, "batch"), field(found, "input")) == (
            False,
            ["2"],
            ["9x7"],
        )


def test_a_shape_is_asked_for_only_if_a_layer_needs_it(read):
    model = model_of([node("Conv", "x w", "a")], IMAGE | {"mask": ["n", "length"]})
    assert field(read(model), "input") == ["8x8"]


def test_one_shape_serves_all_inputs_with_the_same_symbols(read):
    model = model_of([node("MatMul", "b m", "y")], {"a": ["n", "t"], "b": ["n", "t", 4]})
    found = read(model, "2x50")
    assert [field(found, key) for key in ("batch", "input", "in", "out")] == [
        ["2"],
        ["1x50"],
        ["4"],
        ["6"],
    ]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (["1x8x8x4"], r"its input \(1x8x8x4\) does not fit its weights \(4x4x3x3\)"),
        (["4x8x8"], "has 3 sizes, but the input x .* has 4"),
        (["image=1x4x8x8"], r"names image, but the inputs are x \(1 x 4 x 8 x 8\)"),
        (["x=1x4xNxN"], "must be sizes of at least 1"),
        (["1x4x0x8"], "must be sizes of at least 1"),
        (["1x4x8x8", "x=1x4x8x8"], "gives the shape of x twice"),
        (["1x4x9x9"], "Reshape b cannot take its inputs"),
    ],
)
def test_a_wrong_input_shape_is_refused(read, shapes, message):
    nodes = [node("Conv", "x w", "a"), node("Reshape", "a s", "b"), node("MatMul", "b m", "c")]
    with pytest.raises(RefusalError, match=message):
        read(model_of(nodes, constants={"s": [36, 4]}), *shapes)


def test_sizes_that_are_computed_from_other_sizes(read):
    nodes = [
        node("Shape", "x", "shape"),
        node("Mul", "shape scale", "larger"),
        helper.make_node("Resize", ["x", "", "", "larger"], ["a"]),
        node("Conv", "a w", "b"),
    ]
    model = model_of(nodes, {"x": [1, 4, "h", "w"]}, {"scale": [1, 1, 2, 3]})
    assert field(read(model, "1x4x5x5"), "input") == ["10x15"]
    with pytest.raises(RefusalError, match="--input-shape x="):
        read(model)


def test_a_size_that_depends_on_the_data_is_asked_for(read):
    nodes = [node("Conv", "x w", "a"), node("NonZero", "a", "found")]
    nodes += [
        node("Cast", "found", "b", to=1),
        node("Transpose", "b", "c"),
        node("MatMul", "c m", "d"),
    ]
    with pytest.raises(RefusalError, match=r"layer d: .*--input-shape (found=4xN|c=Nx4)"):
        read(model_of(nodes))
    assert field(read(model_of(nodes), "c=30x4"), "input") == ["8x8", "1x30"]
    assert field(read(model_of(nodes), "found=4x30"), "input") == ["8x8", "1x30"]


def test_the_files_own_shapes_bridge_an_unknown_operator_while_they_hold(read):
    nodes = [node("Magic", "x", "a", domain="own"), node("Conv", "a w", "b")]
    model = model_of(nodes, declared={"a": [1, 4, 5, 5]})
    assert field(read(model), "input") == ["5x5"]
    assert reasons(read(model)) == "Magic is an operator of own, and not of ONNX"
    with pytest.raises(RefusalError, match=r"after Magic a is unknown.* --input-shape a=NxN"):
        read(model, "1x4x16x16")
    assert field(read(model, "1x4x16x16", "a=1x4x13x13"), "input") == ["13x13"]


def test_operators_in_the_form_of_recent_exporters(read):
    nodes = [
        node("Gelu", "x", "a", approximate="tanh"),
        node("ReduceMean", "a axes", "b", keepdims=0),
    ]
    model = model_of([*nodes, node("Gemm", "b m", "c")], constants={"axes": [2, 3]}, opset=20)
    assert field(read(model), "in") == ["4"]


def test_a_spectrogram_of_a_signal_without_its_last_axis(read):
    nodes = [node("STFT", "x hop window", "a", onesided=0), node("Conv", "a k", "b")]
    constants = {"hop": 4, "window": np.ones(8, np.float32), "k": np.ones((5, 9, 1, 1), np.float32)}
    found = read(model_of(nodes, {"x": [1, 40]}, constants, opset=17))
    assert (field(found, "in"), field(found, "input")) == (["9"], ["8x2"])


def test_weights_may_be_in_another_file_that_may_be_missing(read, tmp_path):
    nodes = [node("Conv", "x w", "a"), node("Reshape", "a s", "b"), node("MatMul", "b m", "c")]
    saving = {"save_as_external_data": True, "location": "weights"}
    whole = read(model_of(nodes, constants={"s": [-1, 4]}))
    assert len(whole.layers) == 2
    assert read(model_of(nodes, constants={"s": [-1, 4]}), **saving, size_threshold=0) == whole
    read(model_of(nodes, constants={"s": [-1, 4]}), **saving, size_threshold=100)
    (tmp_path / "weights").unlink()
    assert survey(tmp_path / "model.onnx", []) == whole


def test_weights_may_be_inputs(read):
    nodes = [node("Conv", "x w", "a"), node("MatMul", "a m", "b")]
    found = read(model_of(nodes, IMAGE | {"w": [5, 4, 1, 1], "m": [8, 3]}))
    assert field(found, "out") == ["5", "3"]


def test_a_product_is_a_layer_if_either_side_is_constant(read):
    nodes = [
        node("Transpose", "m", "turned"),
        node("MatMul", "turned x", "left"),
        node("MatMul", "x x", "square"),
        node("MatMul", "x w", "stack"),
    ]
    found = read(model_of(nodes, {"x": [2, 4, 4]}, {"w": np.zeros((2, 4, 3), np.float32)}))
    assert [field(found, key) for key in ("batch", "input", "in", "out")] == [
        ["2"],
        ["1x4"],
        ["4"],
        ["6"],
    ]
    assert found.skipped == [
        ("square", "it multiplies two activations, so it has no weights"),
        ("stack", "its weights are a stack of matrices"),
    ]


def function(name, nodes):
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, ["in", "weights"], ["out"], nodes, opsets, ["step"])


def test_each_call_of_a_function_has_its_own_shapes_and_attributes(read):
    conv = node("Conv", "in weights", "out")
    conv.attribute.add(name="strides", ref_attr_name="step", type=onnx.AttributeProto.INTS)
    calls = [
        node("Block", "x w", "a", domain="own", step=[2, 1]),
        node("Block", "a w", "b", domain="own"),
    ]
    found = read(model_of(calls, functions=[function("Block", [conv])]))
    assert (field(found, "input"), field(found, "stride")) == (["8x8", "3x6"], ["2x1", "1x1"])


@pytest.mark.parametrize(("callee", "message"), [(0, "nest more than 64"), (1, "limit of 200,000")])
def test_endless_functions_are_refused(read, callee, message):
    def call(i):
        return node(f"F{i}", "in weights", "out", domain="own")

    functions = [function(f"F{i}", [call(i + callee)] * 2) for i in range(40)]
    with pytest.raises(RefusalError, match=message):
        read(model_of([call(0)], functions=functions))


def test_a_branch_counts_unless_it_is_known_not_to_run(read):
    branches = {
        "then_branch": body(node("Conv", "x w", "near", pads=[1] * 4)),
        "else_branch": body(node("Conv", "x w", "far", pads=[2] * 4, dilations=[2, 2])),
    }
    nodes = [node("If", "flag", "a", **branches), node("Conv", "a w", "after")]
    assert [name for name, _ in read(model_of(nodes, constants={"flag": False})).layers] == [
        "far",
        "after",
    ]
    found = read(model_of(nodes, IMAGE | {"flag": []}))
    assert [name for name, _ in found.layers] == ["near (then)", "far (else)", "after"]
    assert (found.branches, found.skipped) == ([1, 2, 0], [])
    assert "its inputs choose the branch of If a" in found.notes[0]


def test_a_branch_that_is_for_other_shapes_is_skipped_until_they_are_given(read):
    branches = {
        "then_branch": body(node("Conv", "x w", "fits")),
        "else_branch": body(node("Reshape", "x s", "b"), node("Conv", "b w", "other")),
    }
    model = model_of(
        [node("If", "flag", "a", **branches)], IMAGE | {"flag": []}, {"s": [1, 4, 5, 5]}
    )
    found = read(model)
    assert field(found, "input") == ["8x8"]
    assert "Reshape b cannot take its inputs" in reasons(found)
    assert field(read(model, "b=1x4x5x5"), "input") == ["8x8", "5x5"]


def test_a_loops_layers_are_skipped(read):
    found = read(model_of([node("Loop", "", "a", body=body(node("Conv", "x w", "inner")))]))
    assert found.skipped == [
        ("inner", "it is in the body of Loop a, which runs any number of times")
    ]


def test_other_types_are_studied_in_fp32_with_a_note(read):
    half = {"h": np.zeros((1, 4, 8, 8), np.float16), "w": WEIGHTS["w"].astype(np.float16)}
    found = read(model_of([node("Conv", "h w", "a")], constants=half))
    assert (len(found.layers), found.notes) == (1, ["its 1 float16 layers are studied in fp32"])
    nodes = [node("DequantizeLinear", "q scale", "real"), node("MatMul", "x real", "a")]
    found = read(
        model_of(nodes, constants={"q": np.zeros((8, 2), np.int8), "scale": np.float32(1)})
    )
    assert (field(found, "out"), found.notes) == (
        ["2"],
        ["it is quantised, but its layers are studied in fp32"],
    )


def test_onnx_runtimes_fused_convolution_is_a_convolution(read):
    fused = node("FusedConv", "x w", "a", domain="com.microsoft", activation="Relu", strides=[2, 2])
    assert field(read(model_of([fused, node("Conv", "a w", "b")])), "input") == ["8x8", "3x3"]


@pytest.mark.parametrize(
    ("name", "weights", "expected"),
    [
        ("/layer1/layer1.0/down/down.0/Conv", "onnx::Conv_7", "layer1.0.down.0"),
        ("node_conv2d_3", "layer1.0.conv1.weight", "layer1.0.conv1"),
        ("stem", "features.0.weight", "stem"),
        ("", "k", "output"),
    ],
)
def test_names(read, name, weights, expected):
    conv = node("Conv", f"x {weights}", "output", name=name)
    assert read(model_of([conv], constants={weights: WEIGHTS["w"]})).layers[0][0] == expected


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"strides": [0, 1]}, r"strides \(0x1\) is under 1"),
        ({"pads": [1, 1]}, "pads .* must have 4 numbers"),
        ({"strides": 2}, "strides .* must have 2 numbers"),
        ({"auto_pad": "SAME"}, r"auto_pad \(SAME\) must be one of"),
        ({"group": 2}, "does not fit its weights"),
        ({"kernel_shape": [5, 5]}, r"kernel_shape \(5x5\) is not that of its weights"),
    ],
)
def test_an_invalid_layer_is_named(read, attributes, message):
    with pytest.raises(RefusalError, match=f"layer a: .*{message}"):
        read(model_of([node("Conv", "x w", "a", **attributes)]))
