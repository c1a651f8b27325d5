"""study(): who is timed and against what, and the report. No verdict depends on a real time."""

import dataclasses
import importlib.util
import json
import math
import re
from types import SimpleNamespace

import pytest
import torch
from study_checks import Stateful, command, everything_about
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations

import convkit
from convkit import _turns
from convkit.torch import _command, _contest, _timing, accelerate, layers, study
from convkit.torch._modules import Served

EAGER, PLAIN, FUSED = "eager PyTorch", "accelerate(model)", "accelerate(model, inference=True)"
X = torch.randn(1, 2, 6, 6)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each reading is 20 ms after the last, and a model may add to that."""
    clock = SimpleNamespace(now=0.0)

    def read():
        clock.now += 0.02
        return clock.now

    monkeypatch.setattr(_turns, "time", SimpleNamespace(perf_counter=read))
    return clock


@pytest.fixture
def quick_study(monkeypatch, tmp_path):
    """With a stand-in for the command, which takes seconds."""
    script = tmp_path / "convkit"
    script.write_text(
        """#!/bin/sh\necho "$*" >>"$0.log"\n"""
        """[ $1 != bench ] || echo '{"context": {}}' >results.json\n"""
    )
    script.chmod(0o755)
    monkeypatch.setattr(_command, "_places", lambda: [script])
    monkeypatch.setenv("CONVKIT_PYTHON", "unused")
    return lambda model, example=X, **more: study(model, example, tmp_path / "out", **more)


def who(result):
    return {(timing.way, timing.memory_format) for timing in result.timings}


def everyone(*formats):
    return {(way, name) for way in (EAGER, PLAIN, FUSED) for name in formats}


def test_a_limit_adds_ways_that_say_so_and_leaves_the_others_exact(quick_study, tmp_path):
    model = accelerate(nn.Conv2d(256, 256, 1), error_limit=1e-2)
    result = quick_study(model, torch.randn(1, 256, 32, 32), error_limit=1e-3)
    loose = {way.replace(")", ", error_limit=0.001)") for way in (PLAIN, FUSED)}
    assert {timing.way for timing in result.timings} == {EAGER, PLAIN, FUSED, *loose}
    for timing in result.timings:
        assert timing.error <= (1e-3 if timing.way in loose else 1e-5)
    assert "error_limit=0.001 may multiply less precisely" in repr(result)
    assert "--error-limit 0.001" in (tmp_path / "convkit.log").read_text()


class Then(nn.Module):
    def __init__(self, finish, conv=None):
        super().__init__()
        self.conv, self.finish = conv or nn.Conv2d(2, 4, 3), finish

    def forward(self, x):
        return self.finish(self.conv(x), isinstance(self.conv, Served), x)


def test_the_report_holds_the_layers_and_the_whole_model(tmp_path, monkeypatch):
    command()
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONVKIT_CACHE", "cache")
    monkeypatch.setenv("PATH", str(tmp_path))  # without likwid, the ceilings take a second
    model = type("UNet", (nn.Sequential,), {})(nn.Conv2d(2, 4, 3))  # a built-in network's name
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        result = study(model, X, "my -study", rounds=6)
    finally:
        torch.set_num_threads(threads)

    folder = tmp_path / "my -study"
    assert result.report == folder / "index.html"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "my -study"]
    assert not list(folder.glob(".*"))
    assert (folder / "UNet.csv").read_text() == layers(model, X)
    saved = json.loads((folder / "results.json").read_text())
    assert saved["context"]["threads"] == 1
    assert {entry["description"] for entry in saved["benchmarks"]} == {"in=2,out=4,size=6,kernel=3"}
    assert len(saved["context"]["whole_model"]["timings"]) == 6
    page = result.report.read_text()
    assert "eager PyTorch takes 20.0 ms. After accelerate(model) it takes 20.0 ms" in page
    assert "unet-csv-forward-roofline" in page
    assert str(result.report) in repr(result)

    for name in ("UNet.csv", "results.json", "index.html"):
        ours = (folder / name).read_bytes()
        (folder / name).write_bytes(ours + b"\n")
        with (
            monkeypatch.context() as patch,
            pytest.raises(convkit.Error, match=f"{name} .*move it"),
        ):
            patch.delattr(_contest.Contest, "run")  # nothing may be timed first
            study(model, X, folder)
        (folder / name).write_bytes(ours)


