"""The ceilings, their cache, and hardware counters, with stand-ins for likwid's programs."""

import json
import shutil
import sys
from collections import Counter

import pytest
from cli_driver import ROOT, SMALL, medians, one_line, write_program

pytestmark = pytest.mark.usefixtures("made_up_clock")

# Faster than any machine, so that its figures stand.
LIKWID_BENCH = """#!/bin/sh
[ "$1" != -a ] || { for k in $KERNELS; do echo "$k - what it does"; done; exit; }
case " $KERNELS " in *" $2 "*) ;; *) echo "Unknown test case $2"; exit 1 ;; esac
echo "$*" >> "$0.log"
case $2 in load*) rate=9000000 ;; store*) rate=8000000 ;; *) rate=7000000 ;; esac
printf 'MFlops/s:\\t\\t50000000.00\\nMByte/s:\\t\\t%s.00\\n' $rate
"""

KERNELS = [
    f"{kind}_{isa}{fma}"
    for isa in ["sse", "avx", "avx512", "neon"]
    for kind, fma in [
        ("load", ""),
        ("store", ""),
        ("copy", ""),
        ("peakflops_sp", "_fma" * (isa != "sse")),
    ]
]

# Runs the command with markers, and reports a megabyte and a half a thread for each region entered.
LIKWID_PERFCTR = f"""#!{sys.executable}
import os, pathlib, subprocess, sys
if "-m" not in sys.argv:
    sys.exit(0)
log, at = pathlib.Path("markers.log").resolve(), sys.argv.index("-o")
extra = {{"LIKWID_FILEPATH": str(log), "LD_PRELOAD": os.environ["MARKERS"]}}
status = subprocess.call(sys.argv[at + 2 :], env=os.environ | extra)
starts = [line.split()[1] for line in log.read_text().splitlines() if line.startswith("start")]
with open(sys.argv[at + 1], "w") as out:
    for region in dict.fromkeys(starts):
        half = starts.count(region) * 0.0015 / 2
        print(f"TABLE,Region {{region}},Group 1 Metric,L3,2,", file=out)
        print(f"Metric,HWThread 0,HWThread 1,,\\nL3 bandwidth [MBytes/s],5,5,,", file=out)
        print(f"{{os.environ['METRIC']}} [GBytes],{{half}},{{half}},,", file=out)
        print(f"TABLE,Region {{region}},Group 1 Metric STAT,L3,2,", file=out)
        print("L3 data volume [GBytes] STAT,9,9,9,9", file=out)
sys.exit(status)
"""


@pytest.fixture
def own(convkit, made_up_clock):
    """A command with its own PATH, and its own copy of the cache."""
    convkit("machine")
    cache = shutil.copytree(convkit.environment["CONVKIT_CACHE"], convkit.folder / "cache")
    convkit.environment = convkit.environment | {
        "PATH": str(convkit.folder / "bin"),
        "CONVKIT_CACHE": str(cache),
    }
    return convkit


def edit_cache(convkit, change):
    for path in (convkit.folder / "cache").iterdir():
        cached = json.loads(path.read_text())
        change(cached)
        path.write_text(json.dumps(cached))


def claim_peak(peak):
    return lambda cached: cached["ceilings"].update(peak_flops_per_second=peak)


def test_without_likwid_the_probe_measures_and_says_so(convkit):
    done = convkit("machine")
    assert "own probe, since likwid-bench is not installed" in one_line(done.stderr)
    for word in ["FMA peak", "microkernel", "% of the peak", "\nL1 ", "\nL2 ", "\nmemory "]:
        assert word in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 100


def test_likwid_measures_for_the_isa_and_threads_in_use(own):
    log = write_program(own.folder / "bin/likwid-bench", LIKWID_BENCH).with_suffix(".log")
    _, results = own.timed(
        "bench", SMALL, "--strategy", "naive", env={"KERNELS": " ".join(KERNELS)}
    )
    ceilings = results["context"]["ceilings"]
    assert (ceilings["source"], ceilings["peak_flops_per_second"]) == ("likwid-bench", 5e13)
    for level in ceilings["levels"]:
        rates = [level[f"{kind}bytes_per_second"] for kind in ["", "read_", "write_", "copy_"]]
        assert rates == [9e12, 9e12, 8e12, 7e12]

    runs = [line.split() for line in log.read_text().splitlines()]
    suffix = {"avx2": "avx", "portable": "sse"}.get(
        results["context"]["isa"], results["context"]["isa"]
    )
    assert {run[1].removesuffix("_fma").split("_")[-1] for run in runs} == {suffix}
    assert {run[3].split(":")[2] for run in runs} == {"1"}
    sizes = [int(run[3].split(":")[1][:-2]) * 1000 for run in runs if run[1].startswith("load")]
    edges = [0] + [level["capacity_bytes"] for level in ceilings["levels"]]
    assert all(edges[i] < size < edges[i + 1] for i, size in enumerate(sizes))


@pytest.mark.parametrize("lacking", [("copy",), ("copy", "peak")], ids=["copy", "copy_and_peak"])
def test_the_probe_stands_in_for_just_the_kernels_that_likwid_lacks(own, lacking):
    """As on Arm, where the peak's came with release 5.3. A longer name is another kernel."""
    write_program(own.folder / "bin/likwid-bench", LIKWID_BENCH)
    listed = [f"{name}_other" if name.startswith(lacking) else name for name in KERNELS]
    own.environment = own.environment | {"KERNELS": " ".join(listed)}
    done, results = own.timed("bench", SMALL, "--strategy", "naive")
    assert "likwid-bench" not in done.stderr
    ceilings = results["context"]["ceilings"]
    assert ceilings["source"] == "likwid-bench"
    assert ceilings.get("likwid_peak_flops_per_second") == (None if "peak" in lacking else 5e13)
    for level in ceilings["levels"]:
        assert level["read_bytes_per_second"] == 9e12
        assert 0 < level["copy_bytes_per_second"] != 7e12

    (own.folder / "bin/likwid-bench.log").unlink()
    assert ("of likwid-bench's" in own("machine").stdout) == ("peak" not in lacking)
    assert not (own.folder / "bin/likwid-bench.log").exists(), "the cache was not taken"


