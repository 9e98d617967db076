"""The generated workloads. Each shard has its own seed, so threads do not change the data."""

import io
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from .settings import Settings
from .workload import Array, Workload, kept

SHARD_ROWS = 500_000
HELD_OUT_ROWS = 200_000
ENTRIES_A_ROW = 50
SIGNAL_COLUMNS = 100
CLICK_COLUMNS = 40
CLICK_RULES = 300
CLICK_HELD_OUT_ROWS = 1_000_000  # few rows are positive
BLOCK_ROWS = 20_000  # whose columns stay in the processor's cache for all rules
WRITERS_MAX = 4  # each has a whole shard in memory

Random = np.random.Generator
Change = Callable[[Array, Random], None]


def punch_holes(features: Array, random: Random) -> None:
    share = np.full(features.shape[1], 0.05, np.float32)
    share[-1] = 0.9
    features[random.random(features.shape, np.float32) < share] = np.nan


def keep_16_values(features: Array, _: Random) -> None:
    np.clip(np.floor(features * 4), -8, 7, out=features)


def _write_shards(
    settings: Settings,
    folder: Path,
    rows: int,
    write: Callable[[Path, int, Random], None],
    shards: int = 0,
    held_out_rows: int = HELD_OUT_ROWS,
) -> None:
    """`write` takes a path without its suffix. Without a number of shards, each has SHARD_ROWS."""
    step = -(-rows // shards) if shards else SHARD_ROWS
    (folder / "shards").mkdir()
    jobs = [(folder / "held-out", min(rows, held_out_rows))]
    for index, first in enumerate(range(0, rows, step)):
        jobs.append((folder / "shards" / f"{index:05}", min(step, rows - first)))
    with ThreadPoolExecutor(min(settings.threads, WRITERS_MAX)) as pool:
        writes = [
            pool.submit(write, path, count, np.random.default_rng(seed))
            for seed, (path, count) in enumerate(jobs)
        ]
    for each in writes:
        each.result()


def dense(
    settings: Settings, rows: int, columns: int = 100, change: Change | None = None, shards: int = 0
) -> Workload:
    """Normal features, which `change` alters after the labels are drawn."""

    def write(path: Path, count: int, random: Random) -> None:
        shard = random.standard_normal((count, columns + 1), np.float32)
        x, noise = shard[:, :-1], shard[:, -1]
        slopes = 1 / (1 + np.arange(columns, dtype=np.float32) / 4)
        signal = np.einsum("ij,j", x, slopes) + x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2])
        shard[:, -1] = signal + noise > 0
        if change:
            change(x, random)
        np.save(path, shard)

    name = f"dense-{rows}x{columns}" + (f"-{change.__name__}" if change else "")
    name += f"-in-{shards}" if shards else ""
    folder = kept(
        settings.work / name, lambda new: _write_shards(settings, new, rows, write, shards)
    )
    source, held_out = folder / "shards", folder / "held-out.npy"
    return Workload(source, held_out, ["--label", str(columns)], source, held_out)


def _click_scores(count: int, random: Random) -> tuple[Array, Array]:
    """Features by column, and the sum of the rules, which are the same in every call."""
    z = random.standard_normal((CLICK_COLUMNS + 1, count), np.float32)
    x = z[1:] + z[:-1] / 2
    scores = np.zeros(count, np.float32)
    fixed = np.random.default_rng([CLICK_RULES, 1])
    # sigmoid(4 (x - t)) is 1 / (1 + exp(-4 x) exp(4 t)), so a cell needs one exponential.
    decays = np.exp(-4 * x)
    with np.errstate(over="ignore"):
        for rule in range(CLICK_RULES):
            weight = fixed.normal() / (1 + rule / 12)
            columns = fixed.choice(CLICK_COLUMNS, fixed.integers(1, 4), replace=False)
            terms = (1 + decays[c] * math.exp(4 * fixed.normal(0, 0.8)) for c in columns)
            scores += weight / reduce(np.multiply, terms)
    return x, scores


