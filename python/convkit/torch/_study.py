"""The convkit command's report on a model's layers, with the whole model's time in it."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from convkit._library import Error, InvalidError, checked_limit, int64
from convkit._turns import BUDGET, USUAL_ROUNDS
from convkit.torch._command import Command
from convkit.torch._contest import Contest, Outcome, Timing
from convkit.torch._intervals import ENOUGH_ROUNDS
from convkit.torch._layers import as_csv, left_out, survey
from convkit.torch._timing import tensors_in
from convkit.torch._trial import Example, copy_of, guarding, inputs_of, leaving_no_trace

_MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Study:
    report: Path  # the page; results.json and the layers' CSV are beside it
    timings: list[Timing]  # eager PyTorch first, and each way's faster format before its other
    notes: list[str]

    def __repr__(self) -> str:
        width = 2 + max(33, *(len(timing.way) for timing in self.timings))
        lines = [f"{'The whole model':{width + 15}}{'ms':>9}  speedup (95% interval)"]
        for timing in self.timings:
            way, memory_format, seconds, speedup, _ = timing
            line = f"  {way:{width}}{memory_format:13}{seconds.value * 1e3:9.2f}"
            if timing is not self.timings[0]:
                line += f"  {speedup.value:.2f} ({speedup.low:.2f} to {speedup.high:.2f})"
            lines.append(line)
        return "\n".join([*lines, *self.notes, f"The report is {self.report}"])


def study(
    model: nn.Module,
    example: Example,
    folder: str | os.PathLike[str] = "convkit-study",
    *,
    rounds: int | None = None,
    error_limit: float | None = None,
) -> Study:
    """Writes the convkit command's report on the model's layers to `folder`. Print the result.

    The report opens with the whole model's time for inference, before and after accelerate(), on
    PyTorch's current number of threads. Only copies of the model run. `example` is as for layers().
    By default there are 12 rounds of timing, or as few as 6 once they have taken 30 seconds.
    With an `error_limit`, the model and its layers are timed both without it and under it.
    """
    if rounds is not None and not ENOUGH_ROUNDS <= int64("rounds", rounds) <= _MOST_ROUNDS:
        raise InvalidError(f"rounds ({rounds}) must be from {ENOUGH_ROUNDS} to {_MOST_ROUNDS}")
    limit = checked_limit(error_limit)
    command, place = Command(), Path(folder).absolute()
    with leaving_no_trace():
        twin, inputs = copy_of(model), inputs_of(example)
        _check_devices(twin, inputs)
        noted = survey(model, example)
        has_formats = any(len(call.shape.x) > 3 for call in noted.calls)
        with guarding(model):  # which also gives a lazy module its weights, once for all
            inputs.map(torch.clone).give_to(twin)
        contest = Contest(twin, inputs, ["contiguous", "channels_last"][: 1 + has_formats], limit)
        source = (re.sub(r"\W", "", type(twin).__name__, flags=re.ASCII)[:64] or "model") + ".csv"
        keeping = ["--keep", source, "--keep", "results.json", "-o", str(place)]
        with _folder_with(source, as_csv(noted)) as work:
            command.run(work, "report", "--check", "forward", *keeping)
        _say("timing the whole model")
        outcome = contest.run(rounds or USUAL_ROUNDS, BUDGET if rounds is None else float("inf"))
    del contest, twin  # the command may need their memory
    if noted.others:
        outcome.notes.append(f"Among the layers, {left_out(noted)}.")

    with _folder_with(source, as_csv(noted)) as work:
        _say("timing its layers")
        options = ["--threads", str(torch.get_num_threads()), "--json", "results.json"]
        options += ["--repetitions", str(rounds)] if rounds else []
        options += ["--error-limit", repr(limit)] if limit else []
        all_right = command.run(work, "bench", source, *options)
        results = json.loads((work / "results.json").read_bytes())
        results["context"]["whole_model"] = _as_json(outcome)
        results["context"].pop("recommendations", None)  # The layers alone would mislead here.
        (work / "results.json").write_text(json.dumps(results, indent=2), encoding="utf-8")
        _say("drawing the report")
        try:
            command.run(work, "report", "results.json", *keeping)
        except Error as error:
            raise Error(f"{error}\n{_rescue(work)}") from None
        except KeyboardInterrupt:
            print(_rescue(work), file=sys.stderr)
            raise
    wrong = [] if all_right else ["A contestant is wrong on some layer; the report names it."]
    return Study(place / "index.html", outcome.timings, outcome.notes + wrong)


@contextmanager
def _folder_with(name: str, text: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="convkit-") as folder:
        Path(folder, name).write_text(text, encoding="utf-8")
        yield Path(folder)


def _rescue(work: Path) -> str:
    """Keeps measurements that have not reached their folder, and says where."""
    saved = shutil.copytree(work, tempfile.mkdtemp(prefix="convkit-study-"), dirs_exist_ok=True)
    return f"The results are saved in {saved}"


def _check_devices(model: nn.Module, inputs: object) -> None:
    own = {"the model": [*model.parameters(), *model.buffers()], "the example": tensors_in(inputs)}
    for owner, tensors in own.items():
        for tensor in tensors:
            if tensor.device.type != "cpu":
                raise InvalidError(f"study times the CPU, but {owner} is on {tensor.device}")


def _say(step: str) -> None:
    print(f"convkit: {step}...", file=sys.stderr, flush=True)


def _as_json(outcome: Outcome) -> dict[str, Any]:
    """As docs/formats.md describes it."""
    timings = [
        {
            "way": timing.way,
            "memory_format": timing.memory_format,
            **dict(zip(("seconds", "seconds_low", "seconds_high"), timing.seconds, strict=True)),
            "speedup": dict(zip(("ratio", "low", "high"), timing.speedup, strict=True)),
            "rel_error": timing.error,
        }
        for timing in outcome.timings
    ]
    return {
        "framework": f"PyTorch {torch.__version__}",
        "rounds": outcome.rounds,
        "timings": timings,
        "notes": outcome.notes,
    }
