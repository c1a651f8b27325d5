"""Every chapter, on its saved sample, and on that sample with other times put in."""

import re
import statistics

import matplotlib.style
import pytest
from drawing import collisions
from matplotlib.backends.backend_agg import FigureCanvasAgg
from written import blocks_of_c, sample, titles, words, written

from convkit_lessons import pictures, terminal
from convkit_lessons.chapter import TEMPLATES
from convkit_plots.sheet import NARROW, RC

CLAIM = re.compile(r"× as (fast|long) as")
AGAINST = re.compile(r"Against the textbook, .*?\. ")

pytestmark = pytest.mark.parametrize("name", [*sorted(TEMPLATES), "later/conv", "later/fusion"])


def retimed(name, retime):
    """`retime` takes the medians of a trial's entries, and gives each entry new rounds."""
    content = sample(name)
    for trial in content["trials"]:
        medians = [statistics.median(entry["seconds"]) for entry in trial["entries"]]
        for entry, rounds in zip(trial["entries"], retime(medians), strict=True):
            entry["seconds"] = rounds
    return content


def steady(medians):
    return [[median] * 9 for median in medians]


def reversed_order(medians):
    return steady([min(medians) * max(medians) / median for median in medians])


def tied(medians):
    """Noise so wide that nothing differs, even in rate from one trial to another."""
    return [[1e-3 * 30**power for power in (-4, -4, -4, 0, 0, 0, 4, 4, 4)] for _ in medians]


def test_a_lesson_has_all_its_parts(name):
    chapter = written(sample(name))
    assert chapter.question.endswith("?") and chapter.answer.endswith(".")
    assert blocks_of_c(chapter.text) and len(titles(sample(name))) == len(chapter.charts) > 0
    gist = terminal.summary(chapter, in_full=True)
    assert re.search(r"\n\n  - \w(?s:.*)\n    (convkit|\./run) .*$", gist)
    assert not re.search(r"[`|\\]|\*\*", gist)


def test_reversed_results_are_said_to_be_against_the_textbook(name):
    usual, turned = retimed(name, steady), retimed(name, reversed_order)
    against = [set(AGAINST.findall(words(content))) for content in (usual, turned)]
    assert any(against) and against[0].isdisjoint(against[1])
    assert written(turned).answer != written(usual).answer


def test_ties_are_called_noise_and_nothing_wins(name):
    text = words(retimed(name, tied))
    assert "within the noise" in text
    assert not CLAIM.search(text) and "against the textbook" not in text.lower()


@pytest.mark.parametrize("width", [pictures.COLUMN, NARROW])
def test_no_label_overlaps_another_or_leaves_its_figure(name, width):
    content = sample(name)
    if name == "conv":  # whose sample is of a quick run, with few cells on its map
        ladder, cell, *_ = content["trials"]
        grid = [(c, s) for c in (3, 8, 32, 64, 128, 256, 512) for s in (7, 14, 28, 56, 112)]
        content["trials"] = [ladder, *(cell | {"channels": c, "size": s} for c, s in grid)]
    chapter = written(content)
    for image in pictures.images(chapter):
        if image.attrs["src"] in chapter.charts:
            with matplotlib.style.context(["default", RC]):
                canvas = pictures.drawn(chapter, image, width)
                FigureCanvasAgg(canvas.figure).draw()
            assert collisions(canvas) == []
