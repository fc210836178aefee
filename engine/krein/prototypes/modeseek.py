"""Mode seeking: objects that are denser than all their k nearest neighbours."""

import numpy as np

from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.nearest import nearest

_LEAST_POOL = 2000
_POOL_PER_MODE = 10
_MOST_NEIGHBOURS = 200


def modeseek(
    matrix: Dissimilarity, candidates: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The modes at the largest k that leaves `count` of them, densest first; then the others."""
    size = min(len(candidates), max(_LEAST_POOL, _POOL_PER_MODE * count))
    pool = np.sort(rng.choice(candidates, size, replace=False))
    most = min(size - 1, _MOST_NEIGHBOURS, size // (2 * count) + 1)
    # Beyond half an even share of the pool, a neighbourhood would reach into other clusters.
    neighbours, radii = nearest(matrix[pool, pool], most)
    for k in range(most, 0, -1):
        # A rank for each object, so that of two equally dense ones only one is a mode.
        ranks = np.argsort(np.argsort(radii[:, k - 1], kind="stable"))
        is_mode = ranks < ranks[neighbours[:, :k]].min(axis=1)
        if is_mode.sum() >= count:
            break
    return pool[np.lexsort([ranks, ~is_mode])]
