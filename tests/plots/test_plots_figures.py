"""Each figure puts its marks where the results say, and states its point from them."""

import pytest
from drawing import dots, sheet_of, sheets, study_of, words
from made_up import BANDWIDTHS, PEAK, document, entries, gemm, measured, network, swept, two_layers
from matplotlib.colors import to_hex
from pytest import approx

from convkit_plots.figures.names import spread
from convkit_plots.figures.roofs import BINDING
from convkit_plots.figures.sweep import BAND
from convkit_plots.parts import PARTS
from convkit_plots.style import ALARM, LOOKS, look

WINOGRAD = look("winograd-f4")


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("total", "takes 40.0 ms (39.2–40.8), at 1.40× (1.35–1.46) the speed of onednn"),
        ("layers", "second takes 62% of all layers' time and first 38%"),
        ("overview", "the FMA peak on 1 of 2 layers and L3 bandwidth on 1"),
        ("time", "winograd-f4 wins on 1 of 2 layers and im2col on 1"),
        ("roofline", "the FMA peak on 1 of 2 layers and L3 bandwidth on 1"),
        ("error", "winograd-f4 has the largest error, 3e-6"),
        ("workspace", "im2col needs the most scratch memory, 3 MiB on second"),
    ],
)
def test_the_title_follows_from_the_data_and_the_caption_names_the_machine(tmp_path, name, title):
    sheet = sheet_of(tmp_path, two_layers(), name)
    assert title in sheet.title
    assert "Made-up CPU, 2 threads, avx2" in words(sheet)
    assert all("(" in axes.get_xlabel() for axes in sheet.figure.axes), "an axis has no unit"


def test_the_totals_count_each_use_of_a_layer(tmp_path):
    sheet = sheet_of(tmp_path, two_layers(), "total")
    bars = sheet.figure.axes[0].patches
    assert [bar.get_width() for bar in bars] == approx([56, 25, 15, 16, 15])
    assert "best per layer: 31.0 ms" in words(sheet)


def test_a_time_bar_is_split_at_the_roof_and_a_cut_one_keeps_its_value(tmp_path):
    sheet = sheet_of(tmp_path, two_layers(), "time")
    bars = sheet.figure.axes[0].patches
    assert [bar.get_width() for bar in bars[:3]] == approx([5, 11, 12])
    assert [bar.get_width() for bar in bars[4:7]] == approx([2.5, 10, 10])
    assert to_hex(bars[4].get_facecolor()) == WINOGRAD.colour.lower()
    assert "winograd-f4* 5.00 ms" in words(sheet)
    assert "naive ≈1.00 s" in words(sheet)


def dark_roofs(axes):
    dark = (line for line in axes.lines if line.get_linewidth() == BINDING["linewidth"])
    return [line.get_xydata() for line in dark]


def test_the_roof_that_binds_the_winner_is_drawn_dark(tmp_path):
    first, second = sheet_of(tmp_path, two_layers(), "roofline").figure.axes
    (flat,), (slope,) = dark_roofs(first), dark_roofs(second)
    assert flat[:, 1] == approx([PEAK / 1e9] * 2)
    assert slope[:, 1] / slope[:, 0] == approx([BANDWIDTHS["L3"] / 1e9] * 2)


def test_a_dot_stands_at_the_flops_that_its_roof_counts(tmp_path):
    sheet = sheet_of(tmp_path, two_layers(), "roofline")
    assert dots(sheet.figure.axes[0], WINOGRAD.marker) == [(12.5, approx(50), WINOGRAD.colour)]
    assert "winograd-f4 runs at 50% of the FMA peak, with 25% of the direct FLOPs" in words(sheet)
    assert "transforms and idle lanes included" in words(sheet)

    needed = {"roof_flops": 4e8, "roof_seconds": 4e8 / PEAK}  # of 1e9 executed, on 2e7 bytes
    sheet = sheet_of(tmp_path, document(entries("a", "blocked", 20, **needed)), "roofline")
    assert dots(sheet.figure.axes[0], "s")[0][:2] == approx((20, 20))
    assert "transforms and idle lanes included" not in words(sheet)


def test_every_dot_of_a_roofline_is_named_and_the_naive_loop_has_none(tmp_path):
    drawn = dict(sheets(study_of(tmp_path, two_layers())))
    assert len(drawn["roofline"].spots()) == 6
    for name in ("winograd-f4 5.00 ms, 50%", "blocked 11.0 ms, 91%", "onednn 12.0 ms, 83%"):
        assert name in words(drawn["roofline"])
    assert [spot.layer.name for spot in drawn["overview"].spots()] == ["first", "second"]
    assert "first winograd-f4, at 50% of the FMA peak" in words(drawn["overview"])
    assert "second im2col, at 62% of the L3 roof" in words(drawn["overview"])