@pytest.mark.parametrize("listed", [KERNELS, []], ids=["with_kernels", "without"])
def test_a_likwid_that_fails_gives_way_to_the_probe(own, listed):
    lines = "".join(f"echo {name} - what it does\n" for name in listed)
    write_program(own.folder / "bin/likwid-bench", f"#!/bin/sh\n{lines}exit 1\n")
    done = own("machine")
    assert "likwid-bench cannot measure this machine" in done.stderr
    assert "by convkit's own probe" in done.stdout


def test_the_cache_is_used_until_it_is_refreshed(own):
    edit_cache(own, claim_peak(12345e9))
    done = own("machine")
    assert "12345.0 GFLOP/s" in done.stdout
    assert "is something else running? If not, `convkit machine --refresh`" in one_line(done.stderr)
    assert "12345.0" not in own("machine", "--refresh").stdout


def test_ceilings_from_a_busy_moment_are_measured_again(own):
    edit_cache(own, claim_peak(1))
    assert "FMA peak     0.0 " not in own("machine").stdout


def test_the_highest_peak_seen_is_kept(own):
    def peak_of_a_run():
        _, results = own.timed("bench", SMALL, "--strategy", "naive")
        peak, kept = results["context"]["ceilings"]["peak_flops_per_second"], []
        edit_cache(own, lambda cached: kept.append(cached["ceilings"]["peak_flops_per_second"]))
        assert peak in kept
        return peak

    usual = peak_of_a_run()
    for claimed, expected in [(0.9, 1), (1.1, 1.1)]:
        edit_cache(own, claim_peak(round(claimed * usual)))  # cJSON may drop a fraction's last bit
        assert peak_of_a_run() == pytest.approx(expected * usual, rel=0.02)


def test_a_damaged_cache_is_measured_again(own):
    edit_cache(own, claim_peak(12345e9))
    edit_cache(own, lambda cached: cached["ceilings"]["levels"][0].clear())
    assert "12345.0" not in own("machine").stdout


def test_the_sample_cache_is_read(own):
    sample = json.loads((ROOT / "tests/samples/cache/ceilings.json").read_text())

    def transplant(cached):
        levels = sample["ceilings"]["levels"][-len(cached["ceilings"]["levels"]) :]
        ceilings = sample["ceilings"] | {"levels": levels, "date": cached["ceilings"]["date"]}
        cached.update(sample, likwid_installed=False, ceilings=ceilings)

    edit_cache(own, transplant)
    edit_cache(own, claim_peak(1e15))  # or a faster machine would find the sample stale
    memory = sample["ceilings"]["levels"][-1]
    row = own("machine").stdout.partition("\nmemory ")[2].split()
    assert row[2] == f"{memory['read_bytes_per_second'] / 1e9:.1f}"


def test_a_bandwidth_that_a_result_outruns_is_measured_again(own):
    edit_cache(own, lambda cached: cached["ceilings"]["levels"][0].update(read_bytes_per_second=1))
    for is_first in [True, False]:
        done, results = own.timed("gemm", "8", "--strategy", "naive")
        assert ("the bandwidth of L1 is higher" in done.stderr) == is_first
        assert medians(results)[0]["roof_fraction"] < 1


def test_a_point_above_the_roof_is_reported_and_not_clipped(own):
    """By the made-up clock, any call takes as long as the probe's."""
    done, results = own.timed("gemm", "256", "--strategy", "convkit")
    assert medians(results)[0]["roof_fraction"] > 1
    assert "above the roof" in done.stderr
    assert any("above the roof" in notice for notice in results["context"]["notices"])


def counted(convkit, **options):
    done, results = convkit.timed("bench", SMALL, "--counters", **options)
    if "when convkit was built" in one_line(done.stderr).partition("--counters")[2][:120]:
        pytest.skip("built without likwid")
    return done, results


def test_counters_say_why_they_cannot_count(own):
    done, _ = counted(own)
    assert "likwid-perfctr is not installed" in one_line(done.stderr)
    complaint = "#!/bin/sh\necho ------; echo CPU name: none; echo No MSRs here; exit 1\n"
    write_program(own.folder / "bin/likwid-perfctr", complaint)
    done, results = counted(own)
    assert 'likwid-perfctr says "No MSRs here"' in one_line(done.stderr)
    assert "measured_traffic_bytes" not in medians(results)[0]


@pytest.mark.parametrize("metric", ["L3 data volume", "L2<->L3 data volume"], ids=["x86", "grace"])
def test_counters_put_measured_traffic_beside_the_modelled(own, preload, metric):
    write_program(own.folder / "bin/likwid-perfctr", LIKWID_PERFCTR)
    done, results = counted(own, env={"MARKERS": preload("logging_markers"), "METRIC": metric})
    for entry in medians(results):
        assert entry["measured_traffic_bytes"] == pytest.approx(1.5e6)
    assert done.stdout.count("1.43 MiB") == len(medians(results))
    calls = [line.split()[0] for line in (own.folder / "markers.log").read_text().splitlines()]
    repetitions = 3 * len(medians(results))
    assert Counter(calls) == Counter(init=1, thread=1, start=repetitions, stop=repetitions, close=1)
