"""--error-limit: who races under it, to what bound and roof, and that each precision is stated.

Which arithmetics there are depends on the CPU, and the tests learn that from /proc/cpuinfo.
"""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from cli_driver import ROOT, SMALL, medians, one_line

LIMIT = ["--error-limit", "1e-3"]
HASTY = ["--repetitions", "1", "--min-time", "0"]
WIDE = "in=256,out=128,size=12,kernel=1"  # the cost model takes int16 for it
NARROW = "in=16,out=16,groups=16,size=12,kernel=3"  # and depthwise, in fp32, for this
CPU_INFO = Path("/proc/cpuinfo")
FLAGS = set(CPU_INFO.read_text().split()) if CPU_INFO.exists() else set()

# Skylake and Zen 3 brought two multipliers for int16; these flags came no earlier.
AVX2_GAINS = {"avx2", "fma"} <= FLAGS and bool({"vaes", "avx512f", "mpx"} & FLAGS)
AVX2 = ["--isa", "avx2"]
needs_int16 = pytest.mark.skipif(not AVX2_GAINS, reason="this CPU gains nothing from int16")
needs_bf16 = pytest.mark.skipif("avx512_bf16" not in FLAGS, reason="this CPU has no bf16")


def by_strategy(results):
    return {entry["strategy"]: entry for entry in medians(results)}


@pytest.mark.parametrize("value", ["fast", "-1e-3", "1e-6", "0.2", "nan", "1e-3x", "0,001"])
def test_a_bad_limit_is_refused_with_the_range(convkit, value):
    message = convkit.refusal("check", SMALL, f"--error-limit={value}")
    assert f"--error-limit ({value}) must be a relative error from 1e-5 to 0.1" in message


@pytest.mark.parametrize("words", [[], ["--error-limit", "1e-5"]])
def test_without_a_limit_above_the_default_nothing_speaks_of_one(convkit, words):
    done, results = convkit.timed("bench", SMALL, "--csv", "out.csv", *words)
    context = results["context"]
    assert context["format_version"] == 1
    del context["command"], context["notices"], context["warnings"], context["executable"]
    said = done.stdout + str(results) + (convkit.folder / "out.csv").read_text()
    assert not re.search(r"limit|int16|:bf16|fp32|other_peak", said)
    assert ("no arithmetic but fp32" in done.stderr) == bool(words)


@pytest.mark.parametrize("command", ["check", "tune"])
def test_a_limit_that_allows_nothing_here_is_noted(convkit, command):
    output = [*HASTY, "-o", "net.tuning"] * (command == "tune")
    done = convkit(command, SMALL, *LIMIT, "--isa", "portable", *output)
    assert "no arithmetic but fp32 with portable on this CPU" in one_line(done.stderr)
    assert ":int16" not in done.stdout and ":bf16" not in done.stdout


@needs_int16
def test_a_limit_that_is_too_tight_says_what_would_do(convkit):
    done = convkit("check", WIDE, "--error-limit", "2e-5", *AVX2)
    assert "int16 needs 7e-04" in one_line(done.stderr)
    assert "needs an --error-limit" in convkit.refusal("check", WIDE, "--strategy", "blocked:int16")


@needs_int16
@pytest.mark.parametrize("pass_name", ["forward", "train"])
def test_int16_races_beside_fp32_each_with_its_own_error_bound_and_roof(convkit, pass_name):
    words = ["--pass", pass_name, "--strategy", "blocked", "--csv", "out.csv"]
    _, results = convkit.timed("bench", WIDE, *LIMIT, *AVX2, *words)
    plain, coarse = (by_strategy(results)[name] for name in ("blocked", "blocked:int16"))
    assert (
        plain["arithmetic"] == "fp32" and plain["rel_error"] < 1e-6 < plain["error_bound"] <= 1e-4
    )
    assert coarse["arithmetic"] == "int16" and 1e-5 < coarse["rel_error"] < 1e-3
    assert coarse["error_bound"] == 1e-3

    context = results["context"]
    assert (context["format_version"], context["error_limit"]) == (2, 1e-3)
    ceilings = context["ceilings"]
    peaks = ceilings["peak_flops_per_second"], ceilings["other_peak_flops_per_second"]["int16"]
    for entry, peak in zip((plain, coarse), peaks, strict=True):
        at_peak = pytest.approx(entry["roof_flops"] / peak)
        assert entry["bound"] != "compute" or entry["roof_seconds"] == at_peak
    with (convkit.folder / "out.csv").open() as stream:
        rows = {row["strategy"]: row for row in csv.DictReader(stream)}
    assert [rows["blocked:int16"][key] for key in ("error_limit", "arithmetic")] == [
        "0.001",
        "int16",
    ]


@needs_int16
def test_the_totals_have_the_default_with_the_limit_and_without(convkit, need):
    need("onednn")
    source = convkit.write("net.csv", "in,out,groups,size,kernel\n256,128,1,12,1\n16,16,16,12,3\n")
    words = ["--strategy", "default,onednn", "--show", "all"]
    done, results = convkit.timed("bench", source, *LIMIT, *AVX2, *words)
    ours = [entry for entry in medians(results) if not entry["is_peer"]]
    marks = [(e["arithmetic"], e["is_default"], e["is_limited_default"]) for e in ours]
    assert marks == [("fp32", True, False), ("int16", False, True), ("fp32", True, True)]

    totals = {total["team"]: total for total in results["context"]["totals"]}
    for team, entry in (("default", ours[0]), ("best", ours[0]), ("default:limited", ours[1])):
        seconds = (entry["real_time"] + ours[2]["real_time"]) / 1e9
        assert totals[team]["seconds"] == pytest.approx(seconds)
        assert totals[team]["arithmetic"] == entry["arithmetic"]
        assert totals[team]["rel_error"] == max(entry["rel_error"], ours[2]["rel_error"])
    assert re.search(
        rf"under the limit, in int16, with errors up to {ours[1]['rel_error']:.1e}, runs at "
        r"[\d.]+x oneDNN's speed \(.*?\) in fp32, with errors up to \d\.\de-0[678]",
        one_line(done.stdout),
    )


