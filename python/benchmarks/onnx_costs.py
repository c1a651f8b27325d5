"""What a session costs, on convkit and on ONNX Runtime: to load, to call, and in memory.

    onnx_costs.py MODEL SHAPE [SHAPE...]

The model has one input, and a SHAPE is as 1x3x224x224. Each runtime gets a process of its own.
"""

import functools
import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - began)


def measure(runtime: str, path: str, shapes: list[str]) -> None:
    make = importlib.import_module(runtime).InferenceSession
    began = time.perf_counter()
    session = make(path)
    print(f"{runtime}: loads in {1e3 * (time.perf_counter() - began):.0f} ms")
    for shape in shapes:
        x = np.random.default_rng(0).random([*map(int, shape.split("x"))], np.float32)
        call = functools.partial(session.run, None, {session.get_inputs()[0].name: x})
        first, *later = (milliseconds(call) for _ in range(10))
        print(f"  {shape}: {first:.1f} ms at first, then {statistics.median(later):.1f} ms")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"  at most {peak / 2**20:.0f} MiB")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for name in ("convkit.onnx", "onnxruntime"):
        process = multiprocessing.Process(target=measure, args=(name, sys.argv[1], sys.argv[2:]))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)
