"""convkit-train on small IDX files made here. $CONVKIT_TRAIN names the program."""

import gzip
import os
import random
import re
import struct
import subprocess

import pytest
from pseudo_terminal import shown_by

PROGRAM = os.environ.get("CONVKIT_TRAIN", "")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="CONVKIT_TRAIN does not name convkit-train")

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"
HEIGHT, WIDTH = 10, 9
PASSES = ["forward", "backward-data", "backward-weights"]
SHORT = ["--steps", "3", "--batch", "4"]


def idx(sizes, data, kind=8):
    return struct.pack(f">xxBB{len(sizes)}I", kind, len(sizes), *sizes) + bytes(data)


def pictures(labels):
    """Class k is a bright row k, over noise."""
    draw = random.Random(len(labels))
    pixels = [
        draw.randrange(60) + (190 if row == label else 0)
        for label in labels
        for row in range(HEIGHT)
        for _ in range(WIDTH)
    ]
    return idx([len(labels), HEIGHT, WIDTH], pixels)


TRAIN = sorted(i % 10 for i in range(100))  # sorted, so that only a shuffled order learns well
TEST = [i % 10 for i in range(40)]
FILES = {
    IMAGES: pictures(TRAIN),
    LABELS: idx([len(TRAIN)], TRAIN),
    TEST_IMAGES: pictures(TEST),
    TEST_LABELS: idx([len(TEST)], TEST),
}


@pytest.fixture
def data(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def run(*arguments, stdout=subprocess.PIPE):
    return subprocess.run(
        [PROGRAM, *map(str, arguments)],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "OMP_WAIT_POLICY": "passive"},
        timeout=1200,
        check=False,
    )


