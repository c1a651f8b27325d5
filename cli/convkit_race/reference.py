"""A model's outputs in fp64, and how far other outputs are from them.

The nodes run one by one on the reference evaluator of the onnx package, with every float widened.
Where that would take minutes, or round to fp32, NumPy stands in. No contestant has any part in it.
"""

import math
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convkit_onnx.definitions import settings
from convkit_onnx.model import all_nodes
from convkit_race import windows
from convkit_race.feeds import Feeds

MOST_SECONDS = 30

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _gelu(x: Any, *, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x / 2 * (1 + _erf(x / math.sqrt(2)))


def _batch_norm(x: Any, *statistics: Any, epsilon: float = 1e-5, **_: Any) -> Any:
    scale, bias, mean, variance = (windows.by_channel(each, x) for each in statistics)
    return (x - mean) / np.sqrt(variance + epsilon) * scale + bias


def _layer_norm(
    x: Any, scale: Any, bias: Any = None, *, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> Any:
    axes = tuple(range(axis % x.ndim, x.ndim))
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon) * scale
    return y if bias is None else y + bias


_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "AveragePool": windows.average_pool,
    "BatchNormalization": _batch_norm,
    "Conv": windows.conv,
    "ConvTranspose": windows.conv_transpose,
    "Erf": _erf,
    "Gelu": _gelu,
    "LayerNormalization": _layer_norm,
    "MaxPool": windows.max_pool,
}


def _widened(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"
    return np.asarray(value, np.float64) if is_float else value


def _reads(node: onnx.NodeProto) -> set[str]:
    return {name for each in all_nodes([node]) for name in each.input}


def _evaluate(node: onnx.NodeProto, values: Feeds, model: onnx.ModelProto) -> Sequence[Any]:
    if not node.domain and node.op_type in _IN_NUMPY and not any(node.output[1:]):
        attributes = settings(node, numpy_helper.to_array)
        return [_IN_NUMPY[node.op_type](*map(values.get, node.input), **attributes)]
    from onnx.reference import ReferenceEvaluator

    feeds = {name: values[name] for name in _reads(node) if name in values}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        if hasattr(x, "dtype")
        else onnx.ValueInfoProto(name=name)
        for name, x in feeds.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = helper.make_graph([node], "node", inputs, outputs)
    alone = helper.make_model(graph, opset_imports=model.opset_import, functions=model.functions)
    results: Sequence[Any] = ReferenceEvaluator(alone).run(None, feeds)  # type: ignore[assignment]
    return results


def _run(model: onnx.ModelProto, feeds: Feeds) -> list[Any]:
    graph = model.graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer} | feeds
    last_reader = {name: place for place, node in enumerate(graph.node) for name in _reads(node)}
    wanted = [output.name for output in graph.output]
    for place, node in enumerate(graph.node):
        reads = _reads(node) & values.keys()
        results = _evaluate(node, {name: _widened(values[name]) for name in reads}, model)
        values.update(zip(filter(None, node.output), results, strict=True))
        for name in reads:
            if last_reader[name] == place and name not in wanted:
                del values[name]
    return [values[name] for name in wanted]


def exact_outputs(path: Path, feeds: Feeds) -> list[Any]:
    """Raises whatever the evaluator does for a model that is beyond it, or TimeoutError."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"it takes over {MOST_SECONDS} seconds")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(MOST_SECONDS)
    try:
        with np.errstate(all="ignore"):
            return _run(onnx.load(str(path)), feeds)
    finally:
        signal.alarm(0)


def distance(outputs: Any, expected: Any) -> float:
    """For the worst tensor, the relative L2 distance; for integers, the share that differ. It is
    infinite if the sizes differ, or if only one of the two is finite somewhere."""
    if isinstance(expected, dict):
        outputs, expected = [outputs.get(key, np.nan) for key in expected], [*expected.values()]
    if isinstance(expected, list | tuple):
        if len(outputs) != len(expected):
            return math.inf
        return max(map(distance, outputs, expected), default=0.0)
    a, b = np.asarray(outputs), np.asarray(expected)
    if a.shape != b.shape:
        return math.inf
    if b.dtype.kind != "f":
        return float(np.mean(a != b)) if b.size else 0.0
    a, b = a.astype(np.float64), b.astype(np.float64)
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    if not differs.any():
        return 0.0
    with np.errstate(all="ignore"):
        error = float(np.linalg.norm(a[differs] - b[differs]) / np.linalg.norm(b[np.isfinite(b)]))
    return math.inf if math.isnan(error) else error
