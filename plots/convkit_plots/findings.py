"""What the results show, in sentences: where the time goes, who wins, and by how much."""

import statistics
from collections import Counter

from convkit_plots import precision, sweeps, totals, units
from convkit_plots.results import FP32, Layer, Machine, Result, Run, Study
from convkit_plots.totals import Total

PEER_OF = {"onednn": "oneDNN", "im2col-openblas": "OpenBLAS", "openblas": "OpenBLAS"}
PASS_NAMES = {"train": "training (all three passes)"}


def subject(study: Study) -> str:
    run = study.run
    limit = f", error limit {units.error(run.error_limit)}" if run.error_limit else ""
    if study.is_gemm:
        return f"GEMM{limit}"
    return f"{study.source}, {PASS_NAMES.get(run.pass_name, run.pass_name)}{limit}"


def noun(study: Study) -> str:
    return "case" if study.run.sweep else "product" if study.is_gemm else "layer"


def some_layers(count: int, among: int, noun: str = "layer") -> str:
    if count == among > 1:
        return f"both {noun}s" if among == 2 else f"all {among:,} {noun}s"
    return f"{count:,} of {units.counted(among, noun)}"


def the_heaviest(count: int, among: int, noun: str) -> str:
    return f"the {count} of {among:,} {noun}s that take longest"


def default_name(run: Run) -> str:
    return totals.LIMITED_DEFAULT if run.error_limit else totals.DEFAULT


def contestant_name(run: Run, strategy: str) -> str:
    """A contestant's name for a claim about it, which must not hide that a peer is old."""
    library = PEER_OF.get(strategy.partition(":")[0])
    old = any(peer.outdated and peer.name == library for peer in run.peers)
    return f"{strategy} (outdated)" if old else strategy


def verdict(study: Study) -> str:
    """The study in one sentence."""
    if study.run.sweep and study.results:
        story = sweeps.verdict(study, study.run.sweep.field)
        return story + precision.across(study) + _extent(study)
    if study.is_gemm:
        return gemm_claims(study)[0] + _extent(study)
    return claims(study, study.layers)[0]


def claims(study: Study, layers: list[Layer]) -> list[str]:
    """A sentence for each total that is not a peer's, the default choice first."""
    everyone = totals.totals(layers, bool(study.run.error_limit))
    peers = [total for total in everyone if total.is_peer]
    peers.sort(key=lambda total: (total.results[0].arithmetic != FP32, total.time.value))
    ours = {total.name: total for total in everyone if not total.is_peer}
    ordered = []
    for default, best in totals.BEST_BESIDE.items():
        pair = [ours.pop(name) for name in (default, best) if name in ours]
        # Unless the default has lost somewhere, the best per layer would differ only by luck.
        ordered += pair[:1] if len(pair) == 2 and not _has_better_choice(*pair) else pair
    ordered += ours.values()
    return [_claim(study, total, peers) for total in ordered] or [wins(study) + _extent(study)]


def _has_better_choice(default: Total, best: Total) -> bool:
    pairs = zip(default.results, best.results, strict=True)
    return any(own.standing == "slower" and own is not other for own, other in pairs)


def _claim(study: Study, total: Total, peers: list[Total]) -> str:
    name = total.name + precision.of(study.run, total.results)
    sentence = f"{name} takes {units.duration_within(total.time, total.estimated)}"
    comparisons = [
        f"{units.ratio_within(total.speedup(peer), total.estimated or peer.estimated)} the speed "
        f"of {contestant_name(study.run, peer.name)}{precision.of(study.run, peer.results)}"
        f"{' (a tie)' * total.ties(peer)}"
        for peer in peers
    ]
    sentence += _extent(study)
    return f"{sentence}, at {units.listed(comparisons)}" if comparisons else sentence


def _extent(study: Study) -> str:
    """So that a part never passes for the whole."""
    if not study.is_partial:
        return ""
    count, size = len(study.all_layers), study.run.source_sizes[study.source]
    return f", counting only {count:,} of the {size:,} layers"


def time_of(study: Study) -> str:
    return "the time of the layers that are here" if study.is_partial else "all layers' time"


def heaviest(layers: list[Layer]) -> list[Layer]:
    return sorted(layers, key=totals.weight, reverse=True)


def where_time_goes(study: Study) -> str:
    layers = heaviest(study.all_layers)
    whole = sum(map(totals.weight, layers))
    (name, share), *others = [(x.name, units.share(totals.weight(x) / whole)) for x in layers[:3]]
    return units.listed([f"{name} takes {share} of {time_of(study)}", *map(" ".join, others)])


def gemm_claims(study: Study) -> list[str]:
    """A sentence on the library under the limit, if there is one, and one on it in fp32."""
    limited = [result for result in study.results if result.is_limited_default]
    plain = [r for r in study.results if r.is_ours and not r.is_limited_default]
    return [_gemm_claim(study, ours) for ours in (limited, plain) if ours] or [wins(study)]


def _gemm_claim(study: Study, ours: list[Result]) -> str:
    best = max(ours, key=lambda result: result.rate.value)
    name = best.strategy + precision.of(study.run, (r for r in ours if r.strategy == best.strategy))
    rate = units.about(best.estimated) + units.digits(best.rate.value)
    sentence = f"{name} reaches {'at best ' * (len(study.layers) > 1)}{rate} GFLOP/s"
    if peak := study.run.machine.peaks.get(best.arithmetic):
        share = units.share(best.rate.value * 1e9 / peak)
        sentence += f", {share} of the {peak_name(best.arithmetic)}"
    arithmetics = {result.arithmetic for result in study.results if result.is_peer}
    speeds = [
        speed
        for arithmetic in sorted(arithmetics, key=lambda name: (name != FP32, name))
        if (speed := _gemm_speed(study, best.strategy, arithmetic))
    ]
    return f"{sentence}, and runs at {units.listed(speeds)}" if speeds else sentence


