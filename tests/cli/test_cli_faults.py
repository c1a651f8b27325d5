"""On a machine that lacks something: a clear message or the right result, and nothing lost."""

import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cli_driver import QUICK, ROOT, SMALL, TIMEOUT, medians, one_line, write_program
from outside import outside_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")

SAMPLE = ROOT / "tests/samples/forward.json"
PYTHON = {"CONVKIT_PYTHON": sys.executable}
BENCH = ["bench", SMALL, *QUICK]
EXPORT = ["export", SMALL, *QUICK, "-o", "."]
MANY = [f"in={channels},out=1,size=1,kernel=1" for channels in range(1, 20)]
MIB = 1 << 20

# Each command that writes a file, and that file.
WRITERS = [
    ([*BENCH, "--json", "kept.json"], "kept.json"),
    ([*BENCH, *MANY[:3], "--csv", "kept.csv"], "kept.csv"),
    ([*BENCH, "--report", "."], "results.json"),
    (["compare", SAMPLE, SAMPLE, "--csv", "kept.csv"], "kept.csv"),
    (["tune", *MANY, *QUICK, "-o", "kept.tuning"], "kept.tuning"),
    (EXPORT, "layers.c"),
]
# Some print less than a buffer, some more, and some flush it as they go.
PRINTERS = [
    ["--version"],
    ["layers", SMALL],
    ["layers", "resnet50", "deeplab_v3", "resnext50", "mobilenet_v2"],
    ["check", SMALL],
    BENCH,
    ["compare", SAMPLE, SAMPLE],
]


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


FULL_DISK = limited(resource.RLIMIT_FSIZE, 1024)  # LLVM's OpenMP needs a file of that size


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_earlier(convkit, words):
    convkit(*words, env={"CONVKIT_PYTHON": shutil.which("true")})  # which draws nothing
    return contents(convkit.folder)


@pytest.mark.parametrize(("words", "name"), WRITERS)
def test_a_full_disk_leaves_the_earlier_file_and_no_other(convkit, words, name):
    before = write_earlier(convkit, words)
    done = convkit(*words, status=2, preexec_fn=FULL_DISK)
    assert "File too large" in done.stderr.splitlines()[-1]
    assert contents(convkit.folder) == before


@pytest.mark.parametrize(("words", "name"), WRITERS)
def test_being_killed_mid_write_leaves_the_earlier_file(convkit, preload, words, name):
    before = write_earlier(convkit, words)
    dying = {"LD_PRELOAD": preload("dying_writer"), "DIE_WRITING": name}
    convkit(*words, status=-signal.SIGKILL, env=dying)
    after = contents(convkit.folder)
    assert {name: after[name] for name in after if not name.endswith(".tmp")} == before


def test_a_replaced_file_keeps_its_permissions(convkit):
    path = convkit.folder / convkit.write("saved.json", "")
    path.chmod(0o600)
    convkit.timed("bench", SMALL)
    assert path.stat().st_mode & 0o777 == 0o600


def test_other_programs_are_heard_on_a_full_disk(convkit):
    answer = f'{{"layers": [["heard", "{SMALL}"]]}}'
    python = write_program(convkit.folder / "python", f"#!/bin/sh\nprintf '%2000s' '{answer}'\n")
    full = {"env": {"CONVKIT_PYTHON": python}, "preexec_fn": FULL_DISK}
    assert "\nheard," in convkit("layers", convkit.write("model.onnx", ""), **full).stdout


@pytest.mark.parametrize("words", PRINTERS)
def test_output_that_is_lost_is_a_failure(convkit, words):
    with Path("/dev/full").open("w") as full:
        done = convkit(*words, status=2, stdout=full)
    assert done.stderr.endswith("cannot write the output: No space left on device\n")


def into_closed_pipe(convkit, *words, **options):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        return convkit(*words, stdout=pipe, **options)


@pytest.mark.parametrize("words", PRINTERS)
def test_a_closed_pipe_is_no_failure(convkit, words):
    assert "convkit:" not in into_closed_pipe(convkit, *words).stderr


def test_nor_is_it_for_a_lesson(convkit):
    findings = ROOT / "tests/samples/lessons/fusion.json"
    assert into_closed_pipe(convkit, "lesson", findings, env=PYTHON).stderr == ""


