"""The disk's own rate."""

import json
from pathlib import Path

from . import process

BLOCK_SIZES_AND_DEPTHS = [("256k", 64), ("1m", 8), ("1m", 32), ("4m", 16)]


def read_rate(path: Path) -> float:
    """The best rate, in bytes a second, of direct io_uring reads through the file."""
    rates = []
    for block_size, depth in BLOCK_SIZES_AND_DEPTHS:
        options = (
            "--name=scan --readonly --rw=read --direct=1 --ioengine=io_uring --time_based "
            f"--runtime=1 --bs={block_size} --iodepth={depth} --output-format=json"
        )
        escaped = str(path).replace(":", "\\:")
        output = process.run(["fio", *options.split(), f"--filename={escaped}"]).output
        rates.append(float(json.loads(output)["jobs"][0]["read"]["bw_bytes"]))
    return max(rates)
