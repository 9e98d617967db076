"""Streaming Parquet files through pyarrow."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import _bands, _native
from ._errors import ArgumentError, Error, FileError, InputError, OutOfMemoryError
from ._options import Options
from ._partitions import Keys, Partitions, keys_of
from ._paths import natural_order
from ._schema import Schema
from ._sources import Reader, need_pyarrow

_MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 19
_READ_BYTES = 1 << 16  # buffered for each column; without this pyarrow reads whole row groups
_CHUNK_BYTES = 900  # of a parsed footer, for each column of each row group
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for log, kind in _TABLE_LOGS.items():
        if (path / log).is_dir():
            raise InputError(
                f"{path} is a {kind} table, whose files hold deleted rows too: "
                "give the Arrow stream of a reader that knows the format"
            )
    for entry in sorted(path.iterdir(), key=lambda entry: natural_order(entry.name)):
        if not entry.name.startswith((".", "_")):
            yield from _files_under(entry)


def _is_parquet(path: str) -> bool:
    """Goes by the first file. A pipe is not looked at, as that would take its bytes."""
    try:
        first = next(_files_under(Path(path)), None)
        if path == "-" or not first or not first.is_file():
            return False
        with first.open("rb") as file:
            return file.read(4) == _MAGIC and (first.suffix == ".parquet" or _ends_so(file))
    except OSError:
        return False  # the library's reader will say what is wrong


def _ends_so(file: Any) -> bool:
    file.seek(-len(_MAGIC), os.SEEK_END)
    return bool(file.read() == _MAGIC)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Gives pyarrow's exceptions Pagewood's types, and the file's name."""
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    try:
        yield
    except Error:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"{path}: {error}") from error
    except arrow.ArrowException as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"cannot read {path}: {error}") from error


class _Share:
    """Takes what pyarrow holds out of the budget, up to half of that."""

    def __init__(self, engine: _native.Engine, budget: int) -> None:
        self._engine = engine
        self._most = budget // 2
        self._pool = need_pyarrow("pyarrow", "reading Parquet").default_memory_pool()
        self._before = self._pool.bytes_allocated()
        self._bytes = 0
        self._reserved: list[_native.Memory] = []

    def follow(self, path: Path, footer_bytes: int) -> None:
        held = self._pool.bytes_allocated() - self._before + footer_bytes
        if held <= self._bytes or self._bytes == self._most:
            return
        # The pool keeps freed memory for a while, and the next batch is decoded beside this one.
        wanted = min(2 * held, self._most)
        if held > self._most:
            _native.warn(
                self._engine,
                f"pyarrow holds {held >> 20}M to read {os.fsencode(path).decode(errors='replace')}"
                ", which is over half of the budget, so the process may exceed that",
            )
        self._reserved.append(_native.reserve(self._engine, wanted - self._bytes, "Parquet pages"))
        self._bytes = wanted

    def end(self) -> None:
        self._reserved.clear()
        self._pool.release_unused()


class _Files:
    """The files of one build or append, which the library has read one at a time."""

    def __init__(
        self, engine: _native.Engine, paths: Sequence[str], schema: Schema | None, predicting: bool
    ) -> None:
        self._engine = engine
        self._schema = schema
        self._predicting = predicting
        self._budget: int = json.loads(_native.engine_stats(engine))["budget_bytes"]
        self._share = _Share(engine, self._budget)
        self._reader: Reader | None = None
        self.listed: list[tuple[Path, Keys]] = []
        for path in map(Path, paths):
            with _reading(path):
                self.listed += [(file, keys_of(file, path)) for file in _files_under(path)]
        self._keys = dict(self.listed)
        self._partitions = Partitions(self._keys.values())

    def read(self, writer: _native.Writer, name: bytes | None, options: Options) -> None:
        self._reader = self._reader or Reader(self._engine, options, self._schema, self._predicting)
        if name is None:
            self._share.end()
            self._reader.end()
            return
        path = Path(os.fsdecode(name))
        try:
            with _reading(path):
                self._push(writer, self._reader, path)
        except BaseException:
            self._share.end()
            raise

    def _columns_of(self, path: Path) -> list[str]:
        with _reading(path):
            stored = need_pyarrow("pyarrow.parquet", "reading Parquet").read_schema(path).names
        return [*stored, *self._keys[path]]

    def _batches(self, path: Path, file: Any, names: list[str]) -> Iterator[Any]:
        rows = max(1, min(_BATCH_CELLS, self._budget >> 8) // max(1, len(names)))
        groups = file.metadata.num_row_groups
        footer_bytes = _CHUNK_BYTES * groups * file.metadata.num_columns

        def decode(columns: Sequence[str], group: int | None = None) -> Iterator[Any]:
            chosen = None if group is None else [group]
            for batch in file.iter_batches(rows, chosen, columns, use_threads=False):
                self._share.follow(path, footer_bytes)
                yield batch

        # A file that needs bands takes longer, so one that is somewhat wider is still read whole.
        width = max(1, self._budget // 4 // _bands.column_bytes(file.metadata))
        if len(names) <= 1.5 * width:
            yield from decode(names)
            return
        with os.fdopen(_native.scratch_open(self._engine), "w+b") as scratch:
            yield from _bands.batches(groups, decode, list(dict.fromkeys(names)), width, scratch)

    def _push(self, writer: _native.Writer, reader: Reader, path: Path) -> None:
        arrow = need_pyarrow("pyarrow", "reading Parquet")
        parquet = need_pyarrow("pyarrow.parquet", "reading Parquet")
        keys = self._keys[path]
        # Spark's INT96 timestamps would wrap around as nanoseconds, from the year 2262 on.
        with parquet.ParquetFile(
            path, buffer_size=_READ_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            stored = file.schema_arrow.names
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            added = [key for key in keys if key not in stored]
            names = reader.choose_columns(stored + added, index)
            reader.find_ignored(map(self._columns_of, self._keys))
            cells = {
                key: self._partitions.value(key, keys[key], reader.known_categories(key))
                for key in added
                if key in names
            }
            row = 0
            for batch in self._batches(path, file, [name for name in names if name not in added]):
                for key, cell in cells.items():
                    batch = batch.append_column(key, arrow.repeat(cell, batch.num_rows))
                reader.push_part(writer, batch, str(path), row)
                row += batch.num_rows


def find(
    engine: _native.Engine, paths: Sequence[str], schema: _native.Schema | None, predicting: int
) -> tuple[_native.Texts, str, Callable[[_native.Writer, bytes | None, Options], None]] | None:
    """For the extension: the files, a name and a reader, if the paths are Parquet."""
    kinds = {_is_parquet(path): path for path in paths}
    if len(kinds) > 1 and kinds[False] != "-" and not os.access(kinds[False], os.R_OK):
        raise FileError(f"cannot read {kinds[False]}")
    if len(kinds) > 1:
        raise ArgumentError(f"{kinds[True]} is Parquet, and {kinds[False]} is not")
    if True not in kinds:
        return None
    files = _Files(engine, paths, Schema(schema) if schema else None, bool(predicting))
    # The library knows a file by its bytes, and these columns are not among them.
    keys, name = [keys for _, keys in files.listed], "Parquet"
    if any(keys):
        name += f", partitions {hashlib.sha256(ascii(keys).encode()).hexdigest()[:16]}"
    return tuple(os.fsencode(path) for path, _ in files.listed), name, files.read
