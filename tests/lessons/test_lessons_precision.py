"""What the lesson on precision concludes from known times and errors, and its points' names."""

import random

import matplotlib.style
import pytest
from drawing import collisions
from matplotlib.backends.backend_agg import FigureCanvasAgg
from written import sample, words, written

from convkit_lessons import pictures
from convkit_plots.sheet import NARROW, RC


def with_seconds(seconds):
    content = sample("precision")
    for entry in content["trials"][0]["entries"]:
        entry["seconds"] = [seconds(entry["name"])] * 9
    return content


def test_a_method_is_beaten_by_one_that_is_faster_and_no_less_accurate():
    content = with_seconds(lambda name: {"winograd-f4:int16": 1, "onednn:bf16": 2}.get(name, 4))
    assert "For oneDNN bf16, another method here is both faster" in words(content)
    content = with_seconds(lambda name: {"winograd-f4:int16": 2, "onednn:bf16": 1}.get(name, 4))
    assert "No method here is clearly beaten" in words(content)


@pytest.mark.parametrize("seed", range(5))
def test_the_names_of_crowded_points_keep_apart_on_a_phone(seed):
    chance = random.Random(seed)
    chapter = written(with_seconds(lambda _: chance.uniform(1, 1.2 + seed)))
    with matplotlib.style.context(["default", RC]):
        canvas = pictures.drawn(chapter, pictures.images(chapter)[0], NARROW)
        FigureCanvasAgg(canvas.figure).draw()
    assert len([text for text in canvas.figure.axes[0].texts if text.get_text()]) == 9
    assert collisions(canvas) == []


@pytest.mark.parametrize(
    ("lacking", "said"),
    [
        (("int16", "bf16"), "pairing errs by"),
        (("paired", "bf16"), "int16 errs by"),
        (("paired", "int16", "bf16"), "neither int16 nor paired products"),
    ],
)
def test_only_the_arithmetics_that_ran_are_spoken_of(lacking, said):
    content = sample("precision")
    trial = content["trials"][0]
    trial["entries"] = [entry for entry in trial["entries"] if not entry["name"].endswith(lacking)]
    for rows in content["tables"].values():
        rows[:] = [{key: row[key] for key in row if not key.endswith(lacking)} for row in rows]
    assert said in words(content) and "oneDNN bf16" not in words(content)
