"""Run by the convkit command as

    python convkit_export MODEL FOLDER BATCH THREADS ISA ERROR_LIMIT [[NAME=]SHAPE...]

It writes the files of floats to FOLDER. Its last line of output is a JSON object: either the parts
of the C files by their names, with the `strategies` that the model uses and a `note`; or an
`error`.
"""

import importlib.util
import json
import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent.parent  # In a build folder this package is a link.

# The convkit package that was built with the command: by Meson, in a build folder, and by pip.
PLACES = ("convkit", "../python/convkit", "../../lib*/python*/*-packages/convkit")


def import_convkit() -> None:
    found = (file for place in PLACES for file in HERE.glob(f"{place}/libconvkit_python.so"))
    library = next(found, None)
    spec = library and importlib.util.spec_from_file_location(
        "convkit", library.with_name("__init__.py")
    )
    if spec and spec.loader:
        sys.modules["convkit"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["convkit"])


def main(
    model: str, folder: str, batch: str, threads: str, isa: str, limit: str, *shapes: str
) -> None:
    sys.path[0] = str(HERE)
    import_convkit()
    from convkit import Error
    from convkit_export.export import Request, export
    from convkit_onnx.tensors import RefusalError

    request = Request(Path(model), shapes, int(batch), int(threads), isa, float(limit))
    try:
        answer = export(request, Path(folder))
    except (Error, RefusalError, OSError) as error:
        answer = {"error": str(error)}
    print("\n" + json.dumps(answer).replace("\\u0000", " "))  # C's strings would end there


main(*sys.argv[1:])
