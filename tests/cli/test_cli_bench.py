"""The table and the result file. No test here depends on how fast anything is."""

import json
import math
import os
import re
import signal
import statistics

import pytest
from cli_driver import QUICK, ROOT, SMALL, TIMEOUT, medians, one_line
from pseudo_terminal import shown_by

NETWORK = "name,count,in,out,size,kernel,pad\na/b,3,8,16,12,3,1\nwide,1,16,8,6,5,0\n"
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
TIME = r"~?([\d.]+) ([num]?s)\b"


def nanoseconds(text):
    number, unit = re.search(TIME, text).groups()
    return float(number) * UNITS[unit]


@pytest.fixture
def network(convkit, made_up_clock):
    return convkit.timed("bench", convkit.write("net.csv", NETWORK), "--show", "all")


def test_every_repetition_is_kept_with_its_aggregates(network):
    _, results = network
    entries = [entry for entry in results["benchmarks"] if entry["run_name"] == "a_b/forward/naive"]
    times = [entry["real_time"] for entry in entries[:3]]
    assert [entry["repetition_index"] for entry in entries[:3]] == [0, 1, 2]
    assert min(times) > 0
    summaries = {"mean": statistics.mean, "median": statistics.median, "stddev": statistics.stdev}
    for entry, (name, summary) in zip(entries[3:], summaries.items(), strict=True):
        assert entry["name"] == f"a_b/forward/naive_{name}"
        assert entry["real_time"] == pytest.approx(summary(times))


def test_entries_describe_themselves(network):
    _, results = network
    entry = medians(results)[0]
    assert entry["description"] == "in=8,out=16,size=12,kernel=3,pad=1"
    assert (entry["source"], entry["layer"], entry["count"]) == ("net.csv", "a/b", 3)
    assert (entry["pass"], entry["threads"], entry["cache_mode"]) == ("forward", 1, "network")
    assert entry["shape"]["output"] == [12, 12]
    assert entry["direct_flops"] == 2 * 8 * 16 * 12 * 12 * 9
    assert entry["isa"] == results["context"]["isa"]


def test_figures_follow_from_the_time_and_the_ceilings(network):
    _, results = network
    ceilings = results["context"]["ceilings"]
    levels = {level["name"]: level["bytes_per_second"] for level in ceilings["levels"]}
    for entry in medians(results):
        seconds = entry["real_time"] * 1e-9
        wasted = entry["idle_flops"] + entry["transform_flops"]
        assert entry["roof_flops"] == pytest.approx(entry["executed_flops"] - wasted)
        at_peak = entry["roof_flops"] / ceilings["peak_flops_per_second"]
        at_bandwidth = entry["roof_bytes"] / levels[entry["roof_level"]]
        assert entry["roof_seconds"] >= max(at_peak, at_bandwidth) * (1 - 1e-9)
        assert entry["roof_fraction"] == pytest.approx(entry["roof_seconds"] / seconds)
        for flops in ["direct_flops", "executed_flops"]:
            assert entry[f"{flops}_per_second"] == pytest.approx(entry[flops] / seconds)
        assert entry["intensity"] == pytest.approx(entry["executed_flops"] / entry["roof_bytes"])
        assert 0 < entry["rel_error"] <= entry["error_bound"]
        assert entry["error_bound"] == (1e-5 if entry["is_default"] else 1e-4)


