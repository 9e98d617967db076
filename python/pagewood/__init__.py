"""Trains boosted trees on data larger than memory, within one memory budget.

>>> data = pagewood.ingest("trips/*.parquet", "trips.pgw", label="tip", memory="2G")
>>> model = pagewood.train({"max_depth": 6}, data, rounds=100)
>>> model.predict(frame)

Options have the names that the `pagewood` command gives them, with underscores for dashes.
"""

from . import _loading
from ._arrays import DeviceArray
from ._boost import Budgets, Objective, budgets, train, train_many
from ._cuts import Cuts
from ._dataset import Dataset, ingest, open, remove  # noqa: A004
from ._engine import Engine
from ._errors import (
    ArgumentError,
    BudgetError,
    CacheError,
    CancelledError,
    DamagedError,
    DeviceError,
    Error,
    FileError,
    ForeignError,
    ForkedError,
    InputError,
    LockedError,
    OutOfMemoryError,
    PagewoodWarning,
    VersionError,
)
from ._folds import CrossValidation, FoldScores, FoldsRound, cross_validate
from ._metrics import Metric, StreamedMetric
from ._model import Model, Round, load_model
from ._pages import EllpackStripe, GHistColumn, MatrixColumn, Page, PageRows
from ._schema import Schema

__version__ = _loading.VERSION

__all__ = [
    "ArgumentError",
    "BudgetError",
    "Budgets",
    "CacheError",
    "CancelledError",
    "CrossValidation",
    "Cuts",
    "DamagedError",
    "Dataset",
    "DeviceArray",
    "DeviceError",
    "EllpackStripe",
    "Engine",
    "Error",
    "FileError",
    "FoldScores",
    "FoldsRound",
    "ForeignError",
    "ForkedError",
    "GHistColumn",
    "InputError",
    "LockedError",
    "MatrixColumn",
    "Metric",
    "Model",
    "Objective",
    "OutOfMemoryError",
    "Page",
    "PageRows",
    "PagewoodWarning",
    "Round",
    "Schema",
    "StreamedMetric",
    "VersionError",
    "budgets",
    "cross_validate",
    "ingest",
    "load_model",
    "open",
    "remove",
    "train",
    "train_many",
]
