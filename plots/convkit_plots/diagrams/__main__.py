"""Writes every diagram into a folder."""

import argparse
from pathlib import Path

from .. import ownership
from . import DIAGRAMS

parser = argparse.ArgumentParser(prog="python3 -m convkit_plots.diagrams", description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
try:
    ownership.write(folder, {f"{name}.svg": draw().encode() for name, draw in DIAGRAMS.items()})
except (OSError, ownership.Refused) as error:
    parser.error(str(error))