def test_the_table_shows_what_the_file_holds(network):
    done, results = network
    blocks = done.stdout.split("\n\n")
    for layer, block in zip(["a/b", "wide"], blocks[1:3], strict=True):
        entries = [entry for entry in medians(results) if entry["layer"] == layer]
        fastest = min(entries, key=lambda entry: entry["real_time"])
        assert f"bound by {fastest['bound']}" in block
        assert sum(entry["is_default"] for entry in entries) == 1
        for entry in entries:
            (line,) = re.findall(rf"^  {entry['strategy']} .*", block, re.MULTILINE)
            assert nanoseconds(line) == pytest.approx(entry["real_time"], rel=0.01)
            assert f" {100 * entry['roof_fraction']:.0f}% " in line
            rate = float(re.search(r" ([\d.]+) +\d+% ", line)[1])
            last_digit = 0.001 if rate < 1 else 0.1
            assert rate == pytest.approx(entry["direct_flops"] / entry["real_time"], abs=last_digit)
            assert ("fastest" in line) == (entry is fastest)
            assert ("default" in line) == entry["is_default"]
    assert "Network order: the rest of its network runs" in one_line(done.stdout)
    assert "Packing the weights is not timed" in one_line(done.stdout)


def test_the_totals_count_repeated_layers(network):
    done, results = network
    title, *lines = done.stdout.split("\n\n")[-3].splitlines()
    assert title == "Total convolution time of net.csv (4 layers):"
    teams = {
        "onednn": lambda entry: entry["strategy"] == "onednn",
        "im2col-openblas": lambda entry: entry["strategy"] == "im2col-openblas",
        "convkit default": lambda entry: entry["is_default"],
        "convkit best per layer": lambda entry: not entry["is_peer"],
    }
    expected = {}
    for team, plays in teams.items():
        if entries := list(filter(plays, medians(results))):
            expected[team] = sum(
                count * min(entry["real_time"] for entry in entries if entry["layer"] == layer)
                for layer, count in [("a/b", 3), ("wide", 1)]
            )
    shown = {line[:25].strip(): nanoseconds(line[25:]) for line in lines}
    assert shown == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["bench", SMALL, "--strategy", "default,im2col-openblas"], 3),  # total, winner, default
        (["gemm", "8", "--strategy", "convkit,openblas"], 2),  # winner, mean
    ],
)
@pytest.mark.usefixtures("made_up_clock")
def test_every_speedup_is_the_peers_time_over_ours(convkit, need, preload, words, printed):
    need("im2col-openblas")
    done, results = convkit.timed(*words, env={"LD_PRELOAD": preload("sleepy_blas")})
    ours, peer = sorted(medians(results), key=lambda entry: entry["is_peer"])
    expected = peer["real_time"] / ours["real_time"]
    assert expected > 100
    totals = [row for row in results["context"]["totals"] if row["team"] != peer["strategy"]]
    saved = [row["speedups"][peer["strategy"]]["ratio"] for row in [ours, *totals]]
    assert saved == pytest.approx([expected] * 3)
    shown = re.findall(r"([\d.]+)x [\w -]+'s speed", one_line(done.stdout))
    assert len(shown) >= printed
    assert list(map(float, shown)) == pytest.approx([expected] * len(shown), abs=0.01)


def test_refusals_are_recorded(network):
    _, results = network
    declined = {(row["layer"], row["strategy"]): row for row in results["context"]["declined"]}
    assert "5x5" in declined["wide", "winograd-f4"]["reason"]


def test_the_format_is_documented_and_keeps_the_fields_of_the_sample(network):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    _, results = network
    sample = json.loads((ROOT / "tests/samples/forward.json").read_text())
    assert results["context"]["format_version"] == sample["context"]["format_version"] == 1
    assert keys(sample["benchmarks"]) <= keys(results["benchmarks"])
    assert set(sample["context"]) <= set(results["context"])
    googles = {"per_family_instance_index", "repetitions", "repetition_index", "aggregate_unit"}
    googles |= {"type", "level", "size", "num_sharing"}
    manual = (ROOT / "docs/formats.md").read_text()
    assert [key for key in keys(results) - googles if f"`{key}`" not in manual] == []


