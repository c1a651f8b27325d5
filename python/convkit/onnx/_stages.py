"""What runs where in one call, and what it costs."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from convkit.onnx._program import Leg, Program

OURS, THEIRS = "convkit", "onnxruntime"
_CALLS = 3  # The quickest counts, since the first may find nothing in the caches.


@dataclass(frozen=True)
class Stage:
    """One pass of convkit's over memory, or one part of the model that ONNX Runtime runs."""

    runs_on: str  # "convkit" or "onnxruntime"
    name: str  # of its first node
    work: str  # as in "conv + add + clamp"; or ONNX Runtime's operators, as in "Erf + 2 Mul"
    seconds: float
    flops: float = 0  # of a direct convolution or a linear layer
    choice: str = ""  # the strategy, if it has one
    reason: str = ""  # why it was left to ONNX Runtime


def _foreign_stage(leg: Leg, values: dict[str, Any]) -> Stage:
    assert leg.foreign
    times = []
    for _ in range(_CALLS):
        began = time.perf_counter()
        leg.foreign.run(values, None)
        times.append(time.perf_counter() - began)
    counts = Counter(node.kind for node in leg.foreign.nodes).items()
    work = " + ".join(f"{count} {kind}" if count > 1 else kind for kind, count in counts)
    reasons = dict.fromkeys(f"{node.kind}: {error}" for node, error in leg.refusals.items())
    return Stage(THEIRS, leg.foreign.nodes[0].name, work, min(times), reason="; ".join(reasons))


def measure(program: Program, values: dict[str, Any]) -> list[Stage]:
    stages = []
    for leg in program.legs(values):
        if leg.net:
            calls = [leg.net.time([values[name] for name in leg.inputs]) for _ in range(_CALLS)]
            for stage, *times in zip(leg.net.stages(), *calls, strict=True):
                stages += [
                    Stage(OURS, stage.name, stage.work, min(times), stage.flops, stage.choice)
                ]
        leg.run_ours(values)
        if leg.foreign:
            stages.append(_foreign_stage(leg, values))
    return stages


def table(stages: Sequence[Stage]) -> str:
    rows = [("runs on", "ms", "GFLOP/s", "node", "work")]
    for s in stages:
        rate = f"{s.flops / s.seconds / 1e9:.0f}" if s.flops and s.seconds else ""
        work = f"{s.work} ({s.choice or s.reason})" if s.choice or s.reason else s.work
        rows.append((s.runs_on, f"{1e3 * s.seconds:.3f}", rate, s.name, work))
    width = max(len(row[3]) for row in rows)
    lines = [f"{a:11} {b:>8} {c:>7}  {d:{width}}  {e}" for a, b, c, d, e in rows]
    totals = []
    for where in dict.fromkeys(stage.runs_on for stage in stages):
        times = [stage.seconds for stage in stages if stage.runs_on == where]
        totals.append(f"{1e3 * sum(times):.3f} ms on {where}, in {len(times)} of the stages.")
    return "\n".join([*lines, *totals])
