"""ONNX's backend tests: those that a recent onnx generates, or else Debian's files of them."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

FILES = Path("/usr/share/libonnx-testdata/data")


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list

    @property
    def kinds(self):
        return {node.op_type for node in self.model.graph.node} - {"Constant"}

    @property
    def feeds(self):
        stored = {each.name for each in self.model.graph.initializer}
        names = [info.name for info in self.model.graph.input if info.name not in stored]
        return dict(zip(names, self.inputs, strict=True))


def has_only_tensors(model):
    infos = [*model.graph.input, *model.graph.output]
    return all(info.type.HasField("tensor_type") for info in infos)


def array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def generated():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in filter(lambda case: has_only_tensors(case.model), cases):
        inputs, outputs = case.data_sets[0]
        yield Case(case.name, case.model, [*map(array, inputs)], [*map(array, outputs)])


def stored(folder):
    for path in sorted(FILES.glob(f"{folder}/*/model.onnx")):
        model = onnx.load(str(path))
        if has_only_tensors(model):
            files = [sorted(path.parent.glob(f"*_set_0/{s}_*.pb")) for s in ("input", "output")]
            tensors = ([array(onnx.load_tensor(str(file))) for file in side] for side in files)
            yield Case(path.parent.name, model, *tensors)


def all_cases():
    is_recent = onnx.defs.onnx_opset_version() > 17
    return [*(generated() if is_recent else stored("node")), *stored("pytorch-*")]
