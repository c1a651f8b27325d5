"""The race of a whole ONNX model, and the recommendation, as the page shows them."""

import json

import pytest
from made_up import ROOT, save

from convkit_plots import advice, onnx_models, units
from convkit_plots.fields import BadFile
from convkit_plots.reader import read_run

SAMPLE = ROOT / "tests/samples/onnx.json"


@pytest.fixture
def sample():
    return json.loads(SAMPLE.read_text())


def test_each_runtime_has_its_time_and_error_and_the_headline_keeps_to_fp32(sample):
    (model,) = read_run(SAMPLE).onnx_models
    rows = onnx_models.render(model, threads=1).split('<th scope="row">')[1:]
    for row, saved in zip(rows, sample["context"]["onnx_models"][0]["contestants"], strict=True):
        time = units.duration(saved["seconds"])
        assert row.startswith(saved["name"])
        assert f"<td>{units.error(saved['rel_error'])}" in row and f"<td>{time} (" in row
        assert (f"{time} on {saved['name']}" in onnx_models.headline(model)) == (
            saved["error_limit"] == 0
        )


def test_a_wrong_runtime_has_its_reason_as_text_and_no_time(sample, tmp_path):
    (race,) = sample["context"]["onnx_models"]
    ours = next(each for each in race["contestants"] if each["name"] == "convkit")
    del ours["seconds"], ours["speedup"]
    ours |= {"outcome": "wrong", "reason": "<b>", "rounds": []}
    (model,) = read_run(save(tmp_path, sample)).onnx_models
    assert "Wrong: &lt;b&gt;" in onnx_models.render(model, threads=1)
    assert "convkit" not in onnx_models.headline(model)


def test_a_recommendation_shows_its_code_as_text(sample, tmp_path):
    step = {"text": "It is 2.00x as fast as <i>.", "lines": [{"for": "C", "code": "a<b && c"}]}
    sample["context"]["recommendations"][0]["steps"] = [step]
    shown = advice.render(*read_run(save(tmp_path, sample)).recommendations)
    assert "It is 2.00× as fast as &lt;i&gt;." in shown
    assert "<dt>C</dt><dd><code>a&lt;b &amp;&amp; c</code></dd>" in shown


def test_a_damaged_race_is_refused_by_its_field(sample, tmp_path):
    sample["context"]["onnx_models"][0]["contestants"][0]["seconds"] = 0
    with pytest.raises(BadFile, match=r"contestants\[0\]\.seconds must be more than 0"):
        read_run(save(tmp_path, sample))
