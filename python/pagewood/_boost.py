"""Training."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _console, _metrics, _native, _options, _paths, _sources
from ._arrays import host_array
from ._dataset import Dataset, Purpose, Source, as_dataset
from ._errors import ArgumentError
from ._metrics import Metric, StreamedMetric
from ._model import Model, Round, load_model
from ._options import Options, PathLike
from ._pages import PageRows

Objective: TypeAlias = Callable[[NDArray[np.float32], PageRows], tuple[ArrayLike, ArrayLike]]
"""Gives the gradients and hessians of one page from its margins and metadata.

All three are one for each row, or rows x outputs. The function applies the row weights itself.
"""


def merge(params: Mapping[str, Any], keywords: Options) -> Options:
    """Joins the two, without what is None."""
    params = {key: value for key, value in params.items() if value is not None}
    keywords = {key: value for key, value in keywords.items() if value is not None}
    # XGBoost's estimators always say that NaN is missing.
    if isinstance(missing := params.get("missing"), float) and math.isnan(missing):
        del params["missing"]
    for key in keywords.keys() & params.keys():
        raise ArgumentError(f"`{key}` is given twice")
    return params | keywords


def _is_cached(data: Source) -> bool:
    return isinstance(data, Dataset) or _options.is_cache(data)


def _named_sets(valid: Any) -> list[tuple[str, Source]]:
    """From one set, a dict, or XGBoost's list of pairs of a set and its name."""
    if isinstance(valid, Mapping):
        return [(str(name), source) for name, source in valid.items()]
    if isinstance(valid, list | tuple) and all(
        isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], str) for pair in valid
    ):
        return [(name, source) for source, name in valid]
    if isinstance(valid, list | tuple) and any(isinstance(one, Dataset) for one in valid):
        raise ArgumentError("several sets need names: give `valid` a dict")
    return [] if valid is None else [("valid", valid)]


def _is_same(source: Source, data: Source) -> bool:
    """Whether both are one object, one path, or the same arrays."""
    if isinstance(source, tuple | list) and isinstance(data, tuple | list):
        return len(source) == len(data) and all(map(_is_same, source, data))
    if _options.is_path(source) and _options.is_path(data):
        return os.path.realpath(os.fsencode(source)) == os.path.realpath(os.fsencode(data))
    return source is data


def _has_training_batch(source: Source, data: Source, dataset: Dataset) -> bool:
    """Whether one of several batches has the training set's very labels, as an `eval_set` may."""
    for batch in source if isinstance(source, list | tuple) and len(source) > 1 else ():
        if not isinstance(batch, tuple) or len(batch) < 2:
            continue
        if isinstance(data, tuple) and batch[0] is data[0]:
            return True
        labels = batch[1].get("label") if isinstance(batch[1], Mapping) else batch[1]
        # Labels may be absent, words or on a device.
        with contextlib.suppress(TypeError, ValueError):
            if len(cast(Any, labels)) == dataset.rows and np.array_equal(
                np.asarray(labels, np.float32), dataset.field("label")
            ):
                return True
    return False


def _translate(params: Options) -> ArgumentError | None:
    """Returns the refusal of LightGBM's lists of interactions, which the data may yet lift."""
    lists = params.get("interaction_constraints")
    try:
        _options.translate(trial := dict(params))
    except ArgumentError as refusal:
        if lists is None or isinstance(lists, str | bytes):
            raise
        del params["interaction_constraints"]
        _options.translate(params)
        params["interaction_constraints"] = lists
        return refusal
    params.clear()
    params.update(trial)
    return None


def _lists_every_feature(lists: Any, dataset: Dataset) -> bool:
    chosen, names = dataset.selected_features, dataset.schema.names
    used = list(range(dataset.features)) if chosen is None else np.flatnonzero(chosen).tolist()
    listed = {item for one in _options.as_list(lists) for item in _options.as_list(one)}
    # Positions count among a view's features only if those have names.
    return all(
        listed & ({place, names[feature]} if names else {feature})
        for place, feature in enumerate(used)
    )


def _options_for_valid(valid: Source, data: Source, options: Options) -> Options:
    """Those for reading apply to a validation set too, and to it alone if the data is a cache."""
    if _is_cached(valid):
        return {}
    reading = _options.take(dict(options), _native.READING)
    if _is_cached(data):
        return reading
    _sources.take_fields(reading)
    if _paths.paths_of(valid) is not None:
        return reading
    # The schema has the rest, or they are about text.
    shared = {*_sources.ROLES, "drop_unlabeled"} - {"label", "weight"}
    return {name: value for name, value in reading.items() if name in shared}


def _training_set(data: Source, options: Options, purpose: Purpose) -> Dataset:
    """Options that an open dataset cannot follow are refused, unless it follows them already."""
    max_bin = options.get("max_bin")
    # A peer's count of threads bears on no model, and gives way to an engine that has its own.
    if isinstance(data, Dataset) or options.keys() & {"engine", "threads"}:
        options.pop("n_jobs", None)
    if isinstance(data, Dataset):
        stats = data.stats()
        for name, value in _options.take(options, _native.GENERAL).items():
            if value not in (data.engine._options.get(name), stats.get(name)):
                raise ArgumentError(f"`{name}` is settled when a dataset opens: give it to `open`")
    if _is_cached(data):
        options.pop("max_bin", None)
    dataset = as_dataset(data, options, purpose=purpose)
    return dataset if max_bin in (None, dataset.cuts.max_bin) else dataset.rebin(max_bin)


