"""Times whole models at batch 1: the race of `convkit bench`, with convkit.torch in it too."""

import copy
import functools
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from convkit.torch import accelerate
from convkit.torch._timing import difference
from convkit_race.contestants import Call, entered
from convkit_race.race import WRONG, time_rounds
from performance import LIMIT, ROUNDS, THREADS, Failure
from performance.networks import NETWORKS, TRIAL
from performance.tables import PEERS


def model_and_input(name: str) -> tuple[nn.Module, Tensor]:
    """The batch norms are fitted to the input, or deep values would fade to denormals."""
    make, size = NETWORKS[name]
    model, batch = make(), torch.randn(3, 3, size, size)
    torch.optim.swa_utils.update_bn([batch[1:]], model)
    return model.eval(), batch[:1].clone()


def from_pytorch(model: nn.Module, x: Tensor, limit: float) -> Call:
    accelerated = accelerate(model, inference=True, error_limit=limit)
    return lambda: [accelerated(x)]


def race(name: str, rounds: int, path: Path) -> dict[str, Any]:
    """For each contestant: its error, the seconds to its first result, and those of each round."""
    model, x = model_and_input(name)
    exact = copy.deepcopy(model).double()(x.double())
    # The exporter that uses Dynamo would add minutes.
    torch.onnx.export(model, (x,), path, input_names=["image"], dynamo=False)
    openers: dict[str, Callable[[], Call]] = {
        each.name: functools.partial(each.open, {"image": x.numpy()})
        for each in entered(path, THREADS, LIMIT)
    }
    for way, limit in (("convkit.torch", 0), ("convkit.torch at 1e-3", LIMIT)):
        openers[way] = functools.partial(from_pytorch, copy.deepcopy(model), x, limit)

    calls, found = {}, {}
    for way, opener in openers.items():
        start = time.perf_counter()
        calls[way] = opener()
        (output,) = calls[way]()
        first = time.perf_counter() - start
        error = difference(torch.from_numpy(np.array(np.asarray(output), np.float64)), exact)
        if error > WRONG and "bf16" not in way:
            raise Failure(f"on {name}, {way} differs from PyTorch by {error:.1e}")
        found[way] = {"error": error, "first": first}
    times = time_rounds(calls, THREADS, rounds)
    return {way: found[way] | {"rounds": times[way]} for way in calls}


def measure(quick: bool) -> dict[str, Any]:
    versions = {each.name: each.version for each in entered(Path(), THREADS, LIMIT)}
    if not versions.keys() >= set(PEERS):
        raise Failure("this Python lacks onnxruntime or openvino; see CONVKIT_PYTHON")
    names, rounds = ([TRIAL], 1) if quick else ([n for n in NETWORKS if n != TRIAL], ROUNDS)
    torch.set_num_threads(THREADS)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")  # the exporter's, on its own insides
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        models = {name: race(name, rounds, Path(folder) / "model.onnx") for name in names}
    return {"versions": versions, "models": models}
