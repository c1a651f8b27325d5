"""Shapes that only a run can show, as after a Loop or among a detector's proposals.

ONNX Runtime runs the whole model twice, on unlike inputs. A size counts if both runs agree on it.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import onnx

from . import runtime
from .definitions import NUMPY_TYPES
from .inference import standard_form
from .inputs import option_for
from .model import Model
from .tensors import Array, Doubt, Shape, Tensor, spelled, tensor_type, text

_MOST_SECONDS = 60  # a Loop may never end on made-up data

Operand = tuple[str, ...]  # a tensor's name, and then the outputs of the node that reads it


def _made_up(tensor: Tensor, run: int) -> Array:
    """Floats are noise, in [0, 1) as pixels are and then about 0. Integers are 0 and then 1."""
    kind, random = NUMPY_TYPES[tensor.element_type], np.random.default_rng(0)
    if np.dtype(kind).kind != "f":
        return np.full(tensor.shape or (), run, kind)
    return np.array((random.standard_normal if run else random.random)(tensor.shape or ()), kind)


class DryRun:
    def __init__(self, model: Model, inputs: Mapping[str, Tensor], kinds: Collection[str]) -> None:
        """It watches the operands of those `kinds` of node, in the main graph."""
        self._model, self._inputs = model, inputs
        layers = [n for n in model.graph.node if standard_form(n).op_type in kinds]
        self._operands = [(name, *node.output) for node in layers for name in node.input[:2]]

    def settle(self, tensor: Tensor, name: str, layer: onnx.NodeProto) -> Tensor:
        """A layer's operand with its shape, or else with a doubt that the user must settle."""
        assert tensor.doubt
        shapes = self._shapes.get((name, *layer.output))
        if not shapes:
            cure = f", or the layer's own with {option_for(name, tensor.sizes)}"
            cure += "" if runtime.is_installed() else ", or run `pip install onnxruntime`"
            return replace(tensor, doubt=Doubt(tensor.doubt.reason + cure, is_fatal=True))
        first, second = shapes
        if first == second and 0 not in first:
            return Tensor(tensor_type(tensor.element_type, first))
        sizes = [(a or None) if a == b else None for a, b in zip(first, second, strict=False)]
        reason = (
            f"the shape of {text(name)} depends on the data, and was {spelled(first)} and "
            f"{spelled(second)} on made-up inputs; give {option_for(name, sizes)}"
        )
        return replace(tensor, doubt=Doubt(reason, is_fatal=True))

    @cached_property
    def _shapes(self) -> dict[Operand, tuple[Shape, ...]]:
        """One from each run. There are none if the model cannot run."""
        inputs = self._inputs.values()
        if not runtime.is_installed() or any(t.shape is None or t.is_setting for t in inputs):
            return {}
        if sum(math.prod(tensor.shape or ()) for tensor in inputs) > runtime.MOST_ELEMENTS:
            return {}
        try:
            session = runtime.session(self._giving_shapes(), self._model.folder)
            runs = []
            with runtime.time_limit(_MOST_SECONDS) as options:
                for run in (0, 1):
                    feeds = {name: _made_up(tensor, run) for name, tensor in self._inputs.items()}
                    runs.append([tuple(s.tolist()) for s in session.run(None, feeds, options)])
        except Exception:  # Its errors have no common base, and differ by release.
            return {}
        return dict(zip(self._operands, zip(*runs, strict=True), strict=True))

    def _giving_shapes(self) -> onnx.ModelProto:
        """The model, with the operands' shapes for outputs, and without those of its export."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model.proto)
        graph = model.graph
        del graph.value_info[:], graph.output[:]
        for place, (name, *_) in enumerate(self._operands):
            output = graph.output.add(name=f"convkit shape {place}")
            graph.node.add(op_type="Shape", input=[name], output=[output.name])
        return model
