"""What the folders around a Parquet file say: columns, as in year=2013/month=1, and more."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

from ._errors import InputError

Keys: TypeAlias = dict[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"

# A column has the first of these types that all of its texts fit, and is otherwise text.
_TYPES: list[tuple[str, Callable[[str], Any]]] = [
    (r"[-+]?\d{1,18}", int),
    (r"[-+]?(\d{1,18}(\.\d*)?|\.\d+)(e[-+]?\d+)?", float),
    (r"true|false", lambda text: text.lower() == "true"),
    (r"\d{4}-\d\d-\d\d([ T].*)?", datetime.fromisoformat),
]


def _absolute(path: Path) -> Path:
    """Links stay, since it is their names that give the columns."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _table_format(folder: Path, child: Path) -> str | None:
    for log, name in (("_delta_log", "a Delta Lake"), (".hoodie", "a Hudi")):
        if os.path.isdir(folder / log):  # noqa: PTH112 - which is false where it may not look
            return name
    if child.name == "data" and any((folder / "metadata").glob("*.metadata.json*")):
        return "an Iceberg"
    return None


def refuse_tables(files: Iterable[Path]) -> None:
    """Refuses the files of a table whose log says which of them, and of their rows, count."""
    folders = {_absolute(file).parent for file in files}
    folders |= {folder.resolve() for folder in folders}
    for child in sorted({above for folder in folders for above in (folder, *folder.parents)}):
        for folder in (child, child.parent):
            if name := _table_format(folder, child):
                raise InputError(
                    f"{folder} is {name} table, whose files hold deleted rows too: "
                    "give the Arrow stream of a reader that knows the format"
                )
        if child.name == "_temporary" and any(child.glob("*/_temporary")):
            raise InputError(f"{child} has the unfinished output of a job: leave it out")


def lake_of(paths: Iterable[Path]) -> Path:
    """The folder that has all of these, and is no partition itself."""
    folders = (path if path.is_dir() else path.parent for path in map(_absolute, paths))
    lake = Path(os.path.commonpath(list(folders)))
    while "=" in lake.name:
        lake = lake.parent
    return lake


def keys_of(file: Path, folder: Path) -> Keys:
    """The texts of the columns that the folders below `folder` give."""
    names = _absolute(file).relative_to(_absolute(folder)).parts[:-1]
    pairs = (name.split("=", 1) for name in names if "=" in name)
    return {unquote(key): None if text == _NULL else unquote(text) for key, text in pairs}


def _values(texts: set[str]) -> dict[str, Any]:
    for pattern, parse in _TYPES:
        if all(re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE) for text in texts):
            with contextlib.suppress(ValueError):
                return {text: parse(text) for text in texts}
    return {text: text for text in texts}


class Partitions:
    """The types of the columns, which are settled by the keys of all files."""

    def __init__(self, all_keys: Iterable[Keys]) -> None:
        """Parses every text."""
        texts: dict[str, set[str]] = {}
        for keys in all_keys:
            for key, text in keys.items():
                texts.setdefault(key, set()).update(() if text is None else [text])
        self._values = {key: _values(found) for key, found in texts.items()}

    def value(self, key: str, text: str | None, categories: Sequence[str] | range | None) -> Any:
        """A file's value. Among `categories`, a name such as 01234 need not be a number."""
        if text is None:
            return None
        value = self._values[key][text]
        if categories is None or (type(value) is int and text not in categories):
            return value
        return text
