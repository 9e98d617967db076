"""Pages, as read-only arrays. docs/page-layouts.md has their bytes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import Array, DeviceArray, host_array
from ._errors import ArgumentError
from ._schema import Schema

# In the order of pgw_kind.
Kind: TypeAlias = Literal["sparse", "ghist", "columns", "ellpack", "metadata"]
_KINDS: tuple[Kind, ...] = get_args(Kind)


def kind_number(kind: str) -> int:
    """The `pgw_kind` of a name."""
    if kind not in _KINDS:
        raise ArgumentError(f"a kind of page is one of {', '.join(_KINDS)}; not {kind!r}")
    return _KINDS.index(kind)


@dataclass(frozen=True)
class Layout:
    """What the pages of one pass share."""

    schema: Schema
    targets: int
    base_margins: int
    bin_offsets: NDArray[np.uint32] | None
    device_engine: _native.Engine | None = None  # None for pages on the host
    device_number: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class GHistColumn:
    """One feature of a GHist page.

    Attributes:
        codes: One for each row, or None. Codes of under 8 bits are packed, lowest bits first.
        bits: Of a code: 1, 2, 4, 8, 16 or 32.
        null_code: The code of rows whose bin is in `entries` or missing; None if there are none.
        entries: A row of bytes for each: a little-endian integer of the bin above the row number.
        row_bits: How many low bits of an entry are its row.
    """

    codes: Array
    bits: int
    null_code: int | None
    entries: NDArray[np.uint8]
    row_bits: int


@dataclass(frozen=True, kw_only=True, eq=False)
class MatrixColumn:
    """One feature of a column page.

    Attributes:
        bins: One for each row of the page, or for each of `rows`. Empty if no row has a value.
        rows: Rising; None in a dense column.
        missing: Bit r % 32 of word r // 32 for row r; None if the column is sparse or complete.
    """

    bins: NDArray[Any]
    rows: NDArray[np.uint32] | None
    missing: NDArray[np.uint32] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class EllpackStripe:
    """One stripe of an Ellpack page.

    Attributes:
        symbols: A row of bytes for each row, with its symbols end to end, lowest bits first.
        columns: For each slot: feature, null symbol, bit offset and bits. None in the last stripe.
        row_stride: Symbols in a row.
        symbol_bits: In the last stripe, where a symbol is `feature << bin_bits | bin`; else 0.
        bin_bits: Likewise.
        overflow_rows: The row of each symbol that did not fit its row.
        overflow_symbols: The bytes of those symbols, end to end.
    """

    symbols: Array
    columns: Array
    row_stride: int
    symbol_bits: int
    bin_bits: int
    overflow_rows: Array
    overflow_symbols: Array


class PageRows:
    """The rows of a page and their metadata. What the dataset lacks is None.

    Attributes:
        index: The page's number.
        base_row: The number of its first row in the whole table.
        rows: How many rows it has, those outside a view included.
        labels: One for each row, or rows x targets.
        weights: One for each row. Every row has its group's, if they were given by group.
        base_margins: One for each row, or rows x outputs.
        lower_bounds: Of censored labels.
        upper_bounds: Likewise.
        group_offsets: Query group g has the rows from `group_offsets[g]` to before the next.
        group_ids: Each group's qid.
        selected: Which rows are in the view; None if all are.
        row_numbers: Each row's in the whole table, if the page is a sample's; `index` and
            `base_row` then count in the sample.
    """

    def __init__(self, owner: _native.Page | None, facts: dict[str, int], layout: Layout) -> None:
        """For the package's own use. Without an owner, the arrays are copies."""
        self._owner = owner
        self._layout = layout
        self.index = facts["index"]
        self.base_row = facts["base_row"]
        self.rows = rows = facts["rows"]

        def field(name: str, dtype: DTypeLike, count: int, width: int = 1) -> Array:
            shape = (count, width) if width > 1 else (count,)
            return self._array(facts[name], dtype, *shape) if facts[name] else None

        self.labels = field("labels", np.float32, rows, layout.targets)
        self.weights = field("weights", np.float32, rows)
        self.base_margins = field("base_margins", np.float32, rows, layout.base_margins)
        self.lower_bounds = field("lower_bounds", np.float32, rows)
        self.upper_bounds = field("upper_bounds", np.float32, rows)
        self.group_offsets = field("group_offsets", np.uint32, facts["groups"] + 1)
        self.group_ids = field("group_ids", np.uint64, facts["groups"])
        self.selected = field("selected", np.bool_, rows)
        self.row_numbers = field("row_numbers", np.uint64, rows)

    def _array(self, address: int, dtype: DTypeLike, *shape: int) -> Array:
        if self._layout.device_engine:
            return DeviceArray(self._owner, address, dtype, shape, self._layout.device_number)
        array = host_array(self._owner, address, dtype, *shape)
        return array if self._owner else array.copy()


