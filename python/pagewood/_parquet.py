"""Finding input files, and streaming those that are Parquet through pyarrow."""

from __future__ import annotations

import glob
import importlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import _native
from ._errors import ArgumentError, FileError, InputError

_MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 19
_READ_BYTES = 1 << 16  # buffered for each column; without this pyarrow reads whole row groups
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def need_pyarrow(module: str, purpose: str) -> Any:
    """Imports a module of pyarrow, which is optional."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs pyarrow: pip install pyarrow") from error


def _natural(path: str) -> list[str | int]:
    """Sorts part-9 before part-10, as the library does for a folder of shards."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path))]


def expand(patterns: Sequence[Any]) -> list[str]:
    """Does a shell's work for the paths that have wildcards and do not exist as they are."""
    paths: list[str] = []
    for pattern in map(os.fsdecode, patterns):
        if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
            paths.append(pattern)
        elif found := glob.glob(pattern, recursive=True):  # noqa: PTH207
            paths += sorted(found, key=_natural)
        else:
            raise FileError(f"no file matches {pattern}")
    return paths


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir(), key=lambda entry: _natural(entry.name)):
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


def are_parquet(paths: Sequence[str]) -> bool:
    """Whether the paths are Parquet files or folders of them. They must all be, or none."""
    kinds = {_is_parquet(path): path for path in paths}
    if len(kinds) > 1:
        raise ArgumentError(f"{kinds[True]} is Parquet, and {kinds[False]} is not")
    return True in kinds


def list_files(paths: Sequence[str]) -> list[tuple[Path, dict[str, Any]]]:
    """Each file, with the columns that the names of its folders give, as in year=2013."""
    files: list[tuple[Path, dict[str, Any]]] = []
    for path in map(Path, paths):
        found = list(_files_under(path))
        if not any("=" in str(file.parent.relative_to(path)) for file in found if file != path):
            files += [(file, {}) for file in found]
            continue
        datasets = need_pyarrow("pyarrow.dataset", "reading Parquet")
        whole = datasets.dataset(
            list(map(str, found)), partitioning="hive", partition_base_dir=str(path)
        )
        for part in whole.get_fragments():
            keys = datasets.get_partition_keys(part.partition_expression)
            files.append((Path(part.path), dict(sorted(keys.items(), key=_order_in(whole)))))
    return files


def _order_in(whole: Any) -> Callable[[tuple[str, Any]], int]:
    return lambda item: int(whole.schema.get_field_index(item[0]))


class _Share:
    """Takes what pyarrow holds out of the budget, up to half of that."""

    def __init__(self, engine: _native.Engine, budget: int) -> None:
        self._engine = engine
        self._most = budget // 2
        self._pool = need_pyarrow("pyarrow", "reading Parquet").default_memory_pool()
        self._before = self._pool.bytes_allocated()
        self._bytes = 0
        self._reserved: list[_native.Memory] = []

    def follow(self, path: Path) -> None:
        held = self._pool.bytes_allocated() - self._before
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


def read(
    engine: _native.Engine,
    paths: Sequence[str],
    choose: Callable[[list[str]], list[str]],
) -> Iterator[tuple[Path, int, Any]]:
    """Gives small record batches, each with its file and first row.

    `choose` picks among a file's columns.
    """
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    parquet = need_pyarrow("pyarrow.parquet", "reading Parquet")
    budget = json.loads(_native.engine_stats(engine))["budget_bytes"]
    share = _Share(engine, budget)
    path = Path(paths[0])
    try:
        for path, keys in list_files(paths):
            with parquet.ParquetFile(path, buffer_size=_READ_BYTES, pre_buffer=False) as file:
                stored = [n for n in file.schema_arrow.names if not _PANDAS_INDEX.fullmatch(n)]
                names = choose(stored + [key for key in keys if key not in stored])
                row = 0
                for batch in file.iter_batches(
                    max(1, min(_BATCH_CELLS, budget >> 8) // max(1, len(names))),
                    columns=[name for name in names if name in stored],
                    use_threads=False,
                ):
                    for key in (name for name in names if name not in stored):
                        batch = batch.append_column(key, arrow.repeat(keys[key], batch.num_rows))
                    share.follow(path)
                    yield path, row, batch
                    row += batch.num_rows
    except arrow.ArrowException as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"cannot read {path}: {error}") from error
    finally:
        share.end()
