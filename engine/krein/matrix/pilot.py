"""Predicts how long a matrix will take, by timing a sample of it."""

import time

import numpy as np

from krein.execution.driver import thread_count
from krein.matrix.dissimilarity import Dissimilarity

_ENOUGH_SECONDS = 0.1
_LARGEST_EDGE = 512


def predict_seconds(matrix: Dissimilarity, n_pairs: float) -> float:
    """For this many pairs like those of `matrix`, on all threads, without the writing."""
    rng = np.random.default_rng(0)
    _time_sample(matrix, 2, rng)  # compiles the kernel
    edge = 4
    while True:
        seconds, sampled = _time_sample(matrix, edge, rng)
        if seconds > _ENOUGH_SECONDS or edge >= min(_LARGEST_EDGE, max(matrix.shape)):
            return seconds / sampled * n_pairs / thread_count()
        edge *= 2


def _time_sample(matrix: Dissimilarity, edge: int, rng: np.random.Generator) -> tuple[float, int]:
    # Unsorted, so that the sample is never taken for a diagonal block, of which half is computed.
    rows, columns = (rng.choice(size, min(edge, size), replace=False) for size in matrix.shape)
    started = time.perf_counter()
    matrix.block(rows, columns).read()
    return time.perf_counter() - started, len(rows) * len(columns)
