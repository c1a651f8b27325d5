"""Checks that includes point one way, and that only core/ talks to the system.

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
    ["autograd", "bench"],
    ["lessons"],
    ["cli"],
]
TIER_OF = {folder: tier for tier, folders in enumerate(TIERS) for folder in folders}
KERNEL_FOLDERS = {"gemm", "im2col", "winograd", "conv"}
PUBLIC_HEADER_ONLY = {"autograd"}

# Outside core/, the library uses only these standard headers, and neither allocates nor threads.
PLAIN_HEADERS = re.compile(
    r"(float|inttypes|limits|math|std(align|arg|bool|def|int|io|lib)|string)\.h"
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


def problems(root):
    suffixes = {".c", ".h", ".cc", ".cpp", ".hpp"}
    paths = [p for folder in TIER_OF for p in (root / folder).rglob("*") if p.suffix in suffixes]
    assert paths, f"no sources in {root}"
    for path in sorted(paths):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            for problem in line_problems(root, path, line):
                yield f"{path.relative_to(root)}:{number}: {problem}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]).resolve())) or None)
