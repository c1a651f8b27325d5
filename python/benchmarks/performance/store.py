"""Each part keeps its raw results in a folder, with a stamp that says where they were measured."""

import contextlib
import datetime
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from convkit_plots.fields import read_text
from performance import Failure

STAMP = "stamp.json"
TIMES = "times.json"  # of a part that is timed in Python


class Stamp(NamedTuple):
    cpu: str
    quick: bool
    date: str


def cpu_field(name: str) -> str:
    found = re.search(rf"(?m)^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else ""


def _this_cpu() -> str:
    """A virtual machine's name alone may be the same for several generations."""
    numbers = [(key, cpu_field(key)) for key in ("cpu family", "model", "CPU part")]
    said = ", ".join(f"{key.split()[-1]} {value}" for key, value in numbers if value)
    return f"{cpu_field('model name') or 'Arm'} ({said})"


def load(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError:
        raise Failure(f"{path} is damaged; measure the part {path.parent.name} again") from None


def check(folders: Sequence[Path]) -> None:
    """Raises if something else stands where a part's results would go."""
    for folder in folders:
        if folder.exists() and not (folder / STAMP).is_file():
            raise Failure(f"{folder} was not written by this command; move it away")


@contextlib.contextmanager
def renewing(folder: Path, quick: bool) -> Iterator[Path]:
    """Gives an empty folder, which takes the place of this one if nothing is raised."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (draft := Path(scratch) / folder.name).mkdir()
        yield draft
        stamp = Stamp(_this_cpu(), quick, str(datetime.date.today()))
        (draft / STAMP).write_text(json.dumps(stamp._asdict()))
        if folder.exists():
            shutil.rmtree(folder)
        draft.rename(folder)


def common_stamp(folders: Sequence[Path], quick: bool) -> Stamp:
    """The latest part's. A page never mixes two CPUs, nor a trial with real results."""
    if missing := [folder.name for folder in folders if not (folder / STAMP).is_file()]:
        raise Failure(f"the page also needs these parts: {' '.join(missing)}")
    stamps = {folder.name: Stamp(**load(folder / STAMP)) for folder in folders}
    if unlike := [name for name, stamp in stamps.items() if stamp.quick != quick]:
        how = "without" if quick else "with"
        raise Failure(f"these parts were measured {how} --quick: {' '.join(unlike)}")
    cpus = sorted({stamp.cpu for stamp in stamps.values()})
    if len(cpus) > 1:
        raise Failure(f"the parts are from {' and '.join(cpus)}; measure them all on one")
    return max(stamps.values())
