"""Runs ONNX models: convkit.onnx.InferenceSession takes the place of ONNX Runtime's.

_model reads the file. For each size of the inputs, _translation turns its nodes into steps of the
executor, by the _rules and _patterns. _program runs those, and gives the other nodes to _runtime.
"""

import importlib.util

if importlib.util.find_spec("onnx") is None:
    raise ImportError("convkit.onnx needs the onnx package; run `pip install onnx`")

from convkit.onnx._session import InferenceSession
from convkit.onnx._signature import NodeArg
from convkit.onnx._stages import Stage

__all__ = ["InferenceSession", "NodeArg", "Stage"]
