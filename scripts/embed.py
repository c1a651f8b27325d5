#!/usr/bin/env python3
"""Writes the strings that cli/shipped.h declares, for Meson: embed.py OUTPUT DEPFILE"""

import re
import sys
from pathlib import Path

from amalgamate import LICENCE, ROOT, amalgamate, public_header, read

EXPORTED = {
    "example": ROOT / "cli/exported/example.c",
    "layers_header": ROOT / "cli/exported/layers.h",
    "model_header": ROOT / "cli/exported/model.h",
    "model_source": ROOT / "cli/exported/model.c",
    "model_example": ROOT / "cli/exported/model_example.c",
}


def c_string(name: str, text: str) -> str:
    escapes = "".join(f"\\{byte:o}" for byte in text.encode())
    return f'const char {name}[] = "{escapes}";\n'


def make_rule(target: str, files: list[Path]) -> str:
    names = (re.sub(r"([ #])", r"\\\1", str(path)).replace("$", "$$") for path in files)
    return f"{target}: {' '.join(names)}\n"


def main(output: str, depfile: str) -> None:
    source, files = amalgamate()
    texts = {"source": source, "header": public_header(), "licence": read(LICENCE)}
    texts |= {name: read(path) for name, path in EXPORTED.items()}
    strings = (c_string(f"shipped_{name}", text) for name, text in texts.items())
    files += [*EXPORTED.values(), Path(__file__).resolve().with_name("amalgamate.py")]
    Path(output).write_text("\n".join(['#include "cli/shipped.h"\n', *strings]), "utf-8")
    Path(depfile).write_text(make_rule(output, files), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
