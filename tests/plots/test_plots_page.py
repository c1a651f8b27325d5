"""What the page holds: within its size however large the study, and with every name explained."""

import html
import json
import re

import pytest
from drawing import study_of
from made_up import ROOT, document, entries, network

from convkit_plots import budget, glossary, page, parts, style
from convkit_plots.pictures import Drawing, Picture
from convkit_plots.reader import read_run

STRATEGIES = [name for name in style.LOOKS if name not in ("convkit", "openblas")]


def page_of(study, pictures=()):
    return page.render([study.run], {"net": study}, {"net": list(pictures)}, [])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Layer i is used i + 1 times, and the least used has a wrong result."""
    contestants = [
        entries(f"n{i}", name, 20 + j, factors=(1,), count=i + 1)
        for i in range(60)
        for j, name in enumerate(STRATEGIES)
    ]
    content = document(*contestants, entries("n0", "mine", None))
    return study_of(tmp_path_factory.mktemp("large"), content)


def rows(text):
    """Whether each layer's row lists its contestants."""
    found = re.findall(r'<tbody id="net-layer(\d+)"(.*?)</tbody>', text, re.S)
    return {int(index): "<details" in row for index, row in found}


def test_the_limit_is_under_three_megabytes_and_a_page_within_it_omits_nothing(large):
    text = page_of(large)
    assert len(text.encode()) < budget.PAGE_BYTES < 3e6
    assert rows(text) == dict.fromkeys(range(60), True)
    assert "To keep this page small" not in text


@pytest.mark.parametrize("limit", [100_000, 200_000])
def test_a_page_that_would_pass_it_keeps_faults_and_the_heaviest_layers(large, monkeypatch, limit):
    monkeypatch.setattr(budget, "PAGE_BYTES", limit)
    text = page_of(large)
    assert 0.9 * limit < len(text.encode()) <= limit
    listed = rows(text)
    full = [index for index, is_full in listed.items() if is_full]
    assert (len(listed) == 60) == (limit == 200_000)
    assert list(listed) == [0, *range(61 - len(listed), 60)]
    assert full == [0, *range(61 - len(full), 60)]
    assert f"60 layers, and the contestants on {len(full)}." in text


def test_a_figure_that_does_not_fit_is_named_and_still_counts_as_the_pages_own(tmp_path):
    drawing = Drawing("Its point", b" " * 200_000, b"", [])
    pictures = [Picture(f"net-{i}", "Heading", drawing, drawing) for i in range(9)]
    text = page_of(study_of(tmp_path, network()), pictures)
    assert 0.8 * budget.PAGE_BYTES < len(text.encode()) < budget.PAGE_BYTES
    assert page.figure_names(text) == [picture.name for picture in pictures]
    assert text.count("<img") + text.count("only in its folder") == 9
    assert "<code>net-8.svg</code>" in text


def test_every_study_gets_its_first_figure_before_any_gets_its_second():
    sizes = [{"a1": 10, "a2": 10, "a3": 10}, {"b1": 10, "b2": 10}]
    assert budget.fitting_figures(sizes, room=39) == {"a1", "b1", "a2"}


def test_every_contestant_with_a_colour_has_a_line_of_explanation():
    assert set(glossary.CONVOLUTIONS) | set(glossary.PRODUCTS) == set(style.LOOKS)


def test_the_page_explains_the_names_and_parts_that_it_has_and_each_only_once(tmp_path):
    study = study_of(tmp_path, network())
    text = html.unescape(page.render([study.run], {"a": study, "b": study}, {}, []))
    assert text.count("A kernel of your own") == 1
    assert text.count(parts.PARTS["memory"].experiment) == 1
    assert parts.PARTS["drift"].name not in text
    assert "planar" not in text


def test_the_activities_of_a_file_without_breakdowns_are_shown():
    path = ROOT / "tests/samples/forward.json"
    (study,) = read_run(path).studies
    text = page_of(study)
    timed = [e for e in json.loads(path.read_text())["benchmarks"] if "phase_seconds" in e]
    assert timed
    for entry in timed:
        share = entry["phase_seconds"]["products"] * 1e9 / entry["real_time"]
        assert f"products {share:.0%}" in text
