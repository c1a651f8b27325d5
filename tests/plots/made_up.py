"""Made-up result files in the format of docs/formats.md, with figures that are easy to check.

The machine peaks at 100 GFLOP/s. A layer has 1 GFLOP of direct work unless a test says otherwise.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEAK = 100e9
BANDWIDTHS = {"L1": 400e9, "L2": 200e9, "L3": 100e9, "memory": 20e9}


def entries(layer, strategy, milliseconds, **fields):
    """One contestant's repetitions, whose median is `milliseconds`, and an aggregate."""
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
        "is_default": False,
        "error_bound": 1e-4,
        "rel_error": 2e-7,
    }
    if milliseconds is None:
        return [base | {"error_occurred": True, "error_message": "error 0.5"} | fields]
    flops = fields.get("executed_flops", 1e9)
    base |= {
        "time_unit": "ns",
        "estimated": False,
        "workspace_bytes": 0,
        "direct_flops": 1e9,
        "executed_flops": flops,
        "traffic_bytes": 2e7,
        "roof_level": "L3",
        "intensity": flops / 2e7,
        "roof_seconds": flops / PEAK,
        "bound": "compute",
    } | fields
    return [
        *(base | {"real_time": milliseconds * 1e6 * factor} for factor in (1.02, 0.98, 1)),
        base | {"run_type": "aggregate", "aggregate_name": "stddev", "real_time": 1},
    ]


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
        "pass": "forward",
        "threads": 2,
        "isa": "avx2",
        "cache_mode": "warm",
        "packing_timed": False,
        "complete": True,
        "machine": {"cpu": "Made-up CPU", "os": "Linux", "compiler": "gcc 12", "cores": 2},
        "ceilings": {
            "source": "likwid-bench",
            "date": "2026-01-01",
            "peak_flops_per_second": PEAK,
            "levels": levels,
        },
        "peers": peers,
        "notices": [],
        "declined": [],
    }
    return {
        "context": usual | context,
        "benchmarks": [entry for contestant in contestants for entry in contestant],
    }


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
    path.write_text(json.dumps(content))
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
