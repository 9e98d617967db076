"""The bins of a dataset."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._schema import Schema


@dataclass(frozen=True, eq=False)
class Cuts:
    """The bins of all features. `cuts[feature]` gives the thresholds between one feature's.

    Attributes:
        offsets: Feature f has the bins from `offsets[f]` to before `offsets[f + 1]`.
        values: Each bin's exclusive upper edge; a feature's last is infinity. A categorical feature
            has a bin for each code.
        max_bin: The most bins of a numeric feature.
        fingerprint: Equal for datasets whose bins mean the same.
        schema: The features.
    """

    offsets: NDArray[np.uint32]
    values: NDArray[np.float32]
    max_bin: int
    fingerprint: int
    schema: Schema

    def __len__(self) -> int:
        """Returns the number of features."""
        return len(self.offsets) - 1

    def __getitem__(self, feature: int | str) -> NDArray[np.float32]:
        """Returns a feature's rising thresholds. A value that equals one is in the bin above."""
        number = self.schema.index(feature)
        return self.values[self.offsets[number] : self.offsets[number + 1] - 1]

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        """Gives each feature's thresholds."""
        return map(self.__getitem__, range(len(self)))
