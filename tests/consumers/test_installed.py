"""What a `meson dist` archive installs serves each build system, once the sources are gone."""

import json
import shlex
import shutil
import sys

import pytest
from stranger import NO_CPP, ROOT, Stranger, export_a_model, guide


@pytest.fixture(scope="module")
def installer(tmp_path_factory, repository):
    installer = Stranger(tmp_path_factory.mktemp("installer"))
    installer.run(f"""
        git clone {repository} checkout
        meson setup checkout/build checkout -Dcli=disabled -Dautograd=disabled -Dtests=disabled
        meson dist -C checkout/build --no-tests --formats gztar
        tar xf checkout/build/meson-dist/convkit-*.tar.gz
        mv convkit-* sources
        rm -rf checkout""")
    # Unoptimised, which takes a quarter of the time.
    install = guide("Installing", "sh").replace("\n", " --buildtype plain\n", 1)
    installer.run(install, installer.project / "sources")
    shutil.rmtree(installer.project / "sources")
    return installer


@pytest.fixture
def user(stranger, installer):
    """Has a copy of the installed tree, which is therefore not where it was installed."""
    shutil.copytree(installer.home / ".local", stranger.home / ".local", symlinks=True)
    return stranger


def test_pkg_config_links_the_versioned_library_or_the_static_one(user):
    user.run(guide("pkg-config", "sh"))
    assert user.gets_42_from("./forward")
    assert user.gets_42_from("./forward_static")
    assert "libconvkit.so.0" in user.libraries_of("forward")
    assert user.libraries_of("forward_static") == set()


def test_pkg_config_links_the_tensor_library(user):
    user.run("""
        export PKG_CONFIG_PATH=$HOME/.local/lib/pkgconfig LD_LIBRARY_PATH=$HOME/.local/lib
        cc autograd.c $(pkg-config --cflags --libs convkit-autograd) -o autograd
        ./autograd""")
    assert "libconvkit-autograd.so.0" in user.libraries_of("autograd")


def test_the_guide_shows_the_cmake_example():
    assert guide("CMake", "cmake") == (ROOT / "examples/CMakeLists.txt").read_text()


def test_find_package_serves_c_and_cpp_from_where_the_tree_now_is(user):
    more_programs = """
        find_package(convkit REQUIRED)
        add_executable(static forward.c)
        target_link_libraries(static convkit::static)
        add_executable(autograd autograd.c)
        target_link_libraries(autograd convkit::autograd)"""
    user.write("CMakeLists.txt", guide("CMake", "cmake") + more_programs)
    user.run(guide("CMake", "sh"), CMAKE_GENERATOR="Ninja")
    for program in ("forward", "forward_cpp", "static"):
        assert user.gets_42_from(f"build/{program}")
    user.run("build/autograd")
    assert f"{user.home}/.local/lib/libconvkit.so.0" in user.run("ldd build/forward")
    assert f"{user.home}/.local/include" in (user.project / "build/build.ninja").read_text()
    assert "libconvkit.so.0" not in user.libraries_of("build/static")


@pytest.mark.parametrize(
    ("version", "found"),
    [("0.0.1", True), ("0.1...<1", True), ("0.999", False), ("1", False), ("0...<0.1", False)],
)
def test_find_package_checks_the_version(user, version, found):
    project = "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n"
    user.write("CMakeLists.txt", f"{project}find_package(convkit {version} REQUIRED)\n")
    done = user.attempt("cmake -G Ninja -B build -DCMAKE_PREFIX_PATH=~/.local")
    assert (done.returncode == 0) == found, done.stdout
    assert found or "requested version" in " ".join(done.stdout.split())


def test_meson_finds_it(user):
    user.write("meson.build", guide("Meson", "meson"))
    user.run("meson setup build --pkg-config-path ~/.local/lib/pkgconfig; ninja -C build", **NO_CPP)
    assert user.gets_42_from("build/forward")
    assert "libconvkit.so.0" in user.libraries_of("build/forward")


def test_the_command_exports_a_model(user):
    export_a_model(user, "~/.local/bin/convkit")


def test_the_command_runs_the_whole_study(user):
    # One thread, and no likwid on the PATH, so that the ceilings take a second.
    user.run(
        f"""
        export CONVKIT_PYTHON={shlex.quote(sys.executable)} OMP_NUM_THREADS=1 PATH=~/.local/bin
        convkit layers resnet18
        convkit bench in=8,out=8,size=8,kernel=3 --repetitions 3 --min-time 0 --json conv.json
        convkit gemm 16x16x16 32x32x32 64x64x64 --repetitions 3 --min-time 0 --json gemm.json
        convkit report conv.json gemm.json -o report"""
    )
    page = (user.project / "report/index.html").read_text()
    assert '-roofline"' in page
    assert '"gemm-rate"' in page


def test_the_command_teaches_a_lesson_with_its_code(user):
    user.run(
        f"""
        export CONVKIT_PYTHON={shlex.quote(sys.executable)} OMP_NUM_THREADS=1 PATH=~/.local/bin
        convkit lesson conv --quick -o course"""
    )
    assert "void naive_forward(" in (user.project / "course/index.html").read_text()


def test_the_two_files_enter_the_command_as_a_plugin(user):
    printed = user.run(
        """
        "$ROOT/run" dist .
        cp "$ROOT/tests/consumers/plugin.c" .
        cc -fPIC -shared -I ~/.local/include plugin.c convkit.c -lm -o 2.so
        ~/.local/bin/convkit check in=8,out=8,size=8,kernel=3 --plugin ./2.so --strategy two-files
        """,
        ROOT=str(ROOT),
    )
    assert "1 of 1 results are right" in printed


def test_with_only_a_c_compiler_meson_installs_the_libraries(stranger, repository):
    stranger.run(f"git clone {repository} convkit")
    bare = {"PKG_CONFIG": "no-such-program", "CMAKE": "no-such-program", **NO_CPP}
    stranger.run("meson setup build convkit --prefix /p --libdir lib", **bare)
    installed = set(json.loads(stranger.run("meson introspect --installed build")).values())
    assert {
        "/p/include/convkit.h",
        "/p/include/convkit_net.h",
        "/p/lib/libconvkit.a",
        "/p/lib/pkgconfig/convkit.pc",
    } < installed
    assert {path.split("/")[2] for path in installed if path.startswith("/")} == {"include", "lib"}
