"""Farthest-first traversal: each prototype is the object farthest from those before it."""

import numpy as np

from krein.embedding.landmarks import row_minima
from krein.matrix.dissimilarity import Dissimilarity

_SHORTLIST = 512


def kcenters(
    matrix: Dissimilarity, candidates: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """In the order of picking, with the farthest candidate's dissimilarity after each.

    Picks come from a shortlist for as long as none outside it can be farther, so that one pass
    serves many picks and the result is still exact.
    """
    picked = fresh = [int(rng.integers(len(candidates)))]
    nearest, radii = np.full(len(candidates), np.inf), list[float]()
    while True:
        columns = matrix[candidates, candidates[fresh]]
        nearest = np.minimum(nearest, row_minima(columns, "Finding centres"))
        nearest[picked] = 0
        if len(picked) == count or not nearest.any():
            return candidates[picked], np.array([*radii, nearest.max()])
        listed, bound = _shortlist(nearest)
        among, gaps, fresh = (
            np.asarray(matrix[candidates[listed], candidates[listed]]),
            nearest[listed],
            [],
        )
        while len(picked) + len(fresh) < count and gaps.max() >= bound and gaps.any():
            best = gaps.argmax()
            fresh.append(int(listed[best]))
            radii.append(gaps[best])
            gaps = np.minimum(gaps, among[:, best])
            gaps[best] = 0
        picked = picked + fresh


def _shortlist(nearest: np.ndarray) -> tuple[np.ndarray, float]:
    """The farthest candidates, the earlier of equals first, and how far any other can be."""
    if len(nearest) <= _SHORTLIST:
        return np.arange(len(nearest)), 0.0
    bound = np.partition(nearest, -_SHORTLIST - 1)[-_SHORTLIST - 1]
    farther, level = np.flatnonzero(nearest > bound), np.flatnonzero(nearest == bound)
    return np.union1d(farther, level[: _SHORTLIST - len(farther)]), bound
