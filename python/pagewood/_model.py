"""Models: prediction, saving and loading."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _options
from ._dataset import Dataset, Purpose, Source, as_dataset
from ._engine import Engine, Handle, choose_engine
from ._errors import ArgumentError
from ._options import PathLike
from ._schema import Schema

# pgw_importance
_IMPORTANCE = np.dtype(
    {
        "names": ["weight", "gain", "cover", "total_gain", "total_cover"],
        "formats": ["u8"] + ["f8"] * 4,
    }
)


@dataclass(frozen=True, kw_only=True)
class Round:
    """One round of training.

    Attributes:
        number: From 0.
        seconds: This and the next two leave out scoring that takes a pass of its own.
        passes: Over the training set.
        sample_rows: In the copy of the sample that the trees saw; 0 if they saw the table itself.
        bytes_read: From disk.
        bytes_to_device: Of pages that went to the GPU.
        bytes_exchanged: That this rank put into exchanges with the others.
        stall_seconds: Waiting for pages.
        histogram_seconds: Routing, gradients and sums, with the waits for pages.
        split_seconds: Choosing splits.
        exchange_seconds: Adding up the ranks' histograms, with the waits for slower ones.
        metrics: Set by set, by names such as "valid-logloss". Early stopping goes by the last.
    """

    number: int
    seconds: float
    passes: int
    sample_rows: int
    bytes_read: int
    bytes_to_device: int
    bytes_exchanged: int
    stall_seconds: float
    histogram_seconds: float
    split_seconds: float
    exchange_seconds: float
    metrics: dict[str, float]


class Model(Handle["_native.Model"]):
    """Boosted trees. `train` and `load_model` make it.

    Any number of threads may use it. It is a context manager, and pickles as the bytes of its file.

    Attributes:
        schema: The names of its features, categories and classes.
        objective: By its name in XGBoost.
        outputs: The margins that each row has: 1, unless it has several classes or quantiles.
        rounds: The rounds whose trees it has.
        best_iteration: With early stopping, the best round, from 0; otherwise None.
        best_score: That round's score, or None.
        history: The rounds of the call that trained it; empty for a model that was loaded.
    """

    def __init__(
        self, handle: _native.Model, engine: Engine, history: list[Round] | None = None
    ) -> None:
        """For the package's own use."""
        facts = _native.model_facts(handle)
        schema, self.objective, self.outputs, self._prediction_width, self.rounds, best = facts
        self._native_object = handle
        self._engine_settings = engine._with_handle(None)
        self.schema = Schema(schema)
        self.best_iteration = best[0] if best else None
        self.best_score = best[1] if best else None
        self.history = history or []

    @property
    def _engine(self) -> Engine:
        """The one whose budget it is on, which runs its threads only while it has data."""
        return self._engine_settings._with_handle(_native.model_engine(self._handle))

    def __repr__(self) -> str:
        """Shows the rounds and the features."""
        return f"<pagewood.Model: {self.rounds} rounds, {self.schema.features} features>"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[Any, ...]]:
        """Pickles by value, for an engine on the CPU with the default budget."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "model.json"))
            text = Path(folder, "model.json").read_bytes()
        return _from_bytes, (text, list(map(asdict, self.history)))

    def save(self, path: PathLike) -> None:
        """Writes JSON that XGBoost loads. The file is whole or as it was.

        Raises:
            ForeignError: The file exists, and is neither empty nor a model of Pagewood's.
        """
        _native.check_model_path(os.fsencode(path))
        _native.model_save(self._handle, os.fsencode(path))

    def _read(self, data: Source, options: _options.Options, labeled: bool) -> Dataset:
        purpose = Purpose(self.schema, raw_only=True, labeled=labeled)
        return as_dataset(data, options, self._engine, purpose=purpose)

    def predict(
        self, data: Source, *, margins: bool = False, no_base_margin: bool = False, **options: Any
    ) -> NDArray[np.float32]:
        """Returns one value for each row, or rows x outputs. That of multi:softmax is a class.

        Features and categories are matched by name where both sides have names. Other columns are
        passed over, and a category that the model never saw is missing.

        Args:
            data: A dataset, the path of a cache, or anything that `ingest` reads.
            margins: Give the sums of the leaves, before the objective's transform.
            no_base_margin: Let a model that was trained with base margins take rows without.
            **options: As for `ingest`. By default the work shares the model's budget.
        """
        handle = self._handle
        dataset = self._read(data, options, labeled=False)
        width = self.outputs if margins else self._prediction_width
        shape = (dataset.rows, width) if width > 1 else (dataset.rows,)
        values = np.empty(shape, np.float32)
        _native.predict(handle, dataset._handle, margins, no_base_margin, values.ctypes.data)
        return values

    def evaluate(
        self,
        data: Source,
        *,
        metric: str | Sequence[str] | None = None,
        no_base_margin: bool = False,
        **options: Any,
    ) -> dict[str, float]:
        """Scores the predictions against the data's labels, and returns each metric by name.

        Args:
            data: As for `predict`, with labels.
            metric: XGBoost's names, such as "auc" or "ndcg@10". Default: the objective's own.
            no_base_margin: As for `predict`.
            **options: As for `ingest`.
        """
        handle = self._handle
        settings: _options.Options = {"metric": metric or ()}
        _options.translate(settings)
        settings |= {"objective": self.objective, "no_base_margin": no_base_margin}
        parsed = _options.parse(settings)
        _native.train_check((parsed, ((), (), None, None, None, None, None, 0)))
        dataset = self._read(data, options, labeled=True)
        return dict(_native.evaluate(handle, dataset._handle, parsed))

    def importance(self, kind: str = "gain") -> dict[str | int, float]:
        """Returns a figure for each feature that is split on, by name or number, largest first.

        Args:
            kind: "weight" for the number of its splits, "gain" or "cover" for their mean gain or
                hessian, or "total_gain" or "total_cover" for the sums.
        """
        if kind not in (_IMPORTANCE.names or ()):
            raise ArgumentError(f"there is no importance {kind!r}")
        found = np.zeros(self.schema.features, _IMPORTANCE)
        _native.importance(self._handle, found.ctypes.data)
        names: Sequence[str | int] = self.schema.names or range(self.schema.features)
        used = sorted(
            np.flatnonzero(found["weight"]).tolist(), key=lambda at: -float(found[kind][at])
        )
        return {names[feature]: found[kind][feature].item() for feature in used}


def load_model(path: PathLike, *, engine: Engine | None = None, **options: Any) -> Model:
    """Loads a model that Pagewood saved.

    Args:
        path: Its file.
        engine: One whose budget it is to share.
        **options: Or those of a new `Engine`, on which it then predicts.
    """
    engine = choose_engine(engine, options)
    _options.refuse_rest(options, "of `load_model`")
    return Model(_native.model_load(engine._handle, os.fsencode(path)), engine)


def _from_bytes(text: bytes, history: list[dict[str, Any]]) -> Model:
    """Pickles that users keep name this function, so it must stay as it is and where it is."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        file.write(text)
        file.flush()
        model = load_model(file.name)
    model.history = [Round(**one) for one in history]
    return model
