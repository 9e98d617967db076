"""The bridge to XGBoost."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._bridge import FLOAT_MAX, BinnedDataset, BinnedTable, require, with_bins
from ._errors import InputError
from ._options import PathLike

# XGBoost learns the names of categories only from dense columns, which a wide table must not be.
_NAMED_FEATURES_MAX = 1000


def _representatives(table: BinnedTable) -> NDArray[np.float32]:
    """Each bin's lower edge, or its category."""
    values = np.roll(table.edges, 1)
    values[table.offsets[:-1]] = -FLOAT_MAX
    for feature in table.categories:
        values[table.bins(feature)] = np.arange(len(values[table.bins(feature)]))
    return values


def _reference(
    xgboost: Any, table: BinnedTable, values: NDArray[np.float32], settings: dict[str, Any]
) -> Any:
    """A matrix whose cuts are the table's.

    XGBoost cuts at every value but the least, and then at about twice the greatest. That last cut
    is the threshold of a split between present and missing, so it must be above all of the original
    values: each numeric column ends with the greatest float. In a column that has `max_bin` bins
    without it, that is the value at which the sketch does not cut.
    """
    from scipy.sparse import csc_matrix

    numeric = np.ones(len(table.features), bool)
    numeric[list(table.categories)] = False
    ends = table.offsets[1:]
    extended = numeric & (values[ends - 1] < FLOAT_MAX)
    counts = np.diff(table.offsets) + extended
    starts = np.concatenate([[0], np.cumsum(counts)])
    rows = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
    columns = csc_matrix((np.insert(values, ends[extended], FLOAT_MAX), rows, starts))
    matrix = xgboost.QuantileDMatrix(columns.tocsr(), feature_types=_types(table), **settings)

    def inner(cuts: NDArray[np.float32]) -> NDArray[np.float32]:
        return cuts[np.abs(cuts) < FLOAT_MAX]

    if not np.array_equal(inner(matrix.get_quantile_cut()[1]), inner(values)):
        raise RuntimeError(f"XGBoost {xgboost.__version__} did not take the dataset's cuts")
    return matrix


def _types(table: BinnedTable) -> list[str] | None:
    if not table.categories:
        return None
    return ["c" if at in table.categories else "float" for at in range(len(table.features))]


def _arrow_maker(categories: Mapping[int, Sequence[Any]]) -> Callable[[Any], Any]:
    pyarrow = require("pyarrow", "giving XGBoost the names of categories")
    dictionaries = {at: pyarrow.array(names, "string") for at, names in categories.items()}

    def column(at: int, cells: NDArray[np.float32]) -> Any:
        if at not in dictionaries:
            return pyarrow.array(cells)
        codes = pyarrow.array(cells, from_pandas=True).cast("int32")
        return pyarrow.DictionaryArray.from_arrays(codes, dictionaries[at])

    return lambda columns: pyarrow.table(
        {f"f{at}": column(at, one) for at, one in enumerate(columns)}
    )


def _pandas_maker(categories: Mapping[int, Sequence[Any]]) -> Callable[[Any], Any]:
    pandas = require("pandas", "giving XGBoost integer categories")
    types = {at: pandas.CategoricalDtype(values) for at, values in categories.items()}

    def column(at: int, cells: NDArray[np.float32]) -> Any:
        if at not in types:
            return cells
        return pandas.Categorical.from_codes(
            np.nan_to_num(cells, nan=-1).astype(np.int32), dtype=types[at]
        )

    return lambda columns: pandas.DataFrame(
        {f"f{at}": column(at, one) for at, one in enumerate(columns)}, copy=False
    )


def _batches(table: BinnedTable, values: NDArray[np.float32]) -> Callable[[], Iterator[Any]]:
    """Returns what starts a pass."""
    categories = {at: found for at, found in table.category_values().items() if found}
    if not categories or len(table.features) > _NAMED_FEATURES_MAX:
        return lambda: table.matrices(values)
    # XGBoost takes only text for the categories of an Arrow table.
    has_integers = any(isinstance(found[0], int) for found in categories.values())
    make = (_pandas_maker if has_integers else _arrow_maker)(categories)
    return lambda: (make(block.T.copy()) for block in table.blocks(values))


