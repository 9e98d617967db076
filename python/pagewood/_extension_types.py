"""Gives Arrow's extension types, whose storage hides their meaning, as text or as times."""

from __future__ import annotations

import importlib
import json
import uuid
from typing import Any

from ._schema import Schema

_INTERVALS = {
    "right": "({left}, {right}]",
    "left": "[{left}, {right})",
    "both": "[{left}, {right}]",
    "neither": "({left}, {right})",
}


def _extension(field: Any) -> tuple[str, bytes]:
    """Its name and parameters, which stay in the metadata if pyarrow does not know the type."""
    kind = getattr(field.type, "value_type", field.type)
    if hasattr(kind, "extension_name"):
        return kind.extension_name, getattr(kind, "__arrow_ext_serialize__", bytes)()
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode()
    return name, notes.get(b"ARROW:extension:metadata", b"")


def _periods(arrow: Any, column: Any, parameters: bytes, schema: Schema | None, name: str) -> Any:
    """Their starts, unless a feature has them as CSV spells them, or as release 1 counted them."""
    known = None
    if schema and name in (schema.names or ()):
        known = schema.categories(name)
        if known is None and schema._is_format_1 and str(schema.index(name)) not in schema._dates:
            return column
    periods = importlib.import_module("pandas").PeriodIndex.from_ordinals(
        column.fill_null(-(2**63)).to_numpy(), freq=json.loads(parameters)["freq"]
    )
    if known and not set(map(str, periods.unique())).isdisjoint(map(str, known)):
        return arrow.array(periods.astype(str).where(periods.notna()), "string", from_pandas=True)
    return arrow.array(periods.start_time, from_pandas=True)


def _plain(arrow: Any, column: Any, field: Any, schema: Schema | None) -> Any:
    if arrow.types.is_dictionary(column.type):
        return _plain(arrow, column.dictionary, field, schema).take(column.indices)
    name, parameters = _extension(field)
    column = getattr(column, "storage", column)
    if name == "pandas.interval":
        spell = _INTERVALS[json.loads(parameters)["closed"]].format_map
        names = [cell and spell(cell) for cell in column.to_pylist()]
        return arrow.array(names, "string").dictionary_encode()
    if name == "arrow.uuid":
        names = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
        return arrow.array(names, "string")
    return _periods(arrow, column, parameters, schema, field.name)


def with_plain_types(part: Any, schema: Schema | None) -> Any:
    """Intervals and UUIDs are named as in CSV, and periods are dates."""
    arrow = importlib.import_module("pyarrow")
    for at, field in enumerate(part.schema):
        if _extension(field)[0] in ("pandas.interval", "pandas.period", "arrow.uuid"):
            part = part.set_column(at, field.name, _plain(arrow, part.column(at), field, schema))
    return part
