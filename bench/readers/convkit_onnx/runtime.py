"""The shapes of one node's outputs, from running it alone in ONNX Runtime on made-up data.

A whole model might not run: its weights may be missing, and one operator may be nobody's. So that
is the last resort, in dry_run.py.
"""

import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from .definitions import NUMPY_TYPES
from .inference import alone
from .tensors import Tensor, known, unknown

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports each session to its makers
try:
    import onnxruntime
except ImportError:
    onnxruntime = None

MOST_ELEMENTS = 1 << 28  # a gibibyte of floats

# If a shape is the same on both, it is taken not to depend on the data. Both are valid as indices.
_PATTERNS = ([1], [0, 1])

_FATAL_ONLY = 4  # of the log's levels; a node that cannot run is no news


def is_installed() -> bool:
    return onnxruntime is not None


def version() -> str:
    return str(onnxruntime.__version__)


def _made_up(tensor: Tensor, pattern: Sequence[int]) -> Any:
    if tensor.items is not None:
        return [_made_up(item, pattern) for item in tensor.items]
    if tensor.value is not None:
        return tensor.value
    data = np.empty(tensor.shape or (), NUMPY_TYPES[tensor.element_type])
    for start, element in enumerate(pattern):
        data.reshape(-1)[start :: len(pattern)] = element
    return data


def _observed(result: Any, keeps_value: bool) -> Tensor:
    if isinstance(result, list):
        items = tuple(_observed(each, keeps_value) for each in result)
        sequence = onnx.helper.make_sequence_type_proto(items[0].type)
        sequence.sequence_type.elem_type.tensor_type.ClearField("shape")
        return Tensor(sequence, items=items)
    tensor = known(result)
    return tensor if keeps_value and tensor.is_small else Tensor(tensor.type)


def session(model: onnx.ModelProto, folder: Path | None = None) -> Any:
    """It is not told the inputs' shapes beforehand, or it would hold nodes to ONNX's rules.

    `folder` has the model's external weights.
    """
    model.ir_version = 8  # one that every release takes
    for info in model.graph.input:
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    if folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(folder))
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


@contextmanager
def time_limit(seconds: float) -> Iterator[Any]:
    """Gives the options for runs that must end by then."""
    options = onnxruntime.RunOptions()
    timer = threading.Timer(seconds, setattr, (options, "terminate", True))
    timer.start()
    try:
        yield options
    finally:
        timer.cancel()


class Runtime:
    def __init__(self) -> None:
        self._answers: dict[object, list[Tensor] | None] = {}  # networks repeat their blocks

    def run(
        self, node: onnx.NodeProto, inputs: Sequence[Tensor | None], opsets: Mapping[str, int]
    ) -> list[Tensor] | None:
        """None if it cannot run. An output whose shape depends on the data is unknown."""
        present = [tensor for tensor in inputs if tensor]
        parts = [part for tensor in present for part in tensor.parts]
        if not is_installed() or sum(math.prod(p.shape or ()) for p in parts) > MOST_ELEMENTS:
            return None
        model = alone(node, [t and replace(t, value=None) for t in inputs], opsets)
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in model.graph.node[0].output if name
        )
        contents = ((p.shape, p.value is not None and p.value.tobytes()) for p in parts)
        key = (model.SerializeToString(), *contents)
        if key not in self._answers:
            is_exact = all(p.value is not None for p in parts) and "Random" not in node.op_type
            try:
                self._answers[key] = self._trials(model, present, is_exact)
            except Exception:  # Its errors have no common base, and differ by release.
                self._answers[key] = None
        return self._answers[key]

    @staticmethod
    def _trials(model: onnx.ModelProto, inputs: Sequence[Tensor], is_exact: bool) -> list[Tensor]:
        opened, graph = session(model), model.graph
        trials = []
        for pattern in _PATTERNS:
            feeds = {i.name: _made_up(t, pattern) for i, t in zip(graph.input, inputs, strict=True)}
            results = (_observed(each, is_exact) for each in opened.run(None, feeds))
            trials.append([next(results) if name else unknown() for name in graph.node[0].output])
        return [
            a if [p.shape for p in a.parts] == [p.shape for p in b.parts] else unknown()
            for a, b in zip(*trials, strict=True)
        ]
