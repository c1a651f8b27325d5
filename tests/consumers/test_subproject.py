"""FetchContent and a Meson wrap build the library alone, from a git URL, with no C++ compiler."""

import json
import os
import re
from pathlib import Path

from stranger import GUIDE_URL, NO_CPP, ROOT, guide

LIBRARY_FOLDERS = ("conv", "core", "gemm", "im2col", "net", "winograd")


def compile_commands(stranger):
    """By the source's folder and name."""
    entries = json.loads((stranger.project / "build/compile_commands.json").read_text())
    return {
        Path(entry["directory"], entry["file"]).resolve().parts[-2:]: entry for entry in entries
    }


def assert_the_library_alone_is_built_and_optimised(stranger):
    commands = compile_commands(stranger)
    library = {path.parts[-2:] for name in LIBRARY_FOLDERS for path in (ROOT / name).rglob("*.c")}
    assert set(commands) == library | {("my_project", "forward.c")}
    for source, entry in commands.items():
        optimised = re.findall(r" (-O\w)", entry["command"])[-1:] == ["-O2"]
        assert optimised == (source in library)


def assert_it_runs_on_threads_and_needs_no_other_library(stranger):
    assert stranger.gets_42_from("build/forward")
    libraries = {name.split(".")[0] for name in stranger.libraries_of("build/forward")}
    assert {"libgomp"} <= libraries <= {"libc", "libm", "libgomp", "ld-linux-x86-64"}


def test_fetch_content_needs_no_python(stranger, repository):
    c_part = guide("CMake", "cmake").split("add_executable(forward_cpp")[0].replace(" CXX", "")
    fetch = guide("FetchContent", "cmake").replace(GUIDE_URL, repository)
    stranger.write("CMakeLists.txt", re.sub(r"find_package.*", fetch, c_part))
    stranger.run(
        "mkdir broken; for name in python python3 meson; do ln -s /bin/false broken/$name; done"
    )
    bare = {"PATH": f"{stranger.project}/broken:{os.environ['PATH']}", **NO_CPP}
    stranger.run("cmake -G Ninja -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON", **bare)
    assert_the_library_alone_is_built_and_optimised(stranger)

    stranger.run("cmake -B build -DCONVKIT_OPTIMIZE=OFF; cmake --build build", **bare)
    assert_it_runs_on_threads_and_needs_no_other_library(stranger)


def test_meson_wrap(stranger, repository):
    stranger.write("meson.build", guide("Meson", "meson"))
    stranger.write("subprojects/convkit.wrap", guide("Meson", "ini").replace(GUIDE_URL, repository))
    stranger.run("meson setup build --force-fallback-for convkit", **NO_CPP)
    assert_the_library_alone_is_built_and_optimised(stranger)
    assert json.loads(stranger.run("meson introspect --installed build")) == {}

    stranger.run("meson configure build -Dconvkit:optimize=false; ninja -C build", **NO_CPP)
    assert_it_runs_on_threads_and_needs_no_other_library(stranger)
