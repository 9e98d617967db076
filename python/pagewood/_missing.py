"""The option `missing` for data that is not text, which caches and models remember too."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from . import _console
from ._errors import ArgumentError
from ._options import as_list
from ._schema import Schema


def _numbers(schema: Schema) -> dict[float, str]:
    """Those of the remembered tokens that are numbers."""
    numbers = {}
    for token in schema._missing:
        with contextlib.suppress(ValueError):
            if not math.isnan(float(token)):
                numbers[float(token)] = token
    return numbers


def warn_if_forgotten(model: Schema, dataset: Schema) -> None:
    """For a dataset that was built without the model, and so could not inherit from it."""
    kept = _numbers(dataset)
    for number, token in _numbers(model).items():
        if number not in kept:
            message = f"{token} was missing in training, but the dataset was built without that"
            _console.log(True, message.encode())


class Missing:
    """The number that stands for a missing value: the option's, or else the schema's.

    Attributes:
        number: None if NaN alone does.
        token: The option as text, for a new schema to keep.
    """

    def __init__(self, option: Any, schema: Schema | None) -> None:
        """Refuses what is not one number."""
        self.number: float | None = None
        self.token: str | None = None
        self._inherited_from: Schema | None = None
        if given := as_list(option):
            self._take(given)
        elif schema:
            self._inherit(schema)

    def _take(self, given: list[Any]) -> None:
        try:
            (token,) = (str(one.item() if isinstance(one, np.generic) else one) for one in given)
            number = float(token)
        except ValueError:
            raise ArgumentError("`missing` takes one number, unless the data is text") from None
        if not math.isnan(number):
            self.number, self.token = number, token.strip()

    def _inherit(self, schema: Schema) -> None:
        numbers = _numbers(schema)
        if len(numbers) > 1:
            raise ArgumentError(
                f"{' and '.join(numbers.values())} were missing in training, and only text can "
                "have several such numbers: make them NaN, and give `missing=numpy.nan`"
            )
        self.number, self._inherited_from = next(iter(numbers), None), schema

    def check_codes(self) -> None:
        """For a matrix, whose codes would be lost to a number that was meant for a table."""
        schema, self._inherited_from = self._inherited_from, None
        if not schema or self.number is None or self.number < 0 or self.number % 1:
            return
        for name in schema.names or ():
            found = schema.categories(name)
            if isinstance(found, list) and self.number < len(found):
                raise ArgumentError(
                    f"{self.number:g} was missing in training, and is also the code of a category "
                    f"of {name!r}: give `missing` again, or `missing=numpy.nan`"
                )
