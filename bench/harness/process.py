"""Child processes whose time and peak RSS are measured."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HARNESS = Path(__file__).resolve().parent
ROOT = HARNESS.parents[1]


class MeasurementError(Exception):
    """A figure could not be taken, or would not mean what it claims."""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_rss: int


class Child:
    """A running command that can be asked questions, a line at a time."""

    def __init__(self, command: Sequence[object]) -> None:
        self._words = [str(word) for word in command]
        self._files = tempfile.TemporaryDirectory()
        self._usage = Path(self._files.name, "usage")
        self._errors = Path(self._files.name, "errors")
        self._usage.touch()
        with self._errors.open("w") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", HARNESS / "launch.py", self._usage, *self._words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                cwd=ROOT,
            )

    def ask(self, question: str) -> str:
        assert self._process.stdin
        assert self._process.stdout
        try:
            os.write(self._process.stdin.fileno(), f"{question}\n".encode())
            answer: str = self._process.stdout.readline()
        except BrokenPipeError:
            answer = ""
        if not answer:
            self.finish()
            raise MeasurementError(f"`{' '.join(self._words)}` ended without an answer")
        return answer

    def finish(self) -> Finished:
        """Closes the command's input and waits for it to end."""
        output, _ = self._process.communicate()
        with self._files:
            if self._process.returncode:
                raise MeasurementError(
                    f"`{' '.join(self._words)}` ended with status {self._process.returncode}: "
                    + " ".join(self._errors.read_text().splitlines()[-3:])
                )
            seconds, peak_rss = self._usage.read_text().split()
        return Finished(output, float(seconds), int(peak_rss))


def run(command: Sequence[object]) -> Finished:
    return Child(command).finish()


def warm(source: Path) -> None:
    """Gives every timed build the same start: nothing to write back, and the source in RAM."""
    os.sync()
    buffer = bytearray(1 << 22)
    for path in sorted(source.iterdir()) if source.is_dir() else [source]:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
