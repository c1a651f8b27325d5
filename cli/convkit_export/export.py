"""From a model's file to its steps, its weights and an example of what it computes."""

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convkit._arrays import FLOAT32
from convkit._layer import Axes
from convkit._net import Step, checksum
from convkit.onnx._model import Model
from convkit.onnx._program import network
from convkit.onnx._translation import Translation, Unseen, UnseenError, can_ever_run
from convkit_export import source
from convkit_export.reference import other_runtimes_outputs
from convkit_onnx.inputs import Inputs
from convkit_onnx.model import Model as Outline
from convkit_onnx.tensors import RefusalError

# The command completes the seal. core/floats_file.c reads these files.
_FIRST_LINE = b"convkit-floats 1 convkit-seal-1:export:00000000\n"


@dataclass(frozen=True)
class Request:
    path: Path
    input_shapes: Sequence[str]
    batch: int  # negative to keep the model's
    threads: int
    isa: str
    error_limit: float


def _input_shapes(request: Request) -> dict[str, Axes]:
    """As the command's layers have them."""
    graph = Outline(request.path).graph
    inputs = Inputs(graph, request.input_shapes)
    shapes = inputs.to_feed(request.batch)
    for name, tensor in inputs.tensors.items():
        if tensor.element_type != onnx.TensorProto.FLOAT:
            raise RefusalError(f"its input {name} is not float32")
    if not shapes or not graph.output:
        raise RefusalError("it has no inputs, or no outputs")
    return shapes


def _translate(model: Model, shapes: dict[str, Axes]) -> Translation:
    unseen = {name: Unseen(shape, FLOAT32) for name, shape in shapes.items()}
    try:
        translation = Translation.of(model, model.nodes, unseen)
    except UnseenError as error:
        raise RefusalError(f"it has no weights or settings for one node: {error}") from None
    if translation.left:
        lacking = Counter(node.kind for node in translation.left if not can_ever_run(model, node))
        reasons = [f"convkit lacks {', '.join(lacking)}"] if lacking else []
        refusals = {n.kind: f"{n}: {e}" for n, e in translation.refusals.items()}
        reasons += [f"convkit cannot run {r}" for k, r in refusals.items() if k not in lacking]
        raise RefusalError("; ".join(reasons[:3]))
    return translation


def _whole_steps(model: Model, shapes: dict[str, Axes]) -> list[Step]:
    """With every input and output of the model's, in its own order."""
    translation = _translate(model, shapes)
    steps = [Step("input", (), name, {"sizes": shape}) for name, shape in shapes.items()]
    by_name = {name: number for number, name in enumerate(shapes, 1)}
    renumbered = [0]
    for step in translation.steps:
        inputs = tuple(renumbered[number] for number in step.inputs)
        if step.kind == "output":
            by_name[step.name] = inputs[0]
        elif step.kind != "input":
            steps.append(step._replace(inputs=inputs))
        renumbered.append(by_name[step.name] if step.kind == "input" else len(steps))
    for name in (name for name in model.output_names if name not in by_name):
        array = translation.constants.get(name, model.constants.get(name))
        if array is None or array.dtype != FLOAT32:
            raise RefusalError(f"its output {name} is not float32")
        steps.append(Step("constant", (), name, {"sizes": array.shape, "data": array}))
        by_name[name] = len(steps)
    return steps + [Step("output", (by_name[name],), name, {}) for name in model.output_names]


def _save(path: Path, arrays: Sequence[Any]) -> source.Floats:
    floats = np.concatenate([np.empty(0, "<f4"), *(array.reshape(-1) for array in arrays)])
    saved = source.Floats(floats.size, checksum(floats))
    with path.open("wb") as file:
        file.write(_FIRST_LINE + struct.pack("<QQ", *saved))
        file.write(floats.data)
    return saved


def export(request: Request, folder: Path) -> dict[str, Any]:
    shapes = _input_shapes(request)
    model = Model(request.path)
    steps = _whole_steps(model, shapes)
    limit = request.error_limit
    net = network(steps, error_limit=limit, threads=request.threads, isa=request.isa)
    weights = _save(
        folder / "model.weights", [s.fields["data"] for s in steps if s.kind == "constant"]
    )

    random = np.random.default_rng(0)
    feeds = {name: np.asarray(random.random(shape, np.float32)) for name, shape in shapes.items()}
    runtime, expected, note = other_runtimes_outputs(request.path, feeds, net.output_sizes)
    stored = _save(folder / "example.floats", [*feeds.values(), *expected])

    inputs, outputs = [*shapes.items()], [*zip(model.output_names, net.output_sizes, strict=True)]
    return {
        "sizes": source.sizes(inputs, outputs),
        "steps": source.steps(inputs, outputs, steps, weights, limit),
        # A deep network adds up the errors of its layers, and a random one magnifies them.
        "example": source.example(runtime, stored, tolerance=max(1e-3, 30 * limit)),
        "strategies": sorted({stage.choice for stage in net.stages()} - {""}),
        "note": note,
    }
