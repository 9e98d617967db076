"""Cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _console, _native, _options
from ._boost import Training, merge
from ._dataset import Source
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


def cross_validate(
    params: Mapping[str, Any],
    data: Source,
    *,
    rounds: int | None = None,
    folds: int = 5,
    early_stopping: int | None = None,
    on_round: Callable[[FoldsRound], object] | None = None,
    **options: Any,
) -> CrossValidation:
    """Trains a model for each fold, all in the same passes, and scores it on its own rows.

    Args:
        params: As for `train`. The folds are those that `Dataset.folds` draws by its "seed".
        data: As for `train`.
        rounds: Default: 100.
        folds: How many.
        early_stopping: Goes by the mean over the folds, and cuts every model to that best round.
        on_round: Is called after each round. An exception from it ends the work.
        **options: As for `train`, but for those about a validation set or a file.
    """
    options = merge(params, options | {"rounds": rounds, "early_stopping": early_stopping})
    own = {name: options.get(name) for name in ("valid", "holdout", "path")}
    _options.refuse_rest(own, "of cross-validation")
    folding = _options.parse({"folds": folds})
    dataset, settings = Training(options).bind(data, options, records=False)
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

    handles = _native.cross_validate(dataset._handle, settings, folding, record)
    models = [Model(handle, dataset.engine) for handle in handles]
    return CrossValidation(history=history, models=models)
