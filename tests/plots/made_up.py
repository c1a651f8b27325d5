"""Made-up result files in the format of docs/formats.md, with figures that are easy to check.

The machine peaks at 100 GFLOP/s. A layer has 1 GFLOP of direct work unless a test says otherwise.
"""

import itertools
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEAK = 100e9
CAUSES = ("unknown", "arithmetic", "packing", "tie")
BANDWIDTHS = {"L1": 400e9, "L2": 200e9, "L3": 100e9, "memory": 20e9}


def entries(layer, strategy, milliseconds, summary=None, factors=(1.02, 0.98, 1), **fields):
    """One contestant's repetitions, whose median is `milliseconds`, and its aggregates. Without a
    `summary` for the median, its interval spans the repetitions."""
    base = {
        "run_type": "iteration",
        "source": "net",
        "layer": layer,
        "count": 1,
        "description": "in=64,out=64,size=56,kernel=3,pad=1",
        "shape": {"rank": 2},
        "strategy": strategy,
        "detail": "",
        "is_peer": strategy in ("onednn", "im2col-openblas", "openblas"),
        "is_plugin": False,
        "is_default": False,
        "repetitions": 12,
        "error_bound": 1e-4,
        "rel_error": 2e-7,
    }
    if milliseconds is None:
        return [base | {"error_occurred": True, "error_message": "error 0.5"} | fields]
    flops = fields.get("executed_flops", 1e9)
    base |= {
        "time_unit": "ns",
        "estimated": False,
        "work_fraction": 1,
        "workspace_bytes": 0,
        "direct_flops": 1e9,
        "executed_flops": flops,
        "traffic_bytes": 2e7,
        "roof_level": "L3",
        "intensity": flops / 2e7,
        "roof_seconds": flops / PEAK,
        "bound": "compute",
    } | fields
    median = {
        "run_type": "aggregate",
        "aggregate_name": "median",
        "real_time": milliseconds * 1e6,
        "real_time_low": milliseconds * 1e6 * (0.9 if summary else min(factors)),
        "real_time_high": milliseconds * 1e6 * (1.2 if summary else max(factors)),
        "confidence": 0.96,
    }
    return [
        *(base | {"real_time": milliseconds * 1e6 * factor} for factor in factors),
        base | median | (summary or {}),
        base | {"run_type": "aggregate", "aggregate_name": "stddev", "real_time": 1},
    ]


def completed(content):
    """Adds what convkit works out, wherever a test has not said it. Overlapping intervals tie."""
    context, layers = content["context"], defaultdict(list)
    for entry in content["benchmarks"]:
        medians = layers[entry["source"], entry["layer"]]
        medians += [entry] * (entry.get("aggregate_name") == "median")
        entry.setdefault("layer_index", list(layers).index((entry["source"], entry["layer"])))
        entry.setdefault("cache_mode", context["cache_mode"])
    sizes = Counter(source for source, _ in layers)
    context.setdefault("sources", [{"source": name, "layers": n} for name, n in sizes.items()])
    verdicts = [
        {"source": source, "layer": name, "explanation": "It is so.", "cause": "unknown"}
        for source, name in layers
    ]
    context.setdefault("verdicts", verdicts)
    for medians in filter(None, layers.values()):
        reach = min(medians, key=lambda entry: entry["real_time"])["real_time_high"]
        leaders = [entry for entry in medians if entry["real_time_low"] <= reach]
        for own in medians:
            standing = "slower" if own not in leaders else "tied" if leaders[1:] else "winner"
            own.setdefault("standing", standing)
            speedups = {
                peer["strategy"]: {
                    "ratio": peer["real_time"] / own["real_time"],
                    "low": peer["real_time_low"] / own["real_time_high"],
                    "high": peer["real_time_high"] / own["real_time_low"],
                }
                for peer in medians
                if peer["is_peer"] and peer is not own
            }
            own.setdefault("speedups", speedups)
    return content


def document(*contestants, **context):
    levels = [
        {"name": name, "capacity_bytes": 2 ** (16 + 5 * i), "bytes_per_second": bandwidth}
        for i, (name, bandwidth) in enumerate(BANDWIDTHS.items())
    ]
    peers = [
        {"name": name, "available": True, "version": version, "outdated": False, "kernels": "avx2"}
        for name, version in (("oneDNN", "3.9.0"), ("OpenBLAS", "0.3.30"))
    ]
    usual = {
        "date": "2026-01-02T03:04:05+00:00",
        "format": "convkit-results",
        "format_version": 1,
        "convkit_version": "0.1.0",
        "command": "convkit bench net",
        "host_name": "host",
        "pass": "forward",
        "threads": 2,
        "isa": "avx2",
        "cache_mode": "warm",
        "packing_timed": False,
        "complete": True,
        "machine": {
            "id": "0",
            "cpu": "Made-up CPU",
            "os": "Linux",
            "compiler": "gcc 12",
            "cores": 2,
        },
        "ceilings": {
            "source": "likwid-bench",
            "date": "2026-01-01",
            "peak_flops_per_second": PEAK,
            "levels": levels,
        },
        "peers": peers,
        "notices": [],
        "warnings": [],
        "declined": [],
        "skipped": [],
    }
    benchmarks = [entry for contestant in contestants for entry in contestant]
    return completed({"context": usual | context, "benchmarks": benchmarks})


