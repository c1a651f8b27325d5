"""Fills in performance.md, and draws its figures, from the raw results alone."""

import dataclasses
import statistics
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style

from convkit_plots import cautions, pictures, seal, sheet, units
from convkit_plots.results import Run
from performance import THREADS, models_figure, store, tables, zoo_figure
from performance.parts import PARTS
from performance.tables import Race, Speedup

NAME = "performance.md"
KINDS = {NAME: "report", "figures/models.png": "figure", "figures/zoo.png": "figure"}
_CELLS = {"win": "{:.2f}", "tie": "{:.2f} tie", "unsure": "{:.2f}?", "loss": "**{:.2f}**"}


def _cell(speedup: Speedup) -> str:
    return _CELLS[speedup.word].format(speedup.value)


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    for name in ("ORT", "OPENVINO", "BF16", "OURS", "LIMITED", "pair"):
        templates.globals[name] = getattr(tables, name)
    for name in ("counted", "digits", "duration", "error", "listed"):
        templates.filters[name] = getattr(units, name)
    templates.filters |= {
        "cell": _cell,
        "firsts": lambda models, way: [model.firsts[way] for model in models],
        "mean": lambda speedups: f"{tables.mean(speedups):.2f}",
        "median": statistics.median,
        "phrase": tables.phrase,
        "speedups": lambda rows, *ways: [row.speedup(*ways) for row in rows],
        "two_places": "{:.2f}".format,
    }
    return templates


def _doubts(runs: dict[str, Run]) -> dict[str, list[str]]:
    """The parts that gave each warning. Those about roofs are left out, since the page has none."""
    parts: dict[str, set[str]] = {}
    for name, run in runs.items():
        run.warnings = [warning for warning in run.warnings if "roof" not in warning]
        for doubt in cautions.doubts(run):
            parts.setdefault(doubt, set()).add(name.partition("/")[0])
    return {doubt: sorted(own) for doubt, own in parts.items()}


def _facts(results: Path) -> dict[str, Any]:
    paths = [path for part in PARTS for path in sorted((results / part).glob("*.json"))]
    runs = {
        f"{path.parent.name}/{path.stem}": tables.run_at(path)
        for path in paths
        if path.name not in (store.STAMP, store.TIMES)
    }
    times = {path.parent.name: store.load(path) for path in paths if path.name == store.TIMES}
    avx2 = tables.networks(run for name, run in runs.items() if name.startswith("avx2/"))
    eager = ("eager NCHW", "eager channels_last")
    return {
        "runs": runs,
        "times": times,
        "doubts": _doubts(runs),
        "models": tables.models(times["models"]["models"]),
        "forward": tables.networks([runs["forward/all"]]),
        "limited": tables.networks([runs["forward/all"]], limited=True),
        "avx2": {network.name: network for network in avx2},
        "training": tables.networks(r for name, r in runs.items() if "training/batch" in name),
        "limited_training": tables.networks([runs["training/limited"]], limited=True),
        "narrow": tables.pairs(runs["narrow/forward"]),
        "narrow_training": tables.pairs(runs["narrow/train"]),
        "zoo": [*map(zoo_figure.point_of, tables.pairs(runs["zoo/all"]))],
        "gemm": tables.pairs(runs["gemm/all"]),
        "scalings": tables.scalings(runs["threads/all"]),
        "pytorch": [(c, Race(c["model"], c["rounds"], eager)) for c in times["pytorch"]["cases"]],
        "filters": [Race(name, own, ()) for name, own in times["filters"]["filters"].items()],
    }


def files(results: Path, stamp: store.Stamp, cpu: str) -> dict[str, bytes]:
    """By their names under docs/."""
    facts = _facts(results)
    run, versions = facts["runs"]["zoo/all"], facts["times"]["models"]["versions"]
    peers = f"ONNX Runtime {versions[tables.ORT]}, OpenVINO {versions[tables.OPENVINO]}"
    run.machine = dataclasses.replace(run.machine, cpu=cpu)
    with matplotlib.style.context(["default", sheet.RC]):
        models = models_figure.draw(facts["models"], f"{cpu}, {cautions.in_use(run)}; {peers}.")
        zoo = zoo_figure.draw(run.studies[0], facts["zoo"])
        figures = {"models": pictures.saved(models, "png"), "zoo": pictures.saved(zoo, "png")}
    text = (
        _templates()
        .get_template(NAME)
        .render(
            facts,
            seal=seal.blank(KINDS[NAME]),
            stamp=stamp,
            cpu=cpu,
            threads=THREADS,
            level=zoo_figure.LEVEL,
            titles={"models": models.title, "zoo": zoo.title},
        )
    )
    return {NAME: text.encode()} | {f"figures/{name}.png": png for name, png in figures.items()}
