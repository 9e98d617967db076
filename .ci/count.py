"""Adds up the test cases in Meson's and pytest's reports, and fails unless all went well.

Usage: count.py FAILED_STEPS REPORT...
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CHECK_SUMMARY = re.compile(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)")


def count_meson(report: Path) -> Counter[str]:
    """Meson reports programs; the cases are in the summary that Check prints."""
    counts: Counter[str] = Counter()
    for line in report.read_text().splitlines():
        program = json.loads(line)
        summary = CHECK_SUMMARY.search(program.get("stdout", ""))
        if program["result"] == "SKIP":
            counts["skipped"] += 1
        elif summary:
            cases, failures, errors = map(int, summary.groups())
            counts["passed"] += cases - failures - errors
            counts["failed"] += max(failures + errors, int(program["result"] != "OK"))
        else:
            counts["passed" if program["result"] == "OK" else "failed"] += 1
    return counts


def count_pytest(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    return counts


def main(failed_steps: int, reports: list[Path]) -> int:
    counts: Counter[str] = Counter()
    for report in filter(Path.exists, reports):
        counts += count_pytest(report) if report.suffix == ".xml" else count_meson(report)
    # A build or a linter fails without failing a case.
    failed = max(counts["failed"], failed_steps)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {failed} failed{skipped}")
    return int(failed > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
