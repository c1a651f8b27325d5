"""From an sdist to wheels, and from those into a fresh virtual environment.

One build folder makes the wheels, without optimisation: first with a C compiler alone, then with
all that the command needs, and last with a Python that says that it is free-threaded.
"""

import os
import shutil
import sys
import zipfile
from email import message_from_bytes

import pytest
import tomllib
from stranger import ROOT, Stranger, export_a_model

PIP_SETTINGS = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("PIP_", "SSL_")) or name.upper().endswith("_PROXY")
}
BUILD = "python -m build --no-isolation --skip-dependency-check"
WHEEL = f"{BUILD} --wheel -Cbuild-dir=../build -Csetup-args=-Dbuildtype=plain convkit-*/"
POSE_AS_FREE_THREADED = 'import sysconfig; sysconfig.get_config_vars()["Py_GIL_DISABLED"] = 1'


def environment(name):
    """Commands that make a venv, and install into it what follows them."""
    return f"python -m venv --without-pip {name}; pip --python {name} install --no-compile"


@pytest.fixture(scope="module")
def packager(tmp_path_factory, repository):
    packager = Stranger(tmp_path_factory.mktemp("packager"))
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    packager.write("needs.txt", "\n".join([*needs, "build", "ninja", "patchelf"]))
    packager.write("sitecustomize.py", POSE_AS_FREE_THREADED)
    only_c = packager.home / "only_c"
    only_c.mkdir()
    for program in ("cc", "as", "ld", "ar", "rm"):
        (only_c / program).symlink_to(shutil.which(program))
    packager.run(
        f"""
        {sys.executable} -m venv tools; . tools/bin/activate; pip install -r needs.txt
        git clone {repository} checkout
        {BUILD} --sdist -Csetup-args=-Dcli=disabled -o . checkout
        tar xf convkit-*.tar.gz; rm -rf checkout
        link=$(echo convkit-*/python/convkit/torch/_intervals.py)
        rm $link; echo ../../../plots/convkit_plots/intervals.py >$link  # as pip unzips a link
        PATH=$VIRTUAL_ENV/bin:{only_c} {WHEEL} -o bare
        {WHEEL} -o full
        PYTHONPATH=$PWD {WHEEL} -o free
        rm -rf convkit-* build
        {environment("bare/venv")} bare/*.whl
        {environment("full/venv")} "$(echo full/*.whl)[plots]" """,
        **PIP_SETTINGS,
    )
    return packager


def wheel_of(packager, kind):
    (path,) = (packager.project / kind).glob("*.whl")
    return zipfile.ZipFile(path)


def sources(folder):
    """The files of a package, named from its parent."""
    files = (path for path in (ROOT / folder).rglob("*") if path.is_file())
    kept = (path for path in files if path.suffix not in (".pyc", ".build"))
    return {str(path.relative_to((ROOT / folder).parent)) for path in kept}


def contents(wheel):
    return {name for name in wheel.namelist() if ".dist-info/" not in name}


PACKAGE = sources("python/convkit") | {"convkit/libconvkit_python.so"}


def test_with_a_c_compiler_alone_the_wheel_holds_the_package_and_its_licence(packager):
    wheel = wheel_of(packager, "bare")
    assert contents(wheel) == PACKAGE
    assert "convkit/py.typed" in PACKAGE
    linked = ROOT / "plots/convkit_plots/intervals.py"
    assert wheel.read("convkit/torch/_intervals.py") == linked.read_bytes()
    (licence,) = (name for name in wheel.namelist() if name.endswith("/LICENSE"))
    assert wheel.read(licence) == (ROOT / "LICENSE").read_bytes()


def test_the_wheel_names_its_platform_and_needs_only_numpy(packager):
    wheel = wheel_of(packager, "bare")
    assert wheel.filename.endswith(f"-abi3-linux_{os.uname().machine}.whl")
    (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
    metadata = message_from_bytes(wheel.read(name))
    (always,) = (need for need in metadata.get_all("Requires-Dist") if "extra" not in need)
    assert always.startswith("numpy")
    assert {"torch", "plots"} <= set(metadata.get_all("Provides-Extra"))
    (library,) = packager.project.glob("bare/venv/lib/*/site-packages/convkit/*.so")
    needed = {name.split(".")[0] for name in packager.libraries_of(library)}
    assert needed <= {"libc", "libm", "libgomp", "ld-linux-x86-64", "ld-linux-aarch64"}


def test_a_free_threaded_python_gets_a_wheel_of_its_own(packager):
    wheel = wheel_of(packager, "free")
    assert "abi3" not in wheel.filename.rpartition("/")[2]
    assert contents(wheel) >= PACKAGE


def test_the_installed_package_convolves(packager):
    packager.write(
        "use.py",
        """
import importlib.metadata, convkit, numpy
assert convkit.__version__ == importlib.metadata.version("convkit")
x, w = numpy.full((1, 5, 5, 2), 7, "float32"), numpy.ones((4, 3, 1, 2), "float32")
print(convkit.conv(x, w)[0, 0, 0, 0])""",
    )
    assert packager.run("bare/venv/bin/python use.py") == "42.0\n"


def test_with_google_benchmark_the_wheel_adds_the_command(packager):
    added = {name.split("/", 1)[1] for name in contents(wheel_of(packager, "full")) - PACKAGE}
    folders = ["plots/convkit_plots", "lessons/convkit_lessons"]
    folders += ["bench/readers/convkit_onnx", "cli/convkit_export", "cli/convkit_race"]
    shared = {f"data/share/convkit/{name}" for folder in folders for name in sources(folder)}
    assert added == shared | {"scripts/convkit"}


def test_the_command_draws_with_the_python_of_its_venv(packager):
    sample = ROOT / "tests/samples/gemm.json"
    packager.run(f"PATH=/nowhere full/venv/bin/convkit report {sample} -o report")
    assert '"gemm-rate"' in (packager.project / "report/index.html").read_text()


def test_the_command_exports_a_model_with_the_package_of_its_venv(packager):
    export_a_model(packager, "full/venv/bin/convkit")
