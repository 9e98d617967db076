"""The columns that the names of folders give, as in year=2013/month=1."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

Keys: TypeAlias = dict[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"

# A column has the first of these types that all of its texts fit, and is otherwise text.
_TYPES: list[tuple[str, Callable[[str], Any]]] = [
    (r"[-+]?\d{1,18}", int),
    (r"[-+]?(\d{1,18}(\.\d*)?|\.\d+)(e[-+]?\d+)?", float),
    (r"true|false", lambda text: text.lower() == "true"),
    (r"\d{4}-\d\d-\d\d([ T].*)?", datetime.fromisoformat),
]


def keys_of(file: Path, folder: Path) -> Keys:
    """The texts of the columns that the folders below `folder` give."""
    pairs = (name.split("=", 1) for name in file.relative_to(folder).parts[:-1] if "=" in name)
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
