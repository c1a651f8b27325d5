"""./run performance: a quick run writes the whole page, and the page says what was measured."""

import dataclasses
import importlib
import json
import os
import shutil
import sys
from unittest import mock

import pytest
import torch
from torch_checks import HERE

ROOT = HERE.parents[1]
sys.path += [str(ROOT / folder) for folder in ("python/benchmarks", "cli", "bench/readers")]
command, models, parts, pytorch, tables, figure = (
    importlib.import_module(f"performance.{name}")
    for name in ("__main__", "models", "parts", "pytorch", "tables", "models_figure")
)
ENTERED = models.entered


def with_stand_ins(path, threads, limit):
    """CI's PyTorch has no runtime beside it, so convkit's session poses as each."""
    ours = [each for each in ENTERED(path, threads, limit) if not each.is_peer]
    return [dataclasses.replace(ours[0], name=name) for name in models.PEERS] + ours


def run(folder, *words):
    with mock.patch.object(sys, "argv", ["", "--quick", "--results", str(folder), *words]):
        return command.main()


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    if "CONVKIT_BIN" not in os.environ:
        pytest.skip("CONVKIT_BIN must name the convkit command")
    folder, threads = tmp_path_factory.mktemp("performance"), torch.get_num_threads()
    with (
        mock.patch.object(parts, "apart", parts._measure),  # here, PyTorch is loaded already
        mock.patch.object(models, "entered", with_stand_ins),
        mock.patch("convkit_race.race.SPINNING", 0),
        mock.patch("warnings.simplefilter"),
    ):
        status = run(folder)
    torch.set_num_threads(threads)
    assert status == 0
    return folder


@pytest.fixture
def kept(trial, tmp_path):
    return shutil.copytree(trial, tmp_path / "kept")


def made_up(ours, openvino=2.0):
    seconds = {tables.ORT: 3.0, tables.OPENVINO: openvino, tables.OURS: ours, tables.LIMITED: 1.0}
    seconds |= {tables.BF16: 0.5, "convkit.torch": 2.0, "convkit.torch at 1e-3": 1.0}
    return {way: {"error": 1e-6, "first": 1, "rounds": [s] * 9} for way, s in seconds.items()}


def test_the_page_is_redrawn_from_the_kept_results_with_its_losses(kept):
    path = kept / "models/times.json"
    raced = {"Slow": made_up(4.0), "Fast": made_up(0.25)}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"models": raced}))
    assert run(kept, "--redraw", "--cpu", "My CPU") == 0
    page = (kept / "performance.md").read_text()
    assert "| CPU | My CPU, on 2 threads" in page
    assert "| Slow | 3.00 s | 2.00 s | 4.00 s | **0.50** | 1.00 tie |" in page
    assert "| Fast | 3.00 s | 2.00 s | 250 ms | 8.00 |" in page
    assert "| Geometric mean | | | | 2.00 | 1.00 |" in page
    assert "| 500 ms | **0.50** |" in page  # against bf16
    assert "![Whole models average 2.00× " in page


def test_the_figure_counts_its_losses_and_keeps_its_labels_apart():
    from drawing import collisions, words
    from matplotlib import style
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    raced = tables.models({"Slow": made_up(4.0), "Level": made_up(2.0), "Fast": made_up(0.25)})
    with style.context(["default", figure.sheet.RC]):
        sheet = figure.draw(raced, "")
        FigureCanvasAgg(sheet.figure).draw()
    assert "wins on 1, ties on 1 and loses on 1" in words(sheet)
    assert "0.50× loss" in words(sheet)
    assert collisions(sheet) == []


def test_a_large_difference_that_noise_leaves_in_doubt_is_not_called_a_tie():
    race = tables.Race("", {"ours": [2, 2, 2, 2, 0.5, 0.5], "peer": [1] * 6}, ["peer"])
    assert race.speedup("ours").word == "unsure"


def another_cpu(folder):
    path = folder / "gemm/stamp.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cpu": "Another"}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (another_cpu, "measure them all on one"),
        (lambda folder: shutil.rmtree(folder / "zoo"), "also needs these parts: zoo"),
        (lambda folder: (folder / "calls/times.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "performance.md").write_text("mine"), "not written by this"),
    ],
)
def test_the_page_stays_as_it_is_when_something_is_amiss(kept, capsys, spoil, message):
    spoil(kept)
    before = (kept / "performance.md").read_bytes()
    assert run(kept, "--redraw", "--cpu", "Changed") == 1
    assert message in capsys.readouterr().err
    assert (kept / "performance.md").read_bytes() == before


def test_a_part_that_fails_keeps_its_earlier_results(kept, capsys, monkeypatch):
    before = (kept / "gemm/all.json").read_bytes()
    monkeypatch.setenv("CONVKIT_BIN", "/bin/false")
    assert run(kept, "gemm") == 1
    assert "measure again with the parts: gemm" in capsys.readouterr().err
    assert (kept / "gemm/all.json").read_bytes() == before


def test_a_wrong_result_is_not_timed(monkeypatch):
    monkeypatch.setattr(pytorch, "accelerate", lambda model, **_: lambda x: model(x) * 1.001)
    case = pytorch.QUICK_CASES[1]
    with pytest.raises(command.Failure, match="accelerate NCHW differs from eager"):
        pytorch.check(case, pytorch.contestants(case))
