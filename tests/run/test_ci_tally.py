"""The closing line of .ci/run counts truly, and no failure goes uncounted."""

import subprocess
import sys

import pytest
from mock_machine import ROOT

PASS, SKIP = "<testcase/>", "<testcase><skipped/></testcase>"
FAIL, CRASH = "<testcase><failure/></testcase>", "<testcase><error/></testcase>"


@pytest.mark.parametrize(
    ("steps", "last_line", "status"),
    [
        ([(0, ""), (0, PASS * 3)], "4 passed, 0 failed", 0),
        ([(0, PASS + SKIP)], "1 passed, 0 failed, 1 skipped", 0),
        ([(1, PASS + FAIL + CRASH), (0, "")], "2 passed, 2 failed", 1),
        ([(1, "")], "0 passed, 1 failed", 1),
        ([(1, PASS)], "1 passed, 1 failed", 1),
        ([(0, FAIL)], "0 passed, 1 failed", 1),
    ],
)
def test_the_closing_line(tmp_path, steps, last_line, status):
    names = [str(i) for i in range(len(steps))]
    for name, (step_status, cases) in zip(names, steps, strict=True):
        (tmp_path / name).mkdir()
        (tmp_path / name / "status").write_text(f"{step_status} 7\n")
        if cases:
            (tmp_path / name / "junit.xml").write_text(f"<testsuite>{cases}</testsuite>")
    command = [sys.executable, ROOT / ".ci/tally.py", tmp_path, *names]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout.splitlines()[-1], result.returncode) == (last_line, status)
