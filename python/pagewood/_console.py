"""What the extension calls to reach the user: exceptions, warnings, notes and the progress bar."""

import logging
import re
import shutil
import sys
import warnings
from pathlib import Path
from typing import NoReturn

from . import _native
from ._errors import BY_STATUS, PagewoodWarning

_logger = logging.getLogger("pagewood")
_QUOTED_OR_OPTION = re.compile(r'"[^"]*"|(?<![^\s(])--([a-z][a-z-]*)')

_shown = 0  # characters of the bar that are on the screen


def _in_python_terms(message: bytes) -> str:
    """Spells the command's options as keywords, and leaves the user's quoted text alone."""

    def keyword(found: re.Match[str]) -> str:
        if not found[1] or not _native.option(found[1]):
            return found[0]
        name = found[1].replace("-", "_")
        return "header=False" if name == "no_header" else f"`{name}`"

    return _QUOTED_OR_OPTION.sub(keyword, message.decode(errors="backslashreplace"))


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