class Page(PageRows):
    """A page of a dataset. It, and each of its arrays, keeps the page's memory.

    That outlasts the dataset. Pages that are kept may exceed the budget.

    Attributes:
        kind: "sparse", "ghist", "columns", "ellpack" or "metadata".
        values: Of a sparse page, in which NaN is missing: rows x features if the page is dense
            (features past its width are missing), and otherwise one for each of `indices`.
        offsets: Of a sparse page that is not dense: CSR's row offsets.
        indices: Likewise: its features, which rise within a row.
    """

    def __init__(self, handle: _native.Page, layout: Layout) -> None:
        """For the package's own use."""
        facts = _native.page_facts(handle)
        super().__init__(handle, facts, layout)
        self._handle = handle
        self.kind = _KINDS[facts["kind"]]
        self.values: Array = None
        self.offsets: Array = None
        self.indices: Array = None
        if self.kind == "sparse" and facts["offsets"]:
            entries = _native.page_entries(handle, layout.device_engine)
            self.offsets = self._array(facts["offsets"], np.uint32, self.rows + 1)
            self.indices = self._array(facts["indices"], np.uint32, entries)
            self.values = self._array(facts["values"], np.float32, entries)
        elif self.kind == "sparse":
            self.values = self._array(facts["values"], np.float32, self.rows, facts["width"])

    def __repr__(self) -> str:
        """Shows the kind and the rows."""
        return f"<pagewood.Page {self.index}, {self.kind}: {self.rows} rows from {self.base_row}>"

    def _require(self, method: str, *kinds: Kind) -> None:
        if self.kind not in kinds:
            raise ArgumentError(f"`{method}` is for {' or '.join(kinds)} pages, not {self.kind}")
        if self._layout.device_engine and method != "stripes":
            raise ArgumentError(f"`{method}` is for pages on the host")

    def convert(self, kind: Kind) -> Page:
        """Returns the features as a page of another kind, without metadata.

        Bins become values that have those bins again: a category, or as a rule a bin's lower edge.
        """
        self._require("convert", *_KINDS[:4])
        if kind == self.kind:
            return self
        return Page(_native.page_convert(self._handle, kind_number(kind)), self._layout)

    def to_numpy(self) -> NDArray[np.float32]:
        """Returns the values as rows x features, with NaN for missing.

        That is no copy for a sparse page that is dense. A binned page gives what `convert` does.
        """
        self._require("to_numpy", *_KINDS[:4])
        page = self.convert("sparse")
        values, shape = np.asarray(page.values), (self.rows, self._layout.schema.features)
        if values.shape == shape:
            return values
        dense = np.full(shape, np.nan, np.float32)
        if page.offsets is None:
            dense[:, : values.shape[1]] = values
        else:
            dense[_row_of_each(np.asarray(page.offsets)), np.asarray(page.indices)] = values
        return dense

    def decode(self) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
        """Returns a binned page as row offsets, and bins that index `Cuts.values`."""
        self._require("decode", *_KINDS[1:4])
        offsets = np.empty(self.rows + 1, np.uint64)
        bins = np.empty(_native.page_decode(self._handle, None, None), np.uint32)
        _native.page_decode(self._handle, offsets.ctypes.data, bins.ctypes.data)
        return offsets, bins

    def bins(self) -> NDArray[np.int32]:
        """Returns a binned page as rows x features of each feature's own bins; -1 is missing."""
        self._require("bins", *_KINDS[1:4])
        offsets, bins = self.decode()
        firsts = np.asarray(self._layout.bin_offsets)
        features = np.searchsorted(firsts, bins, side="right") - 1
        dense = np.full((self.rows, self._layout.schema.features), -1, np.int32)
        dense[_row_of_each(offsets), features] = bins - firsts[features]
        return dense

    def ghist_column(self, feature: int | str) -> GHistColumn:
        """Views one feature of a GHist page, with no copy."""
        self._require("ghist_column", "ghist")
        codes, bits, null_code, entries, count, entry_bytes, row_bits = _native.page_ghist_column(
            self._handle, self._layout.schema.index(feature)
        )
        length = self.rows if bits >= 8 else -(-self.rows * bits // 8)
        code_type = f"u{max(bits // 8, 1)}"
        return GHistColumn(
            codes=host_array(self._handle, codes, code_type, length) if codes else None,
            bits=bits,
            null_code=None if null_code == _native.NONE else null_code,
            entries=host_array(self._handle, entries, np.uint8, count, entry_bytes),
            row_bits=row_bits,
        )

    def matrix_column(self, feature: int | str) -> MatrixColumn:
        """Views one feature of a column page, with no copy."""
        self._require("matrix_column", "columns")
        bins, count, bin_bytes, rows, missing = _native.page_matrix_column(
            self._handle, self._layout.schema.index(feature)
        )
        words = -(-count // 32)
        return MatrixColumn(
            bins=host_array(self._handle, bins, f"u{bin_bytes or 1}", count),
            rows=host_array(self._handle, rows, np.uint32, count) if rows else None,
            missing=host_array(self._handle, missing, np.uint32, words) if missing else None,
        )

    def stripes(self) -> list[EllpackStripe]:
        """Views the stripes of an Ellpack page, on the host or the GPU, with no copy."""
        self._require("stripes", "ellpack")
        found = _native.page_stripes(self._handle, self._layout.device_engine)
        return [
            EllpackStripe(
                symbols=self._array(symbols, np.uint8, self.rows, row_bytes),
                columns=self._array(columns, np.uint32, stride, 4) if columns else None,
                row_stride=stride,
                symbol_bits=bits,
                bin_bits=bin_bits,
                overflow_rows=self._array(rows, np.uint32, count),
                overflow_symbols=self._array(overflow, np.uint8, -(-count * bits // 8)),
            )
            for symbols, columns, stride, row_bytes, bits, bin_bits, count, rows, overflow in found
        ]


def _row_of_each(offsets: NDArray[Any]) -> NDArray[np.intp]:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets).astype(np.intp))


def walk(iterator: _native.Iterator, layout: Layout) -> Iterator[Page]:
    """Gives one pass. As a generator, it also keeps two threads from stepping at once."""
    while handle := _native.iter_next(iterator, layout.device_engine):
        yield Page(handle, layout)
