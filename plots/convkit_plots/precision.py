"""Under a limit on error, contestants multiply in different arithmetics. These are the words with
which a comparison says so. For a run without a limit, in which all is fp32, each is empty."""

from collections.abc import Iterable

from convkit_plots import units
from convkit_plots.results import FP32, Result, Run, Study


def of(run: Run, results: Iterable[Result]) -> str:
    """To follow a name: the coarsest arithmetic among its results, and their worst error."""
    if not run.error_limit:
        return ""
    results = list(results)
    coarsest = max(results, key=lambda result: (result.arithmetic != FP32, result.rel_error))
    return f" [{coarsest.arithmetic}, error {units.error(max(r.rel_error for r in results))}]"


def across(study: Study) -> str:
    """To follow a claim that ranks all contestants together."""
    return " (all precisions compete)" if len({r.arithmetic for r in study.results}) > 1 else ""


def summary(study: Study) -> str:
    """For a caption: each arithmetic's worst error, and the terms on which bf16 races."""
    worst: dict[str, float] = {}
    for result in sorted(study.results, key=lambda result: result.rel_error):
        worst[result.arithmetic] = result.rel_error
    if set(worst) <= {FP32}:
        return ""
    errors = [f"{units.error(error)} in {name}" for name, error in worst.items()]
    sentences = [
        "Precisions differ: a name without a colon is in fp32, and the worst measured errors are "
        f"{units.listed(errors)}."
    ]
    if "bf16" in worst:
        weights = ", except for the weights" * (study.run.pass_name == "train")
        sentences.append(
            "onednn:bf16 is not held to the limit, and has its tensors in bf16: converting them "
            f"is not timed{weights}."
        )
    if unknown := sorted({r.strategy for r in study.results if not r.has_roof}):
        sentences.append(f"The roof of {units.listed(unknown)} is unknown on this CPU.")
    return " ".join(sentences)
