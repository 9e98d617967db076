"""The engine, and what all handles share."""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from . import _native, _options
from ._errors import ArgumentError

_Native = TypeVar("_Native")


class Handle(Generic[_Native]):
    """Owns an object of the library, which ends when this is closed or collected."""

    _native_object: _Native | None

    @property
    def _handle(self) -> _Native:
        if self._native_object is None:
            raise ArgumentError(f"the {type(self).__name__.lower()} is closed")
        return self._native_object

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._native_object is None

    def close(self) -> None:
        """Lets the object go. Whatever was made from it stays valid, as do calls in progress."""
        self._native_object = None

    def __enter__(self) -> Self:
        """Returns the handle itself."""
        return self

    def __exit__(self, *exception: object) -> None:
        """Closes the handle."""
        self.close()


def _ranks_of(comm: object) -> _native.Ranks:
    # Importing mpi4py would start MPI, and whoever has a communicator has done that.
    mpi = sys.modules.get("mpi4py.MPI")
    if not mpi or not isinstance(comm, mpi.Intracomm):
        raise ArgumentError("`comm` takes a communicator of mpi4py, such as MPI.COMM_WORLD")
    types = mpi.UINT64_T, mpi.INT64_T, mpi.INT64_T  # sums must wrap around
    return comm, mpi.IN_PLACE, types, (mpi.SUM, mpi.MIN, mpi.MAX)


class Engine(Handle["_native.Engine"]):
    """One memory budget, one I/O scheduler and one set of counters.

    `ingest` and `open` make one from their options. Make one yourself, and pass it as `engine`,
    for datasets that are to share a budget.

    Args:
        memory: The budget, in bytes or as in "512M". Default: half of what is free.
        threads: Default: one for each processor.
        device: "cpu" (default), "cuda" or "cuda:N".
        quiet: Show no progress bar.
        comm: An mpi4py communicator, whose ranks share the rows of every dataset. All of them
            must then open, build and train together.
        **options: The command's other general options, such as `device_memory` and `scratch`.
    """

    def __init__(
        self,
        *,
        memory: int | str | None = None,
        threads: int | None = None,
        device: str | None = None,
        quiet: bool | None = None,
        comm: object = None,
        **options: Any,
    ) -> None:
        """Opens the engine."""
        options |= {"memory": memory, "threads": threads, "device": device, "quiet": quiet}
        given = {key: value for key, value in options.items() if value is not None}
        self._options = _options.take(given, _native.GENERAL)
        _options.refuse_rest(given, "of an engine")
        self._process = os.getpid()
        self._comm = comm
        ranks = None if comm is None else _ranks_of(comm)
        self._ranks: int = getattr(comm, "size", 1)
        self._native_object = _native.engine_open(_options.parse(self._options), ranks)

    def stats(self) -> dict[str, Any]:
        """Returns the counters since the engine was opened, by the names of the command's `--json`.

        Among them are `fetches` by kind of page, `hits`, `bytes_read`, `used_bytes`, `peak_bytes`
        and `budget_bytes`.
        """
        stats: dict[str, Any] = json.loads(_native.engine_stats(self._handle))
        return stats

    def flush_trace(self) -> None:
        """Writes out the file of the option `trace` now, and not when the engine ends."""
        _native.trace_flush(self._handle)

    def _share(self) -> Engine:
        """Another handle to the same engine, which stays open if the caller closes this one."""
        return self._with_handle(self._handle)

    def _with_handle(self, handle: _native.Engine | None) -> Engine:
        """The same options and ranks. Without a handle it is closed, and holds nothing."""
        other = Engine.__new__(Engine)
        vars(other).update(vars(self), _native_object=handle)
        return other

    def __reduce__(self) -> tuple[Callable[[], Engine], tuple[()]]:
        """Pickles as its options, but for a trace, which is one engine's own."""
        return functools.partial(Engine, comm=self._comm, **{**self._options, "trace": None}), ()


def choose_engine(
    engine: Engine | None, options: _options.Options, usual: Engine | None = None
) -> Engine:
    """Takes the general options out of `options`. Without any, `usual` serves."""
    given = _options.take(options, _native.GENERAL)
    if (comm := options.pop("comm", None)) is not None:
        given["comm"] = comm
    if engine is not None and not isinstance(engine, Engine):
        raise ArgumentError(f"`engine` takes an Engine, not a {type(engine).__name__}")
    if engine and given:
        raise ArgumentError(f"`{next(iter(given))}` cannot change the `engine` that is given")
    if engine or given or not usual:
        return engine or Engine(**given)
    if usual.closed or usual._process != os.getpid():
        return usual.__reduce__()[0]()
    return usual
