"""Trains on a folder of Parquet files within a budget, and tells where the peak RSS goes.

PYTHONPATH=build/python python bench/parquet_memory.py FOLDER [--gigabytes 3] [--memory 512M]
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import pagewood

FEATURES = 50
FILE_ROWS = 1 << 20  # pyarrow's default for a row group
MIB = 1 << 20


def write_files(folder: Path, total: float) -> None:
    """Normal floats, which do not compress, a category and a label; all by pyarrow's defaults."""
    import pyarrow
    import pyarrow.parquet

    random = np.random.default_rng(0)
    rows = round(total / (4 * FEATURES))
    for number, first in enumerate(range(0, rows, FILE_ROWS)):
        x = random.standard_normal((FEATURES, min(FILE_ROWS, rows - first)), np.float32)
        towns = random.integers(0, 200, x.shape[1])
        columns = {f"x{feature}": values for feature, values in enumerate(x)}
        columns["town"] = pyarrow.array([f"town {town}" for town in range(200)]).take(towns)
        columns["y"] = x[:5].sum(axis=0) + x[5] * x[6] + np.sin(towns) > 0
        pyarrow.parquet.write_table(pyarrow.table(columns), folder / f"part-{number}.parquet")


def peak_rss() -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def measure(folder: Path, cache: Path, memory: str, rounds: int) -> None:
    interpreter = peak_rss()
    import pyarrow.parquet

    imported = peak_rss()
    start = time.monotonic()
    data = pagewood.ingest(folder, cache, label="y", memory=memory)
    ingested, after_ingest = time.monotonic(), peak_rss()
    pagewood.train({"objective": "binary:logistic", "max_depth": 6}, data, rounds=rounds)
    stats = data.stats()

    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"{size / 1e9:.2f} GB of Parquet, {data.rows:,} x {data.features}", end="; ")
    print(f"ingest {ingested - start:.0f} s, {rounds} rounds {time.monotonic() - ingested:.0f} s")
    for name, count in {
        "budget": stats["budget_bytes"],
        "the engine's peak, with pyarrow's buffers": stats["peak_bytes"],
        "pyarrow's buffers at their peak": pyarrow.default_memory_pool().max_memory(),
        "the interpreter, NumPy and the package": interpreter,
        f"importing pyarrow {pyarrow.__version__}": imported - interpreter,
        "peak RSS, after the ingest": after_ingest,
        "peak RSS, after training": peak_rss(),
    }.items():
        print(f"{count / MIB:6.0f} MiB  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="on a disk with room for 3 times the data")
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--memory", default="512M")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.folder) as work:
        parts = Path(work, "parts")
        parts.mkdir()
        # In another process, so that the writing is no part of this one's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as writer:
            writer.submit(write_files, parts, options.gigabytes * 1e9).result()
        measure(parts, Path(work, "cache"), options.memory, options.rounds)


if __name__ == "__main__":
    main()
