"""The report's page, as a reader uses it in a browser."""

import json

import pytest
from browser import DESK, PHONE
from made_up import document, entries, network, report, save

pytest.importorskip("matplotlib")

BODY = """<img src=x onerror="alert(1)"></script>'&amp;$x$"""
HEAD = "head.*[ \u05d0\u05d1 \u202e"
SHOWN_HEAD = "head.*[ \u05d0\u05d1 \\u202e"
NAMES = ["stem10", BODY, SHOWN_HEAD, "stem9"]
ROWS = ".layers > tbody > tr > th > b:first-child"
OVERVIEW = "[data-convkit-figure$=overview]"


def drawn(folder, content):
    done = report(save(folder, content), "-o", folder)
    assert done.returncode == 0, done.stderr
    (folder / "alone").mkdir()
    return (folder / "index.html").rename(folder / "alone/index.html")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    content = network(
        ("stem10", BODY, HEAD, "stem9"),
        skipped=[{"source": "net", "name": "<lstm>", "reason": "not a convolution", "count": 3}],
        warnings=[{"kind": "load", "message": "other programs are running"}],
    )
    return drawn(tmp_path_factory.mktemp("page"), content)


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_the_page_needs_no_other_file_and_fits_the_window(browser, page, width):
    browser.open(page, width)
    asked = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}
    assert browser.value("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert (
        browser.value("(e => e.scrollWidth - e.clientWidth)(document.querySelector('.scrolls'))")
        == 0
    )
    assert browser.complaints() == []


def test_it_opens_with_the_verdict_the_warnings_and_three_layers(browser, page):
    browser.open(page)
    opening = browser.texts("main")[0].split("Who competes")[0]
    parts = [
        "1.73× (1.59–1.98) the speed of onednn",
        f"{BODY} takes 50% of all layers' time",
        "the network's order",
        "Skipped, and in no total: 3 operations",
        "other programs are running",
        "Diagnosis 1.",
        "the roof 40%",
        "onednn would save 6.00 ms",
        "Reason 2.",
    ]
    places = [opening.index(part) for part in parts]
    assert places == sorted(places)
    assert browser.texts(".attention a") == [BODY, "stem10", SHOWN_HEAD]
    browser.click(".skipped summary")
    assert browser.texts(".skipped li") == ["not a convolution: <lstm> and 2 more"]


@pytest.mark.parametrize(
    ("column", "order"),
    [
        ("time", [0, 1, 2, 3]),
        ("share", [1, 0, 2, 3]),
        ("layer", [1, 2, 3, 0]),
        ("cause", [1, 2, 3, 0]),
    ],
)
def test_a_heading_sorts_then_reverses_then_restores(browser, page, column, order):
    browser.open(page)
    for expected in (order, order[::-1], range(4)):
        browser.click(f"thead .{column} button")
        assert browser.texts(ROWS) == [NAMES[i] for i in expected]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("STEM", [0, 3]),
        ("stem mine", [0]),
        ("packing", [2]),
        ("transforms", [1]),
        ("size=56", [0, 1, 2, 3]),
        (".*[", [2]),
        ("\u05d0\u05d1", [2]),
        (BODY, [1]),
        ("st.m", []),
    ],
    ids=ascii,
)
def test_the_filter_takes_what_is_typed_as_plain_text(browser, page, typed, found):
    browser.open(page)
    browser.type(".controls input", typed)
    assert browser.texts(ROWS) == [NAMES[i] for i in found]
    assert browser.texts("output") == [f"{len(found)} of 4"]
    assert browser.complaints() == []


def test_the_menu_picks_a_kind_of_layer(browser, page):
    browser.open(page)
    for kind, found in {"tie": [3], "default-loses": [0, 2], "peer-wins": [2], "fault": []}.items():
        browser.value(
            f"(e => (e.value = {json.dumps(kind)}, e.dispatchEvent(new Event('input'))))"
            "(document.querySelector('select'))"
        )
        assert browser.texts(ROWS) == [NAMES[i] for i in found]


def test_a_link_opens_its_layer_even_if_that_is_filtered_out(browser, page):
    browser.open(page)
    browser.type(".controls input", "stem9")
    browser.click(".attention a")
    assert browser.texts(".results .fastest th") == ["winograd-f4 winner default"]


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_a_row_has_its_diagnosis_and_a_bar_of_its_parts(browser, page, width):
    browser.open(page, width)
    assert browser.texts(".more > p") == ["Diagnosis 0.", "Diagnosis 1."]
    widths = browser.value(
        "[...document.querySelector('td.roof .bar').children].map(e => e.offsetWidth)"
    )
    assert sum(widths) > 100
    assert [x / sum(widths) for x in widths] == pytest.approx([0.2, 0.3, 0.5], abs=0.01)


def test_right_to_left_letters_leave_the_words_after_them_in_place(browser, page):
    browser.open(page)
    assert set(browser.texts("bdi")) == {"\u05d0\u05d1"}
    assert "\u202e" not in browser.texts("main")[0]


def winograd_dot(browser):
    """Found by its colour in the picture that the browser shows, and not by what the page lists.
    The key above the plot has the same marker, so this takes the lowest."""
    across, down = browser.value(
        f"""(() => {{
          const image = document.querySelector("{OVERVIEW} img"), {{ width, height }} = image;
          const canvas = new OffscreenCanvas(width, height).getContext("2d");
          canvas.drawImage(image, 0, 0, width, height);
          const pixels = new Uint32Array(canvas.getImageData(0, 0, width, height).data.buffer);
          const last = pixels.lastIndexOf(0xff739e00);
          return [last % width / width, Math.floor(last / width) / height];
        }})()"""
    )
    return browser.place(f"{OVERVIEW} img", across, down)


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_pointing_at_a_roofline_dot_or_tapping_it_names_its_layer(browser, page, width):
    browser.open(page, width)
    point = browser.tap if width == PHONE else browser.hover
    point(winograd_dot(browser))
    name, shape, result = browser.texts(".tip > *")
    assert (name, shape) == (BODY, "in=64,out=64,size=56,kernel=3,pad=1")
    assert result == "winograd-f4, wins: 15.0 ms, 40% of the FMA peak"
    assert browser.value("document.documentElement.scrollWidth") <= width
    point(browser.place(f"{OVERVIEW} img", 0.5, 0.02))
    assert browser.texts(".tip") == []
    assert browser.complaints() == []


def test_a_long_table_shows_a_page_but_sorts_and_filters_it_all(browser, tmp_path):
    long = drawn(tmp_path, document(*(entries(f"n{i}", "blocked", None) for i in range(250))))
    browser.open(long)
    assert len(browser.texts(ROWS)) == 100
    for _ in range(2):
        browser.click("thead .layer button")
    assert browser.texts(ROWS)[:2] == ["n249", "n248"]
    browser.type(".controls input", "n0")
    assert browser.texts(ROWS) == ["n0"]
    browser.type(".controls input", "n")
    browser.click(".show-more")
    assert (len(browser.texts(ROWS)), browser.texts(".show-more")) == (250, [])

    browser.open(long, scripts=False)
    assert (len(browser.texts(ROWS)), browser.texts(".controls")) == (250, [])