@pytest.mark.parametrize("prepare", [lambda model: model, lambda model: accelerate(model, True)])
@pytest.mark.parametrize("better", ["contiguous", "channels_last"])
def test_speedups_are_over_eager_pytorch_in_its_better_format(quick_study, clock, better, prepare):
    def spend(y, accelerated, x):
        in_better = x.is_contiguous() == (better == "contiguous")
        clock.now += 0.08 if accelerated else 0.18 if in_better else 0.98
        return y

    first, second, *others = quick_study(prepare(Then(spend))).timings
    assert (first.way, first.memory_format) == (EAGER, better)
    assert (first.seconds.value, second.seconds.value) == pytest.approx((0.2, 1))
    assert [timing.speedup.value for timing in others] == pytest.approx([2] * 4)


@pytest.mark.parametrize("prepare", [lambda model: model, accelerate])
def test_the_model_the_example_and_the_random_numbers_stay_as_they_were(quick_study, prepare):
    model, x = prepare(Stateful()), torch.randn(2, 2, 6, 6)
    before = everything_about(model, x)
    result = quick_study(model, {"x": x})
    assert everything_about(model, x) == before
    assert (who(result), result.notes) == (everyone("contiguous", "channels_last"), [])


def test_every_call_gets_the_example_even_if_the_model_overwrites_it(quick_study):
    seen = set()
    quick_study(Then(lambda y, _, x: (seen.add(float(x.max())), x.add_(1), y)[2]))
    assert seen == {float(X.max())}


class OwnConv(nn.Conv2d):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: accelerate(OwnConv(2, 4, 3)),
        lambda: accelerate(parametrizations.weight_norm(nn.Conv2d(2, 4, 3))),
        lambda: convkit.torch.ConvTranspose2d(2, 4, 3),
        lambda: nn.LazyConv2d(4, 3),
        lambda: torch.compile(accelerate(nn.Conv2d(2, 4, 3)), backend="eager"),
    ],
    ids=["subclass", "parametrized", "our module", "lazy", "compiled"],
)
def test_before_is_all_pytorch_and_after_is_all_convkit(quick_study, make):
    result = quick_study(nn.Sequential(make()))
    assert (who(result), result.notes) == (everyone("contiguous", "channels_last"), [])


def test_formats_follow_the_rank(quick_study):
    assert who(quick_study(nn.Conv1d(2, 4, 3), torch.randn(1, 2, 5))) == everyone("contiguous")
    seen = set()
    model = Then(lambda y, _, x: seen.add(x.stride(1)) or y, nn.Conv3d(2, 4, 3))
    quick_study(model, torch.randn(1, 2, 3, 3, 3))
    assert seen == {27, 1}


def test_a_format_that_the_model_refuses_is_left_out_with_the_reason(quick_study):
    result = quick_study(Then(lambda y, _, x: x.view(-1)[:4] + y))
    assert who(result) == everyone("contiguous")
    assert re.match("Not timed.*eager PyTorch in channels_last format. view size", *result.notes)


@pytest.mark.parametrize("wrong", [lambda y: y * 1.001, lambda y: y * math.nan, lambda y: y[0]])
def test_a_wrong_output_gets_no_time(quick_study, wrong):
    result = quick_study(Then(lambda y, ours, _: {"big": 1e6 * y, "y": wrong(y) if ours else y}))
    assert {way for way, _ in who(result)} == {EAGER}
    assert ["output differs" in note for note in result.notes] == [True] * 4


@pytest.mark.parametrize(
    ("finish", "note"),
    [
        (lambda y, *_: functional.conv2d(y, torch.ones(1, 4, 1, 1)), "1 of 2 convolutions stay"),
        (lambda y, *_: convkit.torch.conv2d(y, torch.ones(1, 4, 1, 1)), "1 of 2 convolutions call"),
        (lambda y, *_: y * 0, "proves little"),
    ],
)
def test_what_limits_the_comparison_is_noted(quick_study, finish, note):
    (only,) = quick_study(Then(finish)).notes
    assert note in only


