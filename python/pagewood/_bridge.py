"""What the bridges to other boosters share.

A bridge gives its booster Pagewood's bins, by a small reference table from which the booster cannot
but derive them. It then feeds one value for each bin from the GHist pages, so raw pages play no
part, and the model's thresholds lie between bins, where they hold for the original values too.
"""

from __future__ import annotations

import importlib
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array
from ._cuts import Cuts
from ._errors import ArgumentError, PagewoodWarning
from ._pages import Kind, Page
from ._schema import Schema

FLOAT_MAX = np.finfo(np.float32).max
_BLOCK_CELLS = 1 << 21
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")

# The cuts, features and `max_bin` of each booster's table that was made here, for references.
_bins_of: WeakKeyDictionary[Any, tuple[int, bytes, int]] = WeakKeyDictionary()


def require(module: str, purpose: str) -> Any:
    """Imports an optional dependency."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        message = f"{purpose} needs the package {module}: pip install {module}"
        raise ModuleNotFoundError(message, name=module) from None


def warn(message: str, depth: int) -> None:
    """Warns at the call of the dataset's method, which is `depth` frames above the caller."""
    warnings.warn(message, PagewoodWarning, stacklevel=depth + 2)


class BinnedDataset(Protocol):
    """What the bridges use of a `Dataset`, whose methods call them."""

    schema: Schema
    rows: int
    features: int
    targets: int
    _facts: _native.DatasetFacts

    @property
    def cuts(self) -> Cuts: ...
    @property
    def selected_features(self) -> NDArray[np.bool_] | None: ...
    def feature_entries(self) -> NDArray[np.uint64]: ...
    def field(self, name: str) -> Array: ...
    def hit_counts(self) -> NDArray[np.uint64]: ...
    def pages(self, kind: Kind) -> Iterator[Page]: ...
    def rebin(self, max_bin: int) -> BinnedDataset: ...
    def stats(self) -> dict[str, Any]: ...


def with_bins(dataset: BinnedDataset, max_bin: int | None, reference: Any) -> BinnedDataset:
    """The dataset with `max_bin` bins, or else with as many as a booster's reference has."""
    if max_bin is None and reference is not None and reference in _bins_of:
        max_bin = _bins_of[reference][2]
    return dataset if max_bin in (None, dataset.cuts.max_bin) else dataset.rebin(max_bin)


def _values(names: Sequence[str] | range) -> list[str] | list[int]:
    """Integers if all names spell one in plain decimal, as in a model file."""
    if isinstance(names, range):
        return list(names)
    if all(_INTEGER.fullmatch(name) and -(2**63) <= int(name) < 2**63 for name in names):
        return list(map(int, names))
    return list(names)


