"""Checks what the built library exports, and what it needs from other libraries.

usage: check_symbols.py READELF INCLUDE_FOLDER SHARED_LIBRARY STATIC_LIBRARY [EXCUSED_CALL...]
"""

import re
import subprocess
import sys
from pathlib import Path

# The library never prints or aborts, and changes no global setting.
FORBIDDEN_CALLS = re.compile(
    r"(__)?v?[fd]?printf(_chk)?|f?puts|f?putc|putchar|f?write|perror|syslog|stdout|stderr"
    r"|abort|_?exit|_Exit|raise|__assert_fail"
    r"|omp_set_\w+|feset\w+|feenableexcept|setenv|putenv|setlocale|signal|sigaction"
)
ALLOWED_LIBRARIES = re.compile(r"lib(c|m|gomp|omp|pthread)\.so.*|ld-linux.*")


def readelf(option, library):
    return subprocess.check_output([sys.argv[1], "--wide", option, library], text=True)


def global_symbols(option, library):
    """Returns the names that are defined, and those that are not."""
    defined, undefined = set(), set()
    rows = re.findall(r" (?:GLOBAL|WEAK) +\w+ +(\w+) +([^\s@]+)", readelf(option, library))
    for section, name in rows:
        (undefined if section == "UND" else defined).add(name)
    return defined, undefined


def problems(include, shared, static, *excused):
    header = "".join(Path(include, name).read_text() for name in ("convkit.h", "convkit_net.h"))
    declared = set(re.findall(r"^CVK_API [^(]*?(\w+)\(", header, re.MULTILINE))
    exported, imported = global_symbols("--dyn-syms", shared)
    imported -= set(excused)
    linkable, _ = global_symbols("--syms", static)
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", shared))
    assert "cvk_plan_create" in declared & linkable, "cannot read the header or the symbols"
    assert needed, "cannot read the list of needed libraries"

    # A name with a dot is the compiler's own, and cannot clash with a user's.
    unprefixed = {name for name in exported | linkable if not re.match(r"cvk_|.*\.", name)}
    yield from (f"{name} lacks the prefix cvk_" for name in unprefixed)
    yield from (f"{name} is exported, but is not in the header" for name in exported - declared)
    yield from (f"{name} is in the header, but is not exported" for name in declared - exported)
    yield from (f"the library uses {name}" for name in imported if FORBIDDEN_CALLS.fullmatch(name))
    yield from (
        f"the library needs {name}" for name in needed if not ALLOWED_LIBRARIES.fullmatch(name)
    )


if __name__ == "__main__":
    sys.exit("\n".join(sorted(problems(*sys.argv[2:]))) or None)
