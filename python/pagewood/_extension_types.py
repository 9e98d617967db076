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


def _wants_ordinals(schema: Schema | None, name: str) -> bool:
    if not schema or name not in (schema.names or ()):
        return False
    return str(schema.index(name)) not in schema._dates and schema.categories(name) is None


def _plain(arrow: Any, column: Any, name: str, parameters: bytes) -> Any:
    if arrow.types.is_dictionary(column.type):
        return _plain(arrow, column.dictionary, name, parameters).take(column.indices)
    column = getattr(column, "storage", column)
    if name == "pandas.interval":
        spell = _INTERVALS[json.loads(parameters)["closed"]].format_map
        names = [cell and spell(cell) for cell in column.to_pylist()]
        return arrow.array(names, "string").dictionary_encode()
    if name == "arrow.uuid":
        names = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
        return arrow.array(names, "string")
    periods = importlib.import_module("pandas").PeriodIndex.from_ordinals(
        column.fill_null(-(2**63)).to_numpy(), freq=json.loads(parameters)["freq"]
    )
    return arrow.array(periods.start_time, from_pandas=True)


def with_plain_types(part: Any, schema: Schema | None) -> Any:
    """Intervals and UUIDs are named as in CSV. Periods are dates, unless `schema` has numbers."""
    arrow = importlib.import_module("pyarrow")
    for at, field in enumerate(part.schema):
        name, parameters = _extension(field)
        if name not in ("pandas.interval", "pandas.period", "arrow.uuid"):
            continue
        column = part.column(at)
        if name == "pandas.period" and _wants_ordinals(schema, field.name):
            if arrow.types.is_dictionary(column.type):
                column = column.dictionary.take(column.indices)
            column = getattr(column, "storage", column)
        else:
            column = _plain(arrow, column, name, parameters)
        part = part.set_column(at, field.name, column)
    return part
