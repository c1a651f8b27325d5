"""The likely cause of a slow answer. The judge's clock is replaced by the test's own times."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from learner import PUZZLES, Learner, copy_of_checkout, solution
from slow_answers import ANSWERS, PRELUDE

CLOCK = """#include <stdlib.h>
#include "lessons/puzzles/judge/judge.h"
double judge_seconds_per_call(const judge_case *c, bool ours, int calls) {
  return atof(getenv(ours ? "OUR_SECONDS" : "YOUR_SECONDS"));
}
"""
# About what ours take on a core of 4 GHz, for the puzzles in their order.
OUR_MICROSECONDS = (180, 10, 20, 120, 4, 0.5, 8, 0.1, 1.2)
# One compiler and one CPU, since another may cure a fault, or turn it into a different one.
FIXED_CODE = {"CC": "gcc", "CFLAGS": "-march=x86-64-v3"}
HAS_AVX2 = platform.system() == "Linux" and " avx2" in Path("/proc/cpuinfo").read_text()
BY_NAME = {f"{stem} {name}": (stem, cause, body) for stem, name, cause, body in ANSWERS}

pytestmark = pytest.mark.skipif(not HAS_AVX2, reason="the answers are written for gcc and AVX2")


def learner_in(folder):
    (copy_of_checkout(folder) / "lessons/puzzles/judge/clock.c").write_text(CLOCK)
    return Learner(folder)


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    return learner_in(tmp_path_factory.mktemp("my checkout"))


def answer(name):
    stem, _, body = BY_NAME[name]
    head = re.search(r"(?m)^\w[^{]*\{", (PUZZLES / f"blanks/{stem}.c").read_text())[0]
    return stem, f"{PRELUDE}{head}{body}\n}}\n"


def judged(learner, stem, text, times_as_long=4, **environment):
    ours = OUR_MICROSECONDS[int(stem[0]) - 1] * 1e-6
    learner.write(stem, text)
    times = {"OUR_SECONDS": str(ours), "YOUR_SECONDS": str(ours * times_as_long)}
    done = learner.run(stem, **FIXED_CODE | times | environment)
    assert done.returncode == 0 and "Solved." in done.stdout, done.stdout
    return done.stdout


def assert_cause(name, text, said):
    assert f"Likely cause: {BY_NAME[name][1]}" in said and "\nTry: " in said, said
    for number, line in enumerate(text.splitlines(), 1):
        assert not line.endswith("// here") or f".c:{number}.\n" in said


@pytest.mark.parametrize("name", BY_NAME)
def test_a_slow_answer_is_told_its_fault_and_its_line(learner, name):
    stem, text = answer(name)
    assert_cause(name, text, judged(learner, stem, text))


def test_the_counts_are_exact_and_the_array_is_named(learner):
    said = judged(learner, *answer("4-loop-order is the formula"))
    assert f"Yours has {96 * 256 * 128} reads" in said and "b's last index, [column]" in said


@pytest.mark.parametrize("times_as_long", [0.5, 1.02])
def test_an_answer_that_is_not_slower_is_told_no_cause(learner, times_as_long):
    stem, text = answer("8-transform is the formula on vectors")
    assert "cause" in judged(learner, stem, text)
    assert "cause" not in judged(learner, stem, text, times_as_long)


def test_the_same_code_as_ours_is_blamed_for_nothing(learner):
    said = judged(learner, "6-microkernel", solution("6-microkernel"))
    assert re.search(r"No cause stands out: yours runs (\d+) instructions and ours \1,", said)


def test_a_fault_too_small_for_the_time_lost_is_not_blamed(learner):
    said = judged(learner, *answer("1-index makes one flat index first"), times_as_long=1000)
    assert "No cause stands out" in said


def test_an_answer_without_assembly_is_still_solved(tmp_path):
    said = judged(learner_in(tmp_path), *answer("5-pack uses a flat index"), CFLAGS="-masm=intel")
    assert "No cause was looked for" in said and "Likely" not in said


ARM = """#!/bin/bash
aarch64-linux-gnu-gcc -static "$@" || exit
[[ $* == *" -lm -o "* ]] || exit 0
mv "${!#}" "${!#}.arm"
printf '#!/bin/sh\\nexec qemu-aarch64 "$0.arm" "$@"\\n' >"${!#}" && chmod +x "${!#}"
"""


@pytest.mark.parametrize(
    ("needs", "name"),
    [
        (["clang"], "4-loop-order is the formula"),
        (["aarch64-linux-gnu-gcc", "qemu-aarch64"], "3-col2im takes a channel at a time"),
    ],
)
def test_the_assembly_of_clang_and_of_arm_is_read_too(tmp_path, needs, name):
    if not all(map(shutil.which, needs)):
        pytest.skip(f"it needs {' and '.join(needs)}")
    (tmp_path / "arm").write_text(ARM)
    (tmp_path / "arm").chmod(0o755)
    compiler = (
        {"CC": "clang"} if needs == ["clang"] else {"CC": str(tmp_path / "arm"), "CFLAGS": ""}
    )
    stem, text = answer(name)
    assert_cause(name, text, judged(learner_in(tmp_path), stem, text, **compiler))
