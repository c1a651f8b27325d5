"""Intervals, verdicts, cache modes, activities and warnings, as a run prints and saves them."""

import os

import pytest
from cli_driver import SMALL, medians, one_line

NETWORK = "name,count,in,out,size,kernel,pad\nfirst,2,8,16,12,3,1\nsecond,1,16,8,6,3,1\n"


def rounds_of(results, median):
    return [
        entry["real_time"]
        for entry in results["benchmarks"]
        if entry["run_name"] == median["run_name"] and entry["run_type"] == "iteration"
    ]


def warned(results):
    return {warning["kind"] for warning in results["context"]["warnings"]}


# On the made-up clock all take the same time, but for the plugin.
@pytest.mark.parametrize(
    ("contestants", "outright"), [("im2col,blocked,my-conv", False), ("blocked,my-conv", True)]
)
def test_intervals_and_verdicts_follow_from_the_saved_rounds(
    convkit, made_up_clock, preload, contestants, outright
):
    words = ["--plugin", preload("sleepy_plugin"), "--strategy", contestants, "--min-time", "0"]
    convkit("bench", SMALL, *words, "--json", "a.json")
    results = convkit.load("a.json")
    ranked = sorted(medians(results), key=lambda entry: entry["real_time"])
    for entry in ranked:
        times = sorted(rounds_of(results, entry))
        assert len(times) == 12
        assert (entry["real_time_low"], entry["real_time_high"]) == (times[2], times[-3])
        assert entry["confidence"] == pytest.approx(1 - 2 * (1 + 12 + 66) / 2**12)

    def is_beaten(entry):
        pairs = zip(rounds_of(results, entry), rounds_of(results, ranked[0]), strict=True)
        third_least = sorted(theirs / best for theirs, best in pairs)[2]
        lead = min(third_least, entry["real_time"] / ranked[0]["real_time"])
        return lead > 1.03

    tied = [entry["strategy"] for entry in ranked if not is_beaten(entry)]
    (verdict,) = results["context"]["verdicts"]
    assert verdict["fastest"] == ranked[0]["strategy"]
    assert verdict["outright"] == (len(tied) == 1) == outright
    assert verdict["tied"] == ([] if verdict["outright"] else tied)
    leading = "winner" if verdict["outright"] else "tied"
    for entry in ranked:
        assert entry["standing"] == (leading if entry["strategy"] in tied else "slower")


@pytest.mark.parametrize(
    ("options", "mode", "words"),
    [
        ([], "network", "network order"),
        (["--cache", "warm"], "warm", "warm caches"),
        (["--cache", "cold"], "cold", "cold caches"),
    ],
)
def test_a_run_says_how_its_caches_were(convkit, options, mode, words):
    source = convkit.write("net.csv", NETWORK)
    done, results = convkit.timed("bench", source, "--strategy", "blocked", *options)
    assert words in one_line(done.stdout)
    assert {entry["cache_mode"] for entry in [results["context"], *medians(results)]} == {mode}


def test_a_single_layer_is_no_network(convkit):
    done, results = convkit.timed("bench", SMALL, "--strategy", "blocked", "--cache", "network")
    assert "its caches are warm" in done.stderr
    assert results["context"]["cache_mode"] == "warm"


@pytest.mark.parametrize("name", ["forward", "backward-data", "backward-weights", "train"])
def test_activities_add_up_and_belong_to_the_strategy(convkit, name):
    _, results = convkit.timed("bench", SMALL, "--pass", name)
    activities = {}
    for entry in medians(results):
        if entry["strategy"] == "onednn":
            assert "phase_seconds" not in entry
            continue
        own = activities[entry["strategy"]] = entry["phase_seconds"]
        assert sum(own.values()) == pytest.approx(entry["real_time"] * 1e-9)
        assert min(own.values()) >= 0
        assert own["products"] > 0
        if entry["strategy"] != "default":
            assert (own["transforms"] > 0) == entry["strategy"].startswith("winograd")
    assert activities["im2col"]["packing"] > 0
    assert (activities["blocked"]["weight_packing"] > 0) == (name == "train")


@pytest.mark.parametrize("name", ["forward", "backward-data", "backward-weights", "train"])
def test_our_fastest_has_its_time_divided_from_the_roof_on_and_no_peer_has(convkit, name):
    done, results = convkit.timed("bench", SMALL, "--pass", name)
    entries = sorted(medians(results), key=lambda entry: entry["real_time"])
    assert not any("breakdown" in entry for entry in entries if entry["is_peer"])
    ours = next(entry for entry in entries if not entry["is_peer"] and not entry["estimated"])
    parts, seconds = dict(ours["breakdown"]), ours["real_time"] * 1e-9
    assert sum(parts.values()) == pytest.approx(seconds) and min(parts.values()) >= 0
    assert parts.pop("roof") == pytest.approx(min(seconds, ours["roof_seconds"]))
    (verdict,) = results["context"]["verdicts"]
    del parts["drift"]
    assert verdict["examined"] == ours["strategy"]
    assert parts[verdict["largest_part"]] == max(parts.values())
    assert verdict["diagnosis"] in " ".join(done.stdout.split())


def test_more_threads_than_cpus_are_warned_of(convkit):
    one_cpu = {min(os.sched_getaffinity(0))}
    words = ["bench", SMALL, "--strategy", "blocked", "--threads", "2"]
    done, results = convkit.timed(*words, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert "warning: 2 threads must share 1 CPU" in done.stderr
    assert "threads" in warned(results)
    assert "Mind the" in done.stdout


@pytest.mark.parametrize("load", [{}, {"MADE_UP_LOAD": 1}], ids=["idle", "busy"])
def test_other_load_is_warned_of(convkit, made_up_clock, preload, load):
    words = ["bench", SMALL, "--plugin", preload("sleepy_plugin"), "--strategy", "my-conv"]
    convkit.timed(*words)  # caches the ceilings, which all tests share
    done, results = convkit.timed(*words, env=load)
    assert ("warning: other work took" in done.stderr) == bool(load)
    assert ("load" in warned(results)) == bool(load)
