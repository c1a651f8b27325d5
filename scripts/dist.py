"""Writes the library as convkit.c and convkit.h, for `./run dist`: dist.py DIR"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "plots"))

from amalgamate import amalgamate, public_header

from convkit_plots import ownership, seal

FIRST_LINE = f"// Written by `./run dist`. {seal.blank('dist')}\n"


def main(folder: str) -> int:
    texts = {"convkit.c": amalgamate()[0], "convkit.h": public_header()}
    try:
        ownership.write(Path(folder), {name: (FIRST_LINE + texts[name]).encode() for name in texts})
    except ownership.Refused as error:
        print(f"run: {error}", file=sys.stderr)
    except OSError as error:
        print(f"run: cannot write to {folder}: {error.strerror}", file=sys.stderr)
    else:
        return 0
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
