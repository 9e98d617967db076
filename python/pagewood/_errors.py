"""An exception for each status of the C API."""

from typing import ClassVar


class PagewoodWarning(UserWarning):
    """The result may not be what was meant."""


class Error(Exception):
    """The base of Pagewood's exceptions."""

    _status: ClassVar[int]  # the pgw_status


class ArgumentError(Error, ValueError):
    """The call itself is wrong."""

    _status = 1


class InputError(Error, ValueError):
    """The data is wrong, or past a stated limit."""

    _status = 2


class BudgetError(Error, MemoryError):
    """The budget is too small. The message names one that would do, if that can be told."""

    _status = 3


class OutOfMemoryError(Error, MemoryError):
    """The system refused memory that the budget allowed."""

    _status = 4


class FileError(Error, OSError):
    """A file could not be read or written."""

    _status = 5


class CacheError(Error):
    """The base of the reasons why a cache, or a path for one, cannot be used."""


class ForeignError(CacheError):
    """The path holds something that Pagewood did not make."""

    _status = 6


class VersionError(CacheError):
    """The cache was written by a newer Pagewood."""

    _status = 7


class DamagedError(CacheError):
    """The cache fails its checks."""

    _status = 8


class LockedError(CacheError):
    """Another writer holds the cache."""

    _status = 9


class CancelledError(Error):
    """The work was asked to stop."""

    _status = 10


class DeviceError(Error, RuntimeError):
    """There is no GPU to use, or it failed."""

    _status = 11


class ForkedError(Error, RuntimeError):
    """The handle was made by the parent of this process."""

    _status = 12


BY_STATUS = {
    kind._status: kind
    for kind in [*Error.__subclasses__(), *CacheError.__subclasses__()]
    if kind is not CacheError
}

# Tracebacks and pickles then give the public names.
for _kind in (PagewoodWarning, Error, CacheError, *BY_STATUS.values()):
    _kind.__module__ = "pagewood"
