"""What the lessons from roofline to threads conclude, given findings whose meaning is known."""

import re
import statistics

import pytest
from written import sample, table_rows, titles, words, written

from convkit_lessons.chapters import conv
from convkit_lessons.compare import leaders
from convkit_plots import units


def retime(content, group, seconds):
    """`seconds` takes a trial and an entry's name."""
    for trial in (trial for trial in content["trials"] if trial["group"] == group):
        for entry in trial["entries"]:
            entry["seconds"] = [seconds(trial, entry["name"])] * 9
    return content


def test_a_layer_is_bound_by_the_longest_of_its_three_times():
    content = retime(sample("roofline"), "real", lambda _, name: 2 if "empty" in name else 8)
    for row, (compute, memory) in zip(
        content["tables"]["layers"][1:], [(4, 3), (3, 6), (1, 1), (16, 1)], strict=False
    ):
        row.update(compute_seconds=compute, memory_seconds=memory)
    rows = [(row[2], row[4]) for row in table_rows(content)[:4]]
    assert rows == [("compute", "50%"), ("memory", "75%"), ("overhead", "25%"), ("compute", "200%")]
    assert "MobileNet depthwise passed the roof" in words(content)


def test_depthwise_that_saves_more_time_than_flops_is_against_the_textbook():
    content = retime(sample("roofline"), "trade", lambda _, name: 256 if name == "dense" else 1)
    assert titles(content)[1].endswith("layer is 256× as fast as a dense one")
    assert re.search("Against the textbook, with warm .* FLOP is 2.00× as fast", words(content))


def test_fusion_counts_every_read_and_write():
    x, w, bias, y = 64 * 56 * 56, 64 * 256, 256, 256 * 56 * 56
    conv = x + w + bias + y
    apart = conv + (y + y) + (y + y + y) + (y + y)
    said = f"from {4 * conv / 2**20:.2f} MiB to {4 * apart / 2**20:.1f} MiB"
    assert said in words(sample("fusion"))


def test_fusion_shows_every_time_that_the_release_measured():
    content = sample("fusion")
    rows = {row[0]: row for row in table_rows(content)}
    for trial in content["trials"]:
        times = [units.duration(statistics.median(entry["seconds"])) for entry in trial["entries"]]
        assert sorted(rows[trial["name"]][2:]) == sorted(times)


def test_a_blocks_passes_are_weighed_against_its_convolutions():
    content = sample("later/fusion")
    for stage in content["tables"]["stages"]:
        stage["share"] = 0.1 if stage["flops"] else 0.03
    wide, narrow = 256 * 56 * 56, 64 * 56 * 56
    convolutions = 2 * (wide + narrow + 64 * 256) + 2 * narrow + 9 * 64 * 64
    passes = 4 * 2 * narrow + (2 + 3 + 2) * wide  # the addition reads two tensors
    said = (
        f"they move {passes / (passes + convolutions):.0%} of the bytes, and take 21% of the time"
    )
    assert said in words(content) and "10 stages have become 3" in words(content)


@pytest.mark.parametrize("winner", ["winograd-f6", "winograd-f4", "blocked"])
def test_the_ladder_ends_with_the_winner_of_its_cell_on_the_map(winner):
    content = sample("later/conv")
    ladder = content["trials"][0]
    retime(content, "ladder", lambda _, name: 1 if name == winner else 3)
    label = {"blocked": "blocked"}.get(winner, f"Winograd F({winner[-1]}×{winner[-1]})")
    assert titles(content)[0] == f"{label} is 3.00× as fast as im2col by run"
    cells = conv.facts(written(content).findings)["cells"]
    (cell,) = (c for c in cells if c.fields.text("layer") == ladder["layer"])
    assert [entry.name for entry in leaders(cell.entries.values())] == [winner]
    assert ("That choice takes 3.00× as long" in words(content)) == (winner != ladder["choice"])


@pytest.mark.parametrize("side", [2, 4, 6])
def test_winograds_answer_and_its_chart_give_one_figure(side):
    seconds = {"blocked": 6, f"winograd-f{side}": 2}
    content = retime(sample("winograd"), "channels", lambda _, name: seconds.get(name, 3))
    for text in (written(content).answer, titles(content)[0]):
        assert f"F({side}×{side})" in text
        assert set(re.findall(r"([\d.]+)× as", text)) == {"3.00"}


def test_an_error_that_does_not_grow_with_the_tile_is_against_the_textbook():
    content = sample("winograd")
    assert "It grows with the tile" in words(content)
    for entry in (entry for trial in content["trials"] for entry in trial["entries"]):
        entry["rel_error"] = 1e-6
    assert "Against the textbook, it does not clearly grow" in words(content)


def test_winograd_counts_the_layers_that_it_wins_and_loses():
    content = retime(sample("winograd"), "channels", lambda _, name: 1 if name == "blocked" else 2)
    retime(content, "sizes", lambda trial, name: 1 if name == "blocked" else 2 / trial["x"])
    assert titles(content)[1] == (
        "The fastest tile wins on 4 of 11 layers, and loses on 6; on 1 it is within the noise"
    )


def test_a_channel_that_costs_nothing_is_no_cliff():
    content = retime(sample("layout"), "channels", lambda *_: 1)
    assert "17 channels is within the noise of one of 16" in titles(content)[1]
    assert "needs a vector of its own" not in words(content)


@pytest.mark.parametrize(
    ("shared", "title"),
    [
        (
            lambda s: s / 2 + 16,
            "Threads hurt up to 4 pixels (8.00 s), and help from 64 pixels (128 s)",
        ),
        (lambda s: s / 2, "Threads help from 1 pixel (2.00 s)"),
        (lambda s: s, "No size shows where threads begin to help"),
    ],
)
def test_threads_break_even_where_they_save_what_they_cost(shared, title):
    def seconds(trial, name):
        return trial["x"] if name == "one thread" else shared(trial["x"])

    assert titles(retime(sample("threads"), "small", seconds))[1] == title
