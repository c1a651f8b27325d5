"""What Google Benchmark, the peers and likwid do with settings that convkit never gave them."""

import re
import sys

import pytest
from cli_driver import QUICK, SMALL, medians, one_line, write_program

# As the real one, it joins the command's words and splits them again.
LIKWID_PERFCTR = f"""#!{sys.executable}
import subprocess, sys
if "-m" in sys.argv:
    sys.exit(subprocess.call(" ".join(sys.argv[sys.argv.index("-o") + 2 :]).split()))
"""


@pytest.mark.parametrize("name", ["FORMAT", "OUT_FORMAT", "TIME_UNIT"])
def test_a_value_that_google_benchmark_refuses_changes_nothing(convkit, name):
    _, results = convkit.timed("gemm", "8", env={f"BENCHMARK_{name}": "other"})
    assert medians(results)


def test_makes_variable_does_not_turn_on_google_benchmarks_log(convkit):
    assert "Running" not in convkit("gemm", "8", *QUICK, env={"V": 3}).stderr


@pytest.mark.parametrize(
    ("level", "logs"), [(0, False), (1, True), ("profile_exec", True), ("error", False)]
)
def test_a_peer_that_logs_within_its_calls_is_warned_of(convkit, need, level, logs):
    need("onednn")
    done = convkit("check", SMALL, "--strategy", "onednn", env={"ONEDNN_VERBOSE": level})
    assert ("oneDNN logs within each call" in one_line(done.stderr)) == logs


def test_onednn_computes_in_fp32_whatever_the_environment_allows(convkit, need):
    need("onednn")
    lax = {"ONEDNN_DEFAULT_FPMATH_MODE": "BF16", "ONEDNN_VERBOSE": 1}
    log = convkit("check", SMALL, "--strategy", "onednn", env=lax).stdout
    calls = re.findall(r".*exec,cpu,convolution.*", log)
    assert calls
    assert not any("fpmath:bf16" in call for call in calls)


def test_words_with_spaces_and_quotes_pass_through_likwid(convkit):
    perfctr = write_program(convkit.folder / "bin/likwid-perfctr", LIKWID_PERFCTR)
    name = convkit.write("it's my $list.csv", "in,out,size,kernel\n1,1,1,1\n")
    words = ["bench", name, "--strategy", "naive", "--counters"]
    done, results = convkit.timed(*words, env={"PATH": perfctr.parent})
    if "cannot measure traffic" in one_line(done.stderr):
        pytest.skip("built without likwid")
    assert [entry["source"] for entry in medians(results)] == [name]