def train(data, *arguments):
    result = run("--data", data, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refusal(*arguments):
    result = run(*arguments)
    assert result.returncode == 2
    assert "accuracy" not in result.stdout
    return result.stderr


def losses(output):
    found = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert found
    return found


def strategy_table(output):
    return [line.split()[-3:] for line in output.splitlines() if re.match(r"conv\d", line)]


def strategy_names():
    return refusal("--strategy", "?").strip().split("the names are ")[1].split(", ")


def test_it_learns_and_ends_with_the_accuracy(data):
    output = train(data, "--epochs", 5, "--batch", 12)
    assert output.splitlines()[-1] == "test accuracy 100.0%"
    assert "step    40/40  epoch 5.00" in output
    assert len(losses(output)) == 10
    assert losses(output)[-1] < losses(output)[0] / 5


def test_it_learns_as_well_under_a_limit_on_error(data):
    options = "--epochs", 20, "--batch", 100
    exact, limited = train(data, *options), train(data, *options, "--error-limit", "1e-3")
    assert limited.splitlines()[-1] == exact.splitlines()[-1]
    assert losses(limited) == pytest.approx(losses(exact), abs=0.05)
    assert (losses(limited) != losses(exact)) == (":int16" in limited)
    assert ":int16" not in exact


@pytest.mark.parametrize("limit", ["", "-1e-3", "nan", "1e3", "1e-3x"])
def test_a_bad_limit_on_error_is_refused(limit):
    assert f"such as 1e-3, not '{limit}'" in refusal("--error-limit", limit)


def test_the_test_set_is_scored_whole_and_does_not_steer_training(data):
    honest = train(data, "--epochs", 5, "--batch", 12)
    mislabelled = [*TEST[:-3], 0, 0, 0]  # in the last, partial batch
    (data / TEST_LABELS).write_bytes(idx([len(TEST)], mislabelled))
    output = train(data, "--epochs", 5, "--batch", 12)
    assert output.splitlines()[-1] == "test accuracy 92.5%"
    assert losses(output) == losses(honest)


def test_the_seed_alone_decides_the_run(data):
    options = ["--steps", 10, "--batch", 30]  # three epochs and a third
    background = train(data, *options, "--seed", 7)
    inline = train(data, *options, "--seed", 7, "--loader", "inline")
    assert "background thread" in background
    assert "prepared inline" in inline
    assert losses(inline) == losses(background)
    assert losses(train(data, *options, "--seed", 8)) != losses(background)


def test_gzipped_files_give_the_same_run(data):
    plain = train(data, *SHORT)
    for name, content in FILES.items():
        (data / name).unlink()
        (data / f"{name}.gz").write_bytes(gzip.compress(content))
    assert losses(train(data, *SHORT)) == losses(plain)


def test_the_time_is_accounted_for_and_memory_stays_flat(data):
    output = train(data, "--steps", 12, "--batch", 32, "--threads", 1)
    shares = dict(re.findall(r"^  (\D+?) +[\d.]+ s +([\d.]+)%$", output, re.MULTILINE))
    parts = ["loading", *(f"conv {name}" for name in PASSES), "other ops", "optimiser"]
    assert list(shares) == [*parts, "total"]
    assert sum(float(shares[part]) for part in parts) == pytest.approx(100, abs=0.35)
    first, last = re.search(r"([\d.]+) MB after the first step, ([\d.]+) MB", output).groups()
    assert float(first) == float(last) > 0


def test_a_batch_larger_than_the_training_set_is_cut_down(data):
    assert "batches of 100," in train(data, "--epochs", 1, "--batch", 500)


def test_a_terminal_gets_a_status_line(data):
    shown = shown_by(lambda screen: run("--data", data, *SHORT, stdout=screen).check_returncode())
    assert "\r\033[Kstep" in shown
    assert "\033" not in train(data, *SHORT)


def test_a_forced_strategy_serves_what_it_can_and_the_rest_is_explained(data):
    expected = losses(train(data, *SHORT))
    for name in strategy_names():
        if name in ("planar", "winograd-fn"):
            message = refusal("--data", data, "--strategy", name)
            assert f"{name} can serve no pass of this network: " in message
            continue
        output = train(data, *SHORT, "--strategy", name)
        assert losses(output) == pytest.approx(expected, abs=0.02)
        table = strategy_table(output)
        assert (len(table), table[0][1]) == (4, "-")
        for layer, row in enumerate(table, 1):
            for which, used in zip(PASSES, row, strict=True):
                explained = f"* conv{layer} {which} keeps the default: {name}" in output
                assert explained == used.endswith("*")
                assert explained or used in (name, "-")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (IMAGES, b"", "truncated: it ends in its header"),
        (IMAGES, FILES[IMAGES][:10], "truncated: it ends in its header"),
        (IMAGES, FILES[IMAGES][:-1], "after 8999 of 9000 bytes"),
        (TEST_LABELS, FILES[TEST_LABELS][:-5], "after 35 of 40 bytes"),
        (IMAGES, gzip.compress(FILES[IMAGES])[:2000], "truncated: it ends in its data"),
        (IMAGES, gzip.compress(FILES[IMAGES])[:-3], "truncated"),
        (IMAGES, gzip.compress(FILES[IMAGES])[:-8] + bytes(8), "compressed data is damaged"),
        (IMAGES, FILES[IMAGES] + b"!", "more data than its header declares"),
        (IMAGES, b"<html>Not Found</html>", "not an IDX file of images: it starts with 3c 68"),
        (IMAGES, FILES[LABELS], "not an IDX file of images"),
        (LABELS, FILES[IMAGES], "not an IDX file of labels"),
        (IMAGES, idx([1, 4, 4], bytes(64), kind=0x0D), "starts with 00 00 0d 03"),
        (IMAGES, idx([2**32 - 1] * 3, b""), "more than the limit"),
        (IMAGES, idx([4_000_000, 28, 28], b"abc"), "after 3 of 3136000000 bytes"),
        (IMAGES, idx([0, 28, 28], b""), "holds no data"),
        (IMAGES, idx([1, 4, 4], bytes(16)), "holds one image"),
        (IMAGES, idx([100, 3, 9], bytes(2700)), "the images are 3x9"),
        (TEST_IMAGES, idx([40, 9, 10], bytes(3600)), "9x10, but the training images are 10x9"),
        (LABELS, idx([99], TRAIN[:99]), "99 labels for 100 images"),
        (TEST_LABELS, idx([40], [*TEST[:39], 10]), "label 39 is 10, but the classes are 0 to 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(data, name, content, words):
    (data / name).write_bytes(content)
    message = refusal("--data", data)
    assert str(data / name) in message
    assert words in message


def test_missing_data_says_where_to_get_it(data):
    assert "dataset-fashion-mnist" in refusal("--data", data / "nowhere")
    assert "not a folder" in refusal("--data", data / IMAGES)
    (data / TEST_LABELS).unlink()
    assert f"has no {TEST_LABELS}" in refusal("--data", data)
    (data / TEST_LABELS).mkdir()
    assert "Is a directory" in refusal("--data", data)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--epochs 0", "--epochs needs a whole number from 1 to"),
        ("--steps 1.5", "not '1.5'"),
        ("--threads -2", "--threads needs"),
        ("--batch 1", "--batch needs a whole number from 2"),
        ("--seed 99999999999999999999", "--seed needs"),
        ("--steps 1 --epochs 1", "not both"),
        ("--loader fast", "'background' or 'inline'"),
        ("--strategy fft", "there is no 'fft'; the names are "),
        ("--data", "--data needs a value"),
        ("--speed 3", "unknown option --speed"),
        ("folder", "unexpected argument 'folder'"),
    ],
)
def test_a_bad_option_is_named(arguments, words):
    assert words in refusal(*arguments.split())


def test_help_covers_every_option_and_strategy():
    result = run("--help")
    assert result.returncode == 0
    options = ["data", "epochs", "steps", "batch", "seed", "threads", "loader", "strategy"]
    for word in [*(f"--{option} " for option in options), *strategy_names(), "Example"]:
        assert word in result.stdout
