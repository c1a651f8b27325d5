"""The rule for every file that convkit writes: it replaces only its own unedited work of the same
kind, and refuses anything else by name. A file is known by its seal, or by the marks that release
0.1.0 left in place of one.

bench/support/ownership.c applies the rule to what C writes, and tests/cli/test_cli_ownership.py
holds every writer to the same cases. `./run dist` uses this too, so it needs no package.
"""

import contextlib
import errno
import itertools
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from convkit_plots import seal

_PAGE = rb'<!DOCTYPE html>\s*<html lang="en"><head>[^\n]*?<link rel="icon" href="data:,"><title>'

# How the files of release 0.1.0 start.
_MARKS = [
    ("results", rb'\{\s*"context":\s*\{\s*"format":\s*"convkit-results"'),
    ("findings", rb'\{\s*"format":\s*"convkit-lesson"'),
    ("report", _PAGE + rb"convkit on "),
    ("course", _PAGE + rb"Why fast convolution is fast<"),
    ("course", rb"<!-- Written by `convkit lesson --markdown`\. Edits here will be lost\. -->"),
    # Matplotlib leaves a title in a file only if it is asked to.
    ("figure", rb"<\?xml [^>]*>\s*<!DOCTYPE svg [^>]*>\s*<svg [^>]*>\s*<title>.*>Matplotlib v"),
    ("figure", rb"\x89PNG.*tEXtSoftware\0Matplotlib .*tEXtTitle\0"),
    ("figure", rb'<svg [^>]* role="img" fill="#1d232a" font-size="13" '),
    ("dist", rb"// convkit in one file, made by scripts/amalgamate\.py\. Edit the sources"),
    ("dist", rb"// convkit: convolution, its gradients and GEMM on the CPU, in single precision"),
]
_MARKS_REACH = 4096  # bytes


class Refused(Exception):
    """Some files may not be replaced. The message names them, and gives the cure."""


def kind_of(content: bytes) -> str | None:
    if sealed := seal.read(content):
        return sealed.kind
    start = content[:_MARKS_REACH]
    return next((kind for kind, mark in _MARKS if re.match(mark, start, re.DOTALL)), None)


def objection(path: Path, kind: str | None) -> str | None:
    """Why a file of this kind may not take that place, if it may not."""
    if not os.path.lexists(path):
        return None
    if path.is_symlink() or not path.is_file():  # through a link we would write outside the folder
        return f"{path} is a link, a folder or a special file"
    if not os.access(path, os.R_OK | os.W_OK):
        return f"{path} is protected"
    if not (content := path.read_bytes()):
        return None
    sealed = seal.read(content)
    if sealed and sealed.is_later:
        return f"{path} was written by a later convkit"
    if kind is None or kind_of(content) != kind:
        return f"{path} was not written by this command"
    if sealed and not sealed.is_intact:
        return f"{path} has been edited since convkit wrote it"
    return None


def check(folder: Path, kinds: Mapping[str, str | None]) -> None:
    """Raises unless files of these names and kinds can be written. It changes nothing."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        number = errno.EACCES if nearest.is_dir() else errno.ENOTDIR
        raise OSError(number, os.strerror(number))
    if found := [text for name in kinds if (text := objection(folder / name, kinds[name]))]:
        cure = f"move {'them' if len(found) > 1 else 'it'} away, or write somewhere else"
        raise Refused(f"{'; '.join(found)}; {cure}")


def names_like(folder: Path, pattern: str) -> list[str]:
    """For check(), where the names depend on what is yet to be measured."""
    return sorted(path.name for path in folder.glob("*") if re.fullmatch(pattern, path.name))


def write(
    folder: Path,
    files: Mapping[str, bytes],
    *,
    is_partial: bool = False,
    known: Collection[str] = (),
    stale: Collection[str] = (),
) -> Path:
    """Fills in the files' seals, writes all of them or none, and returns the folder that has them.

    Partial work replaces nothing, and gets a folder within this one if it would. The `known` files
    are written as they are, over ones that the caller knows to be ours or the same. The `stale`
    figures are deleted, unless the user has made them their own.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if is_partial and any(os.path.lexists(folder / name) for name in files):
            folder = _new_folder_in(folder)
        check(folder, {name: kind_of(files[name]) for name in files if name not in known})
        sealed = {name: seal.filled(files[name]) for name in files if name not in known}
        _replace_together({folder / name: sealed.get(name, files[name]) for name in files})
        for path in (folder / name for name in stale if name not in files):
            if not objection(path, "figure"):
                path.unlink(missing_ok=True)
    return folder


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Makes two runs at once take turns, as lock_folder() does in C."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):  # Windows and NFS cannot lock a folder
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _new_folder_in(folder: Path) -> Path:
    names = itertools.chain(["partial"], (f"partial-{copy}" for copy in itertools.count(2)))
    beside = next(folder / name for name in names if not os.path.lexists(folder / name))
    beside.mkdir()
    return beside


def _replace_together(files: Mapping[Path, bytes]) -> None:
    """Replaces nothing until everything is written, so a full disk leaves the old files whole."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in files}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(files[path])
            if path.exists():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