def test_the_table_fits_100_columns(convkit, made_up_clock):
    name = "stage." * 40
    layer = f"name={name},in=4,out=4,size=9x10x11,kernel=3,stride=1x2x1,pad_before=2,dilation=2"
    for shown in ("all", "2"):
        done, _ = convkit.timed("bench", layer, SMALL, "--pass", "train", "--show", shown)
        table = done.stdout.split("Recommendation")[0]  # whose lines of code are not wrapped
        assert max(map(len, table.splitlines())) <= 100


@pytest.mark.parametrize("name", ["backward-data", "backward-weights", "train"])
def test_other_passes(convkit, name):
    done, results = convkit.timed("bench", SMALL, "--pass", name, "--batch", "2", "--threads", "2")
    passes = 3 if name == "train" else 1
    for entry in medians(results):
        assert entry["run_name"].endswith(f",batch=2/{name}/{entry['strategy']}")
        assert entry["direct_flops"] == passes * 2 * 2 * 8 * 16 * 12 * 12 * 9
        assert entry["threads"] == 2
    assert sum(entry["is_default"] for entry in medians(results)) == 1
    assert results["context"]["packing_timed"] == (name == "train")
    assert ("packing the weights is timed" in one_line(done.stdout)) == (name == "train")


def test_strategies_can_be_chosen(convkit):
    _, results = convkit.timed("bench", SMALL, "--strategy", "im2col, naive")
    assert [entry["strategy"] for entry in medians(results)] == ["naive", "im2col"]
    _, results = convkit.timed("bench", SMALL, "--strategy", "default")
    assert [entry["is_default"] for entry in medians(results)] == [True]


def test_a_very_slow_contestant_is_marked_as_an_estimate(convkit, made_up_clock, preload):
    layer = "in=128,out=128,size=64,kernel=3,pad=same"
    words = ["--plugin", preload("sleepy_plugin"), "--strategy", "my-conv"]
    done, results = convkit.timed("bench", layer, *words)
    (entry,) = medians(results)
    assert entry["estimated"]
    assert 0 < entry["work_fraction"] < 0.1
    assert entry["real_time"] * entry["work_fraction"] == pytest.approx(1e9, rel=0.01)
    assert re.search(r"my-conv +~.* estimate\n", done.stdout)


def test_a_tiny_layer_is_bound_by_overhead(convkit, made_up_clock):
    done, _ = convkit.timed("bench", "in=1,out=1,size=1,kernel=1")
    assert "bound by overhead" in done.stdout


def test_gemm_takes_shapes_and_files(convkit, made_up_clock):
    name = convkit.write("shapes.csv", "name;m;n;k;trans_a;trans_b\nmine;3;5;7;1;0\n")
    done, results = convkit.timed("gemm", "16", "9x20x31:nt", name)
    ours = [entry for entry in medians(results) if entry["strategy"] == "convkit"]
    assert [entry["description"] for entry in ours] == ["16x16x16", "9x20x31:nt", "3x5x7:tn"]
    assert [entry["direct_flops"] for entry in ours] == [2 * 16**3, 2 * 9 * 20 * 31, 2 * 3 * 5 * 7]
    assert ours[0]["run_name"] == "16x16x16/gemm/convkit"
    assert "naive" in {entry["strategy"] for entry in medians(results)}
    if peers := [entry for entry in medians(results) if entry["is_peer"]]:
        speeds = [
            min(peer["real_time"] for peer in peers if peer["layer"] == entry["layer"])
            / entry["real_time"]
            for entry in ours
        ]
        shown = float(re.search(r"runs at ([\d.]+)x", done.stdout)[1])
        assert shown == pytest.approx(math.prod(speeds) ** (1 / 3), abs=0.006)


def test_gemm_without_shapes_runs_a_ladder(convkit):
    _, results = convkit.timed("gemm", "--strategy", "convkit")
    assert [entry["shape"]["m"] for entry in medians(results)] == [16 << i for i in range(8)]


