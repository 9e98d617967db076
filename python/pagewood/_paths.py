"""The files that a caller's paths and patterns name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from typing import Any

from ._errors import FileError
from ._options import as_list, is_path


def natural_order(path: str) -> list[str | int]:
    """Sorts part-9 before part-10, as the library does for a folder of shards."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path))]


def _expand(patterns: Sequence[Any]) -> list[str]:
    """Does a shell's work for the paths that have wildcards and do not exist as they are."""
    paths: list[str] = []
    for pattern in map(os.fsdecode, patterns):
        if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
            paths.append(pattern)
        elif found := glob.glob(pattern, recursive=True):  # noqa: PTH207
            paths += sorted(found, key=natural_order)
        else:
            raise FileError(f"no file matches {pattern}")
    return paths


def paths_of(source: Any) -> list[str] | None:
    """The paths that `source` names, or None if it is data."""
    several = isinstance(source, list | tuple) and source and all(map(is_path, source))
    return _expand(as_list(source)) if several or is_path(source) else None
