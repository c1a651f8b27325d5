"""Run by the convkit command as `python convkit_onnx MODEL [[NAME=]SHAPE...]`.

Its last line of output is a JSON object: either the fields of a Survey, or an `error`.
"""

import dataclasses
import sys
from pathlib import Path

if not __package__:  # Run as a folder: the package's parent must be on the path, and not itself.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from convkit_onnx.answer import print_answer
from convkit_onnx.survey import survey

print_answer(lambda: dataclasses.asdict(survey(Path(sys.argv[1]), sys.argv[2:])))
