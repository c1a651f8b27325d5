"""What the results show, in sentences: who wins, by how much and why, and what to beware of."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from convkit_plots import units
from convkit_plots.results import Layer, Result, Run, Study

DEFAULT = "convkit's default"
BEST = "best per layer"
NOISY = 0.1  # a typical spread this wide puts even the totals in doubt
PEER_OF = {"onednn": "oneDNN", "im2col-openblas": "OpenBLAS", "openblas": "OpenBLAS"}
PASS_NAMES = {"train": "training (all three passes)"}


@dataclass(frozen=True)
class Total:
    """A network's convolution time, when each layer runs the contestant chosen for it."""

    name: str
    parts: list[tuple[Layer, Result]]

    @property
    def seconds(self) -> float:
        return sum(layer.count * result.seconds for layer, result in self.parts)

    @property
    def estimated(self) -> bool:
        return any(result.estimated for _, result in self.parts)

    @property
    def is_peer(self) -> bool:
        return self.name not in (DEFAULT, BEST)


def totals(study: Study) -> list[Total]:
    """The peers', the default's and the best. One that lacks a layer is left out, since a sum over
    fewer layers would flatter it."""

    def total(name: str, choose: Callable[[Layer], Result | None]) -> Total:
        return Total(name, [(layer, r) for layer in study.layers if (r := choose(layer))])

    def peer_total(strategy: str) -> Total:
        return total(strategy, lambda layer: layer.result(strategy))

    peers = sorted({result.strategy for result in study.results if result.is_peer})
    candidates = [
        *map(peer_total, peers),
        total(DEFAULT, lambda layer: layer.default),
        total(BEST, our_fastest),
    ]
    return [total for total in candidates if len(total.parts) == len(study.layers)]


def our_fastest(layer: Layer) -> Result | None:
    return next((result for result in layer.ranking if not result.is_peer), None)


def fastest_peer(layer: Layer) -> Result | None:
    return next((result for result in layer.ranking if result.is_peer), None)


def subject(study: Study) -> str:
    if study.is_gemm:
        return "GEMM"
    return f"{study.source}, {PASS_NAMES.get(study.run.pass_name, study.run.pass_name)}"


def contestant_name(run: Run, strategy: str) -> str:
    """A contestant's name for a claim about it, which must not hide that a peer is old."""
    old = any(peer.outdated and peer.name == PEER_OF.get(strategy) for peer in run.peers)
    return f"{strategy} (outdated)" if old else strategy


def verdict(study: Study) -> str:
    """The study in one sentence."""
    if study.is_gemm:
        return _gemm_verdict(study)
    all_totals = totals(study)
    ours = next((total for total in all_totals if not total.is_peer), None)
    if ours is None:
        return wins(study)
    name = ours.name if ours.name == DEFAULT else "convkit's best per layer"
    sentence = f"{name} takes {units.duration(ours.seconds, ours.estimated)}"
    if not study.run.complete:
        sentence += f" on the {units.counted(len(study.layers), 'finished layer')}"
    comparisons = [
        f"{units.about(ours.estimated or peer.estimated)}{units.ratio(peer.seconds / ours.seconds)}"
        f" the speed of {contestant_name(study.run, peer.name)}"
        for peer in sorted(all_totals, key=lambda total: total.seconds)
        if peer.is_peer
    ]
    return f"{sentence}, at {units.listed(comparisons)}" if comparisons else sentence


def _gemm_verdict(study: Study) -> str:
    ours = [result for result in study.results if not result.is_peer]
    if not ours:
        return wins(study)
    best = max(ours, key=lambda result: result.direct_rate)
    peak = study.run.machine.peak_flops_per_second
    sentence = (
        f"{best.strategy} reaches {units.about(best.estimated)}{units.giga(best.direct_rate)} "
        f"GFLOP/s, {units.share(best.direct_rate / peak)} of the peak"
    )
    pairs = [(layer.result(best.strategy), fastest_peer(layer)) for layer in study.layers]
    ratios = sorted(peer.seconds / own.seconds for own, peer in pairs if own and peer)
    if not ratios:
        return sentence
    peers = sorted({contestant_name(study.run, r.strategy) for r in study.results if r.is_peer})
    rival = peers[0] if len(peers) == 1 else f"the faster of {units.listed(peers)}"
    sentence += (
        f", and runs at {units.ratio(statistics.geometric_mean(ratios))} the speed of {rival}"
    )
    if len(ratios) > 1:
        sentence += f" (geometric mean; at worst {units.ratio(ratios[0])})"
    return sentence


def wins(study: Study) -> str:
    """Who is fastest on how many layers."""
    winners = Counter(layer.fastest.strategy for layer in study.layers if layer.fastest)
    if not winners:
        return "no contestant gave a right result"
    (first, count), *others = winners.most_common()
    if len(study.layers) == 1:
        return f"{first} is fastest"
    clauses = [f"{first} is fastest on {count} of {len(study.layers)} layers"]
    return units.listed(clauses + [f"{name} on {count}" for name, count in others], most=9)


