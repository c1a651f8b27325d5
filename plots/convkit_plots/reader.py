"""Reads a result file: Google Benchmark's JSON with convkit's fields (docs/formats.md)."""

import json
from pathlib import Path

from convkit_plots.fields import BadFile, Fields, printable
from convkit_plots.results import Declined, Layer, Level, Machine, Peer, Result, Run, Wrong

FORMAT = "convkit-results"
FORMAT_VERSION = 1
SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def read_run(path: Path) -> Run:
    document = _read_document(path)
    context = document.child("context")
    version = context.positive("format_version")
    if version > FORMAT_VERSION:
        raise BadFile(
            f"{path}: format_version is {version:g}, but this convkit reads up to "
            f"{FORMAT_VERSION}; use the newer convkit that wrote the file"
        )
    return Run(
        file_name=printable(path.name),
        date=context.text("date"),
        command=context.text("command"),
        version=context.text("convkit_version"),
        pass_name=context.text("pass"),
        threads=int(context.positive("threads")),
        isa=context.text("isa"),
        cache_mode=context.text("cache_mode"),
        packing_timed=context.flag("packing_timed"),
        complete=context.flag("complete"),
        machine=_machine(context.child("machine"), context.child("ceilings")),
        peers=[_peer(peer) for peer in context.children("peers")],
        notices=context.texts("notices"),
        declined=[
            Declined(*map(entry.text, ("source", "layer", "strategy", "reason")))
            for entry in context.children("declined")
        ],
        sources=_sources(document.children("benchmarks")),
    )


def _read_document(path: Path) -> Fields:
    foreign = BadFile(f"{path}: not a convkit result file; write one with convkit bench --json")
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        document = json.loads(text)
    except OSError as error:
        raise BadFile(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        if not text.strip():
            raise BadFile(f"{path}: the file is empty") from None
        if not text.lstrip().startswith("{"):
            raise foreign from None
        raise BadFile(
            f"{path}:{error.lineno}: the file is cut short or damaged ({error.msg})"
        ) from None
    except (RecursionError, ValueError):
        raise foreign from None
    context = document.get("context") if isinstance(document, dict) else None
    if not isinstance(context, dict) or context.get("format") != FORMAT:
        raise foreign
    return Fields(document, str(path))


def _machine(machine: Fields, ceilings: Fields) -> Machine:
    return Machine(
        cpu=machine.text("cpu"),
        os=machine.text("os"),
        compiler=machine.text("compiler"),
        cores=int(machine.number("cores")),
        peak_flops_per_second=ceilings.positive("peak_flops_per_second"),
        levels=tuple(
            Level(
                level.text("name"),
                level.number("capacity_bytes"),
                level.positive("bytes_per_second"),
            )
            for level in ceilings.children("levels")
        ),
        ceilings_source=ceilings.text("source"),
        ceilings_date=ceilings.text("date"),
    )


def _peer(peer: Fields) -> Peer:
    if not peer.flag("available"):
        return Peer(peer.text("name"), None)
    return Peer(
        peer.text("name"), peer.text("version"), peer.text("kernels"), peer.flag("outdated")
    )


def _sources(entries: list[Fields]) -> dict[str, list[Layer]]:
    """Gathers the repetitions. The aggregates are left out, since they follow from those."""
    sources: dict[str, dict[str, Layer]] = {}
    for entry in entries:
        if entry.text("run_type") != "iteration":
            continue
        layers = sources.setdefault(entry.text("source"), {})
        name = entry.text("layer")
        if name not in layers:
            layers[name] = _layer(entry)
        _add_repetition(layers[name], entry)
    return {source: list(layers.values()) for source, layers in sources.items()}


def _layer(entry: Fields) -> Layer:
    shape = entry.child("shape")
    square_size = None
    if "m" in shape and not shape.flag("trans_a") and not shape.flag("trans_b"):
        sizes = {int(shape.number(key)) for key in "mnk"}
        square_size = sizes.pop() if len(sizes) == 1 else None
    return Layer(
        name=entry.text("layer").removeprefix(entry.text("source") + ":"),
        description=entry.text("description"),
        count=int(entry.positive("count")),
        square_size=square_size,
    )


def _add_repetition(layer: Layer, entry: Fields) -> None:
    strategy = entry.text("strategy")
    if "error_occurred" in entry and entry.flag("error_occurred"):
        layer.wrong.append(Wrong(strategy, entry.text("error_message"), entry.flag("is_default")))
        return
    result = layer.result(strategy)
    if result is None:
        result = _result(entry)
        layer.results.append(result)
    unit = SECONDS_PER_UNIT.get(entry.text("time_unit"))
    if unit is None:
        raise entry.refuse("time_unit", "ns, us, ms or s")
    result.repetitions.append(entry.positive("real_time") * unit)


def _result(entry: Fields) -> Result:
    return Result(
        strategy=entry.text("strategy"),
        detail=entry.text("detail"),
        is_peer=entry.flag("is_peer"),
        is_default=entry.flag("is_default"),
        rel_error=entry.number("rel_error"),
        error_bound=entry.positive("error_bound"),
        estimated=entry.flag("estimated"),
        workspace_bytes=entry.number("workspace_bytes"),
        direct_flops=entry.number("direct_flops"),
        executed_flops=entry.number("executed_flops"),
        traffic_bytes=entry.number("traffic_bytes"),
        measured_traffic_bytes=entry.optional_number("measured_traffic_bytes"),
        intensity=entry.number("intensity"),
        roof_level=entry.text("roof_level"),
        roof_seconds=entry.number("roof_seconds"),
        bound=entry.text("bound"),
    )