def two_layers(**context):
    """Totals: onednn 3*12 + 20 = 56 ms, the default 3*5 + 25 = 40, our best 3*5 + 16 = 31."""
    winograd = {"executed_flops": 0.25e9, "rel_error": 3e-6, "workspace_bytes": 2**20}
    return document(
        entries("first", "naive", 1000, count=3, estimated=True),
        entries("first", "blocked", 11, count=3),
        entries("first", "winograd-f4", 5, count=3, is_default=True, **winograd),
        entries("first", "onednn", 12, count=3),
        entries("second", "naive", 800),
        entries("second", "im2col", 16, workspace_bytes=3 * 2**20, bound="memory"),
        entries("second", "blocked", 25, is_default=True),
        entries("second", "onednn", 20),
        **context,
    )


def judged(standing, speedup=None, **activities):
    """A median's summary. `speedup` is over onednn, with its ends, and activities are in ms."""
    summary = {"standing": standing}
    if speedup:
        summary["speedups"] = {"onednn": dict(zip(("ratio", "low", "high"), speedup, strict=True))}
    if activities:
        summary["phase_seconds"] = {name: ms / 1e3 for name, ms in activities.items()}
    return summary


def measured(**milliseconds):
    """A median's breakdown."""
    return {"breakdown": {part: ms / 1e3 for part, ms in milliseconds.items()}}


def network(names=("stem", "body", "head", "tail"), **context):
    """The default takes 20 + 2*15 + 9 + 1 = 60 ms, and onednn 104.

    A plugin wins on the stem, the body is Winograd's, the default loses on the head, and the tail
    is a tie. Each layer has an intensity of its own. The stem and the body were examined.
    """
    default, plugin = {"is_default": True}, {"is_plugin": True}
    f4 = judged("winner", (2, 1.8, 2.4), products=9, transforms=4.5, other=1.5)
    f4 |= measured(roof=6, transforms=4.5, memory=3, threads=1.5, packing=0)
    direct = judged("slower", (2, 1.9, 2.1), products=20) | measured(
        roof=4, memory=10, idle_lanes=6
    )
    rows = [
        (0, "blocked", 20, direct, default),
        (0, "mine", 16, judged("winner", (2.5, 2.4, 2.6)), plugin),
        (0, "onednn", 40, judged("slower"), {}),
        (1, "winograd-f4", 15, f4, default),
        (1, "mine", 60, judged("slower", (0.5, 0.4, 0.6)), plugin),
        (1, "onednn", 30, judged("slower"), {}),
        (2, "im2col", 9, judged("slower", (1 / 3, 0.3, 0.4), products=3, packing=6), default),
        (2, "blocked", 4, judged("slower", (0.75, 0.7, 0.8), products=4), {}),
        (2, "mine", 12, judged("slower", (0.25, 0.2, 0.3)), plugin),
        (2, "onednn", 3, judged("winner"), {}),
        (3, "blocked", 1, judged("tied", (1, 0.9, 1.1), products=1), default),
        (3, "mine", 2, judged("slower", (0.5, 0.4, 0.6)), plugin),
        (3, "onednn", 1, judged("tied"), {}),
    ]
    contestants = [
        entries(
            names[i],
            strategy,
            milliseconds,
            summary,
            layer_index=i,
            count=2 if i == 1 else 1,
            executed_flops=(4e8, 6e8, 1e8, 4e7)[i],
            intensity=8 * 3**i,
            **fields,
        )
        for i, strategy, milliseconds, summary, fields in rows
    ]
    verdicts = [
        {"source": "net", "layer": name, "explanation": f"Reason {i}.", "cause": cause}
        for i, (name, cause) in enumerate(zip(names, CAUSES, strict=True))
    ]
    for i, strategy in enumerate(["blocked", "winograd-f4"]):
        verdicts[i] |= {"examined": strategy, "diagnosis": f"Diagnosis {i}."}
    usual = {
        "cache_mode": "network",
        "verdicts": verdicts,
    }
    return document(*contestants, **usual | context)


def swept(field, times, layers=("conv",), **context):
    """`times` has, for each value, each strategy's milliseconds. Those within 5% tie."""
    contestants = []
    for layer, (value, contest) in itertools.product(layers, times.items()):
        leaders = [name for name, ms in contest.items() if ms <= 1.05 * min(contest.values())]
        for name, ms in contest.items():
            standing = "slower" if name not in leaders else "tied" if leaders[1:] else "winner"
            place = {"source": f"net@{field}={value}", "sweep_layer": layer, "sweep_value": value}
            contestants.append(
                entries(f"{layer}@{field}={value}", name, ms, judged(standing), **place)
            )
    return document(*contestants, sweep={"field": field, "values": list(times)}, **context)


def gemm(*shapes):
    contestants = []
    for m, n, k in shapes:
        shape = {"m": m, "n": n, "k": k, "trans_a": False, "trans_b": False}
        flops = 2 * m * n * k
        fields = {"source": "gemm", "shape": shape, "direct_flops": flops, "executed_flops": flops}
        for strategy, rate in (("naive", 2e9), ("convkit", 80e9), ("openblas", 64e9)):
            contestants.append(entries(f"{m}x{n}x{k}", strategy, 1e3 * flops / rate, **fields))
    return document(*contestants, **{"pass": "gemm"})


def save(folder, content, name="results.json"):
    path = folder / name
    path.write_text(json.dumps(completed(content)))
    return path


def report(*words, **environment):
    """Runs the package as `convkit report` does."""
    return subprocess.run(
        [sys.executable, ROOT / "plots/convkit_plots", *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=1200,
    )
