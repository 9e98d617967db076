"""A training set and a held-out set, in the forms that Pagewood and the peers read."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LOGISTIC = "binary:logistic"
SOFTPROB = "multi:softprob"
SQUARED_ERROR = "reg:squarederror"


@dataclass(frozen=True)
class Workload:
    """Peers read shards: .npy with the label last, or CSR in .npz. Pagewood reads the source."""

    source: Path
    held_out_source: Path
    input_options: list[str]
    shards: Path
    held_out_shard: Path
    objective: str = LOGISTIC
    classes: int = 0
    categorical: tuple[int, ...] = ()

    def loss(self, predictions: Array) -> float:
        return loss(self.objective, load_shard(self.held_out_shard)[1], predictions)

    def cells(self) -> int:
        """Of dense shards, without their labels."""
        return sum(np.load(path, "r")[:, :-1].size for path in self.shards.iterdir())


def loss(objective: str, labels: Array, predictions: Array) -> float:
    """Log loss or RMSE: one definition for every trainer."""
    predictions = predictions.astype(np.float64)
    if objective == SQUARED_ERROR:
        return float(np.sqrt(np.mean((predictions - labels) ** 2)))
    if objective == LOGISTIC:
        likelihoods = np.where(labels == 1, predictions, 1 - predictions)
    else:
        likelihoods = predictions[np.arange(len(labels)), labels.astype(int)]
    return float(-np.mean(np.log(np.maximum(likelihoods, 1e-16))))


def load_shard(path: Path) -> tuple[Any, Array]:
    """A shard's features and labels."""
    stored = np.load(path)
    if path.suffix == ".npy":
        return stored[:, :-1], stored[:, -1]

    from scipy.sparse import csr_matrix

    arrays = stored["values"], stored["indices"], stored["offsets"]
    return csr_matrix(arrays, shape=tuple(stored["shape"])), stored["labels"]


def kept(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fills a folder unless an earlier run did. An interrupted one never takes the name."""
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder
