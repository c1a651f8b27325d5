"""Someone who follows docs/using.md, in a home folder of their own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUIDE_URL = "https://example.com/convkit.git"
NO_CPP = {"CXX": "no-such-compiler"}


def guide(heading, language):
    """The first block of code in that language under a heading."""
    section = (ROOT / "docs/using.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    return section.split(f"```{language}\n")[1].split("```")[0]


class Stranger:
    def __init__(self, home):
        self.home = home
        self.project = home / "my_project"
        self.project.mkdir()
        for name in ("forward.c", "forward.cpp", "autograd.c", "CMakeLists.txt"):
            shutil.copy(ROOT / "examples" / name, self.project)
        shutil.copy(ROOT / "tests/library/standalone.c", self.project)

    def attempt(self, commands, folder=None, **environment):
        return subprocess.run(
            ["bash", "-ec", commands],
            cwd=folder or self.project,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(self.home),
                "OMP_WAIT_POLICY": "passive",
                "CCACHE_DISABLE": "1",
                **environment,
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )

    def run(self, commands, folder=None, **environment):
        """What the commands print. They must succeed."""
        done = self.attempt(commands, folder, **environment)
        assert done.returncode == 0, f"{commands}\n{done.stdout}"
        return done.stdout

    def write(self, name, text):
        (self.project / name).parent.mkdir(exist_ok=True)
        (self.project / name).write_text(text)

    def gets_42_from(self, program):
        return re.search(r"y\[0\]\[0\]\[0\] = (42(\.0*)?)$", self.run(program)) is not None

    def libraries_of(self, program):
        """Those that it loads itself, such as libm.so.6."""
        return set(re.findall(r"\(NEEDED\).*\[(.*)\]", self.run(f"readelf --dynamic {program}")))


def export_a_model(stranger, command):
    """The Python here has onnx, but no convkit of its own."""
    stranger.run(f"""
        export CONVKIT_PYTHON={shlex.quote(sys.executable)}
        {command} export {ROOT}/tests/samples/export/model.onnx --repetitions 1 -o exported""")
    assert (stranger.project / "exported/model.weights").is_file()
