"""ONNX's backend tests, for each operator that convkit.onnx claims, with no ONNX Runtime to fall
back on. A test that convkit leaves to that one must be listed here, and must really be refused."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_cases import all_cases

import convkit
from convkit.onnx import InferenceSession
from convkit.onnx._definitions import NUMPY_TYPES, OPERATORS
from convkit.onnx._rules import RULES

pytestmark = pytest.mark.usefixtures("without_ort")

CASES = all_cases()
IS_RECENT = onnx.defs.onnx_opset_version() > 17

# By their names, with the reason that convkit must give.
LEFT_TO_ONNX_RUNTIME = {
    "training": "training mode",
    "test_erf$": "part of GELU",
    "matmul_(3d|4d|bcast|1d_3d)$": "stack of matrices",
    "maxpool_with_argmax": "only 1 of its outputs",
    "pow(_example|_bcast_array|_types.*)?$": "many exponents",
    "antialias": "antialiased",
    "resize.*cubic": "mode is cubic",
    "extrapolation_value" if IS_RECENT else "test_resize_tf_crop_and_resize$": "beyond the image",
    "Embedding": "indices are data",
    "test_Softsign": "broadcast",
}
# These expect what ONNX Runtime does not compute either. test_ort_operators.py holds us to that.
MISTAKEN = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    if IS_RECENT
    else "test_resize_downsample_scales_linear_align_corners"
}


def types_of(case):
    graph = case.model.graph
    return [info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)]


def is_in_float32(case):
    """Its other inputs and outputs may be sizes, indices or masks."""
    first = [case.model.graph.input[:1], case.model.graph.output[:1]]
    is_float = [
        [i.type.tensor_type.elem_type for i in f] == [onnx.TensorProto.FLOAT] for f in first
    ]
    others = {np.dtype(each) for each in ("f4", "i4", "i8", "u4", "u8", "bool")}
    return all(is_float) and {NUMPY_TYPES.get(t) for t in types_of(case)} <= others


ON_DATA = [
    c for c in CASES if c.kinds <= RULES.keys() and is_in_float32(c) and c.name not in MISTAKEN
]
ON_CONSTANTS = [
    case
    for case in CASES
    if len(case.model.graph.node) == 1
    and case.kinds <= OPERATORS.keys()
    and set(types_of(case)) <= NUMPY_TYPES.keys()
    and not re.search("BFLOAT16|empty_set|test_[A-Z]|operator_add", case.name)
]


def assert_as_expected(results, case):
    for got, expected in zip(results, case.outputs, strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), case.name
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-6, err_msg=case.name)


def reason_to_leave(case):
    return next((r for name, r in LEFT_TO_ONNX_RUNTIME.items() if re.search(name, case.name)), None)


def kinds_among(claimed, cases):
    """Debian's onnx is older than some of the operators."""
    return sorted(claimed if IS_RECENT else {kind for case in cases for kind in case.kinds})


@pytest.mark.parametrize("case", ON_DATA, ids=lambda case: case.name)
def test_the_executor_gives_onnxs_result(case):
    model = case.model.SerializeToString()
    if reason := reason_to_leave(case):
        with pytest.raises(convkit.UnsupportedError, match=reason):
            InferenceSession(model).run(None, case.feeds)
    else:
        assert_as_expected(InferenceSession(model, threads=1).run(None, case.feeds), case)


def test_every_rule_has_a_test_that_runs_on_the_executor():
    untested = set(RULES)
    for case in ON_DATA:
        if case.kinds & untested and not reason_to_leave(case):
            stages = InferenceSession(case.model.SerializeToString(), threads=1).stages(case.feeds)
            assert {stage.runs_on for stage in stages} <= {"convkit"}
            untested -= case.kinds if stages else set()
    later = {"Cast", "CastLike", "Erf", "Gelu", "GroupNormalization", "RMSNormalization", "Swish"}
    assert untested <= (set() if IS_RECENT else later)


def with_inputs_as_constants(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in case.feeds.items())
    del model.graph.input[:]
    return model.SerializeToString()


@pytest.mark.parametrize("kind", kinds_among(OPERATORS, ON_CONSTANTS))
def test_on_constants_an_operator_is_computed_beforehand(kind):
    cases = [case for case in ON_CONSTANTS if kind in case.kinds]
    assert cases
    for case in cases:
        session = InferenceSession(with_inputs_as_constants(case))
        assert_as_expected(session.run(None, {}), case)
        assert session.stages({}) == []
