"""Labels never overlap or leave the sheet, at a desk or on a phone."""

import random

import pytest
from drawing import collisions, sheets, study_of, words
from made_up import ROOT, document, entries, gemm, network, swept

from convkit_plots.reader import read_run
from convkit_plots.sheet import NARROW, WIDE
from convkit_plots.style import LOOKS

SAMPLES = sorted((ROOT / "tests/samples").glob("*.json"))
STRATEGIES = [name for name in LOOKS if name not in ("convkit", "openblas")]
widths = pytest.mark.parametrize("width", [WIDE, NARROW])


def scattered(count, name="block{}.conv", strategies=STRATEGIES):
    """Layers whose figures span many orders of magnitude."""
    chance = random.Random(count)
    contestants = []
    for i in range(count):
        scale = 10 ** chance.uniform(-4, 3)
        for strategy in strategies:
            slow = strategy == "naive"
            contestants.append(
                entries(
                    name.format(i),
                    strategy,
                    scale * chance.uniform(11, 60) * (100 if slow else 1),
                    estimated=slow,
                    count=chance.choice([1, 2, 12]),
                    is_default=strategy == "blocked",
                    direct_flops=scale * 1e9,
                    executed_flops=scale * 1e9 * chance.uniform(0.25, 1),
                    intensity=10 ** chance.uniform(-0.5, 3),
                    rel_error=chance.choice([0, 10 ** chance.uniform(-8, -5)]),
                    workspace_bytes=chance.choice([0, int(10 ** chance.uniform(2, 9))]),
                )
            )
    return document(*contestants)


def assert_tidy(study, width):
    drawn = list(sheets(study, width))
    assert drawn
    assert [(name, found) for name, sheet in drawn if (found := collisions(sheet))] == []
    return drawn


@widths
@pytest.mark.parametrize("count", [1, 4])
def test_a_few_layers(tmp_path, count, width):
    assert_tidy(study_of(tmp_path, scattered(count)), width)


def test_of_a_hundred_layers_the_heaviest_are_drawn_and_the_figure_says_so(tmp_path):
    study = study_of(tmp_path, scattered(100, strategies=["naive", "blocked"]))
    drawn = dict(assert_tidy(study, WIDE))
    by_time = sorted(study.layers, key=lambda layer: -layer.count * layer.default.seconds)
    for name, count in (("roofline", 4), ("overview", 10)):
        assert f"the {count} of 100 layers that take longest" in words(drawn[name])
        assert {spot.layer.name for spot in drawn[name].spots()} == {
            x.name for x in by_time[:count]
        }


@widths
def test_breakdowns_ties_and_plugins(tmp_path, width):
    names = ("stem", "W" * 200, "head", "tail")
    assert "breakdown" in dict(assert_tidy(study_of(tmp_path, network(names)), width))


@widths
def test_sweeps_with_many_values_and_crossings(tmp_path, width):
    times = {1000 * i: {"blocked": 20, "im2col": 15 + 10 * (i // 5 % 2)} for i in range(1, 31)}
    study = study_of(tmp_path, swept("in", times, layers=("a", "b" * 200)))
    assert [collisions(sheet) for _, sheet in sheets(study, width, only="sweep")] == [[]]


@widths
def test_long_names(tmp_path, width):
    strategies = ["naive", "blocked", "a-plugin-with-" + "W" * 80]
    content = scattered(3, "/model/encoder/" + "WIDE" * 60 + "/Conv_{}", strategies)
    content["context"]["machine"]["cpu"] = "A processor with a long name " * 8
    drawn = assert_tidy(study_of(tmp_path, content), width)
    assert "nv_2" in words(dict(drawn)["time"]), "the ends of names tell them apart"


@pytest.mark.parametrize("figure", ["overview", "layers"])
def test_on_a_phone_names_keep_the_middle_that_tells_them_apart(tmp_path, figure):
    content = scattered(3, "/model/encoder/block.{}/attention/output/Conv", ["blocked"])
    ((_, sheet),) = sheets(study_of(tmp_path, content), NARROW, only=figure)
    assert all(f"…{i}…" in words(sheet) for i in range(3))


@widths
def test_gemm_sizes_close_together_and_far_apart(tmp_path, width):
    sizes = [(n, n, n) for n in (1, 2, 3, 63, 64, 65, 16384)]
    assert_tidy(study_of(tmp_path, gemm(*sizes, (1, 1000, 512), (100352, 64, 147))), width)


@widths
@pytest.mark.parametrize("sample", SAMPLES, ids=[path.stem for path in SAMPLES])
def test_real_results(sample, width):
    for study in read_run(sample).studies:
        assert_tidy(study, width)
