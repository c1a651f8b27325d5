"""Reads a result file: Google Benchmark's JSON with convkit's fields (docs/formats.md)."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from convkit_plots import advice, onnx_models
from convkit_plots.fields import BadFile, Fields, printable, read_text
from convkit_plots.intervals import TIED, WIDE_MARGIN, Interval, judge, margin_for
from convkit_plots.results import (
    FP32,
    Layer,
    Level,
    Machine,
    ModelTiming,
    Peer,
    Result,
    Run,
    Shard,
    Skipped,
    Sweep,
    WholeModel,
    Wrong,
)

FORMAT = "convkit-results"
FORMAT_VERSION = 2


def read_run(path: Path) -> Run:
    document = _read_document(path)
    context = document.child("context")
    version = context.positive("format_version")
    if version > FORMAT_VERSION:
        raise BadFile(
            f"{path}: format_version is {version:g}, but this convkit reads up to "
            f"{FORMAT_VERSION}; use the newer convkit that wrote the file"
        )
    swept = context.optional(Fields.child, "sweep", None)
    sweep = Sweep(swept.text("field"), swept.words("values")) if swept else None
    sizes: Counter[str] = Counter()
    for item in context.children("sources"):
        sizes[_source(item.text("source"), context)] += int(item.number("layers"))
    return context.record(
        Run,
        file_name=printable(path.name),
        host=context.text("host_name"),
        version=context.text("convkit_version"),
        pass_name=context.text("pass"),
        machine=_machine(context.child("machine"), context.child("ceilings")),
        peers=[_peer(peer) for peer in context.children("peers")],
        warnings=[item.text("message") for item in context.children("warnings")],
        skipped=[item.record(Skipped) for item in context.children("skipped")],
        shard=_shard(context) if "shard" in context else None,
        sweep=sweep,
        sources=_sources(document, sweep),
        source_sizes=sizes,
        whole_model=_whole_model(context) if "whole_model" in context else None,
        error_limit=context.optional(Fields.positive, "error_limit", 0.0),
        onnx_models=onnx_models.read(context),
        recommendations=advice.read(context),
    )


def _read_document(path: Path) -> Fields:
    foreign = BadFile(f"{path}: not a convkit result file; write one with convkit bench --json")
    text = read_text(path)
    try:
        document = json.loads(text)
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
    return machine.record(
        Machine,
        identity=machine.text("id"),
        peak_flops_per_second=ceilings.positive("peak_flops_per_second"),
        levels=tuple(level.record(Level) for level in ceilings.children("levels")),
        ceilings_source=ceilings.text("source"),
        ceilings_date=ceilings.text("date"),
        other_peaks=_numbers(ceilings, "other_peak_flops_per_second"),
    )


def _peer(peer: Fields) -> Peer:
    if not peer.flag("available"):
        return Peer(peer.text("name"), None)
    return Peer(
        peer.text("name"), peer.text("version"), peer.text("kernels"), peer.flag("outdated")
    )


def _shard(context: Fields) -> Shard:
    shard = context.child("shard")
    index, total = int(shard.positive("index")), int(shard.positive("total"))
    if not 1 <= index <= total:
        raise shard.refuse("index", f"from 1 to {total}")
    return Shard(context.text("study_id"), index, total)


def _whole_model(context: Fields) -> WholeModel:
    model = context.child("whole_model")
    timings = [
        item.record(
            ModelTiming,
            time=item.interval("seconds", "seconds_low", "seconds_high"),
            speedup=_speedup(item.child("speedup")),
        )
        for item in model.children("timings")
    ]
    if not timings:
        raise model.refuse("timings", "a list of at least one")
    return model.record(WholeModel, timings=timings)


def _source(source: str, context: Fields) -> str:
    """The study that it belongs to. A sweep has a source for each value, and GEMM one for each
    shape that was typed, but the report shows those as one."""
    if context.text("pass") == "gemm":
        return "gemm"
    if "sweep" not in context:
        return source
    return source.rpartition(f"@{context.child('sweep').text('field')}=")[0] or source


def _sources(document: Fields, sweep: Sweep | None) -> dict[str, list[Layer]]:
    """A contestant's median, which follows its repetitions, has all that the report needs."""
    context = document.child("context")
    entries: dict[tuple[str, str], dict[str, Fields]] = defaultdict(dict)
    for entry in document.children("benchmarks"):
        if entry.optional(Fields.text, "aggregate_name", "median") == "median":
            entries[_key(entry)][entry.text("strategy")] = entry
    layers = {key: _layer([*own.values()], sweep) for key, own in entries.items()}

    for item in context.children("declined"):
        if layer := layers.get(_key(item)):
            layer.declined.append((item.text("strategy"), item.text("reason")))
    verdicts = {_key(item): item for item in context.children("verdicts")}
    had_load = any(item.text("kind") == "load" for item in context.children("warnings"))
    sources: dict[str, list[Layer]] = {}
    for key, layer in layers.items():
        if layer.results:
            if key not in verdicts:
                raise context.refuse("verdicts", f"a list that has {layer.name}")
            _add_verdict(layer, verdicts[key], had_load)
        sources.setdefault(_source(key[0], context), []).append(layer)
    return sources


