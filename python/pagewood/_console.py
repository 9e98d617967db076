"""What the extension calls to reach the user: exceptions, warnings, notes and the progress bar."""

import logging
import shutil
import sys
import warnings
from pathlib import Path
from typing import NoReturn

from ._errors import BY_STATUS, PagewoodWarning

_logger = logging.getLogger("pagewood")

_shown = 0  # characters of the bar that are on the screen


def _in_python_terms(message: bytes) -> str:
    """The library names options as keywords are, but for one."""
    return message.decode(errors="backslashreplace").replace("`no_header`", "header=False")


def _caller_level() -> int:
    """The `stacklevel` of the first frame outside the package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        level, frame = level + 1, frame.f_back
    return level


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell; both obey a carriage return."""
    if sys.stderr is None or sys.stderr.closed:
        return False
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


def fail(status: int, message: bytes) -> NoReturn:
    """Raises the exception for a status."""
    raise BY_STATUS[status](_in_python_terms(message))


def log(is_warning: int, message: bytes) -> None:
    """Issues a warning, or logs a note."""
    progress(False, b"")
    if is_warning:
        warnings.warn(_in_python_terms(message), PagewoodWarning, _caller_level())
    else:
        _logger.info("%s", _in_python_terms(message))


def progress(shows: int, line: bytes) -> None:
    """Draws the bar's line, or takes the bar away."""
    global _shown
    if shows and _is_watched():
        # A line that wrapped could not be erased.
        text = line.decode()[: shutil.get_terminal_size().columns - 1]
        print("\r" + text.ljust(_shown), end="", file=sys.stderr, flush=True)
        _shown = len(text)
    elif _shown:
        print("\r" + " " * _shown + "\r", end="", file=sys.stderr, flush=True)
        _shown = 0
