"""The rows of the page's tables, from the raw results. Ties are judged as in docs/method.md."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from convkit_plots import totals
from convkit_plots.intervals import (
    FASTER,
    SLOWER,
    TIED,
    Interval,
    Verdict,
    judge,
    margin_for,
    speedup_interval,
)
from convkit_plots.reader import read_run
from convkit_plots.results import Layer, Result, Run
from performance import Failure

NEAR = 1.1
Rounds = Mapping[str, Sequence[float]]  # the seconds of each contestant in each round


class Speedup(NamedTuple):
    interval: Interval
    verdict: Verdict

    @property
    def value(self) -> float:
        return self.interval.value

    @property
    def word(self) -> str:
        """The rule's tie would hide a speedup far from 1 that noise has left in doubt."""
        if self.verdict is TIED:
            return "tie" if 1 / NEAR <= self.value <= NEAR else "unsure"
        return "win" if self.verdict is FASTER else "loss"


def mean(speedups: Iterable[Speedup]) -> float:
    return statistics.geometric_mean(speedup.value for speedup in speedups)


@dataclass(frozen=True)
class Race:
    """Contestants that took turns in Python."""

    name: str
    rounds: Rounds
    peers: Sequence[str]

    def __contains__(self, way: str) -> bool:
        return way in self.rounds

    def seconds(self, way: str) -> float:
        return statistics.median(self.rounds[way])

    @property
    def peer(self) -> str:
        return min(self.peers, key=self.seconds)

    def speedup(self, way: str, over: str = "") -> Speedup:
        """By default over the fastest peer."""
        interval = speedup_interval(self.rounds[way], self.rounds[over or self.peer])
        return Speedup(interval, judge(interval, margin_for(len(self.rounds[way]))))


ORT, OPENVINO, BF16 = "ONNX Runtime", "OpenVINO in fp32", "OpenVINO in bf16"
OURS, LIMITED = "convkit", "convkit at 1e-3"
PEERS = ORT, OPENVINO


@dataclass(frozen=True)
class Model(Race):
    errors: Mapping[str, float]
    firsts: Mapping[str, float]  # the seconds to each one's first result


def models(raw: Mapping[str, Any]) -> list[Model]:
    """The greatest lead first."""

    def model(name: str, ways: Mapping[str, Any]) -> Model:
        rounds, errors, firsts = (
            {way: found[key] for way, found in ways.items()} for key in ("rounds", "error", "first")
        )
        return Model(name, rounds, PEERS, errors, firsts)

    found = [model(name, ways) for name, ways in raw.items()]
    return sorted(found, key=lambda each: -each.speedup(OURS).value)


def run_at(path: Path) -> Run:
    run = read_run(path)
    if missing := [peer.name for peer in run.peers if not peer.version]:
        raise Failure(f"{path} was measured without {missing[0]}; see CONVKIT_PEERS")
    return run


def fields_of(layer: Layer) -> dict[str, str]:
    return dict(field.split("=") for field in layer.description.split(","))


def phrase(layer: Layer) -> str:
    """As in "depthwise 3×3 at stride 2, 96→96 on 112×112"."""
    fields = fields_of(layer)
    kernel, groups = fields["kernel"], fields.get("groups", "1")
    rank = 1 if "length" in fields else max(2, fields["size"].count("x") + 1)
    kernel, size = (
        (sizes if "x" in sizes else "x".join([sizes] * rank)).replace("x", "×")
        for sizes in (kernel, fields.get("size") or fields["length"])
    )
    words = [
        "transposed " * ("transposed" in fields),
        "depthwise " * (groups == fields["in"] != "1"),
        f"{kernel} taps" if rank == 1 else kernel,
        f" at stride {fields['stride']}" if "stride" in fields else "",
        f" at dilation {fields['dilation']}" if "dilation" in fields else "",
        f", {fields['in']}→{fields['out']}",
        f" in {groups} groups" * (groups not in ("1", fields["in"])),
        f" on {size}",
    ]
    return "".join(words)


@dataclass(frozen=True)
class Pair:
    """convkit's choice for a layer, or for a matrix product, against a peer."""

    layer: Layer
    ours: Result
    peer: Result

    @property
    def speedup(self) -> Speedup:
        interval = self.ours.speedups[self.peer.strategy]
        return Speedup(interval, judge(interval, self.layer.margin))


def pair(layer: Layer, limited: bool = False, arithmetic: str = "fp32") -> Pair | None:
    """Against the fastest peer in that arithmetic, if there is one."""
    ours = layer.limited_default if limited else layer.plain_default
    peer = totals.fastest_peer(layer, arithmetic)
    return Pair(layer, ours, peer) if ours and peer else None


def pairs(run: Run) -> list[Pair]:
    """In fp32. No layer may be left out, since that could flatter either side."""
    layers = [layer for own in run.sources.values() for layer in own]
    found = [each for layer in layers if (each := pair(layer))]
    if len(found) < len(layers):
        raise Failure(f"convkit or its peer has no time on some layers of: {run.command}")
    return found


@dataclass(frozen=True)
class Network:
    """All its convolutions under convkit's choices, against oneDNN."""

    name: str
    ours: totals.Total
    peers: Mapping[str, totals.Total]

    def speedup(self, peer: str = "onednn") -> Speedup:
        interval = self.ours.speedup(self.peers[peer])
        lead = FASTER if interval.value > 1 else SLOWER
        return Speedup(interval, TIED if self.ours.ties(self.peers[peer]) else lead)

    @property
    def error(self) -> float:
        return max(result.rel_error for result in self.ours.results)

    @property
    def batch(self) -> str:
        return fields_of(self.ours.parts[0][0]).get("batch", "1")

    @property
    def worst(self) -> Pair:
        both = zip(self.ours.parts, self.peers["onednn"].results, strict=True)
        found = (Pair(layer, ours, peer) for (layer, ours), peer in both)
        return min(found, key=lambda each: each.speedup.value)


def networks(runs: Iterable[Run], limited: bool = False) -> list[Network]:
    """The greatest lead first."""
    found = []
    for study in (study for run in runs for study in run.studies):
        teams = {total.name: total for total in totals.totals(study.layers, limited)}
        if "onednn" not in teams:
            raise Failure(f"oneDNN has no time on some layers of {study.source}")
        ours = teams[totals.LIMITED_DEFAULT if limited else totals.DEFAULT]
        found.append(Network(study.source, ours, teams))
    return sorted(found, key=lambda network: -network.speedup().value)


class Scaling(NamedTuple):
    """What the further threads gain. The counts are separate runs, so there is no interval."""

    name: str
    gain: float
    least_gain: float  # on any layer
    layer: Layer  # that one


def scalings(run: Run) -> list[Scaling]:
    found = []
    for study in run.studies:
        one = {x.curve: totals.weight(x) for x in study.layers if x.sweep_value == "1"}
        many = [x for x in study.layers if x.sweep_value != "1"]
        worst = min(many, key=lambda x: one[x.curve] / totals.weight(x))
        gain = sum(one.values()) / sum(map(totals.weight, many))
        found.append(Scaling(study.source, gain, one[worst.curve] / totals.weight(worst), worst))
    return found
