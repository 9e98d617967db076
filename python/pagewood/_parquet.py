"""Streaming Parquet files through pyarrow."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from . import _bands, _footer, _native, _paths
from ._errors import ArgumentError, Error, FileError, InputError, OutOfMemoryError
from ._options import Options, as_list
from ._partitions import Keys, Partitions, keys_of, lake_of, refuse_tables
from ._schema import Schema
from ._sources import Reader, need_pyarrow

_BATCH_CELLS = 1 << 19
_TEXT_ROWS_MIN, _TEXT_ROWS_MAX = 1 << 4, 1 << 12  # of a batch with text, at first and at most
_READ_BYTES = 1 << 16  # buffered for each column; without this pyarrow reads whole row groups
_COLUMN_BYTES = 2500  # of the objects that describe a column, outside the pool of pyarrow
_CHUNK_BYTES = 900  # of a parsed footer, for each column of each row group
_FOOTER_BYTES = 1 << 18  # that are parsed at a time, and then take ten times as much
_SUMMARIES = ("_metadata", "_common_metadata")  # footers of the other files, with no rows

_Read: TypeAlias = "Callable[[_native.Writer, bytes | None, Options], None]"


def _files_under(path: Path) -> Iterator[Path]:
    """Leaves out what has no bytes, as a writer that had no rows leaves it."""
    for file in _paths.files_under(path):
        if file.name not in _SUMMARIES and not (file.is_file() and file.stat().st_size == 0):
            yield file


def _is_parquet(path: str) -> bool | None:
    """Goes by the first file, if any. A pipe is not looked at, as that would take its bytes."""
    try:
        if path == "-":
            return False
        if not (first := next(_files_under(Path(path)), None)):
            return None
        if not first.is_file():
            return False
        with first.open("rb") as file:
            return file.read(4) == _footer.MAGIC and (first.suffix == ".parquet" or _ends_so(file))
    except OSError:
        return False  # the library's reader will say what is wrong


def _ends_so(file: Any) -> bool:
    file.seek(-len(_footer.MAGIC), os.SEEK_END)
    return bool(file.read() == _footer.MAGIC)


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
        if error.errno is None:  # as pyarrow tells of a damaged page
            raise InputError(f"{path}: {error}") from error
        raise FileError(f"cannot read {path}: {error}") from error


def _open(path: Path) -> Iterator[Any]:
    """Gives the file; or where its footer is long, one for each run of its row groups."""
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    parquet = need_pyarrow("pyarrow.parquet", "reading Parquet")
    with path.open("rb") as raw:
        for footer in _footer.split(raw, _FOOTER_BYTES) or [None]:
            with parquet.ParquetFile(
                path,
                metadata=footer and parquet.read_metadata(arrow.BufferReader(footer)),
                buffer_size=_READ_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
                # Spark's INT96 timestamps would wrap around as nanoseconds, from the year 2262 on.
                coerce_int96_timestamp_unit="us",
            ) as file:
                yield file
            del file  # so that two footers are not held at once


def _has_text(kind: Any) -> bool:
    """Whether an Arrow type's values vary in size. A dictionary's codes do not."""
    try:
        return not kind.bit_width
    except ValueError:
        return True


def _lost_durations(file: Any) -> dict[str, Any]:
    """The columns that were dictionaries of durations, which pyarrow reads as bare integers."""
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    return {
        field.name: field.type.value_type
        for field in (
            arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(stored))) if stored else ()
        )
        if arrow.types.is_dictionary(field.type) and arrow.types.is_duration(field.type.value_type)
    }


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
        if held > 1.2 * self._most:  # The process may exceed the budget a little.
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
        self,
        engine: _native.Engine,
        paths: Sequence[str],
        is_pattern: bool,
        schema: Schema | None,
        predicting: bool,
        extends: bool,
    ) -> None:
        self._engine = engine
        self._schema = schema
        self._purpose = predicting, extends
        self._budget: int = json.loads(_native.engine_stats(engine))["budget_bytes"]
        self._share = _Share(engine, self._budget)
        self._reader: Reader | None = None
        self.listed: list[Path] = []
        self._wanted = (
            {*(schema.names or ()), *schema._role_columns, schema.label} if schema else set()
        )  # of partitions
        for path in map(Path, paths):
            with _reading(path):
                files = list(_files_under(path))
            self.listed += files
            self._wanted.update(*(keys_of(file, path) for file in files))
        refuse_tables(self.listed)
        self._most_rows = 0  # of a file so far
        lake = lake_of(map(Path, paths))
        above = keys_of(lake / "file", Path("/"))
        above = {key: text for key, text in above.items() if key in self._wanted}
        self.keys: dict[Path, Keys] = {file: above | keys_of(file, lake) for file in self.listed}
        self._partitions = Partitions(self.keys.values())
        # A file by itself, as seed=1/train.parquet, is seldom part of a lake. And features that
        # have no names are counted, so none must be added to them unasked.
        if (is_pattern or self.listed != [Path(paths[0])]) and (not schema or schema.names):
            self._wanted.update(*self.keys.values())

    def read(self, writer: _native.Writer, name: bytes | None, options: Options) -> None:
        if not self._reader:
            self._wanted.update(*map(as_list, options.values()))
            self._reader = Reader(self._engine, options, self._schema, *self._purpose)
        if name is None:
            self._share.end()
            return
        path = Path(os.fsdecode(name))
        try:
            with _reading(path):
                self._push(writer, self._reader, path)
        except BaseException:
            self._share.end()
            raise

    def _keys_of(self, path: Path) -> list[str]:
        return [key for key in self.keys[path] if key in self._wanted]

    def _columns_of(self, path: Path) -> list[str]:
        with _reading(path):
            stored: list[str] = next((file.schema_arrow.names for file in _open(path)), [])
        return [*stored, *self._keys_of(path)]

    def _batches(self, path: Path, file: Any, names: list[str]) -> Iterator[Any]:
        cells = min(_BATCH_CELLS, self._budget >> 8)
        rows = max(1, cells // max(1, len(names)))
        groups = file.metadata.num_row_groups
        footer_bytes = (_COLUMN_BYTES + _CHUNK_BYTES * groups) * file.metadata.num_columns
        texts = {field.name for field in file.schema_arrow if _has_text(field.type)} & {*names}

        def decode(columns: Sequence[str], group: int | None = None) -> Iterator[Any]:
            """No footer tells how long text is once decoded, so each batch sizes the next."""
            own = texts.intersection(columns)
            size = min(rows, _TEXT_ROWS_MIN) if own else rows
            chosen = None if group is None else [group]
            for batch in file.iter_batches(size, chosen, columns, use_threads=False):
                self._share.follow(path, footer_bytes)
                if own:
                    places = (at for at, name in enumerate(batch.schema.names) if name in own)
                    length = sum(batch.column(at).get_total_buffer_size() for at in places)
                    fitting = 8 * cells * len(own) * len(batch) // max(1, length * len(texts))
                    size = max(1, min(fitting, 16 * size, rows, _TEXT_ROWS_MAX))
                    file.reader.set_batch_size(size)
                yield batch

        # A file that needs bands takes longer, so one that is somewhat wider is still read whole.
        width = max(1, self._budget // 4 // _bands.column_bytes(file.metadata))
        if len(names) <= 1.5 * width:
            yield from decode(names)
            return
        with os.fdopen(_native.scratch_open(self._engine), "w+b") as scratch:
            yield from _bands.batches(groups, decode, list(dict.fromkeys(names)), width, scratch)

    def _rows(self, reader: Reader, path: Path, file: Any) -> Iterator[Any]:
        """The record batches of the wanted columns, those of the partitions included."""
        arrow = need_pyarrow("pyarrow", "reading Parquet")
        stored = file.schema_arrow.names
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        added = [key for key in self._keys_of(path) if key not in stored]
        names = reader.choose_columns(stored + added, index)
        reader.find_ignored(map(self._columns_of, self.keys))
        cells = {
            key: self._partitions.value(key, self.keys[path][key], reader.known_categories(key))
            for key in added
            if key in names
        }
        durations = {name: kind for name, kind in _lost_durations(file).items() if name in names}
        for batch in self._batches(path, file, [name for name in names if name not in added]):
            for name, kind in durations.items():
                at = batch.schema.names.index(name)
                batch = batch.set_column(at, name, batch.column(at).cast(kind))
            for key, cell in cells.items():
                batch = batch.append_column(key, arrow.repeat(cell, batch.num_rows))
            yield batch
            del batch  # Each of its columns takes 1 KiB, however few the rows.

    def _push(self, writer: _native.Writer, reader: Reader, path: Path) -> None:
        row = 0
        for file in _open(path):
            self._most_rows = max(self._most_rows, row + file.metadata.num_rows)
            _native.expect_rows(writer, self._most_rows * len(self.listed))
            # A file of no rows may have any columns, or none.
            for batch in self._rows(reader, path, file) if file.metadata.num_rows else ():
                reader.push_part(writer, batch, str(path), row)
                row += batch.num_rows
                del batch
            del file


def find(
    engine: _native.Engine,
    given: Sequence[str],
    schema: _native.Schema | None,
    predicting: int,
    extends: int,
) -> tuple[_native.Texts, _native.Texts, str | None, _Read | None]:
    """For the extension: the inputs and their origins; and for Parquet, a name and a reader."""
    paths = _paths.expand(given)
    # To fnmatch, a slash that follows "**" would have to be there.
    origins = tuple(os.fsencode(path.replace("**/", "**")) for path in given)
    kinds = {kind: path for path in paths if (kind := _is_parquet(path)) is not None}
    if len(kinds) > 1 and kinds[False] != "-" and not os.access(kinds[False], os.R_OK):
        raise FileError(f"cannot read {kinds[False]}")
    if len(kinds) > 1:
        raise ArgumentError(f"{kinds[True]} is Parquet, and {kinds[False]} is not")
    if True not in kinds:
        return tuple(map(os.fsencode, paths)), origins, None, None
    expected = Schema(schema) if schema else None
    files = _Files(engine, paths, paths != list(given), expected, bool(predicting), bool(extends))
    # The library knows a file by its bytes, and these columns are not among them.
    keys, name = [files.keys[path] for path in files.listed], "Parquet"
    if any(keys):
        name += f", partitions {hashlib.sha256(ascii(keys).encode()).hexdigest()[:16]}"
    return tuple(map(os.fsencode, files.listed)), origins, name, files.read