def _gradient_callback(objective: Objective, dataset: Dataset) -> _native.GradientCallback:
    layout = dataset._layout()

    def fill(facts: dict[str, int], outputs: int, stride: int, *addresses: int) -> None:
        page = PageRows(None, facts, layout)

        def by_row(address: int) -> NDArray[np.float32]:
            runs = np.lib.stride_tricks.as_strided(
                host_array(None, address, np.float32, 1, writable=True),
                (page.rows, outputs),
                (4, 4 * stride),
            )
            return runs if outputs > 1 else runs[:, 0]

        # The library's memory is in no variable here, where a traceback would keep it.
        margins = by_row(addresses[0]).copy()
        gradients, hessians = (np.asarray(part, np.float32) for part in objective(margins, page))
        for name, part in (("gradients", gradients), ("hessians", hessians)):
            if part.shape != margins.shape:
                raise ArgumentError(
                    f"the objective gave {name} of the shape {part.shape}, not {margins.shape}"
                )
        by_row(addresses[1])[...] = gradients
        by_row(addresses[2])[...] = hessians

    return fill


class Training:
    """The settings of one model.

    It takes what it knows out of `params` as it is made, so that a mistake need not wait for data.
    """

    def __init__(self, params: Options) -> None:
        """Checks the settings."""
        key = "objective" if callable(params.get("objective")) else "gradients"
        self._objective: Objective | None = params.pop(key, None)
        self._gradient_bound: float = params.pop("gradient_bound", 0)
        self._on_round: Callable[[Round], object] | None = params.pop("on_round", None)
        self._sets = _named_sets(params.pop("valid", None))
        self._metrics = _options.as_list(params.pop("custom_metric", None))
        self._holdout = params.pop("holdout", None)
        self._init_model = params.pop("init_model", None)
        self._weights = params.pop("feature_weights", None)
        path = params.pop("path", None)
        self._path = None if path is None else os.fsencode(path)
        is_estimators = params.keys() >= {"boosting_type", "importance_type"}
        first_only = str(params.get("first_metric_only", 0)).lower() not in ("false", "0", "0.0")
        self._refusal_if_unlisted = _translate(params)
        self._options = _options.take(params, _native.TRAINING)
        if self._init_model is not None and not isinstance(self._init_model, Model):
            self._init_model = load_model(self._init_model)
        if self._init_model:
            self._options.setdefault("objective", self._init_model.objective)
        if is_estimators and not (self._objective or "objective" in self._options):
            raise ArgumentError(
                "LightGBM's regressor, classifier and ranker all leave `objective` None: give "
                'it as "regression", "binary", "multiclass" or "lambdarank"'
            )
        if first_only and self._metrics and "early_stopping" in self._options:
            raise ArgumentError(
                "the last `custom_metric` decides early stopping: leave out either that or "
                "`first_metric_only`"
            )
        self._parsed = _options.parse(self._options)
        self.history: list[Round] = []
        names = [name for name, _ in self._sets]
        if self._holdout is not None and "valid" in names:
            raise ArgumentError("`holdout` and `valid` exclude each other")
        if self._path is not None:
            _native.check_model_path(self._path)
        own = (lambda *_: None) if self._objective else None
        scoring = tuple((name, None) for name in names), tuple(map(_metrics.check, self._metrics))
        _native.train_check(
            (self._parsed, (*scoring, None, None, self._path, None, own, self._gradient_bound))
        )

    def _record(self, figures: dict[str, Any], metrics: _native.Metrics) -> None:
        self.history.append(Round(**figures, metrics=dict(metrics)))
        if self._on_round:
            _console.progress(False, b"")
            self._on_round(self.history[-1])

    def bind(
        self, data: Source, options: Options, records: bool = True
    ) -> tuple[Dataset, _native.Training]:
        """Opens the data by the other options. Returns the rows to train on, and the settings."""
        others = [(name, source) for name, source in self._sets if not _is_same(source, data)]
        reading = {name: _options_for_valid(source, data, options) for name, source in others}
        if _is_cached(data) and any(reading.values()):
            _options.take(options, _native.READING)
        start = self._init_model
        purpose = Purpose(
            start.schema if start else None, extends=bool(start), needs_labels=not self._objective
        )
        dataset = _training_set(data, options, purpose)
        if self._refusal_if_unlisted and not _lists_every_feature(
            self._options["interaction_constraints"], dataset
        ):
            raise self._refusal_if_unlisted
        if any(_has_training_batch(source, data, dataset) for _, source in others):
            raise ArgumentError(
                "a list in `valid` is the batches of one set, and this one has the training set "
                "among them: for several sets, give `valid` a dict"
            )
        opened = {
            name: as_dataset(source, reading[name], dataset.engine, reference=dataset)
            for name, source in others
        }
        names = [name for name, _ in self._sets]
        if self._holdout is not None:
            seed = int(self._options.get("seed", 0))
            dataset, opened["valid"] = dataset.split(self._holdout, seed=seed)
            names.append("valid")
        weights = None if self._weights is None else np.asarray(self._weights, np.float32)
        if weights is not None and weights.shape != (dataset.features,):
            raise ArgumentError(f"`feature_weights` takes {dataset.features} numbers")
        return dataset, (
            self._parsed,
            (
                tuple((name, opened.get(name, dataset)._handle) for name in names),
                tuple(_metrics.bind(metric, dataset) for metric in self._metrics),
                None if start is None else start._handle,
                None if weights is None else weights.tobytes(),
                self._path,
                self._record if records else None,
                _gradient_callback(self._objective, dataset) if self._objective else None,
                self._gradient_bound,
            ),
        )


