"""The digest and the recommendation. A stand-in for Python gives the race whatever outcome a test
wants, and the made-up clock times the layers."""

import json
import re
import shlex
import subprocess

import pytest
from cli_driver import QUICK, ROOT, SMALL, medians, one_line, write_program

pytestmark = pytest.mark.usefixtures("made_up_clock")

PYTHON = """#!/bin/sh
case $1 in
  *convkit_onnx) exec /bin/cat layers.json ;;
  *convkit_race) echo "$@" >raced; exec /bin/cat race.json ;;
esac
"""
ORT, OPENVINO, BF16 = "ONNX Runtime", "OpenVINO in fp32", "OpenVINO in bf16"
OURS, LIMITED = "convkit", "convkit at 1e-3"


def runtime(name, seconds, outcome="right", error=None):
    limit = 1e-3 if name in (BF16, LIMITED) else 0
    return {
        "name": name,
        "version": "1.0",
        "is_peer": not name.startswith("convkit"),
        "error_limit": limit,
        "code": {"ONNX": f"run({name!r})"},
        "outcome": outcome,
        "reason": "" if seconds else "the flux has run out",
        "rel_error": error or {BF16: 4e-3, LIMITED: 2e-4}.get(name, 3e-7),
        "rounds": seconds if isinstance(seconds, list) else [seconds] * 6 * bool(seconds),
    }


@pytest.fixture
def study(convkit):
    """Studies a model whose race has these runtimes."""
    python = write_program(convkit.folder / "python", PYTHON)

    def run(*runtimes, words=(), model="m.onnx", layers=1, skipped=0, race=None, **options):
        survey = {
            "layers": [[f"layer{i}", f"in={i + 1},out=4,size=6,kernel=3"] for i in range(layers)],
            "skipped": [[f"node{i}", f"reason {i} " + "is long " * 12] for i in range(skipped)],
        }
        race = race or {"contestants": runtimes, "notes": ["A note. " * 50], "is_exportable": True}
        convkit.write("layers.json", json.dumps(survey))
        convkit.write("race.json", json.dumps(race))
        env = {"CONVKIT_PYTHON": python}
        done, results = convkit.timed("bench", convkit.write(model, ""), *words, env=env, **options)
        return done, results["context"]

    return run


def advice_in(context):
    """Its action, its sentences, and its lines of code."""
    (advice,) = context["recommendations"]
    lines = [line["code"] for step in advice["steps"] for line in step["lines"]]
    return advice["action"], " ".join(step["text"] for step in advice["steps"]), lines


def recommended(context):
    return [name for line in advice_in(context)[2] for name in re.findall(r"^run\('(.*)'", line)]


def test_the_whole_model_comes_first_and_the_recommendation_last(study):
    rounds = [0.020, 0.021, 0.019, 0.020, 0.022, 0.020]
    done, context = study(runtime(ORT, 0.03), runtime(OURS, rounds))
    assert done.stdout.startswith("The whole of m.onnx, on 1 thread:")
    assert "convkit 1.0 20.0 ms 10.0% 3.0e-07 1.50x (1.36 to 1.58)" in one_line(done.stdout)
    ours = context["onnx_models"][0]["contestants"][1]
    assert [ours[f"seconds{end}"] for end in ("", "_low", "_high")] == [0.02, 0.019, 0.022]
    action, text, lines = advice_in(context)
    assert (action, text) == (
        "switch",
        "Switch to convkit, which is 1.50x as fast as ONNX Runtime.",
    )
    assert done.stdout.endswith(f" {lines[-1]}\n")


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        (runtime(OURS, 0.99), "convkit ties with it"),
        (runtime(OURS, 1 / 1.085), "convkit gains only 8% on it"),
        (runtime(OURS, 2), "convkit is only 0.50x as fast as it"),
        (runtime(OURS, [0.5] * 5 + [1.1]), "but the times vary too much"),
        (runtime(OURS, 0.1, "inexact", 3e-2), "convkit errs by 3.0e-02"),
        (runtime(OURS, 0.1, "unchecked"), "convkit could not be checked"),
        (runtime(OURS, 0, "failed"), "convkit cannot run the model"),
    ],
)
def test_without_a_sure_and_large_gain_the_user_should_stay(study, ours, words):
    action, text, lines = advice_in(study(runtime(ORT, 1), ours, runtime(LIMITED, 0.95))[1])
    assert (action, lines) == ("stay", [])
    assert text.startswith("Stay with ONNX Runtime: ")
    assert words in text


