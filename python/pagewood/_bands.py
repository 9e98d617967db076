"""Reading a Parquet file that is too wide for the budget.

pyarrow holds a page and a dictionary of each column that it reads. So a wide row group is decoded
to a scratch file in bands of a few columns, from which whole rows are then put together.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

from ._errors import DamagedError
from ._sources import need_pyarrow

_COLUMN_BYTES_MIN = 1 << 16
_COLUMN_BYTES_MAX = 2 << 20  # with pyarrow's default sizes of pages and dictionaries
_HEADER = struct.Struct("<QI")  # of a batch in the scratch file: its length and its checksum


def column_bytes(metadata: Any) -> int:
    """About what pyarrow holds for each column that it reads from a file."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    largest: int = max((group.total_byte_size for group in groups), default=0)
    held: int = _COLUMN_BYTES_MIN + largest * 3 // 2 // max(metadata.num_columns, 1)
    return min(held, _COLUMN_BYTES_MAX)


def _checksum(stream: Any, group: int, at: int) -> int:
    """It covers the place too, since a lost write leaves the last row group there."""
    return zlib.crc32(stream, zlib.crc32(struct.pack("<QQ", group, at)))


def _write(scratch: BinaryIO, group: int, batches: Iterator[Any]) -> tuple[int, int]:
    """Each batch is an Arrow stream behind its header. Returns where they begin and end."""
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    begin = scratch.tell()
    for batch in batches:
        sink = arrow.BufferOutputStream()
        with arrow.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        written = sink.getvalue()
        scratch.write(_HEADER.pack(len(written), _checksum(written, group, scratch.tell())))
        scratch.write(written)
    return begin, scratch.tell()


def _read(scratch: BinaryIO, group: int, at: int, end: int) -> Iterator[Any]:
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    while at < end:
        scratch.seek(at)
        length, checksum = _HEADER.unpack(scratch.read(_HEADER.size).ljust(_HEADER.size))
        stream = scratch.read(min(length, end - at))
        if len(stream) != length or _checksum(stream, group, at) != checksum:
            raise DamagedError(f"the scratch file of Parquet columns fails its checksum at {at}")
        at += _HEADER.size + length
        yield arrow.ipc.open_stream(stream).read_next_batch()


def _side_by_side(heads: Sequence[Any], rows: int) -> Any:
    arrow = need_pyarrow("pyarrow", "reading Parquet")
    columns = [
        part for head in heads for part in (head[:rows] if len(head) > rows else head).columns
    ]
    return arrow.record_batch(
        columns, arrow.schema([part for head in heads for part in head.schema])
    )


def _join(bands: Sequence[Iterator[Any]]) -> Iterator[Any]:
    """Puts the bands side by side. pyarrow may end a batch of one early, as at a new dictionary."""
    heads: list[Any] = [()] * len(bands)
    while True:
        heads = [
            head if len(head) else next(filter(len, band), ())
            for head, band in zip(heads, bands, strict=True)
        ]
        if not (rows := min(map(len, heads))):
            return
        yield _side_by_side(heads, rows)
        heads = [head[rows:] if len(head) > rows else () for head in heads]


def batches(
    groups: int,
    decode: Callable[[Sequence[str], int], Iterator[Any]],
    names: Sequence[str],
    width: int,
    scratch: BinaryIO,
) -> Iterator[Any]:
    """Gives all rows, and has `decode` read at most `width` columns of a row group at a time."""
    for group in range(groups):
        scratch.seek(0)
        bands = (names[first : first + width] for first in range(0, len(names), width))
        spans = [_write(scratch, group, decode(band, group)) for band in bands]
        yield from _join([_read(scratch, group, *span) for span in spans])
