"""Pushing a caller's arrays, tables and Parquet files to a writer."""

from __future__ import annotations

import importlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _arrays, _native
from ._errors import ArgumentError, InputError
from ._extension_types import with_plain_types
from ._missing import Missing
from ._options import Options, as_list
from ._schema import Schema

# The fields that a table's columns can be, and the rest. include/pagewood/writer.h describes them.
ROLES = ("label", "weight", "qid", "base_margin", "label_lower_bound", "label_upper_bound")
FIELDS = (*ROLES, "group", "group_weight", "feature_weights")

_INTEGER = re.compile(r"-?[0-9]+")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pyarrow calls one of pandas

# A frame is converted in slices, which must be long enough to repay the work for each column.
_SLICE_CELLS = 1 << 20
_SLICE_ROWS_MIN = 1 << 13


def is_table(value: object) -> bool:
    """Whether `value` gives an Arrow stream."""
    return hasattr(value, "__arrow_c_stream__")


def _is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def _is_features(value: object) -> bool:
    return is_table(value) or hasattr(value, "shape") or _arrays.is_on_device(value)


def _is_pair(value: object) -> bool:
    """A tuple of two tables or matrices is a pair too: the second has the labels."""
    return isinstance(value, tuple) and len(value) == 2 and _is_features(value[0])


def _is_column(value: object) -> bool:
    return isinstance(value, str | int | np.integer)


def _names_columns(value: object) -> bool:
    """Whether a role's value picks columns of the source, and is not an array of its own."""
    return _is_column(value) or (
        isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    )


def take_fields(options: Options) -> Options:
    """Moves out the metadata that is given as arrays, and not as names of columns."""
    return {
        name: options.pop(name)
        for name in FIELDS
        if options.get(name) is not None and not (name in ROLES and _names_columns(options[name]))
    }


@dataclass
class Batch:
    """Features, and the metadata that came beside them."""

    features: Any
    fields: dict[str, Any] = field(default_factory=dict)


def _as_batch(item: Any) -> Batch:
    if _is_features(item):
        return Batch(item)
    if not _is_pair(item):
        raise ArgumentError(
            f"a batch is a table, a matrix, or a tuple of one and its labels; "
            f"not a {type(item).__name__}"
        )
    fields = dict(item[1]) if isinstance(item[1], Mapping) else {"label": item[1]}
    for name in fields.keys() - FIELDS:
        raise ArgumentError(f"{name!r} is none of the fields {', '.join(FIELDS)}")
    return Batch(item[0], {name: value for name, value in fields.items() if value is not None})


def _check_index(batch: Batch) -> Batch:
    """Rows are paired by position, whereas pandas would pair them by their index."""
    for name, value in batch.fields.items() if hasattr(batch.features, "iloc") else ():
        if (
            name in ROLES
            and hasattr(value, "iloc")
            and len(value) == len(batch.features)
            and not value.index.equals(batch.features.index)
        ):
            raise InputError(
                f"`{name}` has another index than the frame: align it with `.loc[frame.index]`, or "
                "pair the rows by position with `.to_numpy()`"
            )
    return batch


def batches(source: Any, fields: Options) -> Iterator[Batch]:
    """The batches of anything but paths. `fields` are arrays that were given as keywords."""
    if isinstance(source, list) and source and isinstance(source[0], list):
        source = np.asarray(source)
    if _is_features(source) or _is_pair(source):
        whole = _as_batch(source)
        for name in whole.fields.keys() & fields.keys():
            raise ArgumentError(f"`{name}` is given twice")
        return iter([_check_index(Batch(whole.features, whole.fields | fields))])
    if not isinstance(source, Iterable) or isinstance(source, Mapping):
        raise ArgumentError(f"cannot read data from a {type(source).__name__}")
    for name in fields:
        raise ArgumentError(f"`{name}` must name a column, or come with each batch")
    return map(_check_index, map(_as_batch, source))