def test_too_few_rounds_leave_a_gain_in_doubt(study):
    action, text, _ = advice_in(study(runtime(ORT, [1.3] * 3), runtime(OURS, [1] * 3))[1])
    assert (action, "so few repetitions prove nothing" in text) == ("stay", True)


def test_a_wrong_model_is_shown_fails_the_run_and_is_not_recommended(study):
    done, context = study(runtime(ORT, 1), runtime(OURS, 0, "wrong"), status=1)
    assert "convkit WRONG: the flux has run out" in one_line(done.stdout)
    assert advice_in(context) == ("stay", f"Stay with {ORT}: convkit gives a wrong result.", [])


def test_the_fastest_is_recommended_whoever_makes_it(study):
    _, context = study(runtime(ORT, 2), runtime(OPENVINO, 1), runtime(OURS, 1.5))
    assert recommended(context) == [OPENVINO]
    _, context = study(runtime(ORT, 2), runtime(OPENVINO, 1.02), runtime(OURS, 1))
    assert recommended(context) == [OURS]
    assert f"It ties with {OPENVINO}; if you run that, stay." in advice_in(context)[1]


def test_the_first_peer_that_runs_the_model_is_the_baseline(study):
    _, context = study(runtime(ORT, 0, "failed"), runtime(OPENVINO, 1), runtime(OURS, 1))
    assert advice_in(context)[1].startswith(f"Stay with {OPENVINO}: {ORT} cannot run the model")


@pytest.mark.parametrize(
    ("bf16", "limited", "expected"),
    [
        (runtime(BF16, 0.7), runtime(LIMITED, 0.5), [LIMITED]),
        (runtime(BF16, 0.4), runtime(LIMITED, 0.5), [LIMITED, BF16]),
        (runtime(BF16, 0.4, "inexact"), runtime(LIMITED, 0.5, "inexact"), []),
    ],
)
def test_each_loss_of_accuracy_must_buy_speed_and_states_its_error(study, bf16, limited, expected):
    _, context = study(runtime(ORT, 1), bf16, runtime(OURS, 1), limited)
    assert (advice_in(context)[0], recommended(context)) == ("stay", expected)
    said = f"an error of 2.0e-04 in the outputs will do, {LIMITED} is 2.00x as fast as {ORT}."
    assert (said in advice_in(context)[1]) == bool(expected)


def test_without_another_runtime_nothing_is_recommended(study):
    _, context = study(runtime(OURS, 1), runtime(LIMITED, 0.5))
    assert (advice_in(context)[0], recommended(context)) == ("measure", [])


@pytest.mark.parametrize("model", ["it's a $model; *.onnx", "tab\there é.onnx"])
def test_the_command_keeps_the_name_and_the_conditions_when_a_shell_reads_it(convkit, study, model):
    words = ["--threads=1", "--input-shape=my x=1x3"]
    _, context = study(runtime(ORT, 2), runtime(OURS, 1), model=model, words=words)
    script = f"printf '%s\\0' {advice_in(context)[2][-1]}"
    read = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()
    expected = [str(convkit.binary), "export", model, *words[::-1], "-o", "my_conv", ""]
    assert read.split("\0") == expected


@pytest.mark.parametrize(
    "words", [["--pass=train"], ["--shard=1/2"], ["--sweep=batch=1,2"], ["--layers-only"]]
)
def test_only_the_plain_forward_study_races_the_model(convkit, study, words):
    done, context = study(words=[*words, "--strategy=naive"], layers=2)
    assert not (convkit.folder / "raced").exists()
    assert "onnx_models" not in context
    assert ("m.onnx is not timed as a whole" in done.stderr) == (words != ["--layers-only"])


