"""Everyone runs on the threads that the report states, and by default those follow a CPU quota."""

import os
import re
import subprocess
import sys

import pytest
from cli_driver import SMALL, medians, one_line

CPUS = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0
pytestmark = pytest.mark.skipif(CPUS < 2, reason="needs Linux, and two CPUs")

# From oneDNN's and OpenBLAS's headers.
SEQUENTIAL_ONEDNN, TBB_ONEDNN = {"POSED_RUNTIME": 1}, {"POSED_RUNTIME": 4}
SEQUENTIAL_OPENBLAS, PTHREADS_OPENBLAS = {"POSED_PARALLEL": 0}, {"POSED_PARALLEL": 1}
NARROW_OPENBLAS = {"POSED_CONFIG": "OpenBLAS 0.3.30 USE_OPENMP Haswell MAX_THREADS=2"}


@pytest.mark.parametrize(
    ("peer", "build", "threads", "reason"),
    [
        ("onednn", SEQUENTIAL_ONEDNN, 1, None),
        ("onednn", SEQUENTIAL_ONEDNN, 2, "built for one thread; try --threads 1"),
        ("onednn", TBB_ONEDNN, 1, "has threads of its own"),
        ("openblas", SEQUENTIAL_OPENBLAS, 1, None),
        ("openblas", SEQUENTIAL_OPENBLAS, 2, "built for one thread; try --threads 1"),
        ("openblas", PTHREADS_OPENBLAS, 1, None),
        ("openblas", PTHREADS_OPENBLAS, 2, "has threads of its own"),
        ("openblas", NARROW_OPENBLAS, 2, None),
        ("openblas", NARROW_OPENBLAS, 3, "built for at most 2 threads"),
    ],
)
def test_a_peer_that_cannot_run_on_our_threads_is_left_out(
    convkit, made_up_clock, need, preload, peer, build, threads, reason
):
    on_layers = peer.replace("openblas", "im2col-openblas")
    need(on_layers)
    posing = build | {"LD_PRELOAD": preload("posing_peers")}
    for command, source, name in [("bench", SMALL, on_layers), ("gemm", "8", peer)]:
        words = [command, source, "--strategy", f"naive,{name}", "--threads", threads]
        done, results = convkit.timed(*words, env=posing)
        assert (name in {entry["strategy"] for entry in medians(results)}) == (not reason)
        assert ("is left out" in one_line(done.stderr)) == bool(reason)
        assert not reason or reason in str(results["context"]["warnings"])


def test_onednn_keeps_to_our_threads_where_we_cannot_reach_its_runtime(convkit, need, preload):
    need("onednn")
    unreached = {"LD_PRELOAD": preload("deaf_openmp"), "OMP_NUM_THREADS": 2, "ONEDNN_VERBOSE": 1}
    log = convkit("check", SMALL, "--strategy", "onednn", "--threads", 1, env=unreached).stdout
    assert set(re.findall(r"nthr:(\d+)", log)) == {"1"}


def test_a_plugins_own_threads_get_our_count_and_are_not_held_to_one_core(convkit, preload):
    words = ["--plugin", preload("nosy_plugin"), "--strategy", "naive,nosy", "--threads", 2]
    done = convkit("check", SMALL, *words)
    assert f"threads=2 variable=2 cpus={CPUS},{CPUS}" in one_line(done.stdout)


@pytest.fixture
def quota(convkit, preload):
    """Puts what the test runs under a quota of some CPUs, with nothing to overrule it."""

    def impose(cpus):
        for folder in ["proc/self", "sys/fs/cgroup"]:
            (convkit.folder / folder).mkdir(parents=True)
        convkit.write("proc/self/cgroup", "0::/\n")
        convkit.write("sys/fs/cgroup/cpu.max", f"{cpus * 100000:.0f} 100000\n")
        kept = {k: v for k, v in convkit.environment.items() if k != "OMP_NUM_THREADS"}
        made_up = {
            "LD_PRELOAD": str(preload("made_up_cgroups")),
            "MADE_UP_ROOT": str(convkit.folder),
        }
        convkit.environment = kept | made_up

    return impose


@pytest.mark.parametrize(
    ("words", "variables", "threads"),
    [([], {}, 1), (["--threads", 2], {}, 2), ([], {"OMP_NUM_THREADS": 2}, 2)],
)
def test_the_command_follows_a_quota_and_warns_if_overruled(
    convkit, quota, words, variables, threads
):
    quota(1.5)
    done, results = convkit.timed("gemm", "8", "--strategy", "convkit", *words, env=variables)
    assert results["context"]["threads"] == threads
    assert ("a CPU quota allows 1.5 CPUs" in one_line(done.stderr)) == (threads > 1)


def threads_started(convkit, build_folder, work, before="", **variables):
    """How many threads a Python program's `work` runs on."""
    program = f"""
import ctypes, os, numpy, convkit
autograd = ctypes.CDLL({str(build_folder / "autograd/libconvkit-autograd.so")!r})
x, w = numpy.ones((8, 64, 64, 32), "float32"), numpy.ones((32, 3, 3, 32), "float32")
{before}
others = len(os.listdir("/proc/self/task")) - 1
{work}
print(len(os.listdir("/proc/self/task")) - others)"""
    environment = convkit.environment | {"PYTHONPATH": str(build_folder / "python")} | variables
    return int(subprocess.check_output([sys.executable, "-c", program], env=environment))


CONVOLVE = "convkit.conv(x, w)"
MULTIPLY = "convkit.gemm(x.reshape(1024, -1), x.reshape(1024, -1))"
RECTIFY = """
class Dims(ctypes.Structure):
    _fields_ = [("rank", ctypes.c_int64), ("at", ctypes.c_int64 * 8)]
autograd.cvk_context_create.restype = autograd.cvk_zeros.restype = ctypes.c_void_p
context = ctypes.c_void_p(autograd.cvk_context_create())
autograd.cvk_relu(ctypes.c_void_p(autograd.cvk_zeros(context, Dims(1, (1 << 22,)))))"""


@pytest.mark.parametrize("work", [CONVOLVE, MULTIPLY, RECTIFY], ids=["conv", "gemm", "autograd"])
@pytest.mark.parametrize(("cpus", "threads"), [(0.5, 1), (1.9, 1), (2, 2), (1000, min(CPUS, 256))])
def test_the_libraries_take_the_whole_cpus_of_a_quota(
    convkit, build_folder, quota, work, cpus, threads
):
    quota(cpus)
    assert threads_started(convkit, build_folder, work) == threads


@pytest.mark.parametrize(
    ("work", "before", "variables", "threads"),
    [
        ("convkit.conv(x, w, threads=2)", "", {}, 2),
        (CONVOLVE, "", {"OMP_NUM_THREADS": str(CPUS)}, CPUS),
        (
            CONVOLVE,
            f"autograd.omp_set_num_threads({2 if CPUS > 2 else 3})",
            {},
            2 if CPUS > 2 else 3,
        ),
        (CONVOLVE, "", {"OMP_PROC_BIND": "true"}, 1),
        (CONVOLVE, "", {"OMP_THREAD_LIMIT": "2"}, 1),
    ],
    ids=["option", "variable", "call", "binding", "limit"],
)
def test_only_a_number_of_threads_overrules_a_quota(
    convkit, build_folder, quota, work, before, variables, threads
):
    quota(1)
    assert threads_started(convkit, build_folder, work, before, **variables) == threads
