"""The course, from the command to the page."""

import os
import random
import re
import shutil
import struct
import sys
from pathlib import Path

import pytest
from browser import DESK, PHONE
from cli_driver import ROOT, Convkit, one_line

for module in ("matplotlib", "jinja2", "markdown_it"):
    pytest.importorskip(module)

NAMES = sorted(path.stem for path in ROOT.glob("lessons/convkit_lessons/chapters/*.md"))
pytestmark = pytest.mark.usefixtures("made_up_clock")
PYTHON = {"CONVKIT_PYTHON": sys.executable}


@pytest.fixture(scope="module")
def course(made_up_environment, tmp_path_factory):
    """All the lessons, run once: the command, and what it printed."""
    binary, folder = Path(os.environ["CONVKIT_BIN"]).resolve(), tmp_path_factory.mktemp("course")
    convkit = Convkit(binary, folder, made_up_environment | PYTHON)
    return convkit, convkit("lesson", "all", "--quick", "--threads", 2, "-o", "out")


@pytest.mark.parametrize("name", NAMES)
def test_every_experiment_runs_and_quotes_its_source(course, name):
    convkit, done = course
    findings = convkit.load(f"out/{name}.json")
    assert findings["wrong"] == [] and findings["quotes"]
    assert findings["trials"] or findings["skipped"]
    assert re.search(rf"^\[\d+/{len(NAMES)}\] {name}: \d+ s$", done.stderr, re.MULTILINE)
    assert re.search(rf"^{name}: ", done.stdout, re.MULTILINE)
    for quote in findings["quotes"]:
        file, _, name = quote["place"].partition(":")
        text = "\n".join(quote["lines"])
        assert text in (ROOT / file).read_text() and name in text
        assert text.count("{") == text.count("}") and ("{" in text or not name)


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_the_page_needs_no_other_file_and_fits_the_window(course, browser, width):
    page = course[0].folder / "out/index.html"
    browser.open(page, width)
    asked = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}
    shown = browser.value("[...document.images].map(i => i.naturalWidth > 0 && i.alt != '')")
    assert len(shown) > len(NAMES) and all(shown)
    assert browser.value("document.documentElement.scrollWidth") <= width
    targets = "[...document.querySelectorAll('nav a')].map(a => document.querySelector(a.hash).id)"
    assert sorted(browser.value(targets)) == sorted(NAMES)
    assert browser.complaints() == []


def test_the_ladder_is_right_with_portable_vectors_and_one_thread(convkit):
    convkit("lesson", "gemm", "--quick", "--isa", "portable", "-o", "out", env=PYTHON)
    gemm = convkit.load("out/gemm.json")
    assert gemm["isa"] == "portable" and gemm["wrong"] == []
    assert "packing" in {entry["name"] for entry in gemm["trials"][0]["entries"]}
    assert gemm["skipped_parts"]["The step to threads"] == "this run has only one"


def test_one_lesson_is_summed_up_and_leaves_no_file(convkit, tmp_path):
    done = convkit("lesson", "conv", "--quick", env=PYTHON | {"TMPDIR": tmp_path})
    assert re.search(r"^  six loops +[\d.]+ .s ", done.stdout, re.MULTILINE)
    assert "convkit bench" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_result_stops_its_lesson(convkit, need, preload):
    need("im2col-openblas")
    broken = PYTHON | {"LD_PRELOAD": preload("broken_blas")}
    done = convkit("lesson", "conv", "--quick", env=broken, status=1)
    assert "WRONG: im2col-openblas" in done.stdout and "as fast as" not in done.stdout


def test_saved_findings_are_known_by_their_suffix_in_any_case(convkit):
    saved = ROOT / "tests/samples/lessons/conv.json"
    copy = convkit.write("CONV.JSON", saved.read_text("utf-8"))
    expected = convkit("lesson", saved, env=PYTHON).stdout
    assert convkit("lesson", copy, env=PYTHON).stdout == expected


def test_markdown_links_only_to_what_it_writes(convkit, tmp_path):
    saved = ROOT / "tests/samples/lessons/conv.json"
    convkit("lesson", saved, "--markdown", "-o", ".", env=PYTHON)
    text = "".join(path.read_text("utf-8") for path in tmp_path.glob("*.md"))
    assert set(re.findall(r"\]\(([^)\s]*)", text)) == {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gem"], 'there is no lesson "gem"; choose from all, gemm, conv'),
        (["gemm", "--markdown"], "--markdown needs a folder"),
        (["gemm", "old.json"], "not both"),
        (["old.json", "--threads", "1"], "not measured again"),
        (["old.json"], "cannot read old.json"),
        ([ROOT / "tests/samples/gemm.json"], "not a file that `convkit lesson` has saved"),
        (["gemm", "-o", "/dev/null/out"], "/dev/null"),
    ],
)
def test_bad_requests_are_refused_before_anything_runs(convkit, words, message):
    assert message in convkit.refusal("lesson", *words, env=PYTHON)


