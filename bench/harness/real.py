"""The real workloads. Pagewood reads their own text; peers get the same rows as arrays."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .settings import Settings
from .workload import LOGISTIC, SOFTPROB, SQUARED_ERROR, Array, Workload, kept

FOLDS = 5
MISSING = "NA"
FASHION = Path("/usr/share/datasets/fashion-mnist")
TOP, SHIRT = 0, 6
SIDE = 28
PIXEL_FEATURES = 27
SHARD_IMAGES = 1000


@dataclass(frozen=True)
class Table:
    file: str
    objective: str
    label: int = 0
    delimiter: str | None = ","  # None for LIBSVM
    header: bool = False
    categorical: tuple[int, ...] = ()
    ignore: tuple[int, ...] = ()
    classes: int = 0

    def input_options(self) -> list[str]:
        if self.delimiter is None:
            return ["--format", "libsvm"]
        options = ["--label", str(self.label), "--header" if self.header else "--no-header"]
        for flag, columns in ("--categorical", self.categorical), ("--ignore", self.ignore):
            if columns:
                options += [flag, ",".join(map(str, columns))]
        return options


TABLES = {
    "higgs": Table("higgs_7k.tsv.gz", LOGISTIC, delimiter="\t"),
    "agaricus": Table("agaricus.txt.train.gz", LOGISTIC, delimiter=None),
    "diamonds": Table("diamonds.csv.gz", SQUARED_ERROR, 6, header=True, categorical=(1, 2, 3)),
    # The label is arr_delay, which arr_time and air_time would give away.
    "flights": Table(
        "nycflights13_flights.csv.gz",
        SQUARED_ERROR,
        8,
        header=True,
        categorical=(9, 11, 12, 13, 18),
        ignore=(6, 14),
    ),
    "letter": Table("letter-recognition.data.gz", SOFTPROB, classes=26),
}


def _cells(table: Table, lines: list[str]) -> list[list[str]]:
    if table.delimiter:
        return list(csv.reader(lines, delimiter=table.delimiter))
    records = [line.split() for line in lines]
    entries = [dict(entry.split(":") for entry in record[1:]) for record in records]
    width = 1 + max(int(index) for row in entries for index in row)
    return [
        [record[0], *(row.get(str(index), MISSING) for index in range(width))]
        for record, row in zip(records, entries, strict=True)
    ]


def _numbers(cells: Sequence[str]) -> Array:
    return np.array([np.nan if cell == MISSING else float(cell) for cell in cells], np.float32)


def _codes(cells: Sequence[str], training: Array) -> Array:
    """Codes follow the sorted names of the training rows. Other names are missing."""
    names = sorted(set(np.array(cells, object)[training]) - {MISSING})
    code_of = {name: code for code, name in enumerate(names)}
    return np.array([code_of.get(cell, np.nan) for cell in cells], np.float32)


def _feature_columns(table: Table, width: int) -> list[int]:
    return [column for column in range(width) if column not in (table.label, *table.ignore)]


def _write_folds(table: Table, source: Path, folder: Path) -> None:
    lines = gzip.decompress(source.read_bytes()).decode().splitlines()
    header = [lines.pop(0)] if table.header else []
    cells = _cells(table, lines)
    labelled = [index for index, row in enumerate(cells) if row[table.label] != MISSING]
    kept_lines = np.array(lines, object)[labelled]
    columns = list(zip(*(cells[index] for index in labelled), strict=True))
    order = [*_feature_columns(table, len(columns)), table.label]
    named = {*table.categorical, *([table.label] if table.classes else [])}
    numbers = {column: _numbers(columns[column]) for column in order if column not in named}

    fold_of = np.random.default_rng(0).permutation(len(labelled)) % FOLDS
    for fold in range(FOLDS):
        training = fold_of != fold
        encoded = numbers | {column: _codes(columns[column], training) for column in named}
        matrix = np.column_stack([encoded[column] for column in order])
        place = folder / str(fold)
        (place / "shards").mkdir(parents=True)
        np.save(place / "shards" / "rows.npy", matrix[training])
        np.save(place / "held-out.npy", matrix[~training])
        for name, rows in ("rows.txt", training), ("held-out.txt", ~training):
            (place / name).write_text("\n".join([*header, *kept_lines[rows], ""]))


def table_fold(settings: Settings, name: str, fold: int) -> Workload:
    """The labelled rows of a table, with one random fifth held out."""
    table = TABLES[name]
    fill = partial(_write_folds, table, settings.data / table.file)
    folder = kept(settings.work / name, fill) / str(fold)
    features = _feature_columns(table, max(table.categorical, default=0) + 1)
    return Workload(
        folder / "rows.txt",
        folder / "held-out.txt",
        table.input_options(),
        folder / "shards",
        folder / "held-out.npy",
        table.objective,
        table.classes,
        tuple(features.index(column) for column in table.categorical),
    )


def _fashion_images(part: str) -> tuple[Array, Array]:
    """The images of "train" or "t10k", and their classes."""

    def read_idx(name: str, header_bytes: int) -> Array:
        stored = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(stored, np.uint8, offset=header_bytes)

    return read_idx("images-idx3", 16).reshape(-1, SIDE, SIDE), read_idx("labels-idx1", 8)


def fashion(settings: Settings) -> Workload:
    """Shirts and tops against the other clothes of Fashion-MNIST."""

    def fill(folder: Path) -> None:
        (folder / "shards").mkdir()
        for part, name in ("train", "shards/rows.npy"), ("t10k", "held-out.npy"):
            images, classes = _fashion_images(part)
            columns = images.reshape(len(images), -1), np.isin(classes, [TOP, SHIRT])
            np.save(folder / name, np.column_stack(columns).astype(np.float32))

    folder = kept(settings.work / "fashion", fill)
    shards, held_out = folder / "shards", folder / "held-out.npy"
    return Workload(shards, held_out, ["--label", str(SIDE * SIDE)], shards, held_out)


def _pixel_rows(images: Array, classes: Array) -> Array:
    """For each pixel: its 24 neighbours (0 beyond the edge), its position, the class, its value."""
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2)])
    shifts = [(down, right) for down in range(5) for right in range(5) if (down, right) != (2, 2)]
    columns = [padded[:, down : down + SIDE, right : right + SIDE] for down, right in shifts]
    columns += [*np.indices((SIDE, SIDE), np.uint8), classes[:, None, None], images]
    return np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, PIXEL_FEATURES + 1)


def pixels(settings: Settings, rows: int) -> Workload:
    """The pixels of Fashion-MNIST's first training images. Test images are held out."""
    count = -(-rows // SIDE**2)

    def fill(folder: Path) -> None:
        (folder / "shards").mkdir()
        images, classes = (each[:count] for each in _fashion_images("train"))
        for first in range(0, len(images), SHARD_IMAGES):
            part = slice(first, first + SHARD_IMAGES)
            np.save(folder / "shards" / f"{first:05}", _pixel_rows(images[part], classes[part]))
        held_out = (each[:count] for each in _fashion_images("t10k"))
        np.save(folder / "held-out", _pixel_rows(*held_out))

    folder = kept(settings.work / f"pixels-of-{count}", fill)
    shards, held_out = folder / "shards", folder / "held-out.npy"
    options = ["--label", str(PIXEL_FEATURES)]
    return Workload(shards, held_out, options, shards, held_out, SQUARED_ERROR)
