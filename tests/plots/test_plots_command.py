"""The package as `convkit report` runs it: the folder that it writes, and what it refuses."""

import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from made_up import document, entries, gemm, report, save, two_layers

KINDS = ("total", "layers", "time", "overview", "roofline", "error", "workspace")


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "index.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [found[name] for _, found in self.tags for name in names if name in found]


def page_of(folder, *contents, **environment):
    files = [save(folder, content, f"{i}.json") for i, content in enumerate(contents)]
    result = report(*files, "-o", folder / "my report", **environment)
    assert (result.returncode, result.stderr) == (0, "")
    return Page(folder / "my report")


def only_wrong(**context):
    """A run with nothing to draw, which is quick to report."""
    return document(entries("a", "blocked", None), **context)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    page_of(folder, two_layers(), gemm((64, 64, 64), (512, 512, 512)))
    return folder / "my report"


def test_an_svg_holds_its_labels_as_text_and_a_shape_on_each_line(folder):
    svg = (folder / "net-forward-total.svg").read_text()
    assert "measured time (ms)" in [text.text for text in ElementTree.XML(svg).findall("{*}text")]
    assert all(re.fullmatch(r"<.*>", line) for line in svg.splitlines())
    assert not re.search(r' d="[^"]*\.\d{3}', svg)


def test_each_figure_is_an_svg_and_a_png(folder):
    names = [f"net-forward-{kind}" for kind in KINDS] + ["gemm-rate"]
    files = {f"{name}.{suffix}" for name in names for suffix in ("svg", "png")}
    assert {path.name for path in folder.iterdir()} == files | {"index.html"}
    for name in names:
        assert ElementTree.parse(folder / f"{name}.svg").getroot().tag.endswith("svg")
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_holds_its_figures_and_needs_nothing_else(folder):
    page = Page(folder)
    embedded = {base64.b64decode(address.split(",")[1]) for address in page.values("src")}
    assert embedded == {path.read_bytes() for path in folder.glob("*.svg")}
    assert len(page.values("srcset")) == len(page.values("alt")) == len(embedded)
    anchors = {f"#{name}" for name in page.values("id")}
    for address in page.values("src", "srcset", "href"):
        assert address.startswith("data:") or address in anchors


@pytest.mark.parametrize(
    "text",
    [
        "net, forward: in its layers alone, convkit's default takes 40.0 ms (39.2–40.8), at 1.40×",
        "winograd-f4 winner default5.00 ms 4.90–5.1020050% FMA peak3e-61 MiB",
        "naive≈1.00 s",
        "FMA peak100 GFLOP/s",
        "oneDNN3.9.0",
        "measured by likwid-bench",
        "Checked, then timed",
        "winograd-f4Winograd's method on tiles of 4×4 outputs",
        "openblasA peer: the OpenBLAS library's matrix product.",
    ],
)
def test_the_page_has_the_verdict_table_machine_and_method(folder, text):
    assert text in Page(folder).text


def test_gemms_unknown_workspace_is_not_shown_as_none(folder):
    assert (
        "none" not in Page(folder).text.split("Rate by size")[-1].split("Made-up CPU, 2 cores")[0]
    )


