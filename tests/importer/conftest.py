import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench/readers"))


@pytest.fixture
def ort():
    """ONNX Runtime, imported as the importer does it: with its telemetry off."""
    from convkit_onnx import runtime

    if not runtime.is_installed():
        pytest.skip("needs onnxruntime")
    return runtime.onnxruntime


@pytest.fixture
def without_ort(monkeypatch):
    monkeypatch.setattr("convkit_onnx.runtime.onnxruntime", None)


@pytest.fixture(params=["ort", "without_ort"])
def with_and_without_ort(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def read(tmp_path):
    import onnx

    from convkit_onnx.survey import survey

    def run(model, *shapes, **saving):
        onnx.save(model, str(tmp_path / "model.onnx"), **saving)
        return survey(tmp_path / "model.onnx", shapes)

    return run
