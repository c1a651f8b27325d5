"""The commands that the manual shows succeed, in a page's order, with the programs of hurried/."""

import os
import re
import shutil

import pytest
from pages import PAGES, ROOT, blocks

# performance.md's commands are measurements, and those of testing.md are steps of CI. The tests in
# tests/python follow python.md, and test_manual_strategy.py follows contributing.md.
PAGES_APART = {"performance.md", "testing.md", "python.md", "contributing.md"}

# Lines that start so are too slow to run twice.
RUN_ELSEWHERE = {
    "./run test": ".ci/run",
    "./run puzzle": "tests/puzzles",
    "./run train": "tests/train, on the program that it builds",
    "./run lesson": "tests/cli/test_cli_lesson.py, on the command that it builds",
    "convkit lesson all": "tests/cli/test_cli_lesson.py",
    "meson ": "tests/consumers",
    "cmake ": "tests/consumers",
    "cc -O2 -fopenmp -c vendor/": "tests/consumers",
    "cc -fopenmp -I vendor ": "tests/consumers",
    "c++ -fopenmp -I vendor ": "tests/consumers",
    "cc forward.c $(pkg-config": "tests/consumers",
}

# The script adds a build, the GEMM study and a report to this, and .ci/run runs it whole.
STUDY = re.compile(r"^\./run(?! dist)", re.MULTILINE)

LOG_LINE = "onednn_verbose,exec,cpu,convolution,jit,forward_training,src_f32::,,alg:a,{},0.1"


def commands_of(page):
    lines = "".join(blocks(page, "sh")).splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith(tuple(RUN_ELSEWHERE)))
    return STUDY.sub("convkit bench", re.sub(r"^\./run +#", "./run resnet18 #", text, flags=re.M))


def write_models(folder):
    onnx = pytest.importorskip("onnx")
    node, tensor, kind = onnx.helper.make_node, onnx.helper.make_tensor_value_info, onnx.TensorProto

    def save(name, nodes, first_input, **weights):
        constants = [
            onnx.helper.make_tensor(key, kind.FLOAT, sizes, [0] * 192)
            for key, sizes in weights.items()
        ]
        outputs = [tensor("y", kind.FLOAT, None)]
        graph = onnx.helper.make_graph(nodes, name, [first_input], outputs, constants)
        onnx.save(onnx.helper.make_model(graph), str(folder / name))

    conv = node("Conv", ["x", "w"], ["y"], strides=[16, 16])
    save("model.onnx", [conv], tensor("x", kind.FLOAT, [1, 3, 32, 32]), w=[4, 3, 4, 4])
    nodes = [node("Gather", ["words", "input_ids"], ["x"]), node("MatMul", ["x", "w"], ["y"])]
    ids = tensor("input_ids", kind.INT64, ["batch", "length"])
    save("bert.onnx", nodes, ids, words=[24, 8], w=[8, 24])


def provide_what_is_named(reader, commands):
    """The files that a page takes the reader to have, and the outside programs that it calls."""
    (reader.folder / "run").symlink_to(ROOT / "run")
    shutil.copy(reader.folder / "small.csv", reader.folder / "many.csv")
    reader.write("infer.py", f"print({LOG_LINE.format('mb1_ic8oc8_ih8oh8kh3ph1')!r})")
    if ".onnx" in commands:
        write_models(reader.folder)
    if "resnet18.json gemm.json" in commands:
        reader.run("convkit bench resnet18 --json resnet18.json; convkit gemm 8 --json gemm.json")
    for program in re.findall(r"^parallel|/usr/share/\S+", commands, re.MULTILINE):
        if not shutil.which(program, os.R_OK) and not os.environ.get("CI"):
            pytest.skip(f"needs {program}")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in PAGES_APART and commands_of(page)],
    ids=lambda page: page.name,
)
def test_the_commands_of_a_page_succeed(reader, page):
    commands = commands_of(page)
    provide_what_is_named(reader, commands)
    reader.run(commands, SLURM_ARRAY_TASK_ID="3")


def test_the_csv_that_is_shown_is_read(reader):
    reader.write("shown.csv", *blocks("docs/sources.md", "csv"))
    assert "\ntall,1,1,64,64,56,40,7,1,1,1,3,0," in reader.run("convkit layers shown.csv")
