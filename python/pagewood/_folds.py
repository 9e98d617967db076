"""Cross-validation."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from . import _console, _native, _options
from ._boost import Training, merge
from ._dataset import Dataset, Source
from ._errors import ArgumentError
from ._model import Model


@dataclass(frozen=True, kw_only=True)
class FoldScores:
    """One metric over the folds.

    Attributes:
        mean: Of the folds' values.
        deviation: The root of the mean square of their distances from the mean.
        values: By fold.
    """

    mean: float
    deviation: float
    values: list[float]


@dataclass(frozen=True, kw_only=True)
class FoldsRound:
    """One round of cross-validation.

    Attributes:
        number: From 0.
        best: The round so far with the best mean of the last metric.
        seconds: This and the next two are for all folds, with their scoring.
        passes: Over the cache.
        bytes_read: From disk.
        metrics: By names such as "valid-logloss".
    """

    number: int
    best: int
    seconds: float
    passes: int
    bytes_read: int
    metrics: dict[str, FoldScores]


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    """What `cross_validate` returns.

    Attributes:
        history: Every round.
        models: Each fold's, trained on the rows of the others.
    """

    history: list[FoldsRound]
    models: list[Model]


@runtime_checkable
class _Splitter(Protocol):
    """As scikit-learn has them."""

    def split(self, x: Any, y: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]: ...


def _view_of(dataset: Dataset, rows: Any) -> Dataset:
    """`rows` are a view already, a slice, a boolean for each row, or indices in any order."""
    if isinstance(rows, Dataset):
        return rows
    if isinstance(rows, slice) or (rows := np.asarray(rows)).dtype == bool:
        return dataset.view(rows)
    mask = np.zeros(dataset.rows, bool)
    if rows.size:
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= dataset.rows:
            raise ArgumentError(f"a fold's indices are whole numbers from 0 to {dataset.rows - 1}")
        mask[rows] = True
    if np.count_nonzero(mask) != rows.size:
        raise ArgumentError("a fold cannot have a row twice")
    return dataset.view(mask)


def _own_folds(dataset: Dataset, folds: Any, groups: Any) -> list[tuple[Dataset, Dataset]]:
    if isinstance(folds, _Splitter):
        no_features = np.empty((dataset.rows, 0))
        groups = dataset.field("qid") if groups is None else groups
        folds = folds.split(no_features, dataset.field("label"), groups)
    pairs = []
    for pair in itertools.islice(folds, _native.FOLDS_MAX + 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ArgumentError("each of `folds` is a pair: the rows to train on, and to score")
        pairs.append((_view_of(dataset, pair[0]), _view_of(dataset, pair[1])))
    if not 1 <= len(pairs) <= _native.FOLDS_MAX:
        raise ArgumentError(f"`folds` takes from 1 to {_native.FOLDS_MAX} pairs")
    return pairs


def cross_validate(
    params: Mapping[str, Any],
    data: Source,
    *,
    rounds: int | None = None,
    folds: int | _Splitter | Iterable[tuple[Any, Any]] = 5,
    split: Literal["random", "group", "time", "given"] = "random",
    split_by: str | int | None = None,
    groups: ArrayLike | None = None,
    early_stopping: int | None = None,
    on_round: Callable[[FoldsRound], object] | None = None,
    **options: Any,
) -> CrossValidation:
    """Trains a model for each fold, all in the same passes, and scores it on its own rows.

    Args:
        params: As for `train`. Random folds are those that `Dataset.folds` draws by its "seed".
        data: As for `train`.
        rounds: Default: 100.
        folds: How many. Or your own: a splitter of scikit-learn's, or pairs of the rows to train on
            and to score, as indices, booleans, slices or views of `data`.
        split: How that many are made: by chance; with the rows of a group together; in time, each
            scored by a model of the rows before it; or as the data gives each row's, from 0.
        split_by: The feature that has the group, the time or the fold. For time, the default is
            the order of the rows.
        groups: For a splitter: each row's. Default: the qids, if there are any.
        early_stopping: Goes by the mean over the folds, and cuts every model to that best round.
        on_round: Is called after each round. An exception from it ends the work.
        **options: As for `train`, such as `custom_metric` and `score_training`; but not those about
            a validation set or a file.
    """
    options = merge(params, options | {"rounds": rounds, "early_stopping": early_stopping})
    own = {name: options.get(name) for name in ("valid", "holdout", "path")}
    _options.refuse_rest(own, "of cross-validation")
    is_own = isinstance(folds, Iterable | _Splitter) and not isinstance(folds, str)
    if groups is not None and not (is_own and isinstance(folds, _Splitter)):
        raise ArgumentError("`groups` is for a splitter, such as GroupKFold: or give `split_by`")
    dealing = {"folds": None if is_own else folds, "split": split, "split_by": split_by}
    folding = _options.parse(merge(dealing, {}))
    dataset, settings = Training(options).bind(data, options, records=False)
    pairs = _own_folds(dataset, folds, groups) if is_own else []
    history: list[FoldsRound] = []

    def record(
        number: int, best: int, seconds: float, passes: int, read: int, found: _native.FoldMetrics
    ) -> None:
        metrics = {
            name: FoldScores(mean=mean, deviation=spread, values=values)
            for name, mean, spread, values in found
        }
        history.append(
            FoldsRound(
                number=number,
                best=best,
                seconds=seconds,
                passes=passes,
                bytes_read=read,
                metrics=metrics,
            )
        )
        if on_round:
            _console.progress(False, b"")
            on_round(history[-1])

    views = tuple((training._handle, valid._handle) for training, valid in pairs)
    handles = _native.cross_validate(dataset._handle, settings, folding, views, record)
    models = [Model(handle, dataset.engine) for handle in handles]
    return CrossValidation(history=history, models=models)