def limit(result: Result) -> str:
    """What bounds a result, in a word or two."""
    if result.bound != "memory":
        return result.bound
    return f"{result.roof_level} bandwidth"


def roof_name(result: Result) -> str:
    return {"compute": "the FMA peak", "memory": f"the {result.roof_level} roof"}.get(
        result.bound, "its roof"
    )


def are_close(faster: Result, slower: Result) -> bool:
    """Whether the middle halves of their repetitions overlap."""
    return slower.quartiles[0] <= faster.quartiles[1]


def why(winner: Result, rival: Result) -> str:
    """Time is work over rate, so a lead splits into the FLOPs saved and the rate gained."""
    lead = units.about(winner.estimated or rival.estimated)
    lead += units.ratio(rival.seconds / winner.seconds)
    sentence = f"{lead} the speed of {rival.strategy}"
    if are_close(winner, rival):
        return f"{sentence}, which is within the noise"
    if not winner.executed_flops or not rival.executed_flops:
        return sentence
    work = winner.executed_flops / rival.executed_flops
    rate = units.ratio(winner.executed_rate / rival.executed_rate)
    flops = "the same FLOPs" if abs(work - 1) < 0.005 else f"{units.ratio(work)} the FLOPs"
    sentence += f": it executes {flops} at {rate} the rate"
    traffic = winner.traffic_bytes / rival.traffic_bytes if rival.traffic_bytes else 1
    if not 2 / 3 < traffic < 3 / 2:  # the model is too rough for smaller differences
        sentence += f", and moves {units.ratio(traffic)} the bytes"
    return sentence


def explanation(layer: Layer) -> str:
    """The winner against the runner-up and against the fastest peer, and what bounds it."""
    if not layer.results:
        return "No contestant gave a right result."
    winner, *others = layer.ranking
    rivals = others[:1]
    peer = fastest_peer(layer)
    if peer and peer is not winner and peer is not rivals[0]:
        rivals.append(peer)
    sentences = [
        f"{'It' if i else winner.strategy} has {why(winner, rival)}."
        for i, rival in enumerate(rivals)
    ]
    sentences.append(
        f"Bound by {limit(winner)}, at {units.share(winner.roof_fraction)} of {roof_name(winner)}."
    )
    return " ".join(sentences)


def wrong_results(study: Study) -> str:
    """A sentence that names the wrong results, or nothing."""
    names = [f"{w.strategy} on {layer.name}" for layer in study.layers for w in layer.wrong]
    return f"Wrong, and so not timed: {units.listed(names)}." if names else ""


def notices(run: Run) -> list[str]:
    """The run's own notices, and one more if its times are unsteady."""
    results = (result for study in run.studies for result in study.results)
    spread = statistics.median([r.spread for r in results if r.spread is not None] or [0])
    if spread < NOISY:
        return run.notices
    return [
        f"the run was noisy: half its times vary by ±{units.share(spread)} or more",
        *run.notices,
    ]


def cautions(run: Run) -> list[str]:
    """What a reader must know before trusting a run."""
    found = [sentence for study in run.studies if (sentence := wrong_results(study))]
    if not run.complete:
        found.append("This run was interrupted, and holds only the layers that were finished.")
    for peer in run.peers:
        said = " ".join(text for text in run.notices if peer.name.lower() in text.lower())
        if peer.version is None and "not installed" not in said:
            found.append(f"{peer.name} was not installed, and is left out.")
        elif peer.outdated and "outdated" not in said:
            found.append(f"{peer.name} {peer.version} is outdated, which may flatter convkit.")
    return found + notices(run)


def some_notices(run: Run, most: int = 3) -> str:
    """For a caption, so that a figure that leaves its page takes the run's warnings along."""
    texts = notices(run)
    if len(texts) > most:
        texts = [*texts[:most], f"the report has {len(texts) - most} more"]
    return " ".join(f"Notice: {text}{'' if text.endswith(('.', '?')) else '.'}" for text in texts)


def ceilings_source(run: Run) -> str:
    source = run.machine.ceilings_source
    return "convkit's own probe" if source == "probe" else f"{source} and convkit's own probe"


def conditions(run: Run) -> str:
    """The machine and the conditions, for a caption."""
    peers = [
        f"{peer.name} {peer.version}{' (outdated)' if peer.outdated else ''}"
        if peer.version
        else f"no {peer.name}"
        for peer in run.peers
    ]
    parts = [
        f"{run.machine.cpu}, {units.counted(run.threads, 'thread')}, {run.isa}",
        f"{run.cache_mode} caches, packing {'timed' if run.packing_timed else 'not timed'}",
        ", ".join(peers),
        "" if run.complete else "the run was interrupted",
    ]
    return "; ".join(filter(None, parts)) + "."
