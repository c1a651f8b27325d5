"""What cannot take its place goes beside it: a partial study, or one whose place has been taken."""

import json
import shutil
import signal
import sys

import pytest
from cli_driver import QUICK, ROOT, SMALL, TIMEOUT, medians

pytest.importorskip("matplotlib")

PYTHON = {"CONVKIT_PYTHON": sys.executable}
NO_PLOTS = {"CONVKIT_PYTHON": shutil.which("true")}
OUTPUTS = ["--json", "a.json", "--csv", "a.csv", "--report", "out"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_kept(before):
    assert before and {path: path.read_bytes() for path in before} == before


def disturbed(convkit, words, disturb, env, sign="fastest", stream="stdout"):
    """Calls `disturb` once a first part is done. Returns the status, and the later messages."""
    with convkit.start(*words, env=env) as process:
        next(line for line in getattr(process, stream) if sign in line)
        disturb(process)
        said = process.communicate(timeout=TIMEOUT)[1]
    return process.returncode, said


def ctrl_c(process):
    process.send_signal(signal.SIGINT)


def many_layers(convkit, count):
    """Their table overfills a pipe, so the run cannot end until it is read."""
    name = convkit.write("long.csv", "in,out,size,kernel\n" + "4,4,8,3\n" * count)
    return ["bench", name, "--strategy", "blocked", "--cache", "warm", "--show", "all", *QUICK]


def test_ctrl_c_replaces_no_file_and_says_where_the_partial_ones_are(convkit):
    convkit("bench", SMALL, *QUICK, *OUTPUTS, env=NO_PLOTS)
    for word in ("partial", "partial-2"):
        words, before = [*many_layers(convkit, 1000), *OUTPUTS], contents(convkit.folder)
        status, said = disturbed(convkit, words, ctrl_c, NO_PLOTS)
        assert status == 130
        assert_kept(before)
        for place in (f"a.{word}.json", f"a.{word}.csv", f"out/{word}"):
            assert f"this partial study is in {place}\n" in said
        saved = convkit.load(f"a.{word}.json")
        assert not saved["context"]["complete"]
        assert medians(saved) == medians(convkit.load(f"out/{word}/results.json"))
        rows = (convkit.folder / f"a.{word}.csv").read_text().splitlines()[1:]
        assert len(rows) == len(medians(saved)) > 0


def test_a_study_whose_place_is_taken_while_it_runs_is_saved_beside_it(convkit, made_up_clock):
    convkit.environment = convkit.environment | {"CONVKIT_CACHE": "cache"}  # it may raise the peak
    names = ["a.json", "a.csv", "out/results.json"]
    words = [*many_layers(convkit, 1000), *OUTPUTS]
    status, said = disturbed(
        convkit, words, lambda _: [convkit.write(name, "mine") for name in names], NO_PLOTS
    )
    assert status == 2
    assert [(convkit.folder / name).read_text() for name in names] == ["mine"] * 3
    assert all(f"is in {place}\n" in said for place in ("a.new.json", "a.new.csv", "out/new"))
    assert len(medians(convkit.load("out/new/results.json"))) == 1000


def test_shards_that_share_a_report_folder_all_keep_their_results(convkit):
    def shard(index, folder):
        words = ["bench", SMALL, *QUICK, "--shard", f"{index}/3", "--report", folder]
        return convkit.start(*words, env=NO_PLOTS)

    def shards_in(folder):
        saved = (convkit.load(path) for path in convkit.folder.glob(f"{folder}/**/results.json"))
        return sorted(results["context"]["shard"]["index"] for results in saved)

    for process in [shard(index, "shared") for index in (1, 2, 3)]:
        assert process.communicate() and process.returncode == 0
    assert shards_in("shared") == [1, 2, 3]
    for _ in range(2):
        shard(1, "own").communicate()
    assert shards_in("own") == [1]


@pytest.mark.parametrize("keeping", [[], ["--keep", "gemm.json"]], ids=["page", "with results"])
def test_a_partial_report_goes_beside_a_finished_one(convkit, keeping):
    convkit("gemm", "8", "--strategy", "naive", *QUICK, "--json", "gemm.json")
    words = ["report", "gemm.json", *keeping, "-o", "out"]
    convkit(*words, env=PYTHON)
    before, results = contents(convkit.folder / "out"), convkit.load("gemm.json")
    results["context"]["complete"] = False
    convkit.write("gemm.json", json.dumps(results))

    done = convkit(*words, env=PYTHON)
    assert_kept(before)
    assert "this partial study is in out/partial\n" in done.stderr
    assert "was interrupted" in (convkit.folder / done.stdout.strip()).read_text()
    assert {path.name for path in convkit.folder.glob("out/partial/*")} == {p.name for p in before}
    assert convkit("report", "gemm.json", "-o", "out/partial", env=PYTHON).stderr == ""


def test_a_page_is_replaced_as_shards_come_in_but_not_once_it_has_them_all(convkit):
    def draw(*words):
        return convkit("report", *words, "-o", "out", env=PYTHON).stdout.strip()

    for index in (1, 2):
        words = ["--strategy", "naive", *QUICK, "--shard", f"{index}/2", "--json", f"{index}.json"]
        convkit("gemm", "8", "9", *words)
    assert [draw("1.json"), draw("2.json"), draw("1.json", "2.json")] == [""] * 3
    before = contents(convkit.folder / "out")
    assert draw("1.json") == "out/partial/index.html"
    assert draw("1.json", "2.json", "--partial") == "out/partial-2/index.html"
    assert_kept(before)


def test_ctrl_c_leaves_a_finished_course_whole(convkit):
    convkit("lesson", ROOT / "tests/samples/lessons/fusion.json", "-o", "out", env=PYTHON)
    before, words = contents(convkit.folder), ["lesson", "all", "--quick", "-o", "out"]
    status, said = disturbed(convkit, words, ctrl_c, PYTHON, sign="] gemm:", stream="stderr")
    assert status == 130
    assert_kept(before)
    assert "this partial course is in out/partial\n" in said
    assert convkit.load("out/partial/gemm.json")["lesson"] == "gemm"
    assert (convkit.folder / "out/partial/index.html").exists()
