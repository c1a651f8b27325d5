"""Reads a loop's assembly, for x86-64 or for Arm, and llvm-mca's report on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from convkit_lessons.prose import Markdown

FMA, MULTIPLY, ADD = "FMA", "multiplication", "addition"
LOAD, STORE, MOVE, PREFETCH, OTHER = "load", "store", "move", "prefetch hint", "other"

_VECTOR = re.compile(r"%[xyz]mm\d|(?<![%\w])[vqsd]\d+\b")
_ARITHMETIC = {FMA: r"vfmadd|fmla", MULTIPLY: r"v?mulps|fmul", ADD: r"v?addps|fadd"}
_REMARKS = {
    FMA: "an FMA: sum += a * b",
    MULTIPLY: "a * b",
    ADD: "sum += that",
    STORE: "a spill",
    MOVE: "from register to register",
    PREFETCH: "ask for memory that is needed later",
}


@dataclass(frozen=True)
class Instruction:
    mnemonic: str
    operands: str

    @classmethod
    def parse(cls, line: str) -> "Instruction":
        mnemonic, _, operands = " ".join(line.split()).partition(" ")
        return cls(mnemonic, re.sub(r",(?![^(]*\))", ", ", operands.replace(", ", ",")))

    @property
    def stores(self) -> bool:
        """A vector. On x86-64 the destination is the last operand, and memory is in brackets."""
        is_store = self.mnemonic.startswith("st") or self.operands.endswith(")")
        return is_store and bool(_VECTOR.search(self.operands))

    @property
    def loads(self) -> bool:
        """Into a vector, alone or as a part of arithmetic."""
        reads = self.mnemonic.startswith("ld") or "(" in self.operands
        return reads and not self.stores and bool(_VECTOR.search(self.operands))

    @property
    def kind(self) -> str:
        for kind, mnemonics in _ARITHMETIC.items():
            if re.match(mnemonics, self.mnemonic):
                return kind
        if self.mnemonic.startswith(("prefetch", "prf")):
            return PREFETCH
        if not _VECTOR.search(self.operands):
            return OTHER
        return STORE if self.stores else LOAD if self.loads else MOVE

    @property
    def remark(self) -> str:
        if self.kind == LOAD and re.match("vbroadcast|ld1r", self.mnemonic):
            return "load one float into every lane"
        if self.kind == LOAD:
            is_float = self.mnemonic.endswith("ss") or self.operands.startswith("s")
            return "load one float" if is_float else "load a vector"
        return "and again" if self.operands.endswith("loop") else _REMARKS.get(self.kind, "")


@dataclass(frozen=True)
class Loop:
    instructions: Sequence[Instruction]
    sums: int  # of its tile, each of which takes one product in a step

    @property
    def counts(self) -> Counter[str]:
        return Counter(instruction.kind for instruction in self.instructions)

    @property
    def steps(self) -> int:
        """In one iteration; 0 if that is not a whole number."""
        steps, rest = divmod(self.counts[FMA] + self.counts[MULTIPLY], self.sums)
        return 0 if rest else steps

    @property
    def loads(self) -> float:
        """In a step, as are the spills."""
        return sum(instruction.loads for instruction in self.instructions) / self.steps

    @property
    def spills(self) -> float:
        return self.counts[STORE] / self.steps

    @property
    def is_x86(self) -> bool:
        return any("%" in instruction.operands for instruction in self.instructions)

    @property
    def listing(self) -> Markdown:
        """The first step and the loop's end, with a remark on the first instruction of a kind."""
        every = list(self.instructions)
        adds = [i for i, one in enumerate(every) if one.kind in (FMA, ADD)]
        is_long = self.steps > 1 and len(adds) >= self.steps * self.sums
        cut = range(adds[self.sums - 1] + 1, adds[-1] + 1) if is_long else range(0)
        width, said, lines = max(len(one.mnemonic) for one in every), {""}, ["loop:"]
        for i, one in enumerate(every):
            if i not in cut:
                line = f"  {one.mnemonic:{width}} {one.operands}"
                lines.append(line if one.remark in said else f"{line:42} // {one.remark}")
                said.add(one.remark)
            elif i == cut[0]:
                lines.append(f"  // ...and {len(cut)} more, for the rest of the {self.steps} steps")
        code = "\n".join(line.rstrip() for line in lines)
        fence = "`" + max(["``", *re.findall("`+", code)])
        return Markdown(f"{fence}asm\n{code}\n{fence}")


def port_cycles(report: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each port of llvm-mca's model, the cycles of an iteration that each kind of instruction
    takes it for. A unit that the model has several of is numbered."""
    listed = (re.fullmatch(r"\[\d+(\.\d+)?\] +- +(\S+)", line) for line in report)
    names = [found[2] + (found[1] or "") for found in listed if found]
    ports: dict[str, dict[str, float]] = {name: defaultdict(float) for name in names}
    for line in report[list(report).index("Resource pressure by instruction:") + 2 :]:
        *cells, text = line.split(maxsplit=len(names))
        for name, cell in zip(names, cells, strict=True):
            ports[name][Instruction.parse(text).kind] += 0 if cell == "-" else float(cell)
    return ports