def train(
    params: Mapping[str, Any],
    data: Source,
    *,
    rounds: int | None = None,
    valid: Source = None,
    holdout: float | None = None,
    custom_metric: Metric | StreamedMetric | Sequence[Metric | StreamedMetric] | None = None,
    early_stopping: int | None = None,
    init_model: Model | PathLike | None = None,
    gradients: Objective | None = None,
    on_round: Callable[[Round], object] | None = None,
    path: PathLike | None = None,
    **options: Any,
) -> Model:
    """Trains boosted trees, within the budget of the dataset's engine and on its device.

    Args:
        params: XGBoost's or LightGBM's parameters, or any option of `pagewood train`. Keywords
            serve as well.
        data: A dataset, the path of a cache, or anything that `ingest` reads, which is then cached
            for this call only.
        rounds: Default: 100.
        valid: Scored after each round: a dataset with `data` as its reference, or anything that
            `ingest` reads. Or a dict of up to 8 of those by name, among which may be `data` itself.
        holdout: Score this share of the rows or queries last, as "valid", and train on the rest.
        custom_metric: One or more of your own, which come after the others.
        early_stopping: Stop after so many rounds without a better last metric of the last set, and
            keep the rounds up to the best. The training set never counts as the last.
        init_model: Add `rounds` more to this model.
        gradients: An objective of your own; see `Objective`. The parameter "objective" then gives
            only the transform of predictions and the default metric, and "num_class" the outputs.
        on_round: Is called after each round. An exception from it ends the training.
        path: Where the model is saved, as `checkpoint` and `resume` need.
        **options: More parameters; `gradient_bound`, which spares `gradients` a pass in each round;
            and for data that is not open yet, those of `ingest`.
    """
    options |= {"rounds": rounds, "valid": valid, "holdout": holdout, "init_model": init_model}
    options |= {"early_stopping": early_stopping, "gradients": gradients, "on_round": on_round}
    options = merge(params, options | {"path": path, "custom_metric": custom_metric})
    training = Training(options)
    dataset, settings = training.bind(data, options)
    return Model(_native.train(dataset._handle, settings), dataset.engine, training.history)


def train_many(
    params: Sequence[Mapping[str, Any]], data: Dataset | Sequence[Dataset], **options: Any
) -> list[Model]:
    """Trains several models in the same passes, each to the bytes that `train` gives.

    Args:
        params: Each model's parameters, among which may be `train`'s keywords.
        data: One dataset for all, or one for each. They have one engine, and pages are read once
            for all that are views of one cache.
        **options: Parameters and keywords of `train` that the models have in common.
    """
    datasets = [data] * len(params) if isinstance(data, Dataset) else list(data)
    if len(datasets) != len(params) or not all(isinstance(one, Dataset) for one in datasets):
        raise ArgumentError("`data` takes one dataset, or one for each model")
    if not params:
        return []
    settings = [merge(own, options) for own in params]
    trainings = list(map(Training, settings))
    jobs = [
        training.bind(dataset, rest)
        for training, dataset, rest in zip(trainings, datasets, settings, strict=True)
    ]
    handles = _native.train_many(tuple((dataset._handle, bound) for dataset, bound in jobs))
    return [
        Model(handle, datasets[0].engine, training.history)
        for handle, training in zip(handles, trainings, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Budgets:
    """What training needs, in bytes. The device's figures are 0 without one.

    Attributes:
        least: Below this, training is refused. Trees of more than 8 levels can outgrow it.
        resident: This holds every page, beside all that training could use.
        device_least: Likewise, for `device_memory`.
        device_resident: Likewise.
    """

    least: int
    resident: int
    device_least: int
    device_resident: int


def budgets(params: Mapping[str, Any], data: Dataset, **options: Any) -> Budgets:
    """Works out what `train` would need with these arguments, without training."""
    options = merge(params, options)
    dataset, settings = Training(options).bind(data, options)
    least, resident, device_least, device_resident = _native.train_budgets(
        dataset._handle, settings
    )
    return Budgets(
        least=least, resident=resident, device_least=device_least, device_resident=device_resident
    )
