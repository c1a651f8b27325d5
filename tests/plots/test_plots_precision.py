"""Under a limit on error, each claim and figure states its precisions, and each has its roof."""

import pytest
from drawing import collisions, sheets, study_of, words
from made_up import PEAK, document, entries, gemm

from convkit_plots import attention, findings, opening, style
from convkit_plots.sheet import NARROW, WIDE, dot

INT16 = {"arithmetic": "int16", "rel_error": 2e-4, "error_bound": 1e-3, "roof_seconds": 0.005}
BF16 = {"arithmetic": "bf16", "rel_error": 3e-3, "error_bound": 3e-2, "is_peer": True}


def with_limit(content, bf16_peak=3 * PEAK):
    peaks = {"int16": 2 * PEAK, "bf16": bf16_peak}
    content["context"]["ceilings"]["other_peak_flops_per_second"] = peaks
    content["context"] |= {"format_version": 2, "error_limit": 1e-3}
    return content


def network(**bf16):
    """The default takes 12 + 20 ms, and 6 + 20 under the limit; onednn 39, and in bf16 13."""
    bf16 = BF16 | {"roof_seconds": 0.01 / 3} | bf16
    return document(
        entries("first", "blocked", 12, is_default=True),
        entries("first", "blocked:int16", 6, is_limited_default=True, **INT16),
        entries("first", "onednn", 14),
        entries("first", "onednn:bf16", 7, **bf16),
        entries("second", "depthwise", 20, is_default=True, is_limited_default=True),
        entries("second", "onednn", 25),
        entries("second", "onednn:bf16", 6, **bf16),
    )


def test_the_verdict_gives_each_total_its_precision_and_worst_error(tmp_path):
    study = study_of(tmp_path, with_limit(network()))
    limited, plain = findings.claims(study, study.layers)
    assert limited.startswith("convkit's default under the limit [int16, error 2e-4] takes 26.0 ms")
    assert plain.startswith("convkit's default [fp32, error 2e-7] takes 32.0 ms")
    first, second = limited.split(" and ")
    assert "1.50×" in first and first.endswith("onednn [fp32, error 2e-7]")
    assert "0.50×" in second and second.endswith("onednn:bf16 [bf16, error 3e-3]")
    assert findings.wins(study).endswith("(all precisions compete)")
    loss = "loses here, and onednn:bf16 [bf16, error 3e-3] would save"
    assert loss in attention.picks(study)[0].reason
    assert "converting them is not timed" in opening.verdicts({"net": study})


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_every_figure_says_that_precisions_differ(tmp_path, width):
    drawn = dict(sheets(study_of(tmp_path, with_limit(network())), width))
    assert {"total", "time", "roofline", "error"} <= set(drawn)
    for sheet in drawn.values():
        assert "errors are 2e-7 in fp32, 2e-4 in int16 and 3e-3 in bf16" in words(sheet)
        assert collisions(sheet) == []
    assert "26.0 ms (25.5–26.5) [int16, error 2e-4]" in words(drawn["total"])


def flat_roofs(sheet):
    lines = [
        line.get_xydata() for line in sheet.figure.axes[0].lines if line.get_marker() == "None"
    ]
    return sorted(a[1] for a, b in lines if a[1] == b[1])


def test_each_arithmetic_has_a_roof_of_its_own(tmp_path):
    ((_, sheet),) = sheets(study_of(tmp_path, with_limit(network())), only="roofline")
    assert flat_roofs(sheet) == [100, 200, 300]
    assert "at 83% of the int16 peak" in words(sheet)


def test_an_unknown_roof_is_said_and_not_drawn(tmp_path):
    content = with_limit(network(bound="unknown", roof_seconds=0), bf16_peak=0)
    drawn = dict(sheets(study_of(tmp_path, content)))
    assert flat_roofs(drawn["roofline"]) == [100, 200]
    assert "The roof of onednn:bf16 is unknown" in words(drawn["roofline"])
    assert not [spot for spot in drawn["roofline"].spots() if "bf16" in spot.text]


def test_gemm_is_held_against_its_own_peak_and_the_peers_of_each_precision(tmp_path):
    content = gemm((100, 100, 100))  # convkit runs at 80 GFLOP/s, and openblas at 64
    place = {key: content["benchmarks"][0][key] for key in ("source", "shape", "direct_flops")}
    content["benchmarks"] += [
        *entries(
            "100x100x100", "convkit:limited", 2 / 160, is_limited_default=True, **place, **INT16
        ),
        *entries("100x100x100", "onednn:bf16", 2 / 200, **place, **BF16),
    ]
    for entry in content["benchmarks"]:
        entry.pop("speedups", None)
    limited, plain = findings.gemm_claims(study_of(tmp_path, with_limit(content)))
    assert limited == (
        "convkit:limited [int16, error 2e-4] reaches 160 GFLOP/s, 80% of the int16 peak, and runs "
        "at 2.50× the speed of openblas [fp32, error 2e-7] and 0.80× the speed of onednn:bf16 "
        "[bf16, error 3e-3]"
    )
    assert plain.startswith("convkit [fp32, error 2e-7] reaches 80.0 GFLOP/s, 80% of the FMA peak")


def test_a_strategy_keeps_its_colour_in_another_arithmetic_and_can_still_be_told_apart():
    names = ["blocked", "blocked:int16", "blocked:paired"]
    assert len({style.look(name) for name in names}) == 1
    assert len({dot(name).get("fillstyle") for name in names}) == 3
    assert len({style.bar(name).get("hatch") for name in names}) == 3
