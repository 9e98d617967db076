"""The `pagewood` command: the C program's own, with a reader for Parquet."""

from __future__ import annotations

import os
import signal
import sys

from . import _native, _parquet, _sources
from ._errors import Error, InputError
from ._options import Options
from ._schema import Schema


def find_source(
    engine: _native.Engine,
    paths: tuple[str, ...],
    schema: _native.Schema | None,
    predicting: int,
    options: Options,
) -> _native.Source | None:
    """For the extension: what reads these inputs, or None if the library does so itself."""
    if not _parquet.are_parquet(paths):
        return None
    reader = _sources.Reader(engine, options, Schema(schema) if schema else None, bool(predicting))
    return lambda writer: reader.parquet_steps(writer, paths)


def describe(error: BaseException) -> tuple[int, bytes]:
    """For the extension: the status and the message of an exception."""
    status = error.status if isinstance(error, Error) else InputError.status
    return status, str(error).replace("\0", "").encode(errors="backslashreplace")


def main() -> int:
    """Runs the command line, and returns its exit status."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # which Python has set aside
    return _native.main(tuple(map(os.fsencode, sys.argv)))


if __name__ == "__main__":
    sys.exit(main())