def test_peers_are_named_and_old_ones_marked(convkit):
    done, results = convkit.timed("bench", SMALL)
    for peer, current in zip(results["context"]["peers"], [(3, 7), (0, 3, 30)], strict=True):
        if not peer["available"]:
            assert f"{peer['name']} not installed" in done.stdout
            assert "is left out" in done.stderr
            continue
        assert f"{peer['name']} {peer['version']}" in done.stdout
        assert peer["outdated"] == (tuple(map(int, re.findall(r"\d+", peer["version"]))) < current)
        assert (f"{peer['version']} is outdated" in done.stderr) == peer["outdated"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the peers have no such choice")
def test_the_peers_are_held_to_the_isa_or_it_is_said(convkit, need):
    need("onednn")
    need("im2col-openblas")
    held = convkit("check", SMALL, "--isa", "portable")
    assert re.search(r"oneDNN .*sse41\), OpenBLAS .*Nehalem\)", held.stdout)
    if "run    forward, avx" in convkit("check", SMALL).stdout:
        slowed = convkit("check", SMALL, env={"OPENBLAS_CORETYPE": "Nehalem"})
        said = " ".join(slowed.stderr.split())
        assert re.search(
            "Nehalem kernels, which are older .*: OPENBLAS_CORETYPE is set; unset", said
        )
        for variable in ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"):
            said = " ".join(convkit("check", SMALL, env={variable: "SSE41"}).stderr.split())
            assert re.search(f"sse41 kernels, which are older .*: {variable} is set; unset", said)
        free = convkit("check", SMALL, "--isa", "portable", env={"OPENBLAS_CORETYPE": "Haswell"})
        assert "OpenBLAS is not held to portable" in free.stderr
        assert "OPENBLAS_CORETYPE" in free.stderr


def test_google_benchmarks_own_variables_change_nothing(convkit):
    stray = {"BENCHMARK_FILTER": "none", "BENCHMARK_OUT": "stray.json", "BENCHMARK_LIST_TESTS": 1}
    _, results = convkit.timed("bench", SMALL, env=stray)
    assert medians(results)
    assert not (convkit.folder / "stray.json").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_finished_layers(convkit, number):
    name = convkit.write("long.csv", "in,out,size,kernel\n" + "4,4,8,3\n" * 5000)
    words = ["bench", name, "--repetitions", "2", "--show", "all", "--json", "saved.json"]
    with convkit.start(*words) as process:
        next(line for line in process.stdout if "fastest" in line)
        process.send_signal(number)
        rest = process.stdout.read()
        assert process.wait(TIMEOUT) == 128 + number
    results = convkit.load("saved.json")
    assert not results["context"]["complete"]
    assert len({entry["layer"] for entry in medians(results)}) == 1 + rest.count("fastest")
    assert "the finished part of long.csv" in rest


def test_a_closed_pipe_does_not_lose_the_results(convkit):
    with convkit.start("bench", SMALL, *QUICK, "--json", "saved.json") as process:
        process.stdout.close()
        assert process.wait(TIMEOUT) == 0
    assert convkit.load("saved.json")["context"]["complete"]


def test_a_run_that_finds_nothing_leaves_earlier_results(convkit):
    _, earlier = convkit.timed("bench", SMALL, "--strategy", "blocked")
    done = convkit("bench", SMALL, "--strategy", "depthwise", "--json", "saved.json", status=2)
    assert "no contestant can run" in done.stderr
    assert [convkit.load(path.name) for path in convkit.folder.iterdir()] == [earlier]


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_reported(convkit):
    done = convkit("bench", SMALL, *QUICK, "--json", "/dev/full", status=2)
    assert "cannot write /dev/full: No space left" in done.stderr


def test_progress_shows_on_a_terminal_only(convkit):
    words = ["bench", SMALL, *QUICK, "--strategy", "naive"]
    assert "\x1b" not in convkit(*words).stderr
    shown = shown_by(lambda terminal: convkit(*words, stderr=terminal))
    assert re.search(r"\[1/1\] .*: round 2 of 3", shown)
