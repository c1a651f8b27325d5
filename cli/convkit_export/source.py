"""The parts of model.h, model.c and example.c that depend on the model; see ../exported."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from convkit._layer import Axes
from convkit._net import Step

Tensors = Sequence[tuple[str, Axes]]

_WIDTH = 100
_LONGEST_NAME = 80  # Longer ones keep their end.
_PREFIXES = {"pad": "CVK_BORDER_", "resize": "CVK_SAMPLE_", "activate": "CVK_"}
_ONE_BY_DEFAULT = ("stride", "dilation", "groups", "every")


class Floats(NamedTuple):
    """What a file of floats must hold."""

    floats: int
    checksum: int


def _literal(text: str) -> str:
    """Octal escapes have a fixed length, and two question marks could start a trigraph."""
    octets = text.encode(errors="replace")
    spelled = (chr(c) if 32 <= c < 127 and c not in b'"\\?' else f"\\{c:03o}" for c in octets)
    return '"' + "".join(spelled) + '"'


def _number(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "NAN" if math.isnan(value) else "HUGE_VAL" if value > 0 else "-HUGE_VAL"


def _braces(items: Iterable[object]) -> str:
    return "{" + (", ".join(map(str, items)) or "0") + "}"


def _dims(sizes: Sequence[int]) -> str:
    return _braces([len(sizes), _braces(sizes)])


def _wrapped(pieces: Sequence[str], indent: str, further: str) -> str:
    """The pieces with commas between. A line breaks only between two."""
    lines = [indent + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) + 4 <= _WIDTH:
            lines[-1] += ", " + piece
        else:
            lines[-1:] = [lines[-1] + ",", further + piece]
    return "\n".join(lines)


def _identifiers(steps: Sequence[Step]) -> list[str]:
    """For each value, with "0" for none. The prefix keeps them apart from C's names and ours."""
    names = {"0": None}
    for number, step in enumerate(steps, 1):
        words = re.findall("[A-Za-z0-9]+", step.name[-_LONGEST_NAME:].removeprefix("node_"))
        name = "_".join(["v", *(words or [step.kind])])
        name += f"_{step.kind}" if name in names and step.kind != "constant" else ""
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)


def _field(step: Step, field: str, value: Any) -> str | None:
    """None where the default says the same."""
    if field in ("sizes", "axes"):
        return _dims(value)
    if isinstance(value, str):
        return _PREFIXES[step.kind] + value.upper()
    if field == "data":
        return None
    numbers = value if isinstance(value, tuple) else (value,)
    default = 1 if field in _ONE_BY_DEFAULT else 0
    if field not in ("min", "max", "axis") and all(number == default for number in numbers):
        return None
    return _braces(value) if isinstance(value, tuple) else _number(value)


def _row(step: Step, name: str, names: Sequence[str]) -> str:
    pieces = [f"[{name}] = {{STEP({step.kind.upper()}, {_literal(step.name[-_LONGEST_NAME:])})"]
    inputs = ", ".join(names[number] for number in step.inputs)
    if step.kind == "concat":
        pieces += f".parts = (const cvk_value[]){{{inputs}}}".split(", ")
        pieces.append(f".part_count = {len(step.inputs)}")
    elif inputs:
        pieces.append(f".inputs = {{{re.sub('(, 0)+$', '', inputs)}}}")
    fields = ((field, _field(step, field, value)) for field, value in step.fields.items())
    pieces += [f".{field} = {text}" for field, text in fields if text]
    is_number = step.kind == "constant" and step.fields["data"].size == 1
    remark = f"  // {step.fields['data'].item():g}" if is_number else ""
    return _wrapped(pieces, " " * 4, " " * 8) + "}," + remark


def _table(name: str, tensors: Tensors) -> list[str]:
    rows = (_braces([_literal(n), _dims(shape), math.prod(shape)]) for n, shape in tensors)
    return [f"const model_tensor {name}[] = {{", *(f"    {row}," for row in rows), "};"]


def _lines(*lines: str) -> str:
    return "".join(line + "\n" for line in lines)


def sizes(inputs: Tensors, outputs: Tensors) -> str:
    rows = [
        f"#define MODEL_{side}_{i}_FLOATS {math.prod(shape)}  "
        f"// {_literal(name)}, {' x '.join(map(str, shape)) or 'a scalar'}"
        for side, tensors in (("INPUT", inputs), ("OUTPUT", outputs))
        for i, (name, shape) in enumerate(tensors)
    ]
    counts = f"MODEL_INPUT_COUNT = {len(inputs)}, MODEL_OUTPUT_COUNT = {len(outputs)}"
    return _lines(f"enum {{ {counts} }};", *rows)


def steps(
    inputs: Tensors, outputs: Tensors, steps: Sequence[Step], weights: Floats, error_limit: float
) -> str:
    names = _identifiers(steps)
    return _lines(
        *_table("model_inputs", inputs),
        *_table("model_outputs", outputs),
        "",
        "// Each step's result has a name.",
        "enum {",
        _wrapped([f"{names[1]} = 1", *names[2:]], "  ", "  "),
        "};",
        "",
        "static const cvk_step steps[] = {",
        *(_row(step, name, names) for step, name in zip(steps, names[1:], strict=True)),
        "};",
        "",
        "// What model.weights must hold.",
        f"static const int64_t weight_count = {weights.floats};",
        f"static const uint64_t weight_checksum = {weights.checksum:#018x};",
        "",
        f"static const double error_limit = {error_limit!r};  // 0 is the default",
    )


def example(runtime: str, stored: Floats, tolerance: float) -> str:
    return _lines(
        f"static const char other_runtime[] = {_literal(runtime)};",
        f"static const int64_t stored_count = {stored.floats};",
        f"static const uint64_t stored_checksum = {stored.checksum:#018x};",
        f"static const double tolerance = {tolerance:g};  // in relative L2 norm",
    )