class BinnedTable:
    """A dataset's own rows and features. Those are numbered anew, as in a model of a view.

    Attributes:
        features: The number of each in the dataset.
        categories: Of the categorical features, by their new numbers.
        origins: Of the features that have one and can be split on, likewise.
        block_rows: The most in one of `blocks`.
        edges: The exclusive upper edge of each of the features' bins.
        offsets: Feature f has the edges from `offsets[f]` to before `offsets[f + 1]`.
    """

    def __init__(self, dataset: BinnedDataset) -> None:
        """Reads no page yet."""
        cuts, chosen = dataset.cuts, dataset.selected_features
        if chosen is None:
            chosen = np.ones(dataset.features, bool)
        counts = np.diff(cuts.offsets).astype(np.intp)
        self.dataset = dataset
        self.features = np.flatnonzero(chosen)
        found = enumerate(map(dataset.schema.categories, self.features.tolist()))
        self.categories = {feature: names for feature, names in found if names is not None}
        origins = enumerate(map(dataset.schema.origin, self.features.tolist()))
        self.origins = {at: one for at, one in origins if one and counts[self.features[at]] > 1}
        self._chosen_bins = np.repeat(chosen, counts)
        self._feature_of_bin = np.repeat(np.arange(dataset.features, dtype=np.int32), counts)
        self._bins = cuts.fingerprint, chosen.tobytes(), cuts.max_bin
        self.block_rows = max(_BLOCK_CELLS // len(self.features), 1)
        self.edges = cuts.values[self._chosen_bins]
        self.offsets = np.concatenate([[0], np.cumsum(counts[chosen])])

    def bins(self, feature: int) -> slice:
        """Where a feature's are in `edges`."""
        return slice(self.offsets[feature], self.offsets[feature + 1])

    def category_values(self) -> dict[int, list[str] | list[int]]:
        """The categories as a data frame has them, by code."""
        texts = self.dataset.schema._texts
        return {
            at: list(map(str, names)) if str(self.features[at]) in texts else _values(names)
            for at, names in self.categories.items()
        }

    def names(
        self, booster: str, refused: str, coded: bool = False, shifted: bool = False
    ) -> list[str] | None:
        """The features' names, with `_` for each character that matches `refused`.

        If the booster is given categories only as codes, those features end in `_code`, so that it
        refuses a data frame whose own codes it would take for these. Likewise if it is given
        values less their origins, which are then named as in a model file.
        """
        own = self.dataset.schema.names
        if own is None and not (shifted and self.origins):
            return None
        given = [own[feature] if own else f"f{at}" for at, feature in enumerate(self.features)]
        names, taken = [], set(given)
        for at, name in enumerate(given):
            suffix = "_code" if coded and at in self.categories else ""
            if shifted and (origin := self.origins.get(at)):
                suffix = f" {'+' if origin < 0 else '-'} {abs(origin)}"
            if (allowed := re.sub(refused, "_", name) + suffix) != name:
                while allowed in taken:
                    allowed += "_"
                taken.add(allowed)
            names.append(allowed)
        if changed := [pair for pair in zip(given, names, strict=True) if pair[0] != pair[1]]:
            warn(
                f"{booster} cannot take {len(changed)} of the feature names as they are: "
                f"{changed[0][0]!r} becomes {changed[0][1]!r}",
                depth=3,
            )
        return names

    def adopt(self, made: Any) -> None:
        """Notes that a booster's table has these bins."""
        _bins_of[made] = self._bins

    def check_reference(self, reference: Any, kind: Any, keyword: str, method: str) -> None:
        """Refuses other bins, in which one value could not stand for all of a bin of these."""
        if not isinstance(reference, kind) or reference not in _bins_of:
            raise ArgumentError(f"`{keyword}` takes what `{method}` gave for the training set")
        if _bins_of[reference][0] != self._bins[0]:
            raise ArgumentError(
                f"`{keyword}` has other bins: ingest this dataset with the training set as its "
                "`reference`"
            )
        if _bins_of[reference][1] != self._bins[1]:
            raise ArgumentError(f"`{keyword}` has other features: take the same view of both")

    def matrices(self, values: NDArray[Any]) -> Iterator[Any]:
        """Gives each page as SciPy's CSR, with `values[b]` for the bin of `edges[b]`."""
        from scipy.sparse import csr_matrix  # Both boosters depend on it.

        by_bin = np.zeros(len(self._chosen_bins), values.dtype)
        by_bin[self._chosen_bins] = values
        for page in self.dataset.pages("ghist"):
            offsets, bins = page.decode()
            matrix = csr_matrix(
                (by_bin.take(bins), self._feature_of_bin.take(bins), offsets.astype(np.int64)),
                shape=(page.rows, self.dataset.features),
            )
            if page.selected is not None:
                matrix = matrix[np.flatnonzero(np.asarray(page.selected))]
            if len(self.features) < self.dataset.features:
                matrix = matrix[:, self.features]
            yield matrix

    def blocks(self, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Gives the same as dense arrays with NaN, which stay small however wide the table is."""
        width, step = len(self.features), self.block_rows
        for matrix in self.matrices(values):
            for start in range(0, matrix.shape[0], step):
                offsets = matrix.indptr[start : start + step + 1]
                rows, span = len(offsets) - 1, slice(offsets[0], offsets[-1])
                block = np.full((rows, width), np.nan, values.dtype)
                row_of_each = np.repeat(np.arange(rows), np.diff(offsets))
                block[row_of_each, matrix.indices[span]] = matrix.data[span]
                yield block
