"""Somebody who works on the puzzles, in a copy of the checkout that has little else."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PUZZLES = ROOT / "lessons/puzzles"


class Learner:
    def __init__(self, checkout):
        self.checkout = checkout
        self.answers = checkout / "puzzles"

    def run(self, *words, **environment):
        return subprocess.run(
            [self.checkout / "run", "puzzle", *words],
            env=os.environ | environment,
            cwd=self.checkout,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )

    def write(self, stem, text):
        self.answers.mkdir(exist_ok=True)
        (self.answers / f"{stem}.c").write_text(text)

    def fails_with(self, stem, right, wrong):
        """The output for our solution with one mistake put in."""
        text = solution(stem)
        assert text.count(right) == 1
        self.write(stem, text.replace(right, wrong))
        result = self.run(stem)
        assert result.returncode == 1, result.stdout
        assert "Timed" not in result.stdout
        assert not (self.answers / ".solved").exists()
        return result.stdout

    def state(self, name):
        return re.search(rf"^\d+ +{name} +(\S+)", self.run().stdout, re.MULTILINE)[1]


def solution(stem):
    return (PUZZLES / f"solutions/{stem}.c").read_text()


def copy_of_checkout(folder):
    shutil.copytree(PUZZLES, folder / "lessons/puzzles")
    shutil.copytree(ROOT / "bench/analysis", folder / "bench/analysis")
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    shutil.copy(ROOT / "run", folder)
    return folder
