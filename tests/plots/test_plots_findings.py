"""The sentences and sums of a report claim no more than the results show."""

import pytest
from drawing import study_of
from made_up import document, entries, two_layers

from convkit_plots import findings, units


def test_a_lead_is_explained_by_flops_and_rate(tmp_path):
    first, _ = study_of(tmp_path, two_layers()).layers
    assert findings.explanation(first) == (
        "winograd-f4 has 2.20× the speed of blocked: it executes 0.25× the FLOPs at 0.55× the rate."
        " It has 2.40× the speed of onednn: it executes 0.25× the FLOPs at 0.60× the rate."
        " Bound by compute, at 50% of the FMA peak."
    )


def test_a_lead_within_the_noise_gets_no_explanation(tmp_path):
    content = document(entries("a", "blocked", 20), entries("a", "im2col", 20.2))
    explanation = findings.explanation(study_of(tmp_path, content).layers[0])
    assert "within the noise" in explanation
    assert "FLOPs" not in explanation


def test_a_large_difference_in_traffic_is_part_of_the_explanation(tmp_path):
    content = document(entries("a", "blocked", 20), entries("a", "im2col", 30, traffic_bytes=8e7))
    explanation = findings.explanation(study_of(tmp_path, content).layers[0])
    assert "the same FLOPs at 1.50× the rate, and moves 0.25× the bytes." in explanation


def test_a_noisy_run_is_called_so(tmp_path):
    steady = entries("a", "blocked", 20)
    assert findings.cautions(study_of(tmp_path, document(steady)).run) == []
    noisy = [steady[0] | {"real_time": time} for time in (10e6, 20e6, 30e6)]
    (caution,) = findings.cautions(study_of(tmp_path, document(noisy)).run)
    assert "noisy: half its times vary by ±25%" in caution


def test_a_loss_to_a_peer_is_stated(tmp_path):
    content = document(entries("a", "blocked", 40, is_default=True), entries("a", "onednn", 20))
    study = study_of(tmp_path, content)
    assert findings.verdict(study).endswith("at 0.50× the speed of onednn")
    assert findings.wins(study) == "onednn is fastest"


@pytest.mark.parametrize(
    ("strategy", "left"),
    [("onednn", [findings.DEFAULT, findings.BEST]), ("blocked", ["onednn", findings.BEST])],
)
def test_a_total_that_lacks_a_layer_is_left_out(tmp_path, strategy, left):
    content = two_layers()
    content["benchmarks"] = [
        entry
        for entry in content["benchmarks"]
        if (entry["layer"], entry["strategy"]) != ("second", strategy)
    ] + entries("second", strategy, None)
    assert [total.name for total in findings.totals(study_of(tmp_path, content))] == left


def test_a_total_with_an_estimate_in_it_is_an_estimate(tmp_path):
    content = document(
        entries("a", "naive", 100, estimated=True, is_default=True), entries("a", "onednn", 20)
    )
    assert "≈100 ms, at ≈0.20×" in findings.verdict(study_of(tmp_path, content))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (units.duration(0.0009999), "1.00 ms"),
        (units.duration(45.67e-6), "45.7 µs"),
        (units.duration(99.97e-3), "100 ms"),
        (units.duration(1234.0), "1,234 s"),
        (units.size(1536), "1.50 KiB"),
        (units.error(9.99e-7), "1e-6"),
        (units.share(0.004), "0.4%"),
        (units.listed(list("abcdef")), "a, b, c and 3 more"),
    ],
)
def test_numbers_round_to_three_digits_and_a_unit(text, expected):
    assert text == expected