def test_a_python_without_the_libraries_is_refused_with_their_packages(convkit):
    bare = convkit.write("python3", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    (convkit.folder / bare).chmod(0o755)
    message = one_line(convkit.refusal("lesson", "gemm", env={"PATH": convkit.folder}))
    assert "`pip install matplotlib jinja2 markdown-it-py`" in message
    assert "python3-jinja2 python3-markdown-it" in message


def test_a_fresh_course_shows_only_the_code_that_it_timed(course):
    page = (course[0].folder / "out/index.html").read_text()
    assert "void three_loops(" in page
    assert "not the version that was timed" not in page and "The code that ran" not in page


def test_the_help_names_every_lesson(convkit):
    listed = one_line(convkit("lesson", "--help").stdout)
    assert all(f" {name}," in listed for name in NAMES)


def test_the_executor_fuses_a_block_only_as_far_as_it_is_let(course):
    findings = course[0].load("out/fusion.json")
    made = {}
    for stage in findings["tables"]["stages"]:
        made.setdefault((stage["block"], stage["way"]), []).append(stage["work"])
    blocks = [trial["name"] for trial in findings["trials"] if trial["group"] == "networks"]
    assert len(blocks) == 4
    for block in blocks:
        layer = ["conv", "batch_norm", "clamp"]
        last = ["conv", "batch_norm", "add", *(["clamp"] if "ResNet" in block else [])]
        assert made[block, "step by step"] == [*layer, *layer, *last]
        folded = ["conv + batch_norm", "clamp"] * 2 + ["conv + batch_norm", *last[2:]]
        assert made[block, "norms folded"] == folded
        assert made[block, "fused"] == [" + ".join(steps) for steps in (layer, layer, last)]


def test_tiles_agree_with_a_full_halo_and_not_with_less(course):
    tables = course[0].load("out/tiling.json")["tables"]
    assert len(tables["ways"]) == 5 and max(way["error"] for way in tables["ways"]) < 1e-4
    none, too_narrow = (row["wrong_pixels"] for row in tables["halos"])
    assert none > too_narrow > 0


def test_the_tape_is_traced_and_holds_an_activation_for_each_layer(course):
    tables = course[0].load("out/autograd.json")["tables"]
    # h = (5, -2, 6), so ReLU passes on the first and the last of v; dw[t] = sum of dh[i] x[i + t].
    steps = [row["values"] for row in tables["tape"]]
    assert steps == ["1, 10, 100", "1, 10, 100", "2, 10, 200", "816, 442"]
    activation = 16 * 16 * 32 * 4
    bare, taped = (row["forward_bytes"] for row in tables["memory"])
    assert bare == [activation] * 8 and taped == [activation * i for i in range(1, 9)]


def test_a_bright_pixel_spoils_its_tile_unless_that_is_guarded(course):
    tables = course[0].load("out/precision.json")["tables"]
    ordinary, bright, *others = tables["scenes"]
    # It lies within one tile of 6×6, and 3×3 of those outputs read it.
    assert bright["winograd-f6:unguarded"]["spoilt"] == 6 * 6 - 3 * 3 and bright["redone"] == 6 * 6
    assert ordinary["winograd-f6:unguarded"]["spoilt"] == 0
    for scene in (bright, *others):
        assert scene["winograd-f6:unguarded"]["spoilt"] > 0
        assert scene["winograd-f6"]["spoilt"] == scene["blocked"]["spoilt"] == 0
    assert len({row["blocked"] for row in tables["units"]}) == 1  # powers of two change no bit


def test_without_a_disassembler_the_lesson_says_so(course):
    assert "The assembly is left out: it needs objdump" in one_line(course[1].stdout)


def test_each_tiles_assembly_is_that_of_its_own_loop(convkit, tmp_path):
    tools = {name: shutil.which(name) for name in ("objdump", "llvm-mca-14")}
    if not tools["objdump"]:
        pytest.skip("objdump is not installed")
    for name in filter(tools.get, tools):
        (tmp_path / name).symlink_to(tools[name])
    convkit("lesson", "microkernel", "--quick", "-o", "out", env=PYTHON | {"PATH": tmp_path})
    tiles = [x for x in convkit.load("out/microkernel.json")["tables"]["loops"] if "assembly" in x]
    assert tiles[0]["name"] == "library" and len(tiles) > 5
    for tile in tiles:
        products = sum(bool(re.match("vfmadd|mulps|fmla|fmul", x)) for x in tile["assembly"])
        assert products > 0 and products % (tile["rows"] * tile["vectors"]) == 0
        if tools["llvm-mca-14"]:  # no model starts more than four in a cycle
            assert tile["predicted_cycles"] >= products / 4


def test_precision_goes_on_with_fp32_alone(convkit):
    done = convkit("lesson", "precision", "--quick", "--isa", "portable", env=PYTHON)
    said = one_line(done.stdout)
    assert all(f"{part} is left out: it" in said for part in ("Pairing", "int16", "bf16"))
    assert "one bright pixel spoils 27 outputs" in said


def run_loading(convkit, folder):
    return convkit(
        "lesson", "loading", "--quick", "--threads", 2, env=PYTHON | {"CONVKIT_DATA": folder}
    )


def test_loading_trains_on_the_data_set_that_is_named(convkit, tmp_path):
    count, side = 24, 8
    for part in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, count, side, side) + random.randbytes(count * side**2)
        labels = struct.pack(">2I", 0x801, count) + bytes(i % 10 for i in range(count))
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(labels)
    assert "Background step" in run_loading(convkit, tmp_path).stdout


def test_loading_without_its_data_set_says_how_to_get_it(convkit, tmp_path):
    said = " ".join(run_loading(convkit, tmp_path).stdout.split())
    assert "This lesson is skipped: Fashion-MNIST is not in" in said and "CONVKIT_DATA" in said