def _key(item: Fields) -> tuple[str, str]:
    return item.text("source"), item.text("layer")


def _add_verdict(layer: Layer, verdict: Fields, had_load: bool) -> None:
    """Release 0.1.0 warns of load without saying which layers it disturbed. Any counts as one,
    unless it has a defeat that the wide margin would not have allowed."""
    fastest = layer.ranking[0]
    defeats = (
        fastest.speedups.get(result.strategy) or result.speedups.get(fastest.strategy)
        for result in layer.results
        if result.standing == "slower"
    )
    presumed = had_load and all(judge(d, WIDE_MARGIN) is not TIED for d in defeats if d)
    layer.margin = margin_for(fastest.rounds, verdict.optional(Fields.flag, "disturbed", presumed))
    layer.explanation, layer.cause = verdict.text("explanation"), verdict.text("cause")
    layer.diagnosis = verdict.optional(Fields.text, "diagnosis", "")
    examined = layer.result(verdict.optional(Fields.text, "examined", ""))
    layer.examined = examined if examined and any(examined.breakdown.values()) else None


def _layer(entries: list[Fields], sweep: Sweep | None) -> Layer:
    entry = entries[0]
    wrong = [item for item in entries if item.optional(Fields.flag, "error_occurred", False)]
    timed = [item for item in entries if item not in wrong]
    peers = [item.text("strategy") for item in timed if item.flag("is_peer")]
    shape = entry.child("shape")
    square_size = None
    if "m" in shape and not shape.flag("trans_a") and not shape.flag("trans_b"):
        sizes = {int(shape.number(key)) for key in "mnk"}
        square_size = sizes.pop() if len(sizes) == 1 else None
    if sweep and entry.word("sweep_value") not in sweep.values:
        raise entry.refuse("sweep_value", "one of the sweep's values")
    source = entry.text("source")
    if sweep:
        source = source.removesuffix(f"@{sweep.field}={entry.word('sweep_value')}")
    return entry.record(
        Layer,
        name=entry.text("layer").removeprefix(f"{source}:"),
        square_size=square_size,
        index=int(entry.number("layer_index")),
        curve=entry.text("sweep_layer").removeprefix(f"{source}:") if sweep else "",
        sweep_value=entry.word("sweep_value") if sweep else "",
        results=[_result(item, peers) for item in timed],
        wrong=[item.record(Wrong, message=item.text("error_message")) for item in wrong],
    )


def _speedup(item: Fields) -> Interval:
    return item.interval("ratio", "low", "high")


def _result(entry: Fields, peers: list[str]) -> Result:
    if entry.text("time_unit") != "ns":
        raise entry.refuse("time_unit", "ns")
    strategy, speedups = entry.text("strategy"), entry.child("speedups")
    return entry.record(
        Result,
        measured_traffic_bytes=entry.optional(Fields.number, "measured_traffic_bytes", None),
        time=entry.interval("real_time", "real_time_low", "real_time_high").times(1e-9),
        arithmetic=entry.optional(Fields.text, "arithmetic", FP32),
        is_limited_default=entry.optional(Fields.flag, "is_limited_default", False),
        rounds=int(entry.positive("repetitions")),
        confidence=entry.optional(Fields.number, "confidence", 0.0),
        speedups={peer: _speedup(speedups.child(peer)) for peer in peers if peer != strategy},
        activities=_numbers(entry, "phase_seconds"),
        needed_flops=entry.optional(Fields.number, "roof_flops", None),
        breakdown=_numbers(entry, "breakdown"),
    )


def _numbers(item: Fields, key: str) -> dict[str, float]:
    """An object of numbers, which may be absent."""
    found = item.optional(Fields.child, key, None)
    return {printable(name): found.number(name) for name in found.names()} if found else {}
