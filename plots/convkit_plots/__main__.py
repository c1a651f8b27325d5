"""The command line: python convkit_plots FILE... -o DIR. `convkit report` runs this."""

import argparse
import importlib.util
import sys
from pathlib import Path

# Run as a folder, Python puts the package itself on the path, where its parent belongs.
if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from convkit_plots.fields import BadFile
from convkit_plots.ownership import Refused
from convkit_plots.reader import read_run
from convkit_plots.shards import merge

PASSES = ("forward", "backward-data", "backward-weights", "train", "gemm")


def say(message: str) -> None:
    print(f"convkit report: {message}", file=sys.stderr)


def fail(message: str) -> int:
    say(message)
    return 2


def read_kept(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror}") from None


def need_matplotlib() -> None:
    if not importlib.util.find_spec("matplotlib"):
        sys.exit(
            fail(
                f"{sys.executable} has no matplotlib; install it (python3-matplotlib on Debian), "
                "or set CONVKIT_PYTHON to a Python that has it"
            )
        )


def check(passes: list[str], folder: Path, keep: list[Path]) -> None:
    for name in passes:
        if name not in PASSES:
            sys.exit(fail(f'there is no pass "{name}"; choose from {", ".join(PASSES)}'))
    need_matplotlib()
    from convkit_plots.report import check_folder

    kept = {path.name: read_kept(path) if path.exists() else None for path in keep}
    check_folder(folder, passes, kept)


def draw(files: list[Path], folder: Path, keep: list[Path], is_partial: bool) -> None:
    runs = merge([read_run(path) for path in files])
    need_matplotlib()
    from convkit_plots.report import write_report

    place = write_report(runs, folder, {path.name: read_kept(path) for path in keep}, is_partial)
    for run in runs:
        for fault in run.shard_faults:
            say(f"on {run.machine.cpu} ({run.host}), {fault}")
    if place != folder:
        say(f"{folder} stays as it was, and this partial study is in {place}")
        print(place / "index.html")  # for a script, which expects it in the folder


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="convkit report",
        description="Draws result files as SVG and PNG figures, and as one page, DIR/index.html.",
        epilog="example: convkit report bench.json gemm.json -o results",
    )
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path, help="written by --json")
    parser.add_argument("-o", "--output", metavar="DIR", required=True, type=Path)
    parser.add_argument(
        "--keep", metavar="FILE", action="append", default=[], type=Path, help="to copy into DIR"
    )
    parser.add_argument(
        "--check", metavar="PASSES", help="only see whether DIR could take a report on these"
    )
    parser.add_argument("--partial", action="store_true", help="the FILEs are not the whole study")
    arguments = parser.parse_args()
    if bool(arguments.files) == bool(arguments.check):
        parser.error("give either some FILE to draw, or --check")
    if len({"index.html", *(path.name for path in arguments.keep)}) <= len(arguments.keep):
        parser.error("each file to --keep needs a name of its own, other than index.html")

    try:
        if arguments.check:
            check(arguments.check.split(","), arguments.output, arguments.keep)
        else:
            draw(arguments.files, arguments.output, arguments.keep, arguments.partial)
    except (BadFile, Refused) as error:
        return fail(str(error))
    except OSError as error:
        return fail(f"cannot write to {arguments.output}: {error.strerror}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MemoryError:
        sys.exit(fail("out of memory"))
    except KeyboardInterrupt:
        sys.exit(130)