def test_the_same_results_give_the_same_bytes_whatever_the_users_settings(folder, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\nsavefig.bbox: tight")
    contents = two_layers(), gemm((64, 64, 64), (512, 512, 512))
    page_of(tmp_path, *contents, MATPLOTLIBRC=str(tmp_path), LC_ALL="C")
    assert (tmp_path / "my report/index.html").read_bytes() == (folder / "index.html").read_bytes()


def test_names_stay_text(tmp_path):
    name = "<s>$\\frac{$</s> & 卷积"
    content = document(entries(name + "\x07", "_<u>$x", 20, source="../<q>"))
    page = page_of(tmp_path, content)
    assert name + "\\x07" in page.text
    assert not {"s", "u", "q"} & {tag for tag, _ in page.tags}
    ElementTree.parse(tmp_path / "my report/q-forward-time.svg")


def test_passes_and_repeated_runs_get_sections_of_their_own(tmp_path):
    passes = ("backward-data", "backward-weights", "train", "train")
    page = page_of(tmp_path, *(only_wrong(**{"pass": name}) for name in passes))
    sections = [found["id"] for tag, found in page.tags if tag == "section"]
    assert sections[:4] == [f"net-{name}" for name in (*passes[:3], "train-run2")]


def test_what_spoils_a_run_is_said_before_any_figure(tmp_path):
    warnings = [{"kind": "quota", "message": "The CPU was throttled."}]
    content = only_wrong(complete=False, warnings=warnings)
    content["context"]["peers"][0] = {"name": "oneDNN", "available": False}
    content["context"]["declined"] = [
        {"source": "net", "layer": "a", "strategy": name, "reason": f"{name} needs 3x3; try im2col"}
        for name in ("winograd-f2", "winograd-f4")
    ]
    top, rest = page_of(tmp_path, content).text.split("Machine · Method", 1)
    assert "Wrong, and so not timed: blocked on a." in top
    assert "interrupted" in top
    assert "oneDNN was not installed" in top
    assert "The CPU was throttled." in top
    assert "wrong: error 0.5" in rest
    assert "Declined by winograd-f2 and winograd-f4: needs 3x3." in rest


def test_many_sources_all_get_a_table_and_only_the_largest_get_figures(tmp_path):
    small = (entries(f"a{i}", "blocked", None, source=f"net{i}") for i in range(20))
    page = page_of(
        tmp_path, document(*small, entries("b", "blocked", 20), entries("c", "blocked", None))
    )
    assert page.values("class").count("layers") == 21
    assert page.text.count("only the largest get figures") == 5
    assert (tmp_path / "my report/net-forward-time.svg").exists()


def test_a_run_interrupted_before_its_first_layer_still_gets_a_page(tmp_path):
    assert "No layer was finished" in page_of(tmp_path, document(complete=False)).text


def test_an_empty_batch_is_reported(tmp_path):
    empty = {"direct_flops": 0, "executed_flops": 0, "rel_error": 0, "bound": "overhead"}
    content = document(*(entries("a", name, 1e-4, **empty) for name in ("naive", "blocked")))
    assert "0.0% overhead" in page_of(tmp_path, content).text


def test_a_new_report_removes_the_old_ones_figures_and_nothing_else(tmp_path):
    counted = document(entries("a", "blocked", 20, measured_traffic_bytes=3 * 2**20))
    assert "19.1 MiB3 MiB" in page_of(tmp_path, counted).text  # modelled beside measured
    (tmp_path / "my report/mine.png").write_text("mine")
    page_of(tmp_path, only_wrong())
    assert {path.name for path in (tmp_path / "my report").iterdir()} == {"index.html", "mine.png"}


def changed(**fields):
    content = document(entries("a", "blocked", 20))
    return json.dumps(content | {"benchmarks": [entry | fields for entry in content["benchmarks"]]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("name,in_channels\nconv1,3\n", "not a convkit result file"),
        ("\x89PNG\r\n\x00\xff", "bad.json:1: this is not UTF-8 text"),
        ('{"context": {"num_cpus": 2}, "benchmarks": []}', "not a convkit result file"),
        ("[" * 100000, "not a convkit result file"),
        (json.dumps(two_layers(), indent=1)[:2000], "cut short"),
        (json.dumps(two_layers(format_version=3)), "format_version is 3, but this convkit reads"),
        (json.dumps(two_layers(ceilings={})), "context.ceilings.peak_flops_per_second is missing"),
        (json.dumps(two_layers(notices=[7])), "context.notices[0] must be a string, not 7"),
        (
            json.dumps(two_layers(shard={"index": 3, "total": 2})),
            "index must be from 1 to 2, not 3",
        ),
        (json.dumps(two_layers(sweep={"field": "in", "values": [1]})), "sweep_value is missing"),
        (json.dumps(two_layers(verdicts=[])), "verdicts must be a list that has first"),
        (changed(aggregate_name="median"), "benchmarks[4].speedups is missing"),
        (changed(real_time="fast"), 'benchmarks[3].real_time must be a number, not "fast"'),
        (changed(real_time=0), "benchmarks[3].real_time must be more than 0"),
        (changed(rel_error=float("nan")), "benchmarks[3].rel_error must be a number"),
        (changed(workspace_bytes=-1), "benchmarks[3].workspace_bytes must be a number"),
        (changed(breakdown={"roof": -1}), "benchmarks[3].breakdown.roof must be a number"),
        (changed(time_unit="days"), 'time_unit must be ns, not "days"'),
    ],
    ids=lambda value: value[:24].encode("unicode_escape").decode(),
)
def test_a_bad_file_is_refused_by_name_and_nothing_is_written(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content.encode("latin-1"))
    result = report(save(tmp_path, two_layers()), tmp_path / "bad.json", "-o", tmp_path / "out")
    assert result.returncode == 2
    assert "bad.json" in result.stderr
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_missing_file_and_a_folder_that_cannot_be_made_are_refused(tmp_path):
    result = report(tmp_path / "none.json", "-o", tmp_path / "out")
    assert result.returncode == 2
    assert "none.json: No such file" in result.stderr
    good = save(tmp_path, two_layers())
    result = report(good, "-o", good)
    assert result.returncode == 2
    assert "cannot write to" in result.stderr
