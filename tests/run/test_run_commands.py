"""How ./run passes the user's words on, and what it leaves behind."""

import pytest
from mock_machine import STUDY_PACKAGES, Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, STUDY_PACKAGES)


def test_help_installs_and_builds_nothing(tmp_path):
    machine = Machine(tmp_path)
    result = machine.run("--help")
    assert result.returncode == 0
    assert "./run train" in result.stdout
    assert machine.calls("apt-get") == machine.calls("meson") == []


def test_the_default_study_is_resnet18_and_gemm_in_one_report(machine):
    assert machine.run().returncode == 0
    check, bench, gemm, report = machine.calls("convkit")
    keeping = ["--keep", bench[-1], "--keep", gemm[-1], "-o", f"{machine.checkout}/results"]
    assert check == ["report", "--check", "forward,gemm", *keeping]
    assert bench[:-1] == ["bench", "resnet18", "--json"]
    assert gemm[:-1] == ["gemm", "--show", "0", "--json"]
    assert report == ["report", bench[-1], gemm[-1], *keeping]
    assert not list(machine.checkout.glob(".cache/study.*"))


def test_the_course_is_whole_and_goes_to_results_unless_the_user_says_otherwise(machine):
    machine.run("lesson", "--quick")
    course = f"{machine.checkout}/results/course"
    assert machine.calls("convkit") == [["lesson", "all", "--quick", "-o", course]]
    libraries = {"python3-jinja2", "python3-markdown-it", "zlib1g-dev"}
    assert machine.apt_installed() == {*libraries, "dataset-fashion-mnist"}
    machine.run("lesson", "gemm", "-o", "mine")
    assert machine.calls("convkit") == [["lesson", "gemm", "-o", "mine"]]


def test_a_relative_source_is_read_from_the_users_folder(machine):
    assert machine.run("my layers.csv").returncode == 0
    saved = (machine.checkout / "results/results.json").read_text()
    assert saved == f"bench my layers.csv in {machine.elsewhere}\n"


@pytest.mark.parametrize(
    ("words", "bench", "gemm"),
    [
        ("--batch 8", "resnet18 --batch 8", ""),
        ("--batch 8 vgg16", "--batch 8 vgg16", ""),
        ("vgg16 unet --counters", "vgg16 unet --counters", ""),
        ("--plugin a.so --plugin=b.so", "resnet18 --plugin a.so --plugin b.so", ""),
        ("m.onnx --input-shape=x=1x9 --cache cold", "m.onnx --input-shape x=1x9 --cache cold", ""),
        ("--layers-only m.onnx --input x.npy", "--layers-only m.onnx --input x.npy", ""),
        ("--threads=1 --isa avx2", "resnet18 --threads 1 --isa avx2", "--threads 1 --isa avx2"),
        ("--error-limit=1e-3", "resnet18 --error-limit 1e-3", "--error-limit 1e-3"),
    ],
)
def test_options_reach_the_commands_that_know_them(machine, words, bench, gemm):
    assert machine.run(*words.split()).returncode == 0
    benched, multiplied = machine.calls("convkit")[1:3]
    assert (benched[1:-2], multiplied[1:-4]) == (bench.split(), gemm.split())


@pytest.mark.parametrize(("layers", "products"), [("9", "0"), ("all", "all")])
def test_of_the_products_only_the_verdict_shows_unless_all_rows_do(machine, layers, products):
    machine.run("--show", layers)
    shown = [call[-4:-2] for call in machine.calls("convkit")[1:3]]
    assert shown == [["--show", layers], ["--show", products]]


def test_an_option_without_its_value_is_refused(machine):
    result = machine.run("vgg16", "--batch")
    assert result.returncode == 2
    assert "--batch needs a value" in result.stderr


def test_the_user_can_choose_where_results_go(machine):
    assert machine.run("--report", "my report", "--json", "mine.json").returncode == 0
    assert {path.name for path in machine.elsewhere.glob("my report/*")} == {
        "index.html",
        "gemm.json",
    }
    assert machine.calls("convkit")[1][:4] == ["bench", "resnet18", "--json", "mine.json"]
    assert not (machine.checkout / "results").exists()


