"""Some training objects in memory, on which settings are tried."""

from dataclasses import dataclass

import numpy as np

from krein.learning.copies import first_alike, recur
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.targets import Targets


@dataclass(frozen=True)
class Sample:
    """Copies of an object with one label are merged, or each would vouch for the other."""

    values: np.ndarray
    targets: Targets

    @classmethod
    def of(
        cls, columns: Dissimilarity, targets: Targets, most: int, rng: np.random.Generator
    ) -> Sample:
        rows = np.flatnonzero(targets.weights)
        if len(rows) > most:
            rows = np.sort(rng.choice(rows, most, replace=False))
        values, targets = np.asarray(columns[rows]), targets[rows]
        labelled_rows = zip(values, targets.values, strict=True)
        firsts = first_alike(np.array([hash((x.tobytes(), y.tobytes())) for x, y in labelled_rows]))
        kept = np.unique(firsts)
        if len(kept) == len(rows) or recur(len(rows), len(kept)):
            return cls(values, targets)
        return cls(values[kept], targets[kept].weighted(np.bincount(firsts, targets.weights)[kept]))
