"""Leaves a trainer a set amount of RAM, by holding the rest in a child process.

An address-space limit would not do, since it does not bound the kernel's page cache.
"""

import mmap
import sys
from pathlib import Path
from typing import Self

from .process import Child, MeasurementError

STEP_MAX = 256 << 20
STEP_MIN = 1 << 20


def meminfo(field: str) -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


class Balloon:
    """Only grows. Leaving the block raises if the kernel killed it, which voids the timings."""

    def __enter__(self) -> Self:
        self._child: Child | None = Child([sys.executable, "-m", __name__])
        return self

    def leave(self, available: int) -> None:
        """Grows until MemAvailable is at most this. Raises if the balloon has been killed."""
        child, self._child = self._child, None
        assert child
        child.ask(str(available))
        self._child = child

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.finish()


def hold() -> None:
    if meminfo("SwapTotal"):
        raise MeasurementError("swap is on, so held memory would not stay held")
    Path("/proc/self/oom_score_adj").write_text("1000")
    held = []
    for line in sys.stdin:
        while (excess := meminfo("MemAvailable") - int(line)) >= STEP_MIN:
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
            held.append(mmap.mmap(-1, min(excess, STEP_MAX), flags=flags))
        print("holding", flush=True)


if __name__ == "__main__":
    hold()
