"""The files that a caller's paths and patterns name."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ._errors import ArgumentError, FileError
from ._options import as_list, is_cache, is_path


def paths_of(source: Any) -> list[str] | None:
    """The paths and patterns that `source` names, or None if it is data."""
    several = isinstance(source, list | tuple) and source and all(map(is_path, source))
    return list(map(os.fsdecode, as_list(source))) if several or is_path(source) else None


def _natural_order(path: str) -> list[str | int]:
    """Sorts part-9 before part-10, as the library does for a folder of shards."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path))]


def _is_hidden(name: str) -> bool:
    """As the library has it for a folder of shards. A partition such as _day=1 is data."""
    if name.startswith("_"):
        return "=" not in name
    return name.startswith((".", "~$")) or name in ("Thumbs.db", "desktop.ini")


def files_under(path: Path) -> Iterator[Path]:
    """The path itself, or the data files of a folder and its subfolders."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir(), key=lambda entry: _natural_order(entry.name)):
        if not _is_hidden(entry.name):
            yield from files_under(entry)


def _is_pattern(path: str) -> bool:
    """Whether a path has wildcards, and does not exist as it is."""
    return glob.escape(path) != path and not os.path.lexists(path)


def _matches(pattern: str) -> list[str]:
    """A wildcard passes over what a folder would, unless it spells the start of such a name."""
    parts = Path(pattern).parts
    spelled = [part for part in parts if _is_hidden(part)]
    found = {
        path
        for path in glob.glob(pattern, recursive=True)  # noqa: PTH207
        if all(
            any(Path(name).match(part) or name == part for part in spelled)
            for name in filter(_is_hidden, Path(path).parts)
        )
    }
    if "**" in parts:  # It matches folders, and then all that is in them too.
        folders = {folder for path in found for folder in Path(path).parents}
        found = {path for path in found if Path(path) not in folders}
    if not found:
        raise FileError(f"no file matches {pattern}")
    return sorted(found, key=_natural_order)


def expand(given: Sequence[str]) -> list[str]:
    """Does a shell's work for the patterns among the paths."""
    paths = [path for each in given for path in (_matches(each) if _is_pattern(each) else [each])]
    for name in filter(is_cache, paths):
        raise ArgumentError(f"{name} is a cache already: use `open`")
    return paths