def _gemm_speed(study: Study, strategy: str, arithmetic: str) -> str:
    """Beside the faster peer in that arithmetic on each shape."""
    pairs = [(x.result(strategy), totals.fastest_peer(x, arithmetic)) for x in study.layers]
    ratios = sorted(peer.seconds / own.seconds for own, peer in pairs if own and peer)
    if not ratios:
        return ""
    rivals = [r for r in study.results if r.is_peer and r.arithmetic == arithmetic]
    names = sorted({contestant_name(study.run, result.strategy) for result in rivals})
    rival = names[0] if len(names) == 1 else f"the faster of {units.listed(names)}"
    speed = f"{units.ratio(statistics.geometric_mean(ratios))} the speed of {rival}"
    speed += precision.of(study.run, rivals)
    if len(ratios) > 1:
        speed += f" (geometric mean of {len(ratios):,} shapes; at worst {units.ratio(ratios[0])})"
    return speed


def short_name(result: Result) -> str:
    """The default goes by a strategy's name, unless its three passes use different ones."""
    return "the default's mix of strategies" if result.strategy == "default" else result.strategy


def wins(study: Study) -> str:
    """Who wins outright on how many layers."""
    return _wins(study) + precision.across(study)


def _wins(study: Study) -> str:
    fronts = [list(map(short_name, layer.leaders)) for layer in study.layers if layer.results]
    if not fronts:
        return "no contestant gave a right result"
    if len(names := {result.strategy for result in study.results}) == 1:
        return f"only {names.pop()} was timed"
    if len(study.layers) == 1:
        return f"{units.listed(fronts[0])} {'tie' if len(fronts[0]) > 1 else 'wins'}"
    winners = Counter(front[0] for front in fronts if len(front) == 1)
    ties = len(fronts) - winners.total()
    among = len(study.layers)
    if not winners:
        return f"there is no sure winner on {some_layers(ties, among, noun(study))}{_which(study)}"
    (first, count), *others = winners.most_common()
    clauses = [f"{first} wins on {some_layers(count, among, noun(study))}{_which(study)}"]
    sentence = units.listed(clauses + [f"{name} on {count:,}" for name, count in others], most=9)
    return f"{sentence}; on {ties:,} there is a tie" if ties else sentence


def _which(study: Study) -> str:
    return " shown" if study.part else ""


def default_record(study: Study) -> str:
    """How often it wins, ties and loses. Empty if it was not timed, or had no rival."""
    contests = [layer for layer in study.layers if len(layer.results) > 1]
    standings = Counter(layer.default.standing for layer in contests if layer.default)
    verbs = {"winner": "wins", "tied": "ties for first", "slower": "is beaten"}
    counts = [(verb, standings[key]) for key, verb in verbs.items() if standings[key]]
    if not counts:
        return ""
    (first, count), *others = counts
    clauses = [f"{first} on {some_layers(count, len(study.layers))}"]
    clauses += [f"{verb} on {count:,}" for verb, count in others]
    return f"{default_name(study.run)} {units.listed(clauses)}{precision.across(study)}"


def peak_name(arithmetic: str) -> str:
    return f"{'FMA' if arithmetic == FP32 else arithmetic} peak"


def binding_roof(machine: Machine, result: Result) -> str:
    """The name of the arithmetic whose peak sets its roof, or of the level whose bandwidth does."""
    is_flat = result.bound == "compute"
    if result.bound == "overhead":  # which does not say
        peak = machine.peaks.get(result.arithmetic, 0)
        is_flat = result.roof_flops >= 0.97 * peak * result.roof_seconds
    return result.arithmetic if is_flat else result.roof_level


def roofs_of_winners(study: Study) -> str:
    """Which roofs bind, and how far off the winners are."""
    winners = [x.fastest for x in study.layers if x.fastest and x.fastest.has_roof]
    if not winners:
        return "The roofs of the fastest contestants are unknown"
    fractions = sorted(winner.roof_fraction for winner in winners)
    span = " to ".join(dict.fromkeys(map(units.share, (fractions[0], fractions[-1]))))
    if fractions[-1] > 1:
        most = units.share(fractions[-1])
        return f"A winner reaches {most} of its roof, so that roof was set too low"
    machine = study.run.machine
    roofs = Counter(binding_roof(machine, winner) for winner in winners)
    (first, count), *others = [
        (f"the {peak_name(name)}" if name in machine.peaks else f"{name} bandwidth", count)
        for name, count in roofs.most_common()
    ]
    if len(study.layers) == 1:
        return f"The roof is {first}, and {short_name(winners[0])} reaches {span} of it"
    layers = some_layers(count, len(study.layers), noun(study)) + _which(study)
    clauses = [f"The roof is {first} on {layers}", *(f"{name} on {n:,}" for name, n in others)]
    return f"{units.listed(clauses, most=9)}; the fastest contestants reach {span} of it"


def pace(result: Result) -> str:
    roofs = {
        "compute": f"the {peak_name(result.arithmetic)}",
        "memory": f"the {result.roof_level} roof",
    }
    return f"{units.share(result.roof_fraction)} of {roofs.get(result.bound, 'its roof')}"
