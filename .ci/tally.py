"""Counts what passed and failed in a run of .ci/run: tally.py FOLDER STEP...

FOLDER/STEP/status holds the step's exit status and its seconds, beside its JUnit files, if any.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count(folder: Path, status: int) -> Counter[str]:
    counts = Counter(
        outcome(case)
        for report in folder.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    if status and not counts["failed"]:  # outside any test: a build, say, or a linter
        counts["failed"] = 1
    elif not counts:
        counts["passed"] = 1
    return counts


def line(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def main(folder: str, *steps: str) -> int:
    total: Counter[str] = Counter()
    print()
    for step in steps:
        status, seconds = map(int, Path(folder, step, "status").read_text().split())
        counts = count(Path(folder, step), status)
        print(
            f"{'FAIL' if counts['failed'] else 'ok':4}  {step:20} {seconds:4} s  ({line(counts)})"
        )
        total += counts
    print(line(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