def test_a_roofline_gives_no_room_to_the_empty_stretch_beyond_its_corner(tmp_path):
    content = document(
        entries("a", "blocked", 20, intensity=1000), entries("a", "im2col", 25, intensity=100)
    )
    (axes,) = sheet_of(tmp_path, content, "roofline").figure.axes
    corner, near, far = axes.transData.transform([(1, 50), (100, 50), (1000, 50)])[:, 0]
    assert 0 < near - corner < far - near


@pytest.mark.parametrize(
    ("wishes", "places"),
    [([1, 5], [1, 5]), ([4, 4, 4], [3, 4, 5]), ([0, 0, 9], [0, 1, 9]), ([8, 9, 9], [7, 8, 9])],
)
def test_names_move_apart_no_more_than_they_must(wishes, places):
    assert spread(wishes, pitch=1, end=9) == approx(places)


def test_a_point_above_its_roof_is_drawn_there_and_called_a_fault(tmp_path):
    sheet = sheet_of(tmp_path, document(entries("a", "blocked", 4)), "roofline")
    axes = sheet.figure.axes[0]
    assert dots(axes, "s")[0][1] == approx(250)
    assert axes.get_ylim()[1] > 250
    assert "250% of its roof, so that roof was set too low" in sheet.title


def test_a_point_above_its_roof_is_ringed_and_named_wherever_it_is_drawn(tmp_path):
    content = two_layers()
    content["benchmarks"] += entries("second", "depthwise", 9.98)
    drawn = dict(sheets(study_of(tmp_path, content)))
    for name in ("time", "overview", "roofline"):
        assert "was set too low: depthwise on second (100.2%)." in words(drawn[name])
    for axes in (drawn["overview"].figure.axes[0], drawn["roofline"].figure.axes[1]):
        (ring,) = (line for line in axes.lines if line.get_markeredgecolor() == ALARM)
        assert ring.get_xydata().tolist() == [[50, approx(100 / 0.998)]]


def test_the_time_figure_shows_intervals_and_ties(tmp_path):
    sheet = sheet_of(tmp_path, network(), "time")
    whiskers = sheet.figure.axes[0].collections[-1].get_segments()
    assert [tuple(ends[:, 0]) for ends in whiskers] == [
        approx((0.9 * ms, 1.2 * ms)) for ms in (16, 20, 40)
    ]
    assert "= blocked* 1.00 ms = onednn 1.00 ms mine 2.00 ms" in words(sheet)
    assert "95% confidence interval" in words(sheet)
    assert "network order" in words(sheet)


def test_a_bar_runs_from_the_roof_to_the_measured_time_and_the_first_sums_all_uses(tmp_path):
    sheet = sheet_of(tmp_path, network(), "breakdown")
    bars = sheet.figure.axes[0].collections
    together, body, stem = ([path.get_extents().width for path in x.get_paths()] for x in bars)
    assert body == approx([40, 30, 20, 10])
    assert stem == approx([20, 30, 50])
    assert together == approx([32, 12, 18, 32, 6])  # of 2*15 + 20 ms
    colours = [PARTS[key].colour.lower() for key in ("roof", "idle_lanes", "memory")]
    assert [to_hex(colour) for colour in bars[2].get_facecolors()] == colours
    assert sheet.title.endswith(
        f"32% of its roof; its largest loss is {PARTS['memory'].name}, at 32% of the time"
    )
    assert "2 of 4 layers together" in words(sheet)
    assert "packing" not in words(sheet).split("Made-up")[0], "it took no time"


def test_a_part_from_a_later_release_is_drawn_under_its_own_name(tmp_path):
    content = document(entries("a", "blocked", 20, measured(roof=10, page_faults=10)))
    content["context"]["verdicts"][0]["examined"] = "blocked"
    assert "largest loss is page faults, at 50%" in sheet_of(tmp_path, content, "breakdown").title


def test_a_sweep_draws_each_rate_and_a_band_where_the_winners_cross(tmp_path):
    times = {
        n: {"blocked": 20, "winograd-f4": ms} for n, ms in {8: 50, 16: 40, 32: 20, 64: 10}.items()
    }
    sheet = sheet_of(tmp_path, swept("in", times), "sweep")
    (axes,) = sheet.figure.axes
    assert [y for _, y, _ in dots(axes, WINOGRAD.marker)] == approx([20, 25, 50, 100])
    (band,) = (patch for patch in axes.patches if to_hex(patch.get_facecolor()) == BAND)
    assert axes.transData.inverted().transform(band.get_window_extent())[:, 0] == approx([1, 3])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8", "16", "32", "64"]
    assert sheet.title == "winograd-f4 overtakes blocked between in=16 and 64"


