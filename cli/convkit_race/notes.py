"""The sentences under the table of a race, for the terminal and for the page."""

import shlex
import sys
from collections.abc import Iterator, Mapping

from convkit_onnx.tensors import spelled
from convkit_race.feeds import Feeds, Given
from convkit_race.race import FP64, Outcome

PEERS = {"ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}  # and their packages
MOST_INPUTS = 3


def _inputs(feeds: Feeds, given: Mapping[str, Given]) -> str:
    def spelled_out(name: str) -> str:
        origin = f"from {given[name].file}" if name in given else "random"
        return f"{name} is {origin} ({spelled(feeds[name].shape) or 'one number'})"

    listed = [*map(spelled_out, [*feeds][:MOST_INPUTS])]
    if rest := [*feeds][MOST_INPUTS:]:
        listed.append(f"{sum(name not in given for name in rest)} of {len(rest)} more are random")
    cure = "; for errors on real data, give --input FILE" if len(given) < len(feeds) else ""
    return f"The input {', '.join(listed)}{cure}." if feeds else "The model has no inputs."


def _errors(found: Outcome) -> str:
    if not found.reference:
        return "So the errors are unknown."
    whose = (
        "the model's outputs in fp64" if found.reference == FP64 else f"{found.reference}'s outputs"
    )
    bounds = sorted({e.error_bound or 0 for e in found.contestants if e.outcome == "inexact"})
    beyond = " or ".join(f"{bound:.1e}" for bound in bounds)
    verdict = f", and too inexact to recommend beyond {beyond}" if bounds else ""
    return f"An error is the relative distance from {whose}{verdict}."


def _shares(found: Outcome) -> str:
    share = found.shares["convolution"]
    sentence = f"Convolutions, with what is fused into them, take {share:.0%} of convkit's time"
    if found.shares["linear"] >= 0.005:
        sentence += f", and linear layers {found.shares['linear']:.0%}"
    if not found.left_to_peer:
        return f"{sentence}."
    return (
        f"{sentence}. It leaves {found.left_to_peer} to ONNX Runtime, which takes "
        f"{found.shares['peer']:.0%}."
    )


def _missing(found: Outcome) -> list[str]:
    return [peer for peer in PEERS if not any(e.name.startswith(peer) for e in found.contestants)]


def install_command(found: Outcome) -> str:
    """For the runtimes that are not installed, if any."""
    packages = [PEERS[peer] for peer in _missing(found)]
    return shlex.join([sys.executable, "-m", "pip", "install", *packages]) if packages else ""


def notes(found: Outcome, feeds: Feeds, given: Mapping[str, Given], isa: str) -> Iterator[str]:
    if found.shares:
        yield _shares(found)
    yield _inputs(feeds, given)
    yield from found.notes
    yield _errors(found)
    names = [entry.name for entry in found.contestants]
    if isa and "ONNX Runtime" in names:
        yield f"ONNX Runtime cannot be held to {isa}, as the others are."
    for entry in (entry for entry in found.contestants if entry.error_limit):
        last_word = entry.name.split()[-1]
        if entry.is_peer:
            yield f"On this CPU, OpenVINO computes in {last_word} unless it is told otherwise."
        else:
            yield f"{last_word} is a limit on each layer's error."
    if missing := _missing(found):
        yield f"To enter {' and '.join(missing)}, run `{install_command(found)}`."
