"""Metrics of the caller's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import host_array
from ._dataset import Dataset
from ._errors import ArgumentError
from ._pages import PageRows

_Arrays = tuple[NDArray[Any] | None, ...]
_OnPage = Callable[[NDArray[np.float32], PageRows], list[ArrayLike]]


@dataclass(frozen=True)
class Metric:
    """A metric of your own over whole arrays, as scikit-learn's are.

    The budget must have room for the labels, weights and predictions of the largest set, twice.

    Attributes:
        name: Up to 24 letters, digits and any of `_-+.:@`.
        function: Is given a set's labels and predictions, and `sample_weight` if it has weights.
            With several ranks, each is given the rows of all.
        higher_is_better: For early stopping.
    """

    name: str
    function: Callable[..., float]
    _: KW_ONLY
    higher_is_better: bool = False


@dataclass(frozen=True)
class StreamedMetric:
    """A metric of your own for sets of any size, as a function of weighted means over the rows.

    Attributes:
        name: As for `Metric`.
        terms: One function or up to 64. Each is given a page's predictions and its metadata, and
            returns a value for each row. Row weights are applied afterwards.
        finish: Is given the mean of each term, and returns the score. Default: the one mean.
        higher_is_better: For early stopping.
    """

    name: str
    terms: (
        Callable[[NDArray[np.float32], PageRows], ArrayLike]
        | Sequence[Callable[[NDArray[np.float32], PageRows], ArrayLike]]
    )
    finish: Callable[..., float] | None = None
    _: KW_ONLY
    higher_is_better: bool = False


class _Gatherer:
    """Keeps a set's pages until its score is asked for, which is before the next set's come."""

    def __init__(self, metric: Metric, dataset: Dataset) -> None:
        self._function = metric.function
        self._engine = dataset.engine
        self._pages: list[_Arrays] = []
        self._reserved: list[_native.Memory] = []

    def _reserve(self, pages: list[_Arrays]) -> None:
        """For these, and for their part of the joined arrays."""
        size = sum(part.nbytes for parts in pages for part in parts if part is not None)
        what = "a Metric's whole arrays, which a StreamedMetric does without"
        self._reserved.append(_native.reserve(self._engine._handle, 2 * size, what))

    def add(self, predictions: NDArray[np.float32], page: PageRows) -> list[ArrayLike]:
        kept = slice(None) if page.selected is None else np.asarray(page.selected)
        given = page.labels, predictions, page.weights
        parts = tuple(None if part is None else np.asarray(part)[kept] for part in given)
        self._reserve([parts])
        self._pages.append(parts)
        return []

    def finish(self, *_: float) -> float:
        pages, self._pages = self._pages, []
        comm: Any = self._engine._comm
        if comm is not None:
            pages = [page for own in comm.allgather(pages) for page in own]
            self._reserved.clear()
            self._reserve(pages)
        labels, predictions, weights = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*pages, strict=True)
        )
        del pages
        weighing = {} if weights is None else {"sample_weight": weights}
        score = self._function(labels, predictions, **weighing)
        self._reserved.clear()
        return score


def _terms_callback(name: str, on_page: _OnPage, dataset: Dataset) -> _native.TermsCallback:
    layout = dataset._layout()

    def fill(facts: dict[str, int], width: int, predictions_at: int, terms_at: int) -> None:
        page = PageRows(None, facts, layout)
        shape = (page.rows, width) if width > 1 else (page.rows,)
        # The library's memory is in no variable here, where a traceback would keep it.
        terms = on_page(host_array(None, predictions_at, np.float32, *shape).copy(), page)
        for at, term in enumerate(np.asarray(term, np.float64) for term in terms):
            if term.shape != (page.rows,):
                raise ArgumentError(
                    f"the metric {name} gave a term of the shape {term.shape}, not {(page.rows,)}"
                )
            host_array(None, terms_at, np.float64, len(terms), page.rows, writable=True)[at] = term

    return fill


def check(metric: object) -> _native.CustomMetric:
    """What the library can check before there is data."""
    if isinstance(metric, Metric):
        terms = 1
    elif isinstance(metric, StreamedMetric):
        terms = 1 if callable(metric.terms) else len(metric.terms)
        if terms != 1 and not (terms and metric.finish):
            raise ArgumentError(f"the metric {metric.name} needs one term, or several and `finish`")
    else:
        raise ArgumentError(
            "`custom_metric` takes a Metric or a StreamedMetric, which has a name and a direction"
        )
    return metric.name, bool(metric.higher_is_better), terms, lambda *_: None, lambda _: 0.0


def bind(metric: Metric | StreamedMetric, dataset: Dataset) -> _native.CustomMetric:
    """For training on `dataset`."""
    on_page: _OnPage
    finish: Callable[..., float]
    if isinstance(metric, Metric):
        gatherer = _Gatherer(metric, dataset)
        on_page, finish = gatherer.add, gatherer.finish
    else:
        terms = [metric.terms] if callable(metric.terms) else list(metric.terms)
        on_page = lambda predictions, page: [term(predictions, page) for term in terms]  # noqa: E731
        finish = metric.finish or float
    fill = _terms_callback(metric.name, on_page, dataset)
    return *check(metric)[:3], fill, lambda means: finish(*means)
