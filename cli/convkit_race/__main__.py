"""Run by the convkit command as `python convkit_race MODEL [options]`.

Its last line of output is a JSON object: the `shapes` of the --input files if it was given
--only-shapes, or else the fields of an Outcome; or an `error`.
"""

import argparse
import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).absolute().parent.parent  # In a build folder this package is a link.

# The command binds its threads to cores. Here that would hold the main thread to one core, and with
# it every pool of threads that a runtime starts.
BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=Path)
    parser.add_argument("--only-shapes", action="store_true")
    parser.add_argument("--input", action="append", default=[])
    parser.add_argument("--input-shape", action="append", default=[])
    for name in ("--batch", "--threads", "--repetitions"):
        parser.add_argument(name, type=int)
    for name in ("--error-limit", "--min-time"):
        parser.add_argument(name, type=float)
    parser.add_argument("--isa")
    return parser.parse_args()


def answer(options: argparse.Namespace) -> dict[str, Any]:
    from convkit_export.built import import_convkit
    from convkit_onnx.model import Model
    from convkit_race import feeds

    graph = Model(options.model).graph
    given = feeds.read(graph, options.input)
    if options.only_shapes:
        return {"shapes": feeds.as_shape_options(graph, given, options.input_shape, options.batch)}
    arrays = feeds.completed(graph, given, options.input_shape, options.batch)
    del graph

    import_convkit(HERE)
    from convkit_race import contestants, notes, race

    is_held = contestants.hold_to(options.isa)
    entered = contestants.entered(options.model, options.threads, options.error_limit)
    timing = race.Timing(options.threads, options.repetitions, options.min_time)
    found = race.run(options.model, arrays, entered, timing)
    sentences = notes.notes(found, arrays, given, options.isa if is_held else "")
    record = dataclasses.asdict(found, dict_factory=without_none)
    return record | {
        "inputs": feeds.described(arrays, given),
        "notes": [*sentences],
        "install": notes.install_command(found),
    }


def without_none(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value is not None}


def main() -> None:
    sys.path[0] = str(HERE)
    for name in BINDINGS:
        os.environ.pop(name, None)
    from convkit_onnx.answer import print_answer

    options = parse_options()
    print_answer(lambda: answer(options))


main()
