"""The commands of docs/guide.md run, and print what it shows."""

import os
import re
import subprocess

from conftest import PAGEWOOD, ROOT

MARK = "-- end of a block --"


def test_guide(real_file, tmp_path):
    guide = (ROOT / "docs/guide.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", guide, re.M | re.S)
    script = f"echo '{MARK}'\n".join(commands for commands, _ in blocks)
    (tmp_path / "flights.csv.gz").symlink_to(real_file("nycflights13_flights.csv.gz"))

    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{PAGEWOOD.parent}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert done.returncode == 0, done.stdout
    assert sum(bool(shown) for _, shown in blocks) == guide.count("```text") > 0
    for (_, shown), printed in zip(blocks, done.stdout.split(MARK), strict=True):
        for line in shown.splitlines():
            assert line in printed
