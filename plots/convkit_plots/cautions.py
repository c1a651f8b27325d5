"""The conditions of a run, and what a reader must know before trusting it."""

from convkit_plots import units
from convkit_plots.intervals import CONFIDENCE, NOISY, typical_reach
from convkit_plots.results import Run, Study

CACHES = {
    "network": "The layers ran in the network's order, so each found the caches as the one before "
    "left them.",
    "warm": "Caches were warm: each layer ran in a loop, so what fitted stayed in cache. In a "
    "network, other layers would push it out, and the winner can differ.",
    "cold": "Caches were cold: they were emptied before each call.",
}


def cache_mode(study: Study) -> str:
    """A layer that stands alone is warm, even in a run of networks."""
    modes = {result.cache_mode for result in study.results if not result.estimated}
    return modes.pop() if len(modes) == 1 else study.run.cache_mode


def cache_sentence(study: Study) -> str:
    mode = cache_mode(study)
    if study.is_gemm and mode == "warm":
        return "Caches were warm: each product ran in a loop."
    return CACHES.get(mode, f"The cache mode was {mode}.")


def caches_and_packing(run: Run, mode: str) -> str:
    caches = "network order" if mode == "network" else f"{mode} caches"
    packing = "packing" if run.pass_name == "gemm" else "packing the weights"
    return f"{caches}, {packing} {'timed' if run.packing_timed else 'not timed'}"


def interval_name(study: Study) -> str:
    """With few repetitions, the intervals are less sure than usual."""
    levels = [r.confidence for r in study.results if r.time.ends and not r.estimated]
    return f"{int(100 * min([CONFIDENCE, *levels]))}% confidence interval"


def wrong_results(study: Study) -> str:
    """A sentence that names the wrong results, or nothing."""
    names = [f"{w.strategy} on {layer.name}" for layer in study.layers for w in layer.wrong]
    return f"Wrong, and so not timed: {units.listed(names)}." if names else ""


def points_above_roof(study: Study) -> str:
    """A sentence that names them, the highest first, or nothing."""
    points = [(r, layer) for layer in study.layers for r in layer.results if r.is_above_roof]
    names = [
        f"{result.strategy} on {layer.name} ({units.share(result.roof_fraction)})"
        for result, layer in sorted(points, key=lambda point: -point[0].roof_fraction)
    ]
    if not names:
        return ""
    return f"Faster than the roof allows, so that roof was set too low: {units.listed(names)}."


def _noise(run: Run) -> list[str]:
    reach = typical_reach([r.time for study in run.studies for r in study.results if r.time.ends])
    sentence = f"the run was noisy: half its times are uncertain by ±{units.share(reach)} or more"
    return [sentence] if reach >= NOISY else []


def doubts(run: Run) -> list[str]:
    return [*run.shard_faults, *_noise(run), *run.warnings]


def notes(run: Run) -> list[str]:
    """The notices that cast no doubt."""
    return [text for text in run.notices if text not in run.warnings]


def cautions(run: Run) -> list[str]:
    found = [sentence for study in run.studies if (sentence := wrong_results(study))]
    if not run.complete:
        found.append("This run was interrupted, and holds only what was finished.")
    found += [f"{p.name} was not installed, and is left out." for p in run.peers if not p.version]
    return found + doubts(run)


def some_doubts(run: Run, most: int = 3) -> str:
    """For a caption, so that a figure that leaves its page takes the run's warnings along."""
    texts = doubts(run)
    if len(texts) > most:
        texts = [*texts[:most], f"the report has {len(texts) - most} more"]
    return " ".join(f"Warning: {text}{'' if text.endswith(('.', '?')) else '.'}" for text in texts)


def ceilings_source(run: Run) -> str:
    source = run.machine.ceilings_source
    return "convkit's own probe" if source == "probe" else f"{source} and convkit's own probe"


def in_use(run: Run) -> str:
    """The threads and the instruction set, other than one that a sweep varies."""
    parts = {"threads": units.counted(run.threads, "thread"), "isa": run.isa}
    return ", ".join(text for key, text in parts.items() if not run.sweep or run.sweep.field != key)


def conditions(study: Study) -> str:
    """The machine and the conditions, for a caption."""
    run = study.run
    peers = [
        f"{peer.name} {peer.version}{' (outdated)' if peer.outdated else ''}"
        if peer.version
        else f"no {peer.name}"
        for peer in run.peers
    ]
    parts = [
        f"{run.machine.cpu}, {in_use(run)}",
        caches_and_packing(run, cache_mode(study)),
        ", ".join(peers),
        "" if run.complete else "the run was interrupted",
    ]
    return "; ".join(filter(None, parts)) + "."
