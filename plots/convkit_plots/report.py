"""Draws every figure and writes the report's folder."""

import re
from collections import Counter
from pathlib import Path

from convkit_plots import figures, ownership, page, pictures
from convkit_plots.results import Run, Study

MOST_DRAWN = 16  # studies; the figures of hundreds would take many minutes


def check_folder(folder: Path, passes: list[str], kept: dict[str, bytes | None]) -> None:
    """Raises unless a report that is yet to be measured could be written there. Any file that is
    named like one of its figures counts. A kept file that is None will hold results."""
    studies = "|".join("gemm" if name == "gemm" else f".+-{name}" for name in passes)
    drawn = "|".join(kind.name for kind in figures.ALL)
    like_ours = ownership.names_like(folder, rf"({studies})(-run\d+)?-({drawn})\.(svg|png)")
    kinds: dict[str, str | None] = dict.fromkeys(like_ours, "figure")
    kinds["index.html"] = "report"
    for name, content in kept.items():
        if content is None:
            kinds[name] = "results"
        elif not _is_known(folder, name, content):
            kinds[name] = ownership.kind_of(content)
    ownership.check(folder, kinds)


def write_report(
    runs: list[Run], folder: Path, kept: dict[str, bytes], is_partial: bool = False
) -> Path:
    """Returns the folder that has the report, which for a partial one may be within `folder`."""
    is_partial = is_partial or any(run.lacks_shards or not run.complete for run in runs)
    studies = _by_name([study for run in runs for study in run.studies])
    largest = sorted(studies, key=lambda name: -len(studies[name].layers))[:MOST_DRAWN]
    drawn = pictures.draw_all({name: studies[name] for name in largest})
    files = dict(kept)
    for picture in (picture for some in drawn.values() for picture in some):
        files[f"{picture.name}.svg"] = picture.wide.svg
        files[f"{picture.name}.png"] = picture.wide.png
    earlier = _earlier_page(folder)
    unsealed = [content for content in kept.values() if not ownership.kind_of(content)]
    marks = page.vouchers(earlier, unsealed) + [page.PARTIAL] * is_partial
    files["index.html"] = page.render(runs, studies, drawn, marks).encode()
    # A page alone holds no measurements, so it may be drawn again as more shards come in.
    redraws_partial_page = not kept and page.PARTIAL in earlier
    return ownership.write(
        folder,
        files,
        is_partial=is_partial and not redraws_partial_page,
        known=[name for name in kept if _is_known(folder, name, kept[name])],
        stale=[f"{name}.{end}" for name in page.figure_names(earlier) for end in ("svg", "png")],
    )


def _by_name(studies: list[Study]) -> dict[str, Study]:
    """Names such as resnet18-forward, safe as file names and as anchors."""
    named: dict[str, Study] = {}
    copies: Counter[str] = Counter()
    for study in studies:
        words = "gemm" if study.is_gemm else f"{study.source[-48:]} {study.run.pass_name[:24]}"
        stem = name = re.sub(r"[^a-z0-9_]+", "-", words.lower()).strip("-") or "layers"
        while name in named:
            copies[stem] += 1
            name = f"{stem}-run{copies[stem] + 1}"
        named[name] = study
    return named


def _earlier_page(folder: Path) -> str:
    path = folder / "index.html"
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _is_known(folder: Path, name: str, content: bytes) -> bool:
    """Whether the file of that name is the same, or is as the earlier report kept it."""
    path = folder / name
    if path.is_symlink() or not path.is_file():
        return False
    old = path.read_bytes()
    return old == content or page.vouches_for(_earlier_page(folder), name, old)
