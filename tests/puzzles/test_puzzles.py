"""./run puzzle, as a learner meets it."""

import re
import shutil

import pytest
from learner import PUZZLES, Learner, copy_of_checkout, solution

STEMS = sorted(path.stem for path in (PUZZLES / "blanks").glob("*.c"))


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return copy_of_checkout(tmp_path_factory.mktemp("my checkout"))


@pytest.fixture
def learner(checkout):
    shutil.rmtree(checkout / "puzzles", ignore_errors=True)
    return Learner(checkout)


@pytest.mark.parametrize("stem", STEMS)
def test_the_blank_fails_and_the_solution_passes(learner, stem):
    name = stem.partition("-")[2]
    blank = learner.run(name)
    assert blank.returncode == 1
    assert "Wrong on" in blank.stdout
    assert "warning" not in blank.stdout
    assert f"puzzles/{stem}.c" in blank.stdout

    learner.write(stem, solution(stem))
    solved = learner.run(name)
    assert solved.returncode == 0, solved.stdout
    assert "warning" not in solved.stdout
    assert re.search(r"yours +[\d.]+ us.*\n +ours +[\d.]+ us", solved.stdout)
    assert learner.state(name) == "solved"


# Each place and value is worked out from the puzzle's text and the first case that can show it.
MISTAKES = {
    "the stride is forgotten": (
        ("1-index", "pixel % s->out_width * s->stride", "pixel % s->out_width"),
        # At stride 2 and pad 1, tap (1, 0) of pixel 1 reads x[0][1][0], and not x[0][0][0].
        "source_of[pixel 1][term 9]\n  got       0\n  expected  3\n",
    ),
    "the rows are as long as the image is high": (
        ("2-im2col", "x[row * pitch", "x[row * s->height * s->channels"),
        "u[out row 0][out column 0][tap row 1][tap column 0][channel 0]\n"
        "  got       4, which is x[row 0][column 3][channel 0]\n"
        "  expected  5, which is x[row 1][column 0][channel 0]\n",
    ),
    "windows overwrite each other": (
        ("3-col2im", "+= du[e]", "= du[e]"),
        "dx[row 0][column 1][channel 0]\n",
    ),
    "the sum does not start at zero": (
        ("4-loop-order", "memset(c, 0, m * n", "memset(c, 0, n"),
        "c[row 1][column 0]\n  got       NaN. The output starts as NaN",
    ),
    "the last panel is not padded": (
        ("5-pack", "memset(panels, 0, k * TILE_COLUMNS * sizeof(float));", ""),
        "[term 0][column 3]\n  got       nothing: it was never written\n  expected  0\n",
    ),
    "the pitch is ignored": (
        ("6-microkernel", "c[i * c_pitch", "c[i * TILE_COLUMNS"),
        "expected  nothing: it is not yours to write",
    ),
    "the image is as wide as the kernel": (
        ("7-depthwise", "x[(i + r) * pitch", "x[(i + r) * 3 * channels"),
        "y[row 0][column 0][channel 0]\n",
    ),
    "a sign is turned": (
        ("8-transform", "d2 - d1", "d1 - d2"),
        "v[row 0][column 2][channel 0]\n",
    ),
    "the point at infinity is subtracted": (
        ("9-winograd", "m2 + m3", "m2 - m3"),
        "y[row 0][column 1][out 0]\n",
    ),
    "an element too many is written": (
        ("4-loop-order", "memset(c, 0, m * n * sizeof(float));", "c[m * n] = 0;"),
        "read or wrote c[4], past the end of c.\n  c is [2][2], so its offsets run from 0 to 3.",
    ),
    "the padding is read": (
        ("2-im2col", "row >= 0 && ", ""),
        "before the start of x.",
    ),
    "an input is written": (
        ("4-loop-order", "memset(c, 0, m * n * sizeof(float));", "((float *)b)[2] = 0;"),
        "wrote to b[term 1][column 0], but b is an input.",
    ),
    "a pointer is wild": (
        ("4-loop-order", "memset(c, 0,", "memset((float *)m, 0,"),
        "crashed, far from the puzzle's arrays",
    ),
    "a loop never ends": (
        ("4-loop-order", "memset(c, 0, m * n * sizeof(float));", "for (;;) {}"),
        "ran for seconds, and was stopped",
    ),
    "a name is misspelt": (
        ("6-microkernel", "vec_load", "vec_lode"),
        "puzzles/6-microkernel.c does not build",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_shown_where_it_is(learner, mistake):
    change, expected = MISTAKES[mistake]
    assert expected in learner.fails_with(*change)


def test_the_list_follows_the_learners_copy_which_is_never_overwritten(learner):
    assert learner.state("index") == "-"
    assert not learner.answers.exists()
    learner.write("1-index", solution("1-index"))
    assert learner.state("index") == "started"
    assert learner.run("puzzles/1-index.c").returncode == 0
    assert "Next: ./run puzzle im2col" in learner.run().stdout

    learner.write("1-index", "half a thought")
    assert learner.run("1").returncode == 1
    assert learner.state("index") == "changed"
    assert (learner.answers / "1-index.c").read_text() == "half a thought"
    assert (learner.answers / ".solved/1-index.c").read_text() == solution("1-index")


def test_an_unknown_name_gets_the_known_ones(learner):
    result = learner.run("gemm")
    assert result.returncode == 2
    assert "gemm is not a puzzle; they are: index im2col" in result.stdout
    assert not learner.answers.exists()
