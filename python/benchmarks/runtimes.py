"""Times whole models on convkit, ONNX Runtime and OpenVINO, at batch 1 and in one process.

Needs torchvision, onnxscript, onnxruntime and openvino. Each speedup is over the faster of the two
peers in fp32. The errors are those of the output, against PyTorch in float64.
"""

import argparse
import copy
import statistics
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
import torch
from networks import network
from torch import Tensor, nn

from convkit.onnx import InferenceSession
from convkit.torch import accelerate
from convkit.torch._timing import difference, take_turns

DEFAULT_MODELS = [
    "vgg16-features", "unet", "densenet121", "resnet18", "resnet50", "resnext50_32x4d",
    "convnext_tiny", "efficientnet_b0", "mobilenet_v2",
]  # fmt: skip
PEERS = ("ONNX Runtime", "OpenVINO")
LIMIT = 1e-3
SPINNING = 0.15  # seconds for which the last contestant's threads may keep their cores
WRONG = 0.1  # random weights magnify a layer's error some hundred times, but a fault gives about 1

Call = Callable[[], Any]


def model_and_input(name: str) -> tuple[nn.Module, Tensor]:
    """The batch norms are fitted to the input, or deep values would fade to denormals."""
    make, size = network(name)
    model, batch = make(), torch.randn(3, 3, size, size)
    torch.optim.swa_utils.update_bn([batch[1:]], model)
    return model.eval(), batch[:1].clone()


def on_openvino(path: Path, x: Tensor, precision: str) -> Call:
    settings = {
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": precision,
    }
    request = openvino.compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(x.numpy(), share_inputs=True, share_outputs=True)[0]


def contestants(model: nn.Module, x: Tensor, path: Path) -> dict[str, Call]:
    torch.onnx.export(model, (x,), path, input_names=["image"], verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    feeds = {"image": x.numpy()}

    def running(session: Any) -> Call:
        return lambda: session.run(None, feeds)[0]

    accelerated = accelerate(copy.deepcopy(model), inference=True)
    calls = {
        "ONNX Runtime": running(onnxruntime.InferenceSession(path, options)),
        "OpenVINO": on_openvino(path, x, "f32"),
        "convkit.onnx": running(InferenceSession(path, options)),
        "convkit.torch": lambda: accelerated(x),
        f"convkit.onnx at {LIMIT:g}": running(InferenceSession(path, options, error_limit=LIMIT)),
    }
    if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        calls["OpenVINO in bf16"] = on_openvino(path, x, "bf16")
    return calls


def report(name: str, rounds: int, folder: Path) -> dict[str, float]:
    model, x = model_and_input(name)
    calls = contestants(model, x, folder / "model.onnx")
    exact = copy.deepcopy(model).double()(x.double())
    errors = {
        way: difference(torch.from_numpy(np.array(np.asarray(call()), np.float64)), exact)
        for way, call in calls.items()
    }
    if wrong := [way for way in calls if way.startswith("convkit") and errors[way] > WRONG]:
        raise SystemExit(f"{name}: {wrong[0]} differs from PyTorch by {errors[wrong[0]]:.1e}")
    times = take_turns(calls, rounds, warm_up=SPINNING)
    medians = {way: statistics.median(own) for way, own in times.items()}
    speedups = {way: min(medians[peer] for peer in PEERS) / own for way, own in medians.items()}
    print(f"\n{name:26}{'ms':>8}{'speedup':>9}{'error':>9}")
    for way, seconds in medians.items():
        print(f"  {way:24}{seconds * 1e3:8.2f}{speedups[way]:9.2f}{errors[way]:9.0e}", flush=True)
    return speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in options.models:
        try:
            network(name)
        except ValueError as error:
            parser.error(str(error))
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")  # the exporter's, on its own insides
    with tempfile.TemporaryDirectory() as folder:
        speedups = [report(name, options.rounds, Path(folder)) for name in options.models]
    print(f"\nThe geometric mean of the speedups, on {torch.get_num_threads()} threads")
    for way in speedups[0]:
        print(f"  {way:32}{statistics.geometric_mean(each[way] for each in speedups):9.2f}")


if __name__ == "__main__":
    main()
