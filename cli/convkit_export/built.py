"""Finds the convkit package that was built with the command, which pip need not have installed."""

import importlib.util
import sys
from pathlib import Path

# From the command's own packages: as Meson installs it, in a build folder, and as pip does.
PLACES = ("convkit", "../python/convkit", "../../lib*/python*/*-packages/convkit")


def import_convkit(here: Path) -> None:
    found = (file for place in PLACES for file in here.glob(f"{place}/libconvkit_python.so"))
    library = next(found, None)
    spec = library and importlib.util.spec_from_file_location(
        "convkit", library.with_name("__init__.py")
    )
    if spec and spec.loader:
        sys.modules["convkit"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["convkit"])


def python_path() -> str:
    """What a user's program needs on PYTHONPATH to import the same package; nothing after pip."""
    folder = Path(sys.modules["convkit"].__path__[0]).parent.resolve()
    return "" if folder.name.endswith("-packages") else str(folder)