@pytest.fixture
def read_only(convkit):
    """Runs the command where a folder is mounted read-only, which binds root too."""

    def run(folder, *words, env=None):
        mount = f"mount --bind -o ro {folder} {folder}"
        command = shlex.join(map(str, [convkit.binary, *words]))
        line = f"{mount} && cd -P $PWD && PATH=/nowhere exec {command}"
        unshare = [shutil.which("unshare") or "false", "--map-root-user", "--mount", "sh", "-c"]
        if subprocess.run([*unshare, mount], capture_output=True, check=False).returncode != 0:
            pytest.skip("needs a mount namespace")
        return subprocess.run(
            [*unshare, line],
            cwd=convkit.folder,
            env=convkit.environment | {"PATH": os.environ["PATH"]} | (env or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )

    return run


@pytest.mark.parametrize(("words", "name"), WRITERS)
def test_a_read_only_disk_is_refused_before_anything_runs(convkit, read_only, words, name):
    write_earlier(convkit, words)
    done = read_only(convkit.folder, *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Read-only file system" in done.stderr


def test_a_read_only_cache_costs_only_time(convkit, read_only):
    done = read_only(convkit.folder, *BENCH, env={"CONVKIT_CACHE": str(convkit.folder)})
    assert (done.returncode, "fastest" in done.stdout) == (0, True)
    assert "the ceilings are not cached" in one_line(done.stderr)


def test_a_report_needs_no_shared_memory(convkit, read_only):
    convkit.timed("gemm", "8", "--strategy", "naive")
    done = read_only("/dev/shm", "report", "saved.json", "-o", "report", env=PYTHON)
    assert done.returncode == 0, done.stderr
    assert (convkit.folder / "report/index.html").exists()


def test_a_full_disk_leaves_the_earlier_report(convkit):
    convkit.timed("gemm", "8", "--strategy", "naive")
    convkit("report", "saved.json", "-o", ".", env=PYTHON)
    before = contents(convkit.folder)
    full = {"env": PYTHON, "preexec_fn": FULL_DISK}
    done = convkit("report", "saved.json", "-o", ".", status=2, **full)
    assert "cannot write to .: File too large" in done.stderr
    assert contents(convkit.folder) == before


@pytest.mark.parametrize("threads", [None, 2])
def test_one_allowed_cpu(convkit, threads):
    convkit.environment = {k: v for k, v in convkit.environment.items() if k != "OMP_NUM_THREADS"}
    cpu = max(os.sched_getaffinity(0))
    words = ["--threads", threads] if threads else []
    _, results = convkit.timed(
        "bench", SMALL, *words, preexec_fn=lambda: os.sched_setaffinity(0, {cpu})
    )
    context = results["context"]
    assert (context["threads"], context["machine"]["logical_cpus"]) == (threads or 1, 1)
    assert ("2 threads must share 1 CPUs" in str(context["warnings"])) == bool(threads)
    assert all(entry["rel_error"] <= entry["error_bound"] for entry in medians(results))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (resource.RLIMIT_AS, ["check", "in=32,out=32,size=28,kernel=3"]),
        (resource.RLIMIT_DATA, ["gemm", "128", *QUICK]),
    ],
)
def test_no_memory_cap_hangs_or_passes_for_a_wrong_result(convkit, made_up_clock, kind, words):
    """OpenBLAS's buffers, of 128 MiB, would do either."""
    convkit(*words)  # caches the ceilings
    for most in range(64 * MIB, 4096 * MIB, 64 * MIB):
        with convkit.start(*words, preexec_fn=limited(kind, most)) as process:
            try:
                out, err = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        if process.returncode == 0 and "memory limit" not in one_line(out):
            return
        said = {0: "", 2: "memory", 127: "error while loading shared libraries"}
        assert process.returncode in said, err
        assert said[process.returncode] in err
    pytest.fail("no cap was enough")


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A locale with a decimal comma, and without UTF-8."""
    outside_program("locales", "locale-gen", "/usr/sbin/locale-gen")
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"], check=True)
    settings = {"LOCPATH": str(folder), "LC_ALL": "de_DE"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=settings) == b"1,0"
    return settings


@pytest.mark.usefixtures("made_up_clock")
def test_a_decimal_comma_changes_nothing(convkit, german):
    def outputs(env):
        layer = f"name=größe→1,{SMALL}"
        done = convkit("bench", layer, *QUICK, "--csv", "tidy.csv", env=env)
        compared = convkit("compare", SAMPLE, SAMPLE, "--threshold", "2.5", env=env)
        return done.stdout, (convkit.folder / "tidy.csv").read_bytes(), compared.stdout

    outputs({})  # caches the ceilings
    assert outputs(german) == outputs({})


def test_nor_does_it_change_a_report(convkit, german):
    convkit.timed("gemm", "8", "--strategy", "naive")
    for folder, env in [("plain", {}), ("größe", german)]:
        convkit("report", "saved.json", "-o", folder, env=env | PYTHON)
    assert contents(convkit.folder / "größe") == contents(convkit.folder / "plain")
