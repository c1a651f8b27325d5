"""What is measured. A part is a function that fills an empty folder with its raw results."""

import importlib
import json
import logging
import multiprocessing
import os
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from performance import LIMIT, ROUNDS, THREADS, Failure, store

NETWORKS = "vgg16 resnet18 alexnet dcgan resnet50 resnext50 wav2vec2 convnext_tiny mobilenet_v2"
LARGE_NETWORKS = "unet c3d deeplab_v3"  # which take too long to run with AVX2 too
TRAINED = {2: "vgg16", 4: "convnext_tiny resnet18 resnet50 mobilenet_v2 resnext50"}  # by batch
QUICK_LAYERS = """\
name,in,out,size,kernel,pad,groups
dense,16,16,8,3,1,1
depthwise,16,16,8,3,1,16
"""
RACE = "--strategy default,onednn"


def _convkit(folder: Path, name: str, words: str, quick: bool, rounds: int = ROUNDS) -> None:
    """Saves NAME.json. The words follow `convkit`, and any file in them is in the folder."""
    timing = "--repetitions 2 --min-time 0" if quick else f"--repetitions {rounds} --min-time 0.003"
    threads = "" if "--sweep" in words else f"--threads {THREADS}"
    arguments = f"{words} {threads} {timing} --json {name}.json".split()
    program = Path(os.environ["CONVKIT_BIN"]).resolve()
    # The page has no rooflines, so the quick probe's ceilings will do, and likwid stays unfound.
    environment = os.environ | {"PATH": str(folder), "CONVKIT_CACHE": "ceilings"}
    done = subprocess.run(
        [program, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        wrong = [line for line in done.stdout.splitlines() if "WRONG" in line]
        said = "\n".join([*wrong, done.stderr.strip()])
        raise Failure(f"convkit {words} ended with status {done.returncode}\n{said}")


def _bench(folder: Path, name: str, sources: str, options: str, quick: bool, **how: int) -> None:
    if quick:
        (folder / (sources := "trial.csv")).write_text(QUICK_LAYERS)
    _convkit(folder, name, f"bench {sources} {options}", quick, **how)


def _measure(module: str, quick: bool) -> Any:
    logging.getLogger("torch.utils.flop_counter").disabled = True  # It misses Triton.
    return importlib.import_module(f"performance.{module}").measure(quick)


def apart(module: str, quick: bool) -> Any:
    """Calls a module's measure() in a new process, so that no other part's threads remain."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_measure, module, quick).result()
        except Failure:
            raise
        except Exception as error:  # The frameworks' errors have no common base.
            raise Failure(f"{error!r}{error.__cause__ or ''}") from error


def _in_python(module: str, folder: Path, quick: bool) -> None:
    (folder / store.TIMES).write_text(json.dumps(apart(module, quick)))


def _forward(folder: Path, quick: bool) -> None:
    """A run under a limit has the contestants in fp32 too."""
    _bench(folder, "all", f"{NETWORKS} {LARGE_NETWORKS}", f"{RACE} --error-limit {LIMIT}", quick)


def _avx2(folder: Path, quick: bool) -> None:
    if "avx512f" in store.cpu_field("flags").split():
        _bench(folder, "all", NETWORKS, f"{RACE} --isa avx2", quick, rounds=6)


def _training(folder: Path, quick: bool) -> None:
    """A step is long, so it gets the fewest rounds that have a 95% interval."""
    for batch, sources in TRAINED.items():
        options = f"{RACE} --pass train --batch {batch}"
        _bench(folder, f"batch-{batch}", sources, options, quick, rounds=6)
    options = f"{RACE} --pass train --batch 4 --error-limit {LIMIT}"
    _bench(folder, "limited", "resnet18", options, quick, rounds=6)


def _narrow(folder: Path, quick: bool) -> None:
    _bench(folder, "forward", "narrow", RACE, quick)
    _bench(folder, "train", "narrow", f"{RACE} --pass train --batch 2", quick, rounds=6)


def _zoo(folder: Path, quick: bool) -> None:
    """../zoo_layers.py drew the sample, which takes a minute and depends on timm's version."""
    shutil.copy(Path(__file__).with_name("zoo.csv"), folder)
    _bench(folder, "all", "zoo.csv", RACE, quick, rounds=6)


def _gemm(folder: Path, quick: bool) -> None:
    shapes = "2 16 8x32x16:nt" if quick else "2 8 16 gemm_mixed"
    options = f"--strategy convkit,onednn,openblas --error-limit {LIMIT}"
    _convkit(folder, "all", f"gemm {shapes} {options}", quick)


def _threads(folder: Path, quick: bool) -> None:
    options = f"--strategy default --sweep threads=1,{THREADS}"
    _bench(folder, "all", "vgg16 resnet50 mobilenet_v2", options, quick)


PARTS: dict[str, Callable[[Path, bool], None]] = {
    "models": partial(_in_python, "models"),
    "forward": _forward,
    "avx2": _avx2,
    "training": _training,
    "narrow": _narrow,
    "zoo": _zoo,
    "gemm": _gemm,
    "threads": _threads,
    "pytorch": partial(_in_python, "pytorch"),
    "calls": partial(_in_python, "calls"),
    "filters": partial(_in_python, "filters"),
}
