"""The runtimes, each opened as its users would open it, with the same number of threads."""

import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import convkit
import convkit.onnx
from convkit_export.built import python_path
from convkit_onnx import runtime
from convkit_race.feeds import Feeds

Call = Callable[[], Sequence[Any]]  # runs the model, and gives its outputs

# OpenVINO's kernels are oneDNN's, and it has none below SSE4.1.
_ONEDNN_ISAS = {"portable": "SSE41", "avx2": "AVX2"}


@dataclass(frozen=True)
class Contestant:
    name: str
    version: str
    is_peer: bool
    error_limit: float  # the run's, if it trades accuracy for speed; otherwise 0
    open: Callable[[Feeds], Call]
    code: dict[str, str]  # the lines by which a user would run it, by where they go


@dataclass(frozen=True)
class SessionCall:
    session: Any
    feeds: Feeds

    def __call__(self) -> Sequence[Any]:
        outputs: Sequence[Any] = self.session.run(None, self.feeds)
        return outputs


def hold_to(isa: str) -> bool:
    """Call it before any runtime starts. Returns whether the CPU has a better instruction set,
    which ONNX Runtime cannot be kept from."""
    os.environ["CONVKIT_ISA"] = isa
    if isa == convkit.isas()[0]:
        return False
    os.environ["ONEDNN_MAX_CPU_ISA"] = _ONEDNN_ISAS[isa]
    return True


def _onnx_runtime(path: Path, threads: int) -> list[Contestant]:
    if not runtime.is_installed():  # That module turns its telemetry off.
        return []
    import onnxruntime

    def open_session(feeds: Feeds) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        return SessionCall(session, feeds)

    code = {"ONNX": f"import onnxruntime; session = onnxruntime.InferenceSession({str(path)!r})"}
    return [Contestant("ONNX Runtime", runtime.version(), True, 0, open_session, code)]


def _fail(error: Exception, feeds: Feeds) -> Call:
    raise error


def _openvino(path: Path, threads: int, error_limit: float) -> list[Contestant]:
    """Left to itself, it computes in bf16 or fp16 where the CPU can."""
    if importlib.util.find_spec("openvino") is None:
        return []
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports the import
    try:
        import openvino

        default = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    except Exception as error:  # A broken installation must not keep the others from racing.
        return [Contestant("OpenVINO", "", True, 0, partial(_fail, error), {})]

    def open_request(precision: str, feeds: Feeds) -> Call:
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
        model = openvino.compile_model(path, "CPU", settings)
        request = model.create_infer_request()
        read = {name: feeds[name] for port in model.inputs for name in port.names & feeds.keys()}
        return lambda: request.infer(read, share_inputs=True, share_outputs=True).to_tuple()

    def in_precision(precision: str) -> Contestant:
        arguments = f"{str(path)!r}, 'CPU', {{'INFERENCE_PRECISION_HINT': {precision!r}}}"
        return Contestant(
            f"OpenVINO in {re.sub('^f', 'fp', precision)}",
            openvino.__version__.partition("-")[0],
            True,
            0 if precision == "f32" else error_limit,
            partial(open_request, precision),
            {"ONNX": f"import openvino; model = openvino.compile_model({arguments})"},
        )

    if "ONEDNN_MAX_CPU_ISA" in os.environ:  # It would still try 16 bits, and give NaN.
        return [in_precision("f32")]
    return [*map(in_precision, dict.fromkeys(["f32", default]))]


def _convkit(path: Path, threads: int, error_limit: float) -> Contestant:
    def open_session(feeds: Feeds) -> Call:
        session = convkit.onnx.InferenceSession(path, threads=threads, error_limit=error_limit)
        return SessionCall(session, feeds)

    limit = np.format_float_scientific(error_limit, trim="-", exp_digits=1)
    name, keyword = (f"convkit at {limit}", f", error_limit={limit}") if error_limit else ("", "")
    code = {}
    if folder := python_path():
        code["shell"] = f"export PYTHONPATH={shlex.quote(folder)}  # for the lines of Python"
    code["ONNX"] = (
        f"import convkit.onnx; session = convkit.onnx.InferenceSession({str(path)!r}{keyword})"
    )
    if importlib.util.find_spec("convkit.torch"):
        code["PyTorch"] = (
            f"import convkit.torch; convkit.torch.accelerate(model, inference=True{keyword})"
            "  # not timed here"
        )
    return Contestant(
        name or "convkit", convkit.__version__, False, error_limit, open_session, code
    )


def entered(path: Path, threads: int, error_limit: float) -> list[Contestant]:
    """Those that are installed. The first is the one that a user most likely runs today."""
    peers = [*_onnx_runtime(path, threads), *_openvino(path, threads, error_limit)]
    return [*peers, _convkit(path, threads, 0), _convkit(path, threads, error_limit)]
