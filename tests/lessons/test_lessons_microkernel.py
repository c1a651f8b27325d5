"""What the lesson on the microkernel reads in assembly, and concludes from known times."""

import pytest
from written import sample, titles, words, written

from convkit_lessons.assembly import Instruction, Loop, port_cycles

# Two steps of a tile of two sums, of which one is spilt.
X86 = """prefetcht1 (%r10)
vmovups 0x40(%rcx),%ymm2
vbroadcastss (%r15,%rdi,4),%ymm3
vfmadd231ps %ymm2,%ymm3,%ymm0
vmovaps -0x20(%rsp),%ymm1
vfmadd231ps %ymm2,%ymm3,%ymm1
vmovaps %ymm1,-0x20(%rsp)
vbroadcastss 0x4(%r15,%rdi,4),%ymm3
vmovaps %ymm3,%ymm4
vfmadd231ps %ymm2,%ymm4,%ymm0
vfmadd231ps %ymm2,%ymm4,%ymm1
subq $0x1,-0x8(%rbp)
jne loop"""
ARM = """prfm pldl2keep, [x10]
ldr q2, [x1, #64]
ld1r {v3.4s}, [x2]
fmla v0.4s, v2.4s, v3.4s
ldr q1, [sp, #16]
fmla v1.4s, v2.4s, v3.4s
str q1, [sp, #16]
ldr s3, [x2, x4, lsl #2]
mov v4.16b, v3.16b
fmla v0.4s, v2.4s, v4.s[0]
fmla v1.4s, v2.4s, v4.s[0]
ldr x0, [sp, #8]
b.ne loop"""


def loop_of(text, sums):
    return Loop([Instruction.parse(line) for line in text.splitlines()], sums)


def with_cycles(cycles):
    """The sample, in which each entry takes so many cycles for a product, or else one."""
    content = sample("microkernel")
    for entry in content["trials"][0]["entries"]:
        entry["seconds"] = [1e-5 * cycles.get(entry["name"], 1)] * 9
    return content


@pytest.mark.parametrize("text", [X86, ARM], ids=["x86", "arm"])
def test_instructions_are_counted_by_kind_and_by_step(text):
    loop = loop_of(text, 2)
    assert loop.counts == {
        "FMA": 4,
        "load": 4,
        "store": 1,
        "move": 1,
        "prefetch hint": 1,
        "other": 2,
    }
    assert (loop.steps, loop.loads, loop.spills, loop.is_x86) == (2, 2, 0.5, text == X86)
    assert "and 5 more, for the rest of the 2 steps" in loop.listing
    assert loop_of(text, 3).steps == 0


def test_assembly_from_a_file_cannot_leave_its_block():
    content = sample("microkernel")
    content["tables"]["loops"][0]["assembly"].insert(0, "``` <b>out</b>")
    assert "<b>out</b>" in written(content).text and "out</b>" not in words(content)


def test_a_ports_cycles_are_summed_by_kind():
    report = [
        *("[0]   - FP", "[1.0] - Load", "[1.1] - Load", "Resource pressure by instruction:"),
        "[0]    [1.0]  [1.1]  Instructions:",
        "-     0.25   0.75   vmovups (%rcx), %ymm2",
        "1.00   -      -     vfmadd231ps %ymm2, %ymm3, %ymm0",
        "1.00   -      -     vfmadd231ps %ymm2, %ymm3, %ymm1",
    ]
    assert port_cycles(report) == {
        "FP": {"load": 0, "FMA": 2},
        "Load.0": {"load": 0.25, "FMA": 0},
        "Load.1": {"load": 0.75, "FMA": 0},
    }


def test_the_sums_that_are_needed_are_the_latency_times_the_rate():
    content = with_cycles({"FMAs": 0.5, "library": 0.625, "loads": 0.25, "1x1": 5})
    assert titles(content)[0] == (
        "a step takes 15.0 cycles, where its FMAs alone take 12.0 and its loads alone 6.00"
    )
    assert "needs about 10 sums" in words(content) and "reaches 80% of the peak" in words(content)
    assert "take the cycles here as rough" not in words(content)
    assert "take the cycles here as rough" in words(with_cycles({"FMAs": 0.7}))


@pytest.mark.parametrize(
    ("alone", "tile", "said"),
    [
        (0.67, 0.8, "That is how it passes the peak"),
        (0.67, 1.1, "the gain does not survive the loads"),
        (1.33, 1.5, "So here pairing cannot pass the peak"),
    ],
)
def test_pairing_is_explained_by_what_it_did_on_this_core(alone, tile, said):
    assert said in words(with_cycles({"pairs": alone, "library paired": tile}))


@pytest.mark.parametrize(
    ("host", "said"),
    [
        ("skylake-avx512", "takes this CPU for skylake-avx512, and used that model"),
        ("znver3", "a model that cannot run this loop. So what follows is for another core"),
        ("", "does not know this CPU. So what follows is for another core"),
    ],
)
def test_the_model_of_another_core_is_called_that(host, said):
    content = sample("microkernel")
    content["tables"]["model"][0].update(host=host, model="skylake-avx512")
    assert said in words(content)


@pytest.mark.parametrize(
    ("lacking", "said"),
    [
        (["predicted_cycles"], "There is no such prediction in this run"),
        (["predicted_cycles", "assembly"], "The loop's assembly could not be had"),
    ],
)
def test_the_times_are_shown_without_the_tools(lacking, said):
    content = sample("microkernel")
    del content["tables"]["model"]
    content["tables"]["loops"] = [
        {key: row[key] for key in row if key not in lacking} for row in content["tables"]["loops"]
    ]
    assert said in words(content) and len(titles(content)) == 3


def test_a_loop_that_is_no_whole_step_is_not_explained():
    content = sample("microkernel")
    content["tables"]["loops"][0]["assembly"] = X86.splitlines()
    assert "does not hold a whole step" in words(content) and "vfmadd" not in written(content).text
