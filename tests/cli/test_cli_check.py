"""Every contestant agrees with the reference, and one that does not is shown up."""

import re

import pytest
from cli_driver import SMALL, medians

AWKWARD = [
    "in=5,out=7,size=9x11,kernel=3,pad_before=1x0,pad_after=0x2,batch=2",
    "in=6,out=18,groups=6,size=15,kernel=5,dilation=2,pad=same",
    "in=8,out=12,groups=2,size=10,kernel=1",
    "in=9,out=3,size=17,kernel=5,stride=3,pad=1",
    "in=3,out=4,length=40,kernel=3,stride=2,dilation=2,pad_before=4",
    "in=5,out=7,size=6x9x8,kernel=3,stride=1x2x1,dilation=1x1x2,pad=1x1x2,batch=2",
    "in=6,out=10,groups=2,size=7x9,kernel=3x2,stride=2,pad=1,transposed=1,output_padding=1",
    "in=4,out=6,size=5,kernel=1,transposed=1",
    "in=20,out=24,size=48,kernel=3,pad=same,batch=2",
    "in=64,out=64,groups=2,size=28,kernel=3",  # each group's product is worth OpenBLAS's threads
]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["forward", "backward-data", "backward-weights", "train"])
def test_everyone_is_right_on_awkward_layers(convkit, name, threads):
    done = convkit("check", *AWKWARD, "--pass", name, "--threads", threads)
    peers = [peer for peer in ["im2col-openblas", "onednn"] if f"{peer} is left" not in done.stderr]
    for contestant in ["naive", *peers]:
        assert len(re.findall(rf"^  {contestant} +ok", done.stdout, re.MULTILINE)) == len(AWKWARD)
    assert done.stdout.count("bound 1e-05, default") == len(AWKWARD)


def test_an_empty_batch_is_valid(convkit):
    _, results = convkit.timed("bench", SMALL, "--batch", "0", "--pass", "train")
    assert {entry["direct_flops"] for entry in medians(results)} == {0}


def test_a_strategy_that_cannot_run_says_why_and_does_not_pass(convkit):
    layer = "in=8,out=8,size=12,kernel=5"
    done = convkit("check", layer, "--strategy", "winograd-f4", status=2)
    assert "n/a: winograd-f4" in done.stdout
    assert "no contestant can run" in done.stderr
    convkit("check", layer, SMALL, "--strategy", "winograd-f4")


def test_check_fails_on_a_wrong_result(convkit, need, preload):
    need("im2col-openblas")
    text = convkit("check", SMALL, env={"LD_PRELOAD": preload("broken_blas")}, status=1).stdout
    assert re.search(r"im2col-openblas +WRONG +y errs by", text)
    assert text.endswith(", and 1 WRONG.\n")


@pytest.mark.parametrize(
    ("words", "culprit"), [(["bench", SMALL], "im2col-openblas"), (["gemm", "24"], "openblas")]
)
def test_a_wrong_result_gets_no_time(convkit, need, preload, words, culprit):
    need("im2col-openblas")
    done, results = convkit.timed(*words, env={"LD_PRELOAD": preload("broken_blas")}, status=1)
    (line,) = [line for line in done.stdout.splitlines() if line.startswith(f"  {culprit} ")]
    assert "WRONG" in line
    assert not re.search(r"\d [mun]?s\b|fastest", line)
    (entry,) = [entry for entry in results["benchmarks"] if entry["strategy"] == culprit]
    assert entry["error_occurred"]
    assert entry["error_message"] in line
    assert not {"real_time", "cpu_time", "roof_fraction"} & set(entry)
    assert "naive" in {entry["strategy"] for entry in medians(results)}
