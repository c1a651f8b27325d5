"""Blocks of real networks in the executor, step by step and fused; and one layer's epilogue."""

from dataclasses import dataclass
from typing import NamedTuple

from convkit_lessons.charts import PALETTE, Bar, Chart, Mark, bars
from convkit_lessons.compare import Comparison, tally
from convkit_lessons.findings import Findings, Trial
from convkit_plots import style, units

APART = "step by step"
FUSED = style.look("convkit")
BLOCK_LOOKS = {"norms folded": PALETTE[3], "fused": FUSED}
LAYER_LOOKS = {"two passes": PALETTE[4], "fused": FUSED, "conv alone": PALETTE[6]}
# How often each way reads or writes a tensor of y's size, besides the convolution's own write.
TRIPS = {"four passes": 7, "two passes": 3, "fused": 1, "conv alone": 0}


@dataclass(frozen=True)
class Stage:
    work: str
    choice: str
    flops: float  # of its convolution, if it has one
    bytes: float
    share: float  # of the block's time


class Shares(NamedTuple):
    bytes: float
    time: float


@dataclass(frozen=True)
class Block:
    trial: Trial
    stages: dict[str, list[Stage]]  # by the way in which it ran

    @property
    def label(self) -> str:
        """Its name, less the channels."""
        network, _, rest = self.trial.name.partition(", ")
        return f"{network} {rest[rest.find('on ') :]}"

    @property
    def gain(self) -> Comparison:
        return self.trial.compare("fused", APART)

    def bytes(self, way: str) -> float:
        return sum(stage.bytes for stage in self.stages[way])

    @property
    def between(self) -> Shares:
        """What the stages between the convolutions take, step by step."""
        passes = [stage for stage in self.stages[APART] if not stage.flops]
        moved = sum(stage.bytes for stage in passes)
        return Shares(moved / self.bytes(APART), sum(stage.share for stage in passes))

    @property
    def flops_per_byte(self) -> float:
        """Of those stages."""
        flops = sum(stage.flops for stage in self.stages[APART])
        return flops / (self.between.bytes * self.bytes(APART))


def facts(findings: Findings) -> dict[str, object]:
    layers = findings.group("blocks")
    first, large = layers[:2]
    charts = {"passes": _speeds(layers, LAYER_LOOKS, "four passes")}
    found: dict[str, object] = {
        "layers": layers,
        "first": first,
        "large": large,
        "moved": lambda way: first.count("conv_bytes") + TRIPS[way] * first.count("y_bytes"),
        "flops_per_output": first.count("flops") / (first.count("y_bytes") / 4),
        "cache": max((level.number("capacity_bytes") for level in findings.levels[:-1]), default=0),
        "charts": charts,
    }
    # Release 0.1.0 had no executor, and timed only layers.
    blocks = [_block(findings, trial) for trial in findings.trials if trial.group == "networks"]
    if blocks:
        resnet, _, mobile, late = blocks
        charts["blocks"] = _speeds([block.trial for block in blocks], BLOCK_LOOKS, APART)
        score = tally(block.gain for block in blocks)
        found |= {"resnet": resnet, "mobile": mobile, "late": late, "score": score}
    return found | {"blocks": blocks}


def _block(findings: Findings, trial: Trial) -> Block:
    rows = [row for row in findings.rows("stages") if row.text("block") == trial.name]
    stages = {
        way: [row.record(Stage) for row in rows if row.text("way") == way] for way in trial.entries
    }
    return Block(trial, stages)


def _speeds(trials: list[Trial], looks: dict[str, style.Look], baseline: str) -> Chart:
    rows: list[Bar | str] = []
    for trial in trials:
        rows.append(trial.name)
        for way, look in looks.items():
            rows.append(Bar(way, trial.compare(way, baseline).speedup, look.colour))
    return bars(rows, f"speed over {baseline}", Mark(baseline, 1), units.ratio)
