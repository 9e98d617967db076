"""The names and types of features."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from . import _native
from ._errors import ArgumentError

# The keys of the conventions that name a column; see docs/model-file.md.
_ROLES = ("lower-bound", "upper-bound", "base-margin", "qid")


class Schema:
    """The names of a dataset's or a model's features, categories and classes.

    Attributes:
        features: How many features there are.
        label: The column that gave the labels, if one did.
        weight: The column that gave the weights, if one did.
    """

    def __init__(self, handle: _native.Schema) -> None:
        """For the package's own use."""
        self._handle = handle
        self.features, self.label, self.weight, conventions = _native.schema_facts(handle)
        pairs = [line.partition(" ") for line in (conventions or "").split("\n")]
        self._missing = [token for key, space, token in pairs if key == "missing" and space]
        self._texts = {number for key, _, number in pairs if key == "text"}
        self._is_format_1 = any(key == "untold-durations" for key, _, _ in pairs)
        self._dates = {number for key, _, number in pairs if key == "dates"}
        self._role_columns = [name for key, _, name in pairs if key in _ROLES]

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """The features' names, or None if they have none."""
        return tuple(_native.schema_names(self._handle)) or None

    @property
    def classes(self) -> list[str] | None:
        """The names of the labels 0, 1 and so on, or None if the labels were numbers."""
        found = _native.schema_categories(self._handle, _native.LABEL)
        return found if isinstance(found, list) else None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names or ())}

    def index(self, feature: int | str) -> int:
        """Returns the number of a feature that is given by name or number."""
        if isinstance(feature, str):
            if feature not in self._numbers:
                raise ArgumentError(f"there is no feature {feature!r}")
            return self._numbers[feature]
        if isinstance(feature, bool) or not hasattr(feature, "__index__"):
            raise ArgumentError(f"a feature is a name or a whole number, not {feature!r}")
        if not 0 <= feature < self.features:
            raise ArgumentError(f"features count from 0 to {self.features - 1}, not {feature}")
        return operator.index(feature)

    def categories(self, feature: int | str) -> Sequence[str] | range | None:
        """Returns a feature's categories by code, or None if it is numeric.

        They are a range where small whole numbers are their own codes.
        """
        found = _native.schema_categories(self._handle, self.index(feature))
        return range(found) if isinstance(found, int) else found

    def origin(self, feature: int | str) -> int:
        """Returns what is taken off a feature's values so that float32 tells them apart, or 0.

        Pages, cuts and thresholds have the differences.
        """
        return _native.schema_origin(self._handle, self.index(feature))


def make_schema(
    engine: _native.Engine,
    features: int,
    names: Sequence[str] | None,
    categories: Mapping[Any, Sequence[Any]],
    classes: Sequence[Any] | None,
    missing: Iterable[str],
) -> Schema:
    """Describes arrays. A feature with an empty list of categories has its values for codes."""
    if names is not None and len(names) != features:
        raise ArgumentError(f"`feature_names` has {len(names)} names for {features} features")
    names = () if names is None else tuple(map(str, names))
    conventions = "".join(f"missing {token}\n" for token in missing) or None
    schema = Schema(_native.schema_create(engine, features, conventions, names))
    lists = {schema.index(feature): given for feature, given in categories.items()}
    if classes is not None:
        lists[_native.LABEL] = classes
    for feature, given in lists.items():
        texts = tuple(map(str, given))
        if len(set(texts)) < len(texts):
            raise ArgumentError("a list of categories or classes has one name twice")
        _native.schema_set_categories(schema._handle, feature, texts)
    return schema
