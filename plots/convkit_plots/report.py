"""Draws every figure and writes the report's folder."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import matplotlib.style

from convkit_plots import figures, page
from convkit_plots.page import Picture, Section
from convkit_plots.results import Run, Study
from convkit_plots.sheet import NARROW, RC, WIDE, Sheet

PNG_DPI = 150


def write_report(runs: list[Run], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    studies = [study for run in runs for study in run.studies]
    with matplotlib.style.context(["default", RC]):  # whatever the user's matplotlibrc says
        sections = [
            Section(name, study, list(_pictures(name, study)))
            for name, study in zip(_unique_names(studies), studies, strict=True)
        ]
    files = {}
    for picture in (picture for section in sections for picture in section.pictures):
        files[f"{picture.name}.svg"] = picture.svg
        files[f"{picture.name}.png"] = picture.png
    files["index.html"] = page.render(runs, sections).encode()

    earlier = _earlier_figures(folder)
    _write_together(folder, files)
    for name in earlier - set(files):
        (folder / name).unlink(missing_ok=True)


def _unique_names(studies: list[Study]) -> list[str]:
    """Names such as resnet18-forward, safe as file names and as anchors."""
    names: list[str] = []
    for study in studies:
        words = "gemm" if study.is_gemm else f"{study.source[-48:]} {study.run.pass_name[:24]}"
        stem = name = re.sub(r"[^a-z0-9_]+", "-", words.lower()).strip("-") or "layers"
        copies = 1
        while name in names:
            copies += 1
            name = f"{stem}-run{copies}"
        names.append(name)
    return names


def _pictures(section: str, study: Study) -> Iterator[Picture]:
    for kind in figures.GEMM if study.is_gemm else figures.CONVOLUTION:
        for index, part in enumerate(kind.split(study)):
            wide, narrow = kind.draw(part, WIDE), kind.draw(part, NARROW)
            if wide and narrow:
                yield Picture(
                    name=f"{section}-{kind.name}" + (f"-{index + 1}" if index else ""),
                    heading=kind.heading,
                    title=wide.title,
                    svg=_saved(wide, "svg"),
                    png=_saved(wide, "png"),
                    narrow_svg=_saved(narrow, "svg"),
                )


def _saved(sheet: Sheet, image_format: str) -> bytes:
    buffer = io.BytesIO()
    metadata = {"Title": sheet.title} | ({"Date": None} if image_format == "svg" else {})
    sheet.figure.savefig(buffer, format=image_format, dpi=PNG_DPI, metadata=metadata)
    return buffer.getvalue()


def _earlier_figures(folder: Path) -> set[str]:
    """The figures of the report being replaced, which would pass for part of the new one."""
    try:
        text = (folder / "index.html").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return set()
    return {f"{name}.{suffix}" for name in page.figure_names(text) for suffix in ("svg", "png")}


def _write_together(folder: Path, files: dict[str, bytes]) -> None:
    """Replaces nothing until everything is written, so a full disk leaves the old report whole."""
    drafts = {name: folder / f".{name}.{os.getpid()}.part" for name in files}
    try:
        for name, content in files.items():
            drafts[name].write_bytes(content)
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
