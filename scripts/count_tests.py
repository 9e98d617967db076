"""Adds up the test cases in Meson's and pytest's reports, and fails unless all went well.

Usage: count_tests.py FAILED_STEPS REPORT...
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

SUMMARY = re.compile(r"^(\d+) passed, (\d+) failed, (\d+) skipped$", re.MULTILINE)


def count_meson(report: Path) -> Counter[str]:
    """Meson reports programs; the cases are in the summary that each prints."""
    counts: Counter[str] = Counter()
    for line in report.read_text().splitlines():
        program = json.loads(line)
        summary = SUMMARY.search(program.get("stdout", ""))
        passed, failed, skipped = map(int, summary.groups()) if summary else (0, 0, 0)
        result = program["result"]
        counts["passed"] += max(passed, result == "OK")
        counts["failed"] += max(failed, result not in ("OK", "SKIP"))
        counts["skipped"] += max(skipped, result == "SKIP")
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
