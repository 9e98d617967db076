"""The `pagewood` command: the C program's own, with a reader for Parquet."""

from __future__ import annotations

import os
import signal
import sys

from . import _native
from ._errors import Error, InputError


def _describe(error: BaseException) -> tuple[int, bytes]:
    """For the extension: the status and the message of an exception."""
    status = error._status if isinstance(error, Error) else InputError._status
    return status, str(error).replace("\0", "").encode(errors="backslashreplace")


def main() -> int:
    """Runs the command line, and returns its exit status."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # which Python has set aside
    return _native.main(tuple(map(os.fsencode, sys.argv)))


if __name__ == "__main__":
    sys.exit(main())
