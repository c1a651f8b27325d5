"""The nodes that convkit leaves to ONNX Runtime, as small models of their own.

Such a model says nothing of its inputs' sizes, so one session serves them all. ONNX Runtime is
imported only once a node needs it.
"""

import importlib.util
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from convkit._library import Error, InvalidError, UnsupportedError, library
from convkit.onnx._model import Model, Node
from convkit.onnx._signature import ELEMENT_TYPES

FOLDER_KEY = "session.model_external_initializers_file_folder_path"
_KEPT_OPTIONS = (
    "graph_optimization_level", "log_severity_level", "log_verbosity_level", "logid",
    "use_deterministic_compute",
)  # fmt: skip
_LARGE_BYTES = 1 << 16  # A constant of this size is lent to the session, outside protobuf's 2 GiB.
_LONG_SECONDS = 5e-4  # A part that takes longer repays the time to start our threads again.


def _rest_our_threads() -> None:
    """After a call OpenMP's threads spin for milliseconds, on the cores that ONNX Runtime needs."""
    if hasattr(library, "omp_pause_resource_all"):
        library.omp_pause_resource_all(1)  # omp_pause_soft


def is_installed() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None


def lacking(node: Node, reason: Error) -> Error:
    """The error for a node that nothing here can run."""
    if isinstance(reason, InvalidError):
        return InvalidError(f"cannot run {node}: {reason}")
    return UnsupportedError(
        f"cannot run {node}: {reason}; `pip install onnxruntime` lets that run it"
    )


@dataclass(frozen=True)
class Settings:
    """What the caller gave for ONNX Runtime."""

    options: Any
    providers: Any
    provider_options: Any
    threads: int


def _options(runtime: Any, model: Model, settings: Settings) -> Any:
    options = runtime.SessionOptions()
    for name in _KEPT_OPTIONS if settings.options else ():
        setattr(options, name, getattr(settings.options, name))
    options.intra_op_num_threads = settings.threads
    # Its threads would go on spinning on the cores that ours need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Each part would keep the most memory that it has ever needed.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry(FOLDER_KEY, str(model.folder))
    return options


def _input_info(model: Model, name: str, example: Any) -> onnx.ValueInfoProto:
    declared: onnx.ValueInfoProto | None = model.inputs.get(name)
    if declared and not declared.type.HasField("tensor_type"):
        return declared
    element = declared.type.tensor_type.elem_type if declared else ELEMENT_TYPES[example.dtype]
    return onnx.helper.make_tensor_value_info(name, element, None)


class ForeignPart:
    """`examples` has the type of each value that the nodes read and that is not the model's."""

    def __init__(
        self,
        model: Model,
        nodes: Sequence[Node],
        outputs: list[str],
        examples: Mapping[str, Any],
        settings: Settings,
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports each session
        import onnxruntime

        made = {name for node in nodes for name in node.outputs}
        read = [*dict.fromkeys(n for node in nodes for n in node.reads if n not in made)]
        self.nodes, self.outputs = nodes, outputs
        self._seconds = 0.0  # of the last run
        self.inputs = [name for name in read if name in examples]

        proto = onnx.ModelProto()
        proto.CopyFrom(model.frame)
        graph = proto.graph
        graph.name = "part"
        graph.node.extend(node.proto for node in nodes)
        graph.input.extend(_input_info(model, name, examples[name]) for name in self.inputs)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)

        # Only the caller's own options know of the operators that were registered with them.
        is_custom = settings.options and any("." in node.kind for node in nodes)
        options = settings.options if is_custom else _options(onnxruntime, model, settings)
        self._lent = {}
        for name in (name for name in read if name not in examples):
            tensor, array = graph.initializer.add(), model.constants.get(name)
            if array is None:
                tensor.CopyFrom(model.opaque[name])
            elif is_custom or array.nbytes < _LARGE_BYTES:
                tensor.CopyFrom(numpy_helper.from_array(array))
            else:
                tensor.data_type, tensor.data_location = ELEMENT_TYPES[array.dtype], tensor.EXTERNAL
                tensor.dims.extend(array.shape)
                tensor.external_data.add(key="location", value="lent")
                dense = np.ascontiguousarray(array)
                self._lent[name] = onnxruntime.OrtValue.ortvalue_from_numpy(dense)
            tensor.name = name
        if self._lent:
            options.add_external_initializers([*self._lent], [*self._lent.values()])
        providers = settings.providers or ["CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(
            proto.SerializeToString(), options, providers, settings.provider_options
        )

    @property
    def output_types(self) -> dict[str, str]:
        return {output.name: output.type for output in self._session.get_outputs()}

    def run(self, values: dict[str, Any], run_options: Any) -> None:
        feeds = {name: values[name] for name in self.inputs}
        if self._seconds > _LONG_SECONDS:
            _rest_our_threads()
        began = time.perf_counter()
        results = self._session.run(None, feeds, run_options)
        self._seconds = time.perf_counter() - began
        values.update(zip(self.outputs, results, strict=True))