def test_a_race_that_fails_leaves_the_study_of_the_layers(study):
    done, context = study(race={"error": "it has no weights"})
    assert "m.onnx is not timed as a whole: it has no weights" in done.stderr
    assert "these layers" in advice_in(context)[1]


def test_the_longest_digest_leaves_room_for_what_run_adds(study):
    runtimes = [(ORT, 9), (OPENVINO, 8), (BF16, 2), (OURS, 6), (LIMITED, 4)]
    words = ["--error-limit", "1e-3"]
    done, _ = study(*(runtime(*each) for each in runtimes), words=words, layers=7, skipped=30)
    assert len(re.findall(r"^  layer\d ", done.stdout, re.M)) == 5
    assert (done.stdout + done.stderr).count("\n") <= 100 - 17


def test_the_digest_has_the_layers_with_the_most_time_at_stake(convkit):
    rows = "".join(f"uses{n},{n},4,4,6,3\n" for n in (1, 900, 3, 30))
    source = convkit.write("net.csv", "name,count,in,out,size,kernel\n" + rows)
    done, results = convkit.timed("bench", source, "--show=2", "--cache=warm", "--strategy=default")
    shown = re.findall(r"^  (uses\d+) +(\S+) ", done.stdout, re.M)
    defaults = {e["layer"]: e["strategy"] for e in medians(results) if e["is_default"]}
    assert shown == [(name, defaults[name]) for name in ("uses900", "uses30")]
    assert results["context"]["verdicts"][1]["diagnosis"] in one_line(done.stdout)


@pytest.mark.parametrize("shown", ["0", "1"])
def test_a_wrong_result_is_never_left_out(convkit, need, preload, shown):
    need("im2col-openblas")
    words = ["bench", SMALL, "in=2,out=2,size=4,kernel=3", "--show", shown, *QUICK]
    done = convkit(*words, env={"LD_PRELOAD": preload("broken_blas")}, status=1)
    assert re.search(r"WRONG im2col-openblas, on \S+ and 1 more: ", one_line(done.stdout))


def test_layers_end_with_a_command_that_runs(convkit, need, preload):
    need("im2col-openblas")
    words = ["bench", convkit.write("my net.csv", "in,out,size,kernel\n4,4,6,3\n")]
    words += ["--strategy", "default,im2col-openblas"]
    _, results = convkit.timed(*words)
    assert advice_in(results["context"])[1].startswith("Stay with im2col-openblas")
    _, results = convkit.timed(*words, env={"LD_PRELOAD": preload("sleepy_blas")})
    action, _, (export, _) = advice_in(results["context"])
    assert action == "switch"
    convkit(*shlex.split(export)[1:], "--min-time", "0")
    assert (convkit.folder / "my_conv/layers.c").exists()


def test_products_are_recommended_one_by_one(convkit, need, preload):
    need("im2col-openblas")
    words = ["gemm", "8", "9", "--strategy", "convkit,openblas"]
    assert advice_in(convkit.timed(*words)[1]["context"])[0] == "stay"
    _, results = convkit.timed(*words, env={"LD_PRELOAD": preload("sleepy_blas")})
    assert advice_in(results["context"])[1].startswith("Switch to convkit for 8x8x8, 9x9x9, where")


def test_the_fields_of_the_sample_are_documented():
    def keys(value):
        items = [*value.values()] if isinstance(value, dict) else value
        inner = {key for item in items if isinstance(item, dict | list) for key in keys(item)}
        return inner | set(value if isinstance(value, dict) else ())

    context = json.loads((ROOT / "tests/samples/onnx.json").read_text())["context"]
    manual = (ROOT / "docs/formats.md").read_text()
    found = keys([context["onnx_models"], context["recommendations"]])
    assert [key for key in found if f"`{key}`" not in manual] == []