@needs_int16
def test_gemm_tells_the_arithmetic_that_each_product_took(convkit):
    _, results = convkit.timed("gemm", "4", "256", *LIMIT, *AVX2, "--strategy", "convkit")
    found = [(e["strategy"], e["arithmetic"], e["rel_error"] > 1e-5) for e in medians(results)]
    assert found == [
        ("convkit", "fp32", False),
        ("convkit:limited", "fp32", False),
        ("convkit", "fp32", False),
        ("convkit:limited", "int16", True),
    ]


@needs_bf16
def test_onednn_declines_in_bf16_the_wide_depthwise_kernels_that_can_hang_it(convkit, need):
    need("onednn")
    for taps in (14, 15):
        layer = f"in=16,out=16,groups=16,length=200,kernel={taps}"
        said = one_line(convkit("check", layer, *LIMIT, "--strategy", "onednn").stdout)
        assert bool(re.search("onednn:bf16 +ok", said)) == (taps == 14)


@needs_bf16
@pytest.mark.parametrize(
    "words", [["bench", SMALL], ["bench", SMALL, "--pass", "train"], ["gemm", "24x40x56:tn"]]
)
def test_onednn_races_in_bf16_with_the_error_of_eight_bits(convkit, need, words):
    need("onednn")
    done, results = convkit.timed(*words, *LIMIT, "--strategy", "onednn")
    plain, coarse = (by_strategy(results)[name] for name in ("onednn", "onednn:bf16"))
    assert plain["rel_error"] < 1e-5 and 2**-10 < coarse["rel_error"] < 2**-7
    assert coarse["is_peer"] and coarse["tensor_bytes"] == plain["tensor_bytes"] / 2
    assert (coarse["bound"] == "unknown") == ("amx_bf16" in FLAGS)
    assert "converting them is not timed" in one_line(done.stdout)
    assert "The precisions differ" in one_line(done.stdout)


@needs_int16
def test_the_cache_keeps_a_peak_that_a_run_without_a_limit_leaves_out(convkit):
    own = {"CONVKIT_CACHE": convkit.folder / "cache"}
    assert re.search(r"^int16 peak +\d", convkit("machine", *LIMIT, *AVX2, env=own).stdout, re.M)
    _, results = convkit.timed("gemm", "4", *AVX2, env=own)
    assert "other_peak_flops_per_second" not in results["context"]["ceilings"]
    (path,) = (convkit.folder / "cache").glob("ceilings-*.json")
    assert convkit.load(path)["ceilings"]["other_peak_flops_per_second"]["int16"] > 0


def test_shards_with_different_limits_are_different_studies(convkit):
    def study_id(limit):
        words = [SMALL, "--isa", "portable", "--strategy", "blocked", "--error-limit", limit]
        return convkit.timed("bench", *words)[1]["context"]["study_id"]

    assert study_id("1e-3") == study_id("0.001") != study_id("1e-2")


def test_compare_judges_no_coarse_result_across_limits(convkit):
    def outcomes(limit):
        sample = ROOT / "tests/samples/limited.json"
        text = re.sub(r'("error_limit":\s*)0.001', rf"\g<1>{limit}", sample.read_text())
        done = convkit("compare", sample, convkit.write("b.json", text), "--csv", "out.csv")
        assert ("error_limit: 0.001, then 0.01" in done.stdout) == (limit == 0.01)
        with (convkit.folder / "out.csv").open() as stream:
            return {(row["strategy"], row["outcome"]) for row in csv.DictReader(stream)}

    both = {("blocked", "same"), ("default", "same"), ("onednn:bf16", "yardstick")}
    assert outcomes(0.001) >= both | {("blocked:int16", "same"), ("default:limited", "same")}
    apart = outcomes(0.01)
    assert apart >= both | {("blocked:int16", "not-comparable")}
    assert not apart & {("blocked:int16", "same"), ("default:limited", "same")}


@needs_int16
def test_a_tuning_keeps_a_choice_for_each_limit(convkit):
    for limit in ([], LIMIT, ["--error-limit", "2e-3"]):
        convkit("tune", WIDE, NARROW, *limit, *AVX2, *HASTY, "-o", "net.tuning")
    text = (convkit.folder / "net.tuning").read_text()
    found = re.findall(r"threads=1(.*) -> [\w-]+(\S*)", text)
    keys = ["", " error_limit=1000e-6", " error_limit=2000e-6"]
    assert found == [(key, end) for key in keys for end in (":int16" * bool(key), "")]


@needs_int16
def test_an_export_plans_with_the_limit_and_falls_back_on_fp32(convkit):
    convkit("export", WIDE, NARROW, *LIMIT, *AVX2, *HASTY, "-o", "out")
    folder = convkit.folder / "out"
    subprocess.run("cc -Wall -Wextra -Werror -fopenmp *.c -lm", shell=True, cwd=folder, check=True)

    def rows(isa):
        done = subprocess.run(
            [folder / "a.out"], env={"CONVKIT_ISA": isa}, capture_output=True, text=True, check=True
        )
        found = re.findall(r" forward +(\S+) +\S+ +(\S+)$", done.stdout, re.M)
        return [(choice.endswith(":int16"), float(error) > 1e-5) for choice, error in found]

    assert rows("avx2") == [(True, True), (False, False)]
    assert rows("portable") == [(False, False), (False, False)]