def test_a_sweep_of_the_instruction_set_claims_no_single_one(tmp_path):
    times = {"portable": {"blocked": 90}, "avx2": {"blocked": 20}}
    drawn = dict(sheets(study_of(tmp_path, swept("isa", times))))
    assert set(drawn) == {"sweep", "time"}, "one roofline cannot serve both"
    assert "Made-up CPU, 2 threads;" in words(drawn["sweep"])


def test_labels_are_never_mathematics_and_never_run_backwards(tmp_path):
    names = (r"$\frac{a}{b}$", r"\$x$", "a\u202eb\n", "\u05d0\u05d1")
    sheet = sheet_of(tmp_path, network(names), "layers")
    for spelled in (r"\$\frac{a}{b}\$", r"\\$x\$", r"a\u202eb\n", r"\u05d0\u05d1"):
        assert spelled in words(sheet)


def test_a_contestants_worst_error_stands_at_its_speed_over_the_best_direct_method(tmp_path):
    (axes,) = sheet_of(tmp_path, two_layers(), "error").figure.axes
    assert dots(axes, WINOGRAD.marker)[0][:2] == approx((11 / 5, 3e-6))
    assert dots(axes, look("onednn").marker)[0][0] == approx((11 / 12 * 16 / 20) ** 0.5)


def test_a_workspace_bar_is_the_most_on_any_layer(tmp_path):
    sheet = sheet_of(tmp_path, two_layers(), "workspace")
    assert [bar.get_width() for bar in sheet.figure.axes[0].patches] == [3, 1, 0, 0, 0]
    assert "im2col 3 MiB winograd-f4 1 MiB" in words(sheet)


def test_gemm_has_a_curve_for_squares_and_rows_for_other_shapes(tmp_path):
    study = study_of(tmp_path, gemm((512, 512, 512), (1, 1000, 512), (64, 64, 64)))
    drawn = dict(sheets(study))
    assert [x[:2] for x in dots(drawn["rate"].figure.axes[0], "o")] == [
        approx((64, 80)),
        approx((512, 80)),
    ]
    assert "80% of the FMA peak, and runs at 1.25× the speed of openblas" in drawn["rate"].title
    assert "1x1000x512 1.25×" in words(drawn["shapes"])
    assert "64x64x64" not in words(drawn["shapes"])


def test_a_single_gemm_is_still_drawn(tmp_path):
    assert [name for name, _ in sheets(study_of(tmp_path, gemm((64, 64, 64))))] == ["shapes"]


def test_a_wrong_result_is_named_on_every_figure_and_placed_on_none(tmp_path):
    content = two_layers()
    content["benchmarks"] += entries("second", "winograd-f6", None)
    drawn = dict(sheets(study_of(tmp_path, content)))
    for sheet in drawn.values():
        assert "Wrong, and so not timed: winograd-f6 on second." in words(sheet)
    assert "winograd-f6 wrong" in words(drawn["time"])
    assert dots(drawn["roofline"].figure.axes[1], look("winograd-f6").marker) == []


def test_a_claim_against_an_outdated_peer_says_so(tmp_path):
    content = two_layers()
    content["context"]["peers"][0] |= {"version": "2.6.3", "outdated": True}
    sheet = sheet_of(tmp_path, content, "total")
    assert sheet.title.endswith("the speed of onednn (outdated)")
    assert "oneDNN 2.6.3 (outdated)" in words(sheet)


def test_a_figure_carries_the_runs_warnings(tmp_path):
    warnings = [{"kind": "debug-build", "message": "this is a debug build"}]
    sheet = sheet_of(tmp_path, two_layers(warnings=warnings), "total")
    assert "Warning: this is a debug build." in words(sheet)


def test_an_interrupted_run_does_not_pass_for_the_whole_network(tmp_path):
    content = two_layers(complete=False, sources=[{"source": "net", "layers": 3}])
    sheet = sheet_of(tmp_path, content, "total")
    assert "(39.2–40.8), counting only 2 of the 3 layers" in sheet.title
    assert "interrupted" in words(sheet)


def test_contestants_that_can_meet_differ_in_colour_and_in_marker():
    looks = [value for name, value in LOOKS.items() if name not in ("convkit", "openblas")]
    assert len({x.colour for x in looks}) == len({x.marker for x in looks}) == len(looks)


def test_an_unknown_strategy_gets_a_colour_of_its_own_in_every_figure(tmp_path):
    content = two_layers()
    content["benchmarks"] += entries("first", "my-fft", 10.5)
    colour, marker = look("my-fft")
    assert colour not in {known.colour for known in LOOKS.values()}
    drawn = dict(sheets(study_of(tmp_path, content)))
    for name in ("roofline", "error"):
        assert [fill for _, _, fill in dots(drawn[name].figure.axes[0], marker)] == [colour]


def test_eight_plugins_get_eight_colours():
    assert len({look(f"plugin{i}").colour for i in range(8)}) == 8
