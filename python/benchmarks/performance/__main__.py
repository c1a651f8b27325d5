"""Measures the parts of docs/performance.md on this CPU, and writes the page and its figures."""

import argparse
import sys
import time
from pathlib import Path

from convkit_plots import ownership
from convkit_plots.fields import BadFile
from performance import Failure, page, store
from performance.parts import PARTS

ROOT = Path(__file__).resolve().parents[3]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run performance", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"measure only these, of: {' '.join(PARTS)}")
    add("--redraw", action="store_true", help="measure nothing, and use the results that are kept")
    add("--cpu", metavar="NAME", help="what the page calls the CPU; by default its own name")
    add("--quick", action="store_true", help="a trial on tiny sizes, which leaves docs/ alone")
    add("--results", type=Path, metavar="DIR", help="by default results/performance")
    add("-o", "--output", type=Path, metavar="DIR", help="for the page; by default docs")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"{unknown[0]} is not a part; they are: {' '.join(PARTS)}")
    if options.parts and options.redraw:
        parser.error("--redraw measures nothing, so it takes no parts")
    options.results = options.results or ROOT / f"results/performance{'-quick' * options.quick}"
    options.output = options.output or (options.results if options.quick else ROOT / "docs")
    return options


def _measure(names: list[str], results: Path, quick: bool) -> None:
    """A part that fails does not stop the others, so that it alone need be run again."""
    failed = []
    for name in names:
        print(f"Measuring {name}", end="", flush=True)
        start = time.monotonic()
        try:
            with store.renewing(results / name, quick) as folder:
                PARTS[name](folder, quick)
            print(f": {time.monotonic() - start:.0f} s", flush=True)
        except Failure as failure:
            print(f" failed: {failure}", flush=True)
            failed.append(name)
    if failed:
        raise Failure(f"the page is unchanged; measure again with the parts: {' '.join(failed)}")


def main() -> int:
    options = _options()
    names = [] if options.redraw else options.parts or [*PARTS]
    try:
        ownership.check(options.output, page.KINDS)
        store.check([options.results / name for name in names])
        _measure(names, options.results, options.quick)
        stamp = store.common_stamp([options.results / name for name in PARTS], options.quick)
        files = page.files(options.results, stamp, options.cpu or stamp.cpu)
        (options.output / "figures").mkdir(parents=True, exist_ok=True)
        ownership.write(options.output, files)
    except (Failure, BadFile, ownership.Refused, OSError) as error:
        print(f"performance: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nThe page is unchanged, and the finished parts are kept.", file=sys.stderr)
        return 130
    print(f"Wrote {options.output / page.NAME}. The raw results are in {options.results}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
