"""The bridge to LightGBM."""

from __future__ import annotations

import functools
import json
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._bridge import FLOAT_MAX, BinnedDataset, BinnedTable, require, warn, with_bins
from ._errors import InputError

_ROWS_MAX = 2**31 - 1
_NEAR_ZERO = 2e-35  # LightGBM reads what is within 1e-35 as zero, and puts no bound there.
_REFERENCE_ROWS_MIN = 20
_REFERENCE_CELLS = 1 << 24


def _representatives(table: BinnedTable) -> NDArray[np.float64]:
    """Each bin's inclusive upper bound, or its category.

    A bound is halfway between two floats, so that a double goes where its rounded value does.
    """
    edges = np.minimum(table.edges, FLOAT_MAX)
    bounds = (edges.astype(np.float64) + np.nextafter(edges, -FLOAT_MAX)) / 2
    values = np.copysign(np.maximum(np.abs(bounds), _NEAR_ZERO), bounds)
    for feature, origin in table.origins.items():
        # LightGBM has doubles. A bound must stay below its edge, however near that is.
        shifted = edges[table.bins(feature)].astype(np.float64) + origin
        values[table.bins(feature)] = np.minimum(
            bounds[table.bins(feature)] + origin, np.nextafter(shifted, -np.inf)
        )
    values[table.offsets[1:] - 1] = FLOAT_MAX
    for feature in table.categories:
        values[table.bins(feature)] = np.arange(len(values[table.bins(feature)]))
    return values


def _sample(table: BinnedTable) -> NDArray[np.float32]:
    """Rows to which LightGBM adds no bound of its own.

    Any number but zero would give zero a bin, which splits one of the table's. So numeric columns
    hold zeros and NaN. Their shares choose the storage, which is sparse if either has 70%.
    """
    dataset, width = table.dataset, len(table.features)
    most = max((len(names) for names in table.categories.values()), default=0)
    rows = max(min(most, max(_REFERENCE_CELLS // width, 256)), _REFERENCE_ROWS_MIN)
    entries = dataset.feature_entries()[table.features]
    share = np.where(entries < 0.3 * dataset._facts["table_rows"], 0.1, 0.35)
    # The last row is all NaN, without which LightGBM would give one category no bin.
    zero = np.arange(rows + 1)[:, None] < share * rows
    sample = np.where(zero, np.float32(0), np.float32(np.nan))
    for feature in table.categories:
        codes = np.arange(len(table.edges[table.bins(feature)]))
        if len(codes) > rows:
            first = dataset.cuts.offsets[table.features[feature]]
            codes = np.argsort(dataset.hit_counts()[first + codes], kind="stable")[-rows:]
        sample[:rows, feature] = np.resize(codes, rows)
    return sample


def _reference(lightgbm: Any, table: BinnedTable, values: NDArray[np.float64]) -> Any:
    """A dataset whose bins are the table's, and one for what is missing."""
    sample = _sample(table)
    params = {
        "max_bin": int(np.diff(table.offsets).max()) + 2,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": len(sample),
        "feature_pre_filter": False,
        "enable_bundle": False,
    }
    forced = [
        {"feature": at, "bin_upper_bound": np.unique(values[table.bins(at)][:-1]).tolist()}
        for at in range(len(table.features))
        if at not in table.categories
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(forced, file)
        file.flush()
        reference = lightgbm.Dataset(
            sample,
            categorical_feature=list(table.categories),
            params=params | {"forcedbins_filename": file.name},
        ).construct()
    del reference.params["forcedbins_filename"]  # Models would record it.
    # Training refuses another `max_bin` than this, and the user knows only the dataset's.
    reference.params["max_bin"] = table.dataset.cuts.max_bin
    reference.pandas_categorical = list(table.category_values().values())
    return reference


@functools.cache
def _feed_type(lightgbm: Any) -> type:
    class Feed(lightgbm.Sequence):  # type: ignore[misc]
        """With a reference, LightGBM asks for each slice once and in order."""

        def __init__(self, table: BinnedTable, values: NDArray[np.float64]) -> None:
            self.batch_size = table.block_rows
            self.rows = table.dataset.rows
            self.blocks = table.blocks(values)
            self.rest = np.empty((0, len(table.features)))

        def __len__(self) -> int:
            return self.rows

        def __getitem__(self, rows: slice) -> NDArray[np.float64]:
            count, parts = rows.stop - rows.start, []
            while count > len(self.rest):
                parts.append(self.rest)
                count -= len(self.rest)
                self.rest = next(self.blocks)
            parts.append(self.rest[:count])
            self.rest = self.rest[count:]
            return np.concatenate(parts)

    return Feed


def to_lightgbm(dataset: BinnedDataset, reference: Any, max_bin: int | None) -> Any:
    """See `Dataset.to_lightgbm`."""
    lightgbm = require("lightgbm", "`to_lightgbm`")
    dataset = with_bins(dataset, max_bin, reference)
    table = BinnedTable(dataset)
    if reference is not None:
        table.check_reference(reference, lightgbm.Dataset, "reference", "to_lightgbm")
    if dataset.targets > 1:
        raise InputError(f"LightGBM takes one label for each row, not {dataset.targets}")
    if dataset.rows > _ROWS_MAX:
        raise InputError(f"LightGBM takes at most {_ROWS_MAX} rows, not {dataset.rows}")
    for name in ("label_lower_bound", "label_upper_bound", "feature_weights"):
        if dataset.field(name) is not None:
            warn(f"`{name}` is left out, since LightGBM has no such field", depth=2)
    names = table.names("LightGBM", r'[][{}",:\s]')
    values = _representatives(table)
    if reference is None:
        reference = _reference(lightgbm, table, values)

    made = lightgbm.Dataset(
        _feed_type(lightgbm)(table, values),
        label=dataset.field("label"),
        weight=dataset.field("weight"),
        group=dataset.field("group"),
        init_score=dataset.field("base_margin"),
        feature_name=names or "auto",
        categorical_feature=list(table.categories),
        reference=reference,
        params=reference.get_params(),
    ).construct()
    table.adopt(made)
    return made
