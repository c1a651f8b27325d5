"""The importer against ONNX's backend test data, much of which PyTorch's exporter wrote."""

import itertools
from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")

from onnx import numpy_helper  # noqa: E402

from convkit_onnx.definitions import OPERATORS  # noqa: E402
from convkit_onnx.inputs import Inputs  # noqa: E402
from convkit_onnx.model import Model  # noqa: E402
from convkit_onnx.survey import survey  # noqa: E402
from convkit_onnx.walk import Walk  # noqa: E402

PLACES = [
    Path("/usr/share/libonnx-testdata/data"),
    Path(onnx.__file__).parent / "backend/test/data",
]
DATA = next((place for place in PLACES if (place / "pytorch-converted").is_dir()), None)
if not DATA:
    pytest.skip("needs libonnx-testdata", allow_module_level=True)


PLAIN_TYPES = set(
    map(onnx.TensorProto.DataType.Value, ["FLOAT", "DOUBLE", "INT32", "INT64", "BOOL"])
)


def cases(*patterns):
    found = [path.parent for each in patterns for path in sorted(DATA.glob(f"{each}/model.onnx"))]
    assert found
    return pytest.mark.parametrize("case", found, ids=lambda case: case.name)


def stored(case, kind):
    paths = sorted(case.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def operands(case):
    """The inputs of the model's first node, from the file or from the test data."""
    graph = onnx.load(str(case / "model.onnx")).graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    free = [info.name for info in graph.input if info.name not in values]
    values |= dict(zip(free, stored(case, "input"), strict=True))
    return [values[name] for name in graph.node[0].input]


def only_layer(case):
    ((_, typed),) = survey(case / "model.onnx", []).layers
    pairs = (field.split("=") for field in typed.split(","))
    return {key: np.array(value.split("x"), int) for key, value in pairs}


def convolve(layer, x, w):
    """convkit.h's definition of a layer, on ONNX's layouts."""
    (groups,), (transposed,) = layer["groups"], layer["transposed"]
    size, stride, before = layer["input"], layer["stride"], layer["pad_before"]
    spare = before + layer["pad_after"] - (layer["kernel"] - 1) * layer["dilation"] - 1
    output = (
        (size - 1) * stride - spare + layer["output_padding"]
        if transposed
        else (size + spare) // stride + 1
    )
    x = x.reshape(*layer["batch"], groups, *layer["in"] // groups, *size)
    w = w.reshape(groups, -1, *w.shape[1:])
    y = np.zeros((*layer["batch"], groups, *layer["out"] // groups, *output))
    narrow, wide = (size, output) if transposed else (output, size)
    for pixel, tap in itertools.product(np.ndindex(*narrow), np.ndindex(*layer["kernel"])):
        far = pixel * stride + tap * layer["dilation"] - before
        if (far >= 0).all() and (far < wide).all():
            source, target = (pixel, far) if transposed else (far, pixel)
            rule = "ngi,gio->ngo" if transposed else "ngi,goi->ngo"
            y[(..., *target)] += np.einsum(rule, x[(..., *source)], w[(..., *tap)])
    return y.reshape(len(y), -1, *output)


@cases(
    "node/test_conv_*",
    "node/test_basic_conv_*",
    "node/test_convtranspose*",
    "pytorch-converted/test_Conv*",
    "pytorch-operator/test_operator_convtranspose",
)
def test_the_layer_that_is_read_computes_the_expected_output(case):
    x, w, *bias = operands(case)
    y = convolve(only_layer(case), x, w)
    if bias:
        y += bias[0].reshape(-1, *[1] * (y.ndim - 2))
    np.testing.assert_allclose(y, stored(case, "output")[0], rtol=1e-4, atol=1e-5)


@cases("node/test_gemm_*", "pytorch-converted/test_Linear*")
def test_a_linear_layer_has_the_sizes_of_its_data(case):
    layer, x, y = only_layer(case), stored(case, "input")[0], stored(case, "output")[0]
    rows = layer["batch"].item() * layer["input"].prod()
    assert (rows, layer["out"].item()) == y.shape
    assert rows * layer["in"].item() == x.size
    assert layer["kernel"].item() == 1


@cases("node/test_*convinteger*", "node/test_qlinear[cm]*", "node/test_matmul*", "node/test_lstm_*")
def test_other_products_are_listed_as_skipped(case):
    found = survey(case / "model.onnx", [])
    assert (len(found.layers), len(found.skipped)) == (0, 1)


def observed(case, folder, is_constant):
    """What the importer makes of a model's outputs, once some of its inputs are constants."""
    proto = onnx.load(str(case / "model.onnx"))
    for info, value in zip(proto.graph.input, stored(case, "input"), strict=True):
        if is_constant(value):
            proto.graph.initializer.append(numpy_helper.from_array(value, info.name))
    names = [info.name for info in proto.graph.output]
    del proto.graph.output[:]  # with the shapes that they declare
    proto.graph.node.append(onnx.helper.make_node("Observer", names, ["seen"], domain="test"))
    onnx.save(proto, str(folder / "model.onnx"))
    model = Model(folder / "model.onnx")
    return Walk(model, Inputs(model.graph, [])).operations[-1].inputs


def is_plain(graph):
    infos = (*graph.input, *graph.output)
    return {info.type.tensor_type.elem_type for info in infos} <= PLAIN_TYPES


def test_no_operator_is_given_a_wrong_shape(tmp_path, with_and_without_ort):
    checked = 0
    for case in DATA.glob("node/test_*"):
        graph = onnx.load(str(case / "model.onnx")).graph
        if len(graph.node) == 1 and is_plain(graph):
            outputs = observed(case, tmp_path, lambda value: value.ndim <= 1)
            for tensor, wanted in zip(outputs, stored(case, "output"), strict=True):
                assert tensor.shape in (None, wanted.shape) or wanted.size == 0, case.name
                checked += tensor.shape is not None
    assert checked > 600


@pytest.mark.parametrize("operator", sorted([*OPERATORS, "Shape", "Size"]))
def test_shape_arithmetic_gives_the_expected_values(operator, tmp_path, without_ort):
    checked = 0
    for case in DATA.glob(f"node/test_{operator[:3].lower()}*"):
        graph = onnx.load(str(case / "model.onnx")).graph
        if [node.op_type for node in graph.node] != [operator] or not is_plain(graph):
            continue
        values = [tensor.value for tensor in observed(case, tmp_path, lambda _: True)]
        for value, wanted in zip(values, stored(case, "output"), strict=True):
            if value is not None:
                assert (value.shape, value.dtype) == (wanted.shape, wanted.dtype), case.name
                np.testing.assert_allclose(value, wanted, rtol=1e-5, err_msg=case.name)
                checked += 1
    assert checked > 0
