"""Run by the convkit command as

    python convkit_export MODEL FOLDER BATCH THREADS ISA ERROR_LIMIT [[NAME=]SHAPE...]

It writes the files of floats to FOLDER. Its last line of output is a JSON object: either the parts
of the C files by their names, with the `strategies` that the model uses and a `note`; or an
`error`.
"""

import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent.parent  # In a build folder this package is a link.


def main(
    model: str, folder: str, batch: str, threads: str, isa: str, limit: str, *shapes: str
) -> None:
    sys.path[0] = str(HERE)
    from convkit_export.built import import_convkit

    import_convkit(HERE)
    from convkit import Error
    from convkit_export.export import Request, export
    from convkit_onnx.answer import print_answer

    request = Request(Path(model), shapes, int(batch), int(threads), isa, float(limit))
    print_answer(lambda: export(request, Path(folder)), Error, OSError)


main(*sys.argv[1:])