def test_noise_is_noted(quick_study, clock):
    def slow_down(y, *_):
        clock.now *= 1.1
        return y

    (only,) = quick_study(Then(slow_down), rounds=6).notes
    assert "noisy" in only


def test_errors_name_their_cause_and_write_nothing(quick_study, tmp_path):
    with pytest.raises(convkit.InvalidError, match="the model is on meta"):
        quick_study(nn.Conv2d(2, 4, 3, device="meta"))
    with pytest.raises(convkit.InvalidError, match="the example is on meta"):
        quick_study(nn.Conv2d(2, 4, 3), X.to("meta"))
    with pytest.raises(convkit.InvalidError, match="returns a NoneType"):
        quick_study(Then(lambda *_: None))
    with pytest.raises(convkit.InvalidError, match=r"rounds \(5\) must be from 6"):
        quick_study(nn.Conv2d(2, 4, 3), rounds=5)
    assert not (tmp_path / "out").exists()


def test_a_failure_of_the_command_is_passed_on_and_writes_nothing(quick_study, tmp_path):
    (tmp_path / "convkit").write_text("#!/bin/sh\n[ $1 != bench ] || { echo no room >&2; exit 2; }")
    with pytest.raises(convkit.Error, match="bench ended with status 2:\nno room"):
        quick_study(nn.Conv2d(2, 8, 3))
    assert not (tmp_path / "out").exists()


def test_measurements_outlive_a_report_that_fails(quick_study, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with (tmp_path / "convkit").open("a") as script:
        script.write('[ "$2" != results.json ] || { echo edited >&2; exit 2; }')
    with pytest.raises(convkit.Error, match="edited\nThe results are saved in") as failure:
        quick_study(nn.Conv2d(2, 4, 3))
    (saved,) = tmp_path.glob("convkit-*/results.json")
    assert str(failure.value).endswith(str(saved.parent))
    assert len(json.loads(saved.read_text())["context"]["whole_model"]["timings"]) == 6


def test_it_says_what_to_install(quick_study, monkeypatch):
    monkeypatch.delenv("CONVKIT_PYTHON")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="pip install matplotlib"):
        quick_study(nn.Conv2d(2, 4, 3))
    monkeypatch.setattr(_command, "_places", list)
    with pytest.raises(convkit.Error, match=r"Google Benchmark.*apt install.*libbenchmark-dev"):
        quick_study(nn.Conv2d(2, 4, 3))


@pytest.mark.parametrize("packages", [".", "lib/python3/site-packages"], ids=["target", "prefix"])
def test_the_wheels_own_command_is_found_without_the_path(tmp_path, monkeypatch, packages):
    program, record = tmp_path / "bin/convkit", tmp_path / packages / "convkit-1.dist-info/RECORD"
    for path, text in ((program, ""), (record, "../../../bin/convkit,,")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    monkeypatch.setattr(_command.library, "_name", str(tmp_path / packages / "convkit/library.so"))
    assert next(place for place in _command._places() if place.is_file()).samefile(program)


def test_contestants_take_turns_and_each_starts_a_round():
    order = []
    _turns.take_turns({name: lambda name=name: order.append(name) for name in "abc"}, rounds=3)
    assert "".join(order) == "aabbccbbccaaccaabb"


def test_a_budget_leaves_six_rounds():
    assert len(_turns.take_turns({"a": list}, rounds=12, budget=0)["a"]) == 6


def test_outputs_are_compared_wherever_they_are_and_whatever_they_hold():
    box = dataclasses.make_dataclass("Box", ["inside"])
    ours, theirs = torch.tensor([3.5, 4, -math.inf]), torch.tensor([3, 4, -math.inf])
    assert _timing.difference([box({"y": ours})], [box({"y": theirs})]) == pytest.approx(0.1)
    assert _timing.difference(torch.tensor([1, 2, 3, 9]), torch.tensor([1, 2, 3, 4])) == 0.25
    assert _timing.difference(torch.ones(3), theirs) == math.inf
