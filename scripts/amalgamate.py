#!/usr/bin/env python3
"""Concatenates the library into one C file, which builds with plain `cc -O2 -c convkit.c`.

Add -fopenmp for threads. Programs that use it include include/convkit.h and link with -lm.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("core", "gemm", "im2col", "winograd", "conv")
DIRECTIVE = re.compile(r'\s*#\s*(?P<name>\w+)\s*(?P<word>\w*)\s*(?:"(?P<path>[^"]*)")?')
GUARD = re.compile(r"^#pragma once|^#ifndef \w+_H$", re.MULTILINE)

# The C library reads this switch at its first header, so it cannot wait for the file that needs it.
# Clang excuses an unused inline function only in a header, and these are headers no longer.
PREAMBLE = """\
// convkit in one file, made by scripts/amalgamate.py. Edit the sources, not this.
//
{licence}

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-function"
#endif
"""


class Expander:
    """Replaces the project's #include lines by their files, and leaves all else to the compiler."""

    def __init__(self) -> None:
        self.template = ""  # the file that CVK_TEMPLATE names
        self.conditions: list[str] = []  # the #if branches that we are inside
        self.pasted_under: dict[Path, list[str]] = {}  # the same, for each guarded header

    def expand(self, path: Path) -> Iterator[str]:
        text = path.read_text(encoding="utf-8")
        if GUARD.search(text) and not self.is_first_use(path):
            return
        yield f"\n// ---- {path.relative_to(ROOT).as_posix()} ----\n"
        for line in text.splitlines():
            yield from self.expand_line(line)

    def is_first_use(self, header: Path) -> bool:
        first = self.pasted_under.get(header)
        if first is None:
            self.pasted_under[header] = list(self.conditions)
        elif first != self.conditions[: len(first)]:
            sys.exit(f"{header} is first included under {first[-1]}, but is needed outside it too")
        return first is None

    def expand_line(self, line: str) -> Iterator[str]:
        directive = DIRECTIVE.match(line)
        name, word, path = directive.groups() if directive else ("", "", "")
        if name == "define" and word == "CVK_TEMPLATE":
            self.template = path
        elif name == "include" and (path or word == "CVK_TEMPLATE"):
            yield from self.expand(locate(path or self.template))
        elif (name, word) not in {("pragma", "once"), ("undef", "CVK_TEMPLATE")}:
            self.follow_branch(name, line)
            yield line

    def follow_branch(self, name: str, line: str) -> None:
        if name in {"if", "ifdef", "ifndef"}:
            self.conditions.append(line)
        elif name in {"elif", "else"}:
            self.conditions[-1] += f" {line}"
        elif name == "endif":
            self.conditions.pop()


def locate(name: str) -> Path:
    for folder in (ROOT, ROOT / "include"):
        if (folder / name).is_file():
            return folder / name
    sys.exit(f'cannot find "{name}"; includes must be written from the root of the project')


def amalgamate() -> str:
    licence = (ROOT / "LICENSE").read_text(encoding="utf-8").splitlines()
    lines = [PREAMBLE.format(licence="\n".join(f"// {line}".rstrip() for line in licence))]
    expander = Expander()
    lines += expander.expand(locate("convkit.h"))
    for folder in FOLDERS:
        for source in sorted((ROOT / folder).rglob("*.c")):
            lines += expander.expand(source)
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the file to write, such as convkit.c")
    output: Path = parser.parse_args().output
    partial = Path(f"{output}.partial")
    try:
        partial.write_text(amalgamate(), encoding="utf-8")
        partial.replace(output)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        sys.exit(f"cannot make {output}: {error}")


if __name__ == "__main__":
    main()
