"""What all chapters share: comparisons, the notes on what is missing, and text that stays text."""

import html
import re

import pytest
from written import sample, titles, words, written

from convkit_lessons import course, prose, terminal
from convkit_lessons.charts import Bar, bars
from convkit_lessons.compare import Timing, compare, compare_apart, leaders
from convkit_plots import units
from convkit_plots.fields import BadFile, Fields
from convkit_plots.intervals import FASTER, Interval
from convkit_plots.sheet import NARROW, Canvas


def timing(rounds, name="it"):
    return Timing(name, rounds, False, 1, Fields({}, "test"))


@pytest.mark.parametrize(
    ("rounds", "sentence"),
    [
        ([1] * 6, "A is 2.00× as fast as b: it is so."),
        ([6] * 6, "Against the textbook, a takes 3.00× as long as b."),
        ([1] * 5 + [4], "A is within the noise of b (0.50–2.00× its speed)."),
        ([1.98] * 6, "A is within the noise of b."),
    ],
)
def test_the_textbooks_reason_is_given_only_if_the_machine_agrees(rounds, sentence):
    found = compare(timing(rounds), timing([2] * 6))
    assert found.sentence("a", "b", FASTER, "it is so") == sentence


def test_drift_cancels_only_between_entries_that_took_turns():
    quick, slow = timing([1, 2, 3, 4, 5, 6]), timing([2, 4, 6, 8, 10, 12])
    assert (str(compare(quick, slow)), str(compare_apart(quick, slow))) == ("2.00×", "a tie")
    assert leaders([slow, quick, timing([1.1, 1.9, 3.1, 4, 5, 6], "near")])[1].name == "near"


def test_a_bar_is_labelled_with_its_length():
    canvas = Canvas(NARROW)
    rows = [Bar("a", Interval(0.5, (0.4, 0.9))), "more", Bar("b", Interval(12), estimated=True)]
    bars(rows, "speed", shown=units.ratio)(canvas)
    (axes,) = canvas.figure.axes
    drawn = zip(axes.patches, axes.texts, strict=True)
    assert [(bar.get_width(), text.get_text()) for bar, text in drawn] == [
        (0.5, "0.50×"),
        (12, "≈12.0×"),
    ]


def test_a_rate_is_that_of_the_time_that_is_shown():
    assert timing([1e-9, 1e-9, 1e-9, 3e-9, 3e-9, 3e-9]).gflops == "0.500"


def test_a_small_lead_counts_for_nothing_in_a_disturbed_trial():
    content = sample("fusion")
    for trial in content["trials"]:
        for entry in trial["entries"]:
            entry["seconds"] = [1 if entry["name"] == "fused" else 1.2] * 9
        trial["disturbed"] = False
    assert "fusing them is 1.20× as fast as" in words(content)
    content["trials"][0]["disturbed"] = True
    assert "fusing them is within the noise" in words(content)
    assert "Other programs were using the CPUs" in words(content)


@pytest.mark.parametrize("name", ["gemm", "conv"])
def test_a_ladder_without_peers_says_why_they_are_missing(name):
    content = sample(name)
    for trial in content["trials"]:
        trial["entries"] = [
            e for e in trial["entries"] if "openblas" not in e["name"] and e["name"] != "onednn"
        ]
    content["skipped_parts"] = {"onednn": "it is absent"}
    text = written(content).text
    assert "> onednn is left out: it is absent." in text
    assert "OpenBLAS" not in text and "oneDNN" not in text


def test_findings_that_no_experiment_would_leave_are_refused():
    content = sample("conv")
    content["trials"][-1]["entries"] = []
    with pytest.raises(BadFile, match="its findings don't fit the lesson"):
        written(content)


def test_a_skipped_lesson_keeps_its_question_and_gives_its_reason_as_text():
    content = sample("gemm") | {"skipped": "no <data>", "trials": []}
    page = course.as_html([written(content)])["index.html"].decode()
    assert "What makes a matrix product fast?" in page
    assert "This lesson is skipped: no &lt;data&gt;." in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format_version must be 1"),
        ({"lesson": "os"}, "no lesson called os"),
        ({"trials": []}, "no trial in the group sizes"),
        ({"quotes": [{"place": "a.c:f"}]}, r"quotes\[0\].lines is missing"),
    ],
)
def test_damaged_findings_are_refused_with_the_cause(change, message):
    with pytest.raises(BadFile, match=message):
        written(sample("gemm") | change)


@pytest.mark.parametrize(
    "text", ['*a* _b_ `c` [d](e) <i>f</i> &lt; "g" \\ | {{ 7 }}', "# a", "- a", "1. a", "```"]
)
def test_text_from_findings_stays_text(text):
    content = sample("fusion")
    content["machine"]["cpu"] = content["trials"][0]["name"] = text
    content["skipped_parts"] = {text: "it is absent"}
    content["quotes"] = [{"place": "a.c:f", "lines": [text, "the end"]}]
    chapter = written(content)
    page = course.as_html([chapter])["index.html"].decode()
    shown = html.escape(text)
    for place in (f" on {shown}, 2 threads", f"<td>{shown}</td>", f"<p>{shown} is left out"):
        assert place in page
    assert f"\n{shown}\nthe end\n</code>" in page
    assert re.search(f"^  {re.escape(text)}  ", terminal.summary(chapter, True), re.MULTILINE)


def test_text_from_findings_stays_text_in_a_title_and_in_code():
    text = 'a](b.svg "c") `d` *e*'
    content = sample("layout")
    content["trials"][-1]["name"] = text
    assert html.escape(text) in prose.parser().render(written(content).text)
    assert len(titles(content)) == 2
    content = sample("conv")
    for entry in content["trials"][0]["entries"]:
        entry["strategy"] = text
    assert f"here takes {text}." in words(content)
