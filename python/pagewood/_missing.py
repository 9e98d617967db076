"""The option `missing` for data that is not in text files, which caches and models remember too."""

from __future__ import annotations

import contextlib
import math
from functools import cached_property
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._options import as_list
from ._schema import Schema


def _numbers(tokens: list[str]) -> dict[float, str]:
    """Those of the tokens that are numbers."""
    numbers = {}
    for token in tokens:
        with contextlib.suppress(ValueError):
            if not math.isnan(float(token)):
                numbers[float(token)] = token
    return numbers


class Missing:
    """What stands for a missing value: the option's tokens, or else the schema's.

    Attributes:
        tokens: The option as text, without NaN.
    """

    def __init__(self, option: Any, schema: Schema | None) -> None:
        """Takes any tokens. Only a table can have several, or one that is no number."""
        given = as_list(option)
        texts = (str(one.item() if isinstance(one, np.generic) else one).strip() for one in given)
        self.tokens = [text for text in texts if text != "nan"]
        self._is_given = bool(given)
        self._schema = schema

    @cached_property
    def for_table(self) -> float | None:
        """The library's `missing`, whose presence replaces the numbers that the schema has."""
        return next(iter(_numbers(self.tokens)), math.nan) if self._is_given else None

    @cached_property
    def for_matrix(self) -> float | None:
        """The one number, or None if NaN alone is missing."""
        inherits = self._schema and not self._is_given
        numbers = _numbers(self._schema._missing if self._schema and inherits else self.tokens)
        if len(self.tokens) > min(len(numbers), 1):
            raise ArgumentError("`missing` takes one number, if the data is a matrix")
        if len(numbers) > 1:
            raise ArgumentError(
                f"{' and '.join(numbers.values())} were missing in training, and a matrix cannot "
                "have several such numbers: make them NaN, and give `missing=numpy.nan`"
            )
        number = next(iter(numbers), None)
        if self._schema and inherits and number is not None:
            _check_codes(self._schema, number)
        return number


def _check_codes(schema: Schema, number: float) -> None:
    """A matrix would lose its codes to a number that was meant for a table."""
    for name in (schema.names or ()) if number >= 0 and number % 1 == 0 else ():
        found = schema.categories(name)
        if isinstance(found, list) and number < len(found):
            raise ArgumentError(
                f"{number:g} was missing in training, and is also the code of a category "
                f"of {name!r}: give `missing` again, or `missing=numpy.nan`"
            )
