"""How a Python package answers the command: with a JSON object, as its last line of output."""

import json
import sys
from collections.abc import Callable
from typing import Any

from .tensors import RefusalError


def print_answer(find: Callable[[], dict[str, Any]], *refusals: type[Exception]) -> None:
    """A RefusalError, or one of the other `refusals`, becomes the answer's `error`."""
    refusals = (RefusalError, *refusals)
    try:
        answer = find()
    except refusals as error:
        answer = {"error": str(error)}
    # C's strings would end at a NUL, and its parser at half a surrogate pair.
    line = json.dumps(answer, ensure_ascii=False).replace("\\u0000", " ")
    sys.stdout.flush()
    sys.stdout.buffer.write(f"\n{line}\n".encode(errors="replace"))
