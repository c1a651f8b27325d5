"""What ./run dist writes builds anywhere without a warning, and computes right results."""

import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from stranger import ROOT, Stranger, guide

CLANG = "clang-14" if shutil.which("clang-14") else "clang"
# An optimised build takes twenty times as long, so each compiler gets one. Slowest first.
BUILDS = {
    "gcc_openmp": "gcc -O2 -fopenmp",
    "clang": f"{CLANG} -O2",
    "gcc": "gcc",
    "clang_openmp": f"{CLANG} -fopenmp",
    "aarch64": "aarch64-linux-gnu-gcc -fopenmp",
    "mingw": "x86_64-w64-mingw32-gcc -fopenmp",
    "hidden": "gcc -std=c11 -fPIC -fvisibility=hidden -DCVK_API=",
}
RUN = shlex.quote(str(ROOT / "run"))


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    stranger = Stranger(tmp_path_factory.mktemp("two_files"))
    stranger.run(f"{RUN} dist vendor")
    return stranger


@pytest.fixture(scope="module")
def built(vendor):
    """Compiles NAME.o for every build, two at a time. Calling it waits for one."""
    with ThreadPoolExecutor(2) as pool:
        jobs = {
            name: pool.submit(
                vendor.run, f"{compiler} -Wall -Wextra -Wpedantic -c vendor/convkit.c -o {name}.o"
            )
            for name, compiler in BUILDS.items()
        }
        yield lambda name: jobs[name].result()


@pytest.mark.parametrize("name", BUILDS)
def test_it_compiles_without_a_warning(built, name):
    assert built(name) == ""


@pytest.mark.parametrize("name", ["gcc_openmp", "clang", "gcc", "clang_openmp", "aarch64"])
def test_every_strategy_and_instruction_set_gets_a_known_answer(vendor, built, name):
    built(name)
    vendor.run(f"{BUILDS[name]} -I vendor standalone.c {name}.o -lm -o {name}")
    emulator = "qemu-aarch64 -L /usr/aarch64-linux-gnu" if name == "aarch64" else ""
    assert vendor.attempt(f"{emulator} ./{name}").returncode == 0


def test_it_links_for_windows(vendor, built):
    built("mingw")
    vendor.run(f"{BUILDS['mingw']} -I vendor standalone.c mingw.o -o mingw.exe")
    assert (vendor.project / "mingw.exe").read_bytes()[:2] == b"MZ"


def test_no_vector_move_needs_alignment_on_windows(stranger):
    # Debian patches its gcc to emit none, so the test has to write them.
    moves = ["vmovaps %ymm0, 32(%rsp)", "vmovdqa (%rsp), %ymm1", "vmovdqa64 (%rsp), %zmm1{%k1}{z}"]
    statements = "".join(f'__asm__("{move}");' for move in moves)
    stranger.write("spill.c", f'#include "core/simd/vector.h"\nvoid spill(void) {{{statements}}}')
    code = stranger.run(
        """x86_64-w64-mingw32-gcc -I "$ROOT" -I "$ROOT/include" -c spill.c
        x86_64-w64-mingw32-objdump -d spill.o""",
        ROOT=str(ROOT),
    )
    assert re.findall(r"vmov\w+", code) == ["vmovups", "vmovdqu", "vmovdqu64"]


@pytest.mark.parametrize("name", ["gcc_openmp", "clang"])
def test_the_object_is_small_and_exports_the_header_alone(vendor, built, name):
    built(name)
    header = (vendor.project / "vendor/convkit.h").read_text()
    declared = set(re.findall(r"^CVK_API [^(]*?(cvk_\w+)\(", header, re.MULTILINE))
    assert set(vendor.run(f"nm -gj --defined-only {name}.o").split()) == declared
    assert (vendor.project / f"{name}.o").stat().st_size < 1.5 * 2**20


def test_the_object_has_no_assertion(vendor, built):
    built("gcc")
    needed = vendor.run("nm -uj gcc.o").split()
    assert "snprintf" in needed and "__assert_fail" not in needed


@pytest.mark.parametrize("name", ["gcc_openmp", "clang"])
def test_a_plain_build_has_the_kernels_of_every_instruction_set(vendor, built, name):
    built(name)
    code = vendor.run(f"objdump -d --no-show-raw-insn {name}.o")
    assert set(re.findall(r"vfmadd231ps +%([yz]mm)", code)) == {"ymm", "zmm"}


def test_a_shared_library_can_keep_it_to_itself(vendor, built):
    built("hidden")
    vendor.run("gcc -shared hidden.o -lm -Wl,--no-undefined -o host.so")
    assert "cvk_" not in vendor.run("nm -D host.so")


def test_the_guides_commands_build_the_examples(vendor, built):
    built("gcc_openmp")
    compile_library, link_examples = guide("Two files", "sh").split("\n", 1)
    assert compile_library == "cc -O2 -fopenmp -c vendor/convkit.c"  # as gcc_openmp.o was
    vendor.run(f"cp gcc_openmp.o convkit.o\n{link_examples}")
    assert vendor.gets_42_from("./forward")
    assert vendor.gets_42_from("./forward_cpp")


def test_dist_writes_two_files_and_the_same_each_time(vendor, stranger):
    stranger.run(f"{RUN} dist 'third party/convkit'")
    written = {path.name: path.read_text() for path in stranger.project.glob("third party/*/*")}
    seal, header = written.pop("convkit.h").split("\n", 1)
    assert seal.startswith("// Written by `./run dist`. convkit-seal-1:dist:")
    parts = "".join((ROOT / "include" / h).read_text() for h in ("convkit.h", "convkit_net.h"))
    includes = {'#include "convkit.h"', '#include "convkit_net.h"'}
    assert set(header.splitlines()) == set(parts.splitlines()) - includes
    assert written == {"convkit.c": (vendor.project / "vendor/convkit.c").read_text()}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "one folder"),
        ("a b", 2, "one folder"),
        ("forward.c", 2, "cannot write to forward.c"),
    ],
)
def test_dist_refuses_what_is_not_one_folder(stranger, words, status, message):
    done = stranger.attempt(f"{RUN} dist {words}")
    assert done.returncode == status
    assert message in done.stdout