def _metadata(table: BinnedTable) -> dict[str, Any]:
    names = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound", "group")
    fields = {name: table.dataset.field(name) for name in names}
    weights, sizes = fields["weight"], fields["group"]
    if weights is not None and sizes is not None:
        fields["weight"] = by_group = weights[np.cumsum(sizes) - sizes]
        if len(odd := np.flatnonzero(np.repeat(by_group, sizes) != weights)):
            raise InputError(
                f"XGBoost takes one weight for each query group, but row {odd[0]} has another "
                "than its group's first"
            )
    if (weights := table.dataset.field("feature_weights")) is not None:
        fields["feature_weights"] = weights[table.features]
    return fields


@contextlib.contextmanager
def _deferred_failures() -> Iterator[list[BaseException]]:
    """Gives a list for the exceptions of callbacks, and raises the first in the end.

    ctypes would drop one that left a callback, and XGBoost would take that for the end of the data.
    Ctrl-C strikes as a callback is entered, before any `try`, so it is caught in its handler.
    """
    failures: list[BaseException] = []
    on_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if on_main else None

    def defer(number: int, frame: FrameType | None) -> None:
        assert callable(handler)
        try:
            handler(number, frame)
        except BaseException as failure:
            failures.append(failure)

    if callable(handler):
        signal.signal(signal.SIGINT, defer)
    try:
        yield failures
    except Exception:
        if not failures:  # Or else it is XGBoost's complaint that a pass fell short.
            raise
    finally:
        if callable(handler):
            signal.signal(signal.SIGINT, handler)
    if failures:
        raise failures[0]


@functools.cache
def _feed_type(xgboost: Any) -> type:
    class Feed(xgboost.DataIter):  # type: ignore[misc]
        def __init__(
            self,
            start_pass: Callable[[], Iterator[Any]],
            types: list[str] | None,
            failures: list[BaseException],
            cache_prefix: str | None,
        ) -> None:
            super().__init__(cache_prefix)
            self.start_pass, self.types, self.failures = start_pass, types, failures
            self.batches: Iterator[Any] | None = None

        def reset(self) -> None:
            self.batches = None

        def next(self, input_data: Callable[..., None]) -> bool:
            try:
                self.batches = self.batches or self.start_pass()
                if not self.failures and (batch := next(self.batches, None)) is not None:
                    input_data(data=batch, feature_types=self.types)
                    return True
            except BaseException as failure:
                self.failures.append(failure)
            return False

    return Feed


def to_xgboost(
    dataset: BinnedDataset, ref: Any, cache_prefix: PathLike | None, max_bin: int | None
) -> Any:
    """See `Dataset.to_xgboost`."""
    xgboost = require("xgboost", "`to_xgboost`")
    dataset = with_bins(dataset, max_bin, ref)
    table = BinnedTable(dataset)
    if ref is not None:
        table.check_reference(ref, xgboost.DMatrix, "ref", "to_xgboost")
    names = table.names(
        "XGBoost", r"[][<]", coded=len(table.features) > _NAMED_FEATURES_MAX, shifted=True
    )
    fields = _metadata(table)
    values = _representatives(table)
    start_pass = _batches(table, values)
    settings = {
        "max_bin": dataset.cuts.max_bin,
        "nthread": dataset.stats()["threads"],
        "enable_categorical": True,
    }
    if ref is None:
        ref = _reference(xgboost, table, values, settings)

    # XGBoost opens its files in every pass, by when the working directory may be another.
    prefix = None if cache_prefix is None else str(Path(os.fsdecode(cache_prefix)).absolute())
    kind = xgboost.QuantileDMatrix if prefix is None else xgboost.ExtMemQuantileDMatrix
    with _deferred_failures() as failures:
        feed = _feed_type(xgboost)(start_pass, _types(table), failures, prefix)
        matrix = kind(feed, ref=ref, **settings)
    matrix.set_info(**fields)
    matrix.feature_names = names
    table.adopt(matrix)
    return matrix