def need_pyarrow(module: str, purpose: str) -> Any:
    """Imports a module of pyarrow, which is optional."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs pyarrow: pip install pyarrow") from error


def push_fields(writer: _native.Writer, rows: int, fields: Options) -> None:
    """Pushes a batch that has no features, as an amendment takes them."""
    _push(writer, (rows, 0), {}, fields, None)


def _query_ids(values: Any) -> Any:
    """Names and floats as the integers that they are in a table."""
    if _arrays.is_on_device(values) or (array := np.asarray(values)).dtype.kind in "iu":
        return values
    if array.ndim != 1 or any(name is None or name != name for name in array):
        raise InputError("`qid` must have one value for each row, and none may be missing")
    texts = (name if isinstance(name, bytes) else str(name).encode() for name in array)
    return np.fromiter(map(_native.query_id, texts), np.uint64, len(array))


def _push(
    writer: _native.Writer,
    shape: tuple[int, int],
    parts: dict[str, _arrays.Given | None],
    fields: Options,
    missing: float | None,
    csc: bool = False,
) -> None:
    if "qid" in fields:
        fields = fields | {"qid": _query_ids(fields["qid"])}
    given = {name: _arrays.describe(value, f"`{name}`") for name, value in fields.items()}
    for name, array in given.items():
        if array.mask:
            raise InputError(f"`{name}` has masked values, and metadata cannot be missing")
        if 0 in array.shape[1:]:
            raise InputError(f"`{name}` has the shape {array.shape}")
    values, mask, offsets, indices = (
        part.for_native("the matrix") if (part := parts.get(name)) else None
        for name in ("values", "mask", "offsets", "indices")
    )
    _native.push(
        writer,
        shape,
        values,
        mask,
        offsets,
        indices,
        csc,
        tuple((name, array.for_native(f"`{name}`")) for name, array in given.items()),
        missing,
        any(array.on_device for array in [*parts.values(), *given.values()] if array),
    )


def _describe_sparse(matrix: Any) -> dict[str, _arrays.Given | None]:
    """The library cannot see the lengths of the arrays, which SciPy lets a caller replace."""
    parts = {"values": matrix.data, "offsets": matrix.indptr, "indices": matrix.indices}
    lines = matrix.shape[matrix.format == "csc"]
    entries = min(len(matrix.data), len(matrix.indices))
    if len(matrix.indptr) != lines + 1 or int(matrix.indptr.max()) > entries:
        raise InputError("the sparse matrix has offsets that do not fit its shape or its values")
    return {
        name: _arrays.describe(part if part.flags.c_contiguous else part.copy(), "the matrix")
        for name, part in parts.items()
    }


def _column_names(table: Any) -> list[str]:
    """Those that pyarrow, Polars and DuckDB tell without starting their stream."""
    names = getattr(table, "column_names", None) or getattr(table, "columns", None)
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _frame_parts(arrow: Any, frame: Any, chosen: set[str]) -> Iterator[Any]:
    """The record batches of a pandas frame, whose own stream would copy all of it at once."""
    names = [str(name) for name in frame.columns if str(name) in chosen]
    columns = [column for name, column in frame.items() if str(name) in chosen]
    step = max(_SLICE_CELLS // max(len(names), 1), _SLICE_ROWS_MIN)
    for start in range(0, len(frame), step):
        arrays = [
            _to_arrow(arrow, column.iloc[start : start + step], f"the column {name!r}")
            for name, column in zip(names, columns, strict=True)
        ]
        yield from arrow.table(arrays, names=names).to_batches()


def _to_arrow(arrow: Any, values: Any, what: str) -> Any:
    if hasattr(values.dtype, "fill_value"):
        values = values.sparse.to_dense()
    try:
        return arrow.array(values, from_pandas=True)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise InputError(f"{what}, of the type {values.dtype}, cannot be read: {error}") from error


class Reader:
    """Pushes batches by the options for reading that apply to more than text.

    Args:
        engine: For its budget and its warnings.
        options: Those options. What is left in the dict does not apply.
        schema: The features that are expected, if any are.
        predicting: Labels and weights are not wanted.
        extends: The rows join those of the schema, so the library must see their other columns.
    """

    def __init__(
        self,
        engine: _native.Engine,
        options: Options,
        schema: Schema | None,
        predicting: bool,
        extends: bool = False,
    ) -> None:
        """Takes the options."""
        self._roles = {role: as_list(options.pop(role, None)) for role in ROLES}
        self._ignore = as_list(options.pop("ignore", None))
        self._categorical = as_list(options.pop("categorical", None))
        self._drop_unlabeled = options.pop("drop_unlabeled", False)
        self._unread: list[str] = []
        self._streams = self._matrices = 0
        self._engine = engine
        self._schema = schema
        self._predicting = predicting
        self._extends = extends
        self._missing = Missing(options.pop("missing", None), schema)

    def steps(self, writer: _native.Writer, source: Iterable[Batch]) -> Iterator[None]:
        """Pushes one batch in each step."""
        numbers = itertools.count()  # `enumerate` would hold the last batch
        for batch in source:
            if is_table(batch.features):
                number = next(numbers)
                self._push_table(writer, batch, f"table {number}" if number else "the table")
            else:
                self._push_matrix(writer, batch)
            del batch  # so that it is not held while the next is made
            yield

    def push_part(
        self,
        writer: _native.Writer,
        part: Any,
        title: str,
        first_row: int,
        fields: Mapping[str, list[str]] | None = None,
    ) -> None:
        """Pushes a record batch of a file or table, whose title and row an error then gives."""
        self._push_stream(
            writer, with_plain_types(part, self._schema), (title, first_row), fields or {}
        )

    def _name_columns(self, names: Sequence[str]) -> None:
        """Replaces numbers by names. A name comes first, since it may look like a number."""

        def name_of(column: Any) -> str:
            if column in names or not str(column).isdecimal():
                return str(column)
            if int(column) >= len(names):
                raise InputError(f"there is no column {column}: the last is {len(names) - 1}")
            return names[int(column)]

        for columns in [*self._roles.values(), self._ignore, self._categorical]:
            columns[:] = map(name_of, columns)

    def _unclaimed_index(self, names: Sequence[str], named: Sequence[str] = ()) -> list[str]:
        """The columns that were a pandas index, and that no option names."""
        features = (self._schema and self._schema.names) or ()
        claimed = {*features, *self._ignore, *self._unread, *self._categorical}.union(
            *self._roles.values()
        )
        found = (name for name in names if name in named or _UNNAMED_INDEX.fullmatch(name))
        return [name for name in found if name not in claimed]

    def known_categories(self, name: str) -> Sequence[str] | range | None:
        """A column's categories so far, or None unless the schema or an option gives it any."""
        if self._schema and name in (self._schema.names or ()):
            return self._schema.categories(name)
        return () if name in self._categorical else None

    def choose_columns(self, names: list[str], index: Sequence[str] = ()) -> list[str]:
        """Picks those of a table's columns that must be decoded. `index` is that of pandas."""
        self._name_columns(names)
        schema = self._schema
        if schema and schema.names and not self._extends:
            usual = [] if self._predicting else [schema.label, schema.weight]
            wanted = {*schema.names, *schema._role_columns, *usual}.union(*self._roles.values())
            folded = {name.casefold() for name in wanted if name}
            # Without any column there would be no rows, and no word of what is lacking.
            return [name for name in names if name.casefold() in folded] or names[:1]
        for name in self._unclaimed_index(names, index):
            self._unread.append(name)
            if not _UNNAMED_INDEX.fullmatch(name) and not schema:
                _native.warn(self._engine, f'the column "{name}" is skipped as a pandas index')
        self._leave_unread(names)
        return [name for name in names if name not in self._unread]

    def _leave_unread(self, names: Sequence[str]) -> None:
        """An ignored column among these is not read, so the library must not look for it."""
        self._unread += [name for name in self._ignore if name in names]
        self._ignore = [name for name in self._ignore if name not in names]
        self._categorical = [name for name in self._categorical if name not in self._unread]

    def find_ignored(self, others: Iterator[Sequence[str]]) -> None:
        """Looks among the columns of other files for ignored ones that the first file lacks."""
        while self._ignore and not self._schema and (names := next(others, None)) is not None:
            self._leave_unread(names)

    def _push_stream(
        self,
        writer: _native.Writer,
        table: Any,
        place: tuple[str, int],
        fields: Mapping[str, list[str]],
        index: Sequence[str] = (),
    ) -> None:
        roles = self._roles | dict(fields)
        # The library looks for what is ignored in the first stream, which may lack what is unread.
        ignore = [*self._ignore, *index, *(self._unread if self._streams else ())]
        self._streams += 1
        if self._predicting and self._schema and not self._schema.names:
            usual = {self._schema.label, self._schema.weight}.difference(*roles.values())
            ignore += filter(None, usual)

        def one(role: str) -> str | None:
            if len(roles[role]) > 1:
                raise ArgumentError(f"`{role}` takes one column")
            return next(iter(roles[role]), None)

        _native.push_arrow(
            writer,
            table.__arrow_c_stream__(),
            tuple(roles["label"]),
            one("weight"),
            one("qid"),
            tuple(roles["base_margin"]),
            one("label_lower_bound"),
            one("label_upper_bound"),
            tuple(ignore),
            tuple(self._categorical),
            self._missing.for_table,
            tuple(self._missing.tokens),
            (self._drop_unlabeled, "label" in fields, self._predicting),
            place,
        )

    def _push_table(self, writer: _native.Writer, batch: Batch, title: str) -> None:
        table = batch.features
        if type(table).__name__ == "Series":
            raise InputError("a Series is one row or column, not a table: make a frame of it")
        columns = itertools.chain(self._ignore, self._categorical, *self._roles.values())
        numbered = not all(isinstance(column, str) for column in columns)
        is_frame = hasattr(table, "iloc") and hasattr(table, "columns")
        # A reader of pyarrow may run a generator, whose exception its stream would turn into text.
        is_reader = hasattr(table, "read_next_batch")
        is_arrow = hasattr(table, "to_batches")
        if not (batch.fields or numbered or is_frame or is_reader or is_arrow):
            self._push_stream(
                writer, table, (title, 0), {}, self._unclaimed_index(_column_names(table))
            )
            return

        arrow = need_pyarrow("pyarrow", "this use of a table")
        if is_frame:
            names = list(map(str, table.columns))
            parts = _frame_parts(arrow, table, set(self.choose_columns(names)))
        else:
            stream = table if is_reader else arrow.RecordBatchReader.from_stream(table)
            names = stream.schema.names
            chosen = set(self.choose_columns(names))
            places = [at for at, name in enumerate(names) if name in chosen]
            parts = (part.select(places) for part in stream)

        added, fields = self._field_columns(arrow, batch.fields, names)
        most, row = min(map(len, added.values()), default=math.inf), 0
        for part in parts:
            if row + len(part) <= most:  # Or else the rest is only counted, for the message.
                for name, column in added.items():
                    part = part.append_column(name, column.slice(row, len(part)))
                self.push_part(writer, part, title, row, fields)
            row += len(part)
        for role, (name, *_) in fields.items():
            if len(added[name]) != row:
                raise InputError(f"`{role}` has {len(added[name])} values for {row} rows")

    def _field_columns(
        self, arrow: Any, arrays: Options, taken: Sequence[str]
    ) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """A batch's fields as columns by names that its table lacks, and each field's names."""
        columns: dict[str, Any] = {}
        names: dict[str, list[str]] = {}
        for role, value in arrays.items():
            if role not in ROLES:
                raise ArgumentError(f"`{role}` goes with a matrix; give it to `amend` afterwards")
            if self._roles[role]:
                raise ArgumentError(f"`{role}` names a column, and comes with a batch too")
            array = np.asanyarray(value)
            if array.ndim not in (1, 2) or 0 in array.shape[1:]:
                raise InputError(f"`{role}` has the shape {array.shape}")
            for at in range(array.shape[1] if array.ndim == 2 else 1):
                name = value.name if isinstance(getattr(value, "name", None), str) else role
                while name in taken or name in columns or not name:
                    name += "_"
                if array.ndim == 2:
                    column = array[:, at]
                else:  # As NumPy objects, the values of a Series would lose their type.
                    column = value if array.dtype == object and hasattr(value, "iloc") else array
                columns[name] = _to_arrow(arrow, column, f"`{role}`")
                names.setdefault(role, []).append(name)
        return columns, names

    def _check_codes(self, schema: Schema) -> None:
        """A matrix gives codes, and a table values, so a number must not be able to be either."""
        for name in (schema.names or ()) if schema.label or schema._role_columns else ():
            known = schema.categories(name)
            if not isinstance(known, list) or not all(map(_INTEGER.fullmatch, known)):
                continue
            for code, value in enumerate(map(int, known)):
                if value != code and 0 <= value < len(known):
                    raise InputError(
                        f'a matrix gives the codes of "{name}", whose categories are numbers too, '
                        f"so {value} could be that or the code for {known[value]}: give a table"
                    )

    def _push_matrix(self, writer: _native.Writer, batch: Batch) -> None:
        for name, given in [
            *self._roles.items(),
            ("ignore", self._ignore),
            ("drop_unlabeled", self._drop_unlabeled),
        ]:
            if given:
                raise ArgumentError(f"`{name}` is for the columns of a table, and this is a matrix")
        if self._schema and not self._matrices:
            self._check_codes(self._schema)
        self._matrices += 1
        matrix, csc = batch.features, False
        if _is_sparse(matrix) and len(matrix.shape) == 2:
            csc = matrix.format == "csc" and not _arrays.is_on_device(matrix.data)
            parts = _describe_sparse(matrix if csc else matrix.tocsr())
            shape = matrix.shape
        else:
            values = _arrays.describe(matrix, "the matrix")
            parts = {"values": values, "mask": values.mask}
            shape = values.shape
        if len(shape) != 2 or shape[1] >= 2**32:
            raise InputError(f"a matrix is rows x features, and this has the shape {shape}")
        _push(writer, shape, parts, batch.fields, self._missing.for_matrix, csc)
