"""Checks that includes and imports point one way, and that only core/ talks to the system.

usage: check_includes.py ROOT
"""

import re
import sys
from pathlib import Path

# A folder may include itself and those of earlier tiers, but not its neighbours in a tier.
TIERS = [
    ["include"],
    ["core"],
    ["gemm"],
    ["im2col", "winograd"],
    ["conv"],
    ["net"],
    ["autograd", "bench", "examples", "python"],
    ["lessons", "scripts"],
    ["cli"],
    ["tests"],
]
TIER_OF = {folder: tier for tier, folders in enumerate(TIERS) for folder in folders}
KERNEL_FOLDERS = {"gemm", "im2col", "winograd", "conv", "net"}
PUBLIC_HEADER_ONLY = {"autograd", "examples"}
SUFFIXES = {".c", ".h", ".cc", ".cpp", ".hpp"}

# The plots and the ONNX reader stand alone, and the lessons draw with the plots.
PYTHON_PACKAGES = {
    "plots/convkit_plots": {"convkit_plots"},
    "bench/readers/convkit_onnx": {"convkit_onnx"},
    "lessons/convkit_lessons": {"convkit_lessons", "convkit_plots"},
    "cli/convkit_export": {"convkit_export", "convkit_onnx", "convkit"},
    "python/convkit": {"convkit"},
}

# Outside core/, the library uses only these standard headers, and neither allocates nor threads.
PLAIN_HEADERS = re.compile(
    r"(float|inttypes|limits|math|setjmp|std(align|arg|bool|def|int|io|lib)|string)\.h"
)
SYSTEM_CALL = re.compile(
    r"#\s*pragma\s+omp|\bomp_\w+|\b(malloc|calloc|realloc|aligned_alloc|free|getenv)\s*\("
)


def may_include(folder, target):
    if folder in PUBLIC_HEADER_ONLY:
        return target in (folder, "include")
    return target == folder or TIER_OF.get(target, len(TIERS)) < TIER_OF[folder]


def line_problems(root, path, line):
    folder = path.relative_to(root).parts[0]
    # A kernel template is named by a macro, and included through it.
    project = re.match(r'\s*#\s*(?:include|define\s+CVK_TEMPLATE)\s*"(.*?)"', line)
    system = re.match(r"\s*#\s*include\s*<(.*?)>", line)
    if project:
        places = (base / project[1] for base in (path.parent, root, root / "include"))
        for found in filter(Path.exists, places):
            target = found.resolve().relative_to(root).parts[0]
            if not may_include(folder, target):
                yield f"{folder}/ may not include {target}/"
    if folder in KERNEL_FOLDERS:
        if system and not PLAIN_HEADERS.fullmatch(system[1]):
            yield f"only core/ may include <{system[1]}>"
        if call := SYSTEM_CALL.search(re.sub(r'".*"|//.*', "", line)):
            yield f"only core/ may use {call[0]}"


def sources_in(folder):
    return [path for path in folder.rglob("*") if path.suffix in SUFFIXES]


def listing_problems(root):
    """Every folder that is built has a tier, and every C file of the library is built."""
    listed = (root / "library_sources.txt").read_text().split()
    library = {name.split("/")[0] for name in listed}
    built = library | {path.parent.name for path in root.glob("*/meson.build")}
    for folder in sorted(built - set(TIER_OF)):
        if sources_in(root / folder):
            yield f"{folder}/ needs a place in TIERS"
    for path in sorted(path for folder in library for path in (root / folder).rglob("*.c")):
        if (name := path.relative_to(root).as_posix()) not in listed:
            yield f"{name} needs a line in library_sources.txt"


def import_problems(root):
    for package, allowed in PYTHON_PACKAGES.items():
        paths = sorted((root / package).rglob("*.py"))
        assert paths, f"no sources in {package}"
        for path in paths:
            imported = re.findall(r"^ *(?:from|import) (convkit\w*)", path.read_text(), re.M)
            for name in sorted(set(imported) - allowed):
                yield f"{path.relative_to(root)}: {package} may not import {name}"


def problems(root):
    yield from listing_problems(root)
    yield from import_problems(root)
    paths = [path for folder in TIER_OF for path in sources_in(root / folder)]
    assert paths, f"no sources in {root}"
    for path in sorted(paths):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            for problem in line_problems(root, path, line):
                yield f"{path.relative_to(root)}:{number}: {problem}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]).resolve())) or None)
