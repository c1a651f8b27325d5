"""What the exported program must compute, according to a runtime that is not convkit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from convkit._layer import Axes
from convkit_onnx import runtime
from convkit_onnx.tensors import RefusalError


def _by_onnx_runtime(path: Path, feeds: dict[str, Any]) -> tuple[str, Any]:
    session = runtime.session(
        onnx.load(str(path), load_external_data=False), path.absolute().parent
    )
    return f"ONNX Runtime {runtime.version()}", session.run(None, feeds)


def _by_onnx(path: Path, feeds: dict[str, Any]) -> tuple[str, Any]:
    from onnx.reference import ReferenceEvaluator

    results = ReferenceEvaluator(onnx.load(str(path))).run(None, feeds)
    return f"the reference of onnx {onnx.__version__}", results


def other_runtimes_outputs(
    path: Path, feeds: dict[str, Any], shapes: Sequence[Axes]
) -> tuple[str, list[Any], str]:
    """The runtime's name and its outputs; or neither, and a note that says why."""
    cure = "`pip install onnxruntime` would let it"
    for run in (_by_onnx_runtime, _by_onnx) if runtime.is_installed() else (_by_onnx,):
        try:
            name, results = run(path, feeds)
        except Exception as error:  # Their errors have no common base, and differ by release.
            cure = f"ONNX Runtime says: {error}" if run is _by_onnx_runtime else cure
            continue
        arrays = [np.asarray(result, np.float32) for result in results]
        if (theirs := [array.shape for array in arrays]) != list(shapes):
            raise RefusalError(f"{name} gives outputs of the sizes {theirs}, and convkit {shapes}")
        return name, arrays, ""
    return "", [], f"no other runtime here runs it, so example.c cannot check its outputs; {cure}"
