"""The manual's code, the example and the benchmarks all run."""

import importlib
import re
import runpy
import sys

import pytest
import torch
from torch import nn
from torch_checks import HERE, kernel_calls

import convkit.torch

ROOT = HERE.parents[1]


@pytest.fixture
def run_script(monkeypatch, capsys):
    """Runs a program as Python would, but here, where PyTorch is loaded already."""

    def run(path, *arguments):
        monkeypatch.syspath_prepend((ROOT / path).parent)
        monkeypatch.setattr(sys, "argv", [path, *arguments])
        try:
            runpy.run_path(str(ROOT / path), run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise
        return capsys.readouterr().out

    return run


def test_the_manuals_code_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("docs/python.md", "README.md"):
        for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(code, names)
    assert "20 of 20 convolutions run on convkit" in capsys.readouterr().out


def test_pytorch_toolbelt_gives_unchanged_results(run_script):
    with kernel_calls() as calls:
        printed = run_script("examples/toolbelt.py")
    assert float(re.search(r"differ by (\S+)", printed)[1]) < 1e-4
    assert len(calls) == 6 * 2 * 6  # tiles, models, layers


def classifier():
    layers = nn.Conv2d(3, 128, 8, stride=8), nn.ReLU(inplace=True), nn.Conv2d(128, 128, 1)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def test_the_table_of_errors_has_each_pass_and_fails_on_a_wrong_one(run_script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python/benchmarks")
    monkeypatch.setattr("pretrained.pretrained", lambda _: classifier())
    printed = run_script("python/benchmarks/real_errors.py", "small")
    assert set(re.findall(r"(?m)^\S+:\w+ +(\w+) ", printed)) == {"y", "dx", "dw"}

    right = convkit.Plan.backward_data
    monkeypatch.setattr(convkit.Plan, "backward_data", lambda *given: right(*given) * 1.002)
    with pytest.raises(SystemExit, match="4 results are over the limit"):
        run_script("python/benchmarks/real_errors.py", "small")


def test_its_simulation_rounds_as_pytorchs_16_bit_types_do(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python/benchmarks")
    script, x = importlib.import_module("real_errors"), torch.linspace(-9, 9, 10000)
    for name, kind in (("bf16", torch.bfloat16), ("TF32", torch.float16)):  # of the same fraction
        assert torch.equal(script.rounded(x, script.FRACTION_BITS[name]), x.to(kind).float())
