"""Taking a long Parquet footer apart.

pyarrow parses a footer whole, at about 1 KiB for each column of each row group. So it is given
several instead, each the file's own with only a few of the row groups. A footer is one struct in
Thrift's compact protocol, of which no more is understood here than where each value ends.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import BinaryIO

MAGIC = b"PAR1"

_TRAILER_BYTES = 8  # the footer's length, and the magic
_WINDOW_BYTES = 1 << 16
_ROW_GROUPS = 4  # the number of that field in FileMetaData
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET = range(1, 11)
_STRUCT = 12


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns the number, and where it ends."""
    value = shift = 0
    while data[at] > 0x7F:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def _list_header(data: bytes, at: int) -> tuple[int, int]:
    """Returns the number of items, and where they begin."""
    return _varint(data, at + 1) if data[at] >> 4 == 0xF else (data[at] >> 4, at + 1)


def _skip(data: bytes, at: int, kind: int = _STRUCT) -> int:
    """Returns where a value ends. A boolean takes a byte, as it does in a list."""
    if kind == _STRUCT:
        while header := data[at]:
            at = at + 1 if header >> 4 else _varint(data, at + 1)[1]
            kind = header & 0xF
            if _I16 <= kind <= _I64:  # Most fields are, and a call for each would triple the time.
                while data[at] > 0x7F:
                    at += 1
                at += 1
            elif kind > _FALSE:
                at = _skip(data, at, kind)
        return at + 1
    if kind in (_LIST, _SET):
        kind = data[at] & 0xF
        count, at = _list_header(data, at)
        for _ in range(min(count, len(data))):
            at = _skip(data, at, kind)
        return at
    if kind in (_I16, _I32, _I64, _BINARY):
        value, at = _varint(data, at)
        return at + value if kind == _BINARY else at
    if kind in (_TRUE, _FALSE, _BYTE, _DOUBLE):
        return at + (8 if kind == _DOUBLE else 1)
    raise ValueError(f"a value of type {kind}")


def _find_groups(data: bytes, at: int) -> int:
    """Returns where the list of row groups begins."""
    field = 0
    while True:
        step, kind = data[at] >> 4, data[at] & 0xF
        field += step
        if not step or kind <= _FALSE:
            raise ValueError("fields out of order")
        if field == _ROW_GROUPS:
            return at + 1
        at = _skip(data, at + 1, kind)


class _Window:
    """Walks through a footer, and holds little more of it than the value that it is at."""

    def __init__(self, file: BinaryIO, begin: int) -> None:
        self._file = file
        self._data = b""
        self._begin = begin  # of the data, in the file
        self.position = begin

    def advance(self, find_end: Callable[[bytes, int], int]) -> None:
        while True:
            try:
                self.position = self._begin + find_end(self._data, self.position - self._begin)
            except IndexError:
                had = self._begin + len(self._data) - self.position
                self._begin = self._file.seek(self.position)
                self._data = self._file.read(max(2 * had, _WINDOW_BYTES))
                if len(self._data) <= had:
                    raise ValueError("a value without an end") from None
            else:
                return


def _read(file: BinaryIO, begin: int, end: int) -> bytes:
    file.seek(begin)
    return file.read(end - begin)


def _count(number: int) -> bytes:
    """The header of a list of so many structs."""
    shifts = range(0, max(number.bit_length(), 1), 7)
    digits = (number >> shift & 0x7F | 0x80 * (shift != shifts[-1]) for shift in shifts)
    return bytes([0xF0 | _STRUCT, *digits])


def _pieces(file: BinaryIO, begin: int, end: int, most: int) -> Iterator[bytes] | None:
    window = _Window(file, begin)
    window.advance(_find_groups)
    head = _read(file, begin, window.position)
    groups, header_bytes = _list_header(file.read(_TRAILER_BYTES), 0)
    if groups < 2:
        return None
    window.advance(lambda data, at: _list_header(data, at)[1])
    runs = [(0, begin + len(head) + header_bytes)]  # the first row group of each, and its place
    for group in range(1, groups + 1):
        window.advance(_skip)
        if group == groups or window.position - runs[-1][1] >= most:
            runs.append((group, window.position))
    tail = _read(file, window.position, end)

    def join(count: int, start: int, stop: int) -> bytes:
        footer = b"".join([head, _count(count), _read(file, start, stop), tail])
        return MAGIC + footer + len(footer).to_bytes(4, "little") + MAGIC

    return (join(last - first, start, stop) for (first, start), (last, stop) in pairwise(runs))


def split(file: BinaryIO, most: int) -> Iterator[bytes] | None:
    """Gives files of only a footer, with about `most` bytes of row groups in each.

    Returns None if there is nothing to split, or for a fault, which pyarrow will then name.
    """
    end = file.seek(0, os.SEEK_END) - _TRAILER_BYTES
    trailer = _read(file, max(end, 0), end + _TRAILER_BYTES)
    length = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != MAGIC or not most < length <= end:
        return None
    try:
        return _pieces(file, end - length, end, most)
    except (ValueError, IndexError, RecursionError):
        return None
