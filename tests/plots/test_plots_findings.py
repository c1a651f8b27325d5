"""The sentences and sums of a report claim no more than the results show."""

import pytest
from drawing import study_of
from made_up import document, entries, network, swept, two_layers

from convkit_plots import attention, cautions, findings, totals, units


def test_totals_and_their_intervals_follow_from_those_of_the_layers(tmp_path):
    study = study_of(tmp_path, network())
    # The default's low end is (20*1.9 + 30*1.8 + 9*0.3 + 1*0.9) / 60 = 1.59.
    assert findings.claims(study, study.layers) == [
        "convkit's default takes 60.0 ms (54.0–72.0), at 1.73× (1.59–1.98) the speed of onednn",
        "convkit's best per layer takes 55.0 ms (49.5–66.0), at 1.89× (1.74–2.15) "
        "the speed of onednn",
        "mine takes 150 ms (135–180), at 0.69× (0.60–0.79) the speed of onednn",
    ]


def test_a_tie_is_nobodys_win(tmp_path):
    assert findings.wins(study_of(tmp_path, network())) == (
        "mine wins on 1 of 4 layers, winograd-f4 on 1 and onednn on 1; on 1 there is a tie"
    )
    content = document(entries("a", "blocked", 20, is_default=True), entries("a", "onednn", 20.2))
    assert findings.verdict(study_of(tmp_path, content)).endswith("the speed of onednn (a tie)")


def test_a_mix_of_strategies_is_not_confused_with_the_default_as_a_whole(tmp_path):
    content = document(entries("a", "default", 10, is_default=True), entries("a", "onednn", 20))
    assert findings.wins(study_of(tmp_path, content)) == "the default's mix of strategies wins"


def test_the_defaults_wins_ties_and_losses_are_counted_apart(tmp_path):
    study = study_of(tmp_path, network())
    assert findings.default_record(study) == (
        "convkit's default wins on 1 of 4 layers, ties for first on 1 and is beaten on 2"
    )


def test_a_contestant_without_a_rival_wins_nothing(tmp_path):
    content = document(*(entries(name, "blocked", 20, is_default=True) for name in "ab"))
    study = study_of(tmp_path, content)
    assert (findings.default_record(study), findings.wins(study)) == ("", "only blocked was timed")


def test_a_sentence_from_the_terminal_gets_the_pages_signs():
    sentence = "a (5 us) is 2.00x as fast as 3x3 users"
    assert units.typeset(sentence) == "a (5 µs) is 2.00× as fast as 3x3 users"


def test_attention_goes_to_wrong_results_then_to_the_most_time_at_stake(tmp_path):
    content = network()  # 18, 16, 8 and 0.6 of the 60 ms lie beyond the roofs
    body, stem, head = attention.picks(study_of(tmp_path, content))
    assert [pick.layer.name for pick in (body, stem, head)] == ["body", "stem", "head"]
    assert head.reason.endswith(
        "onednn would save 6.00 ms: 67% of this layer's time, and 10% of the total."
    )
    assert body.reason == (
        "With winograd-f4 it takes 30.0 ms in 2 uses, 50% of all layers' time. Reaching its roof "
        "would save 18.0 ms: 60% of this layer's time, and 30% of the total."
    )
    content["benchmarks"] += entries("tail", "im2col", None)
    first, *_ = attention.picks(study_of(tmp_path, content))
    assert first.reason.startswith("im2col is wrong here: error 0.5.")


def test_neither_a_large_layer_at_its_roof_nor_a_small_one_far_from_it_gets_attention(tmp_path):
    content = document(
        entries("large", "blocked", 10.1, is_default=True),
        entries("small", "blocked", 0.2, is_default=True, executed_flops=1e6),
        entries("small", "onednn", 0.1, executed_flops=1e6),
    )
    assert attention.picks(study_of(tmp_path, content)) == []


@pytest.mark.parametrize(
    ("winograd", "story"),
    [
        ([30, 30, 10, 10], "winograd-f4 overtakes blocked between in=2 and 3"),
        ([30, 19.5, 30, 19.5], "blocked is unbeaten at every value of in"),
        ([20.5, 19.5, 20.5, 20.5], "blocked and winograd-f4 tie at every value of in"),
        (
            [30, 10, 10, 30],
            "winograd-f4 overtakes blocked between in=1 and 2; "
            "blocked overtakes winograd-f4 between in=3 and 4",
        ),
    ],
)
def test_a_sweeps_verdict_says_who_leads_where(tmp_path, winograd, story):
    times = {i: {"blocked": 20, "winograd-f4": ms} for i, ms in enumerate(winograd, 1)}
    assert findings.verdict(study_of(tmp_path, swept("in", times))) == story


def test_intervals_from_few_repetitions_are_named_for_their_confidence(tmp_path):
    content = document(entries("a", "blocked", 1, {"confidence": 0.75}))
    assert cautions.interval_name(study_of(tmp_path, content)) == "75% confidence interval"


def test_a_noisy_run_is_called_so(tmp_path):
    assert cautions.cautions(study_of(tmp_path, document(entries("a", "blocked", 20))).run) == []
    noisy = document(entries("a", "blocked", 20, factors=(0.5, 1, 1.5)))
    (caution,) = cautions.cautions(study_of(tmp_path, noisy).run)
    assert "noisy: half its times are uncertain by ±50% or more" in caution


def test_a_warning_is_a_caution_and_a_mere_notice_is_not(tmp_path):
    warnings = [{"kind": "battery", "message": "on battery"}]
    run = study_of(tmp_path, network(notices=["no likwid", "on battery"], warnings=warnings)).run
    assert "on battery" in cautions.cautions(run)
    assert "no likwid" not in cautions.cautions(run)
    assert cautions.notes(run) == ["no likwid"]


def test_a_loss_to_a_peer_is_stated(tmp_path):
    content = document(entries("a", "blocked", 40, is_default=True), entries("a", "onednn", 20))
    study = study_of(tmp_path, content)
    assert findings.verdict(study).endswith("at 0.50× (0.48–0.52) the speed of onednn")
    assert findings.wins(study) == "onednn wins"


@pytest.mark.parametrize(
    ("strategy", "left"),
    [("onednn", [totals.DEFAULT, totals.BEST]), ("blocked", ["onednn", totals.BEST])],
)
def test_a_total_that_lacks_a_layer_is_left_out(tmp_path, strategy, left):
    content = two_layers()
    content["benchmarks"] = [
        entry
        for entry in content["benchmarks"]
        if (entry["layer"], entry["strategy"]) != ("second", strategy)
    ] + entries("second", strategy, None)
    assert [total.name for total in totals.totals(study_of(tmp_path, content).layers)] == left


def test_a_total_with_an_estimate_in_it_is_an_estimate(tmp_path):
    content = document(
        entries("a", "naive", 100, estimated=True, is_default=True), entries("a", "onednn", 20)
    )
    assert "≈100 ms (98.0–102), at ≈0.20×" in findings.verdict(study_of(tmp_path, content))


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
