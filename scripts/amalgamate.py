"""Concatenates the library into one C file, for dist.py and embed.py.

It builds with plain `cc -O2 -c convkit.c`. Add -fopenmp for threads, and link with -lm.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = [ROOT / "include/convkit.h", ROOT / "include/convkit_net.h"]
LICENCE = ROOT / "LICENSE"
SOURCES = ROOT / "library_sources.txt"
DIRECTIVE = re.compile(r'\s*#\s*(?P<name>\w+)\s*(?P<word>\w*)\s*(?:"(?P<path>[^"]*)")?')
GUARD = re.compile(r"^#pragma once|^#ifndef \w+_H$", re.MULTILINE)

# The start of a declaration or definition that other files could see. Those begin in the first
# column, and their names with cvk_.
LINKABLE = re.compile(
    r"""^(?!typedef\b|static\b|CVK_)
        (?:__attribute__\(.*\)\s+)?
        (?:(?!static\b)\w+[\s*]+)+     # the type
        (?P<name>cvk_\w+)\ ?[(\[=]""",
    re.MULTILINE | re.VERBOSE,
)
EXTERN = re.compile(r"\bextern (?=const\b)")
DECLARING_MACRO = re.compile(r"#define CVK_DECLARE_\w+\(\w+\)[\s\\]+(?=\w)(?!CVK_PRIVATE)")

# The C library reads _DEFAULT_SOURCE at its first header, so it cannot wait for the file that needs
# it. Clang excuses an unused inline function only in a header, and these are headers no longer.
PREAMBLE = """\
// convkit in one file, made from its sources by `./run dist` or `convkit export`.
//
{licence}

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-function"
#endif

#include "convkit.h"

// What the library's files share is private here, so the compiler drops whatever is not needed.
#define CVK_PRIVATE static __attribute__((unused))
"""


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def public_header() -> str:
    """The text of the one convkit.h, with convkit_net.h where that is included."""
    whole, net = map(read, HEADERS)
    net = net.replace('#include "convkit.h"\n\n', "")
    return whole.replace('#include "convkit_net.h"\n', net)


def make_private(code: str) -> str:
    """Gives internal linkage to all but the functions of the public header."""
    public = set(re.findall(r"^CVK_API [^(]*?(\w+)\(", public_header(), re.MULTILINE))
    code = DECLARING_MACRO.sub(r"\g<0>CVK_PRIVATE ", EXTERN.sub("CVK_PRIVATE ", code))
    return LINKABLE.sub(lambda m: m[0] if m["name"] in public else f"CVK_PRIVATE {m[0]}", code)


class Expander:
    """Replaces the project's #include lines by their files, and leaves all else to the compiler."""

    def __init__(self) -> None:
        self.files: set[Path] = set()  # all that were read
        self.template = ""  # the file that CVK_TEMPLATE names
        self.conditions: list[str] = []  # the #if branches that we are inside
        # The same, for guarded headers.
        self.pasted_under: dict[Path, list[str]] = {header: [] for header in HEADERS}

    def expand(self, path: Path) -> Iterator[str]:
        self.files.add(path)
        text = read(path)
        if GUARD.search(text) and not self.is_first_use(path):
            return
        yield f"\n// ---- {path.relative_to(ROOT).as_posix()} ----\n"
        for line in text.splitlines():
            yield from self.expand_line(line)

    def is_first_use(self, header: Path) -> bool:
        first = self.pasted_under.get(header)
        if first is None:
            self.pasted_under[header] = list(self.conditions)
        elif not set(first) <= set(self.conditions):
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


def amalgamate() -> tuple[str, list[Path]]:
    """Returns the text of convkit.c, and the files that it was made from."""
    licence = "\n".join(f"// {line}".rstrip() for line in read(LICENCE).splitlines())
    expander = Expander()
    sources = [ROOT / name for name in read(SOURCES).split()]
    code = "\n".join(line for source in sources for line in expander.expand(source))
    text = PREAMBLE.format(licence=licence) + make_private(code) + "\n"
    return text, sorted({*HEADERS, LICENCE, SOURCES, *expander.files})


if __name__ == "__main__":
    sys.exit("this module writes nothing; `./run dist DIR` writes convkit.c and convkit.h")