def clicks(settings: Settings, rows: int, mean: float, deviation: float) -> Workload:
    """Correlated features, and a label whose log odds have this mean and deviation."""

    def fill(folder: Path) -> None:
        _, typical = _click_scores(SHARD_ROWS, np.random.default_rng([CLICK_RULES, 2]))
        scale = deviation / typical.std()
        offset = mean - scale * typical.mean()

        def write(path: Path, count: int, random: Random) -> None:
            shard = np.empty((count, CLICK_COLUMNS + 1), np.float32)
            for block in np.array_split(shard, -(-count // BLOCK_ROWS)):
                x, scores = _click_scores(len(block), random)
                block[:, :-1] = x.T
                block[:, -1] = random.logistic(size=len(block)) < offset + scale * scores
            np.save(path, shard)

        _write_shards(settings, folder, rows, write, held_out_rows=CLICK_HELD_OUT_ROWS)

    folder = kept(settings.work / f"clicks-{rows}-mean{mean}-deviation{deviation}", fill)
    source, held_out = folder / "shards", folder / "held-out.npy"
    return Workload(source, held_out, ["--label", str(CLICK_COLUMNS)], source, held_out)


def sparse(settings: Settings, rows: int, columns: int = 100_000) -> Workload:
    """Skewed columns, as CSR for the peers and as LIBSVM text for Pagewood."""

    def write(path: Path, count: int, random: Random) -> None:
        drawn = np.sort((columns * random.random((count, ENTRIES_A_ROW)) ** 3).astype(np.int32))
        drawn[0, -1] = columns - 1  # LIBSVM states no width
        distinct = np.diff(drawn, prepend=-1) != 0
        values = random.standard_normal(drawn.shape, np.float32)
        signal = np.sum(values, axis=1, where=distinct & (drawn < SIGNAL_COLUMNS))
        labels = (signal + random.standard_normal(count) > 0).astype(np.float32)
        offsets = np.append(0, np.cumsum(distinct.sum(axis=1))).astype(np.int32)
        indices, values = drawn[distinct], values[distinct]
        shape = np.array([count, columns])
        np.savez(path, values=values, indices=indices, offsets=offsets, labels=labels, shape=shape)
        text = path.parent.with_name("text") / path.name if path.parent.name == "shards" else path
        text.parent.mkdir(exist_ok=True)
        _write_libsvm(text.with_suffix(".libsvm"), labels, offsets, indices, values)

    folder = kept(
        settings.work / f"sparse-{rows}x{columns}",
        lambda new: _write_shards(settings, new, rows, write),
    )
    return Workload(
        folder / "text",
        folder / "held-out.libsvm",
        ["--format", "libsvm"],
        folder / "shards",
        folder / "held-out.npz",
    )


def _write_libsvm(path: Path, labels: Array, offsets: Array, indices: Array, values: Array) -> None:
    """Arrow formats floats in their shortest exact form, and far faster than Python does."""
    import pyarrow as pa
    from pyarrow import compute

    def text(numbers: Array) -> pa.Array:
        return pa.array(numbers).cast(pa.string())

    entries = compute.binary_join_element_wise(text(indices), text(values), ":")
    rows = compute.binary_join(pa.ListArray.from_arrays(offsets, entries), " ")
    lines = compute.binary_join_element_wise(text(labels), rows, " ")
    with path.open("w") as file:
        file.writelines(f"{line.as_py()}\n" for line in lines)


def as_csv(settings: Settings, workload: Workload) -> Workload:
    """A dense workload's training rows as one CSV file without a header."""
    import pyarrow as pa
    from pyarrow import csv

    def format_rows(rows: Array) -> bytes:
        table = pa.table({str(index): column for index, column in enumerate(rows.T.copy())})
        text = io.BytesIO()
        csv.write_csv(table, text, csv.WriteOptions(include_header=False))
        return text.getvalue()

    def fill(folder: Path) -> None:
        with (folder / "rows.csv").open("wb") as file, ThreadPoolExecutor(settings.threads) as pool:
            for shard in sorted(workload.shards.iterdir()):
                file.writelines(pool.map(format_rows, np.array_split(np.load(shard), 64)))

    folder = kept(workload.shards.with_name("csv"), fill)
    return replace(workload, source=folder / "rows.csv")