def test_the_closing_advice_can_be_pasted_into_a_shell(machine):
    advice = machine.run("my layers.csv", "in=3,out=8").stdout.split("directly:\n")[1]
    machine.run("-c", advice.splitlines()[0], command="bash")
    report = f"{machine.checkout}/results"
    assert machine.calls("convkit") == [
        ["bench", "my layers.csv", "in=3,out=8", "--report", report]
    ]


def test_bad_input_leaves_the_last_results_whole(machine):
    machine.run("vgg16")
    assert machine.run("bad-source").returncode == 2
    assert "vgg16" in (machine.checkout / "results/results.json").read_text()
    assert machine.calls("convkit")[-1][0] == "bench"


def test_a_folder_that_is_refused_stops_the_study_before_it_starts(machine):
    assert machine.run("--pass", "train", CHECK_STATUS="2").returncode == 2
    (check,) = machine.calls("convkit")
    assert check[:3] == ["report", "--check", "train,gemm"]


def test_results_outlive_a_report_that_fails(machine):
    result = machine.run("vgg16", REPORT_FAILS="yes")
    (saved,) = machine.checkout.glob(".cache/study.*/results.json")
    assert (result.returncode, "vgg16" in saved.read_text()) == (2, True)
    assert saved.parent.name in result.stderr


def test_a_wrong_result_is_reported_and_fails_the_run(machine):
    assert machine.run("wrong-result").returncode == 1
    assert (machine.checkout / "results/index.html").exists()


def test_an_interrupted_study_reports_what_it_finished_and_no_older_gemm(machine):
    machine.run("vgg16")
    result = machine.run("interrupted", PAGE_BESIDE="results/partial/index.html")
    _, bench, report = machine.calls("convkit")
    assert result.returncode == 130
    assert report[:-2] == ["report", bench[-1], "--keep", bench[-1], "--partial"]
    assert "Open results/partial/index.html" in result.stdout


def test_a_study_is_partial_if_ctrl_c_comes_just_as_its_layers_end(machine):
    assert machine.run("interrupted-late").returncode == 130
    assert "--partial" in machine.calls("convkit")[-1]


def test_a_failed_build_shows_the_compilers_words(machine):
    result = machine.run(BUILD_FAILS="yes")
    assert result.returncode == 1
    assert "error: no such type" in result.stderr
    assert machine.calls("convkit") == []


def test_the_build_is_configured_again_only_when_something_changed(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES - {"likwid"})
    machine.run(USER_ID="1000")
    machine.run(USER_ID="1000")
    assert machine.calls("meson") == []
    machine.run(USER_ID="0")  # installs likwid
    assert len(machine.calls("meson")) == 1


def test_a_lesson_that_installs_zlib_does_not_reuse_a_build_without_it(machine):
    machine.run()
    machine.run("lesson", "loading")
    assert "zlib1g-dev" in machine.apt_installed()
    assert len(machine.calls("meson")) == 1


def test_it_works_through_a_symbolic_link(machine):
    (machine.elsewhere / "study").symlink_to("../my checkout/run")
    assert machine.run(command="./study").returncode == 0
    assert (machine.checkout / "results/index.html").exists()


@pytest.mark.parametrize("suite", ["MESON_TEST_STATUS", "PYTEST_STATUS"])
def test_either_failing_suite_fails_the_tests_and_both_run(machine, suite):
    assert machine.run("test", **{suite: "1"}).returncode == 1
    assert any(call[0] == "test" for call in machine.calls("meson"))
    assert any(call[:2] == ["-m", "pytest"] for call in machine.calls("python"))


def torch_runs(machine):
    return [call for call in machine.calls("python") if call[-1].endswith("torch.xml")]


def test_without_pytorch_its_tests_are_skipped_aloud_but_fail_in_ci(machine):
    result = machine.run("test")
    assert result.returncode == 0
    assert "Skipping the tests of convkit.torch" in result.stderr
    assert torch_runs(machine) == []
    assert machine.run("test", CI="1").returncode == 1


def test_with_pytorch_its_tests_run_once(machine):
    (machine.folder / "installed/python3-torch").touch()
    result = machine.run("test", CI="1")
    assert result.returncode == 0
    assert "Skipping" not in result.stderr
    assert len(torch_runs(machine)) == 1
