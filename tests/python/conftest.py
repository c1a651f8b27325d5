"""The tests take convkit from where Python finds it, or else from the build of ./run test."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build/study"


def has(package):
    spec = importlib.util.find_spec(package)
    return spec is not None and spec.origin is not None  # a mere folder of that name has none


if not has("convkit"):
    sys.path.insert(0, str(BUILD / "python"))
    inherited = filter(None, [sys.path[0], os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(inherited)  # for the processes that tests start


NEEDS = {"torch": "torch", "onnx": "onnx", "ort": "onnxruntime"}  # by the second word of a name


def lacking_for(path):
    package = NEEDS.get(path.name.split("_")[1])
    return package if package and not has(package) else None


class Skipped(pytest.Module):
    def collect(self):
        pytest.skip(
            f"{self.path.name} needs {lacking_for(self.path)}, which {sys.executable} lacks"
        )


def pytest_pycollect_makemodule(module_path, parent):
    return Skipped.from_parent(parent, path=module_path) if lacking_for(module_path) else None


def fail_a_skip_in_ci(report):
    """CI installs all that these tests need, so there a skip means that something is broken."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_a_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_a_skip_in_ci((yield).get_result())


@pytest.fixture
def without_gradients():
    with importlib.import_module("torch").no_grad():
        yield


@pytest.fixture
def without_ort(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
