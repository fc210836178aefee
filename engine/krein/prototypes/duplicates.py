"""Tells prototypes that repeat one another."""

import numpy as np

from krein.matrix.dissimilarity import Dissimilarity


def repeats(among: np.ndarray) -> np.ndarray:
    """Under a non-metric measure, objects at zero are the same only if all else agrees too."""
    repeated = np.zeros(len(among), bool)
    zeros = among == 0
    for later in np.flatnonzero(zeros.argmax(axis=1) < np.arange(len(among))):
        earlier = np.flatnonzero(zeros[later, :later] & ~repeated[:later])
        agree = np.isclose(among[earlier], among[later], rtol=1e-4, atol=0)
        repeated[later] = agree.all(axis=1).any()
    return repeated


def first_distinct(matrix: Dissimilarity, preferred: np.ndarray, count: int) -> np.ndarray:
    """The first `count` of these objects that do not repeat an earlier one."""
    kept, seen = preferred[:0], 0
    while len(kept) < count and seen < len(preferred):
        step = max(count, 256) if seen else count
        trial = np.concatenate([kept, preferred[seen : seen + step]])
        kept, seen = trial[~repeats(np.asarray(matrix[trial, trial]))][:count], seen + step
    return kept
