"""Draws landmarks that also reach the rare, far objects, which carry much of the spectrum."""

from collections.abc import Callable

import numpy as np

from krein.execution.memory import fits_in_memory
from krein.matrix.construct import held_array
from krein.matrix.dissimilarity import Dissimilarity

_ROUNDS = 10


def draw_landmarks(
    columns_of: Callable[[np.ndarray], Dissimilarity],
    eligible: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A tenth uniformly, the rest in rounds by squared dissimilarity from the nearest so far.

    `columns_of(indices)` gives all objects against those. It is called once for each landmark, so
    a caller that keeps its answers computes nothing twice.
    """
    if count >= len(eligible):
        columns_of(eligible)
        return eligible
    nearest = np.full(len(eligible), np.inf)
    taken = np.zeros(len(eligible), bool)
    rounds: list[np.ndarray] = []
    for share in np.array_split(np.arange(count), min(_ROUNDS, count)):
        # A race of exponential clocks draws without replacement, in proportion to their rates.
        rates = (nearest / (nearest.max() or 1)) ** 2 + 1e-12 if rounds else 1.0
        clocks = np.where(taken, np.inf, rng.exponential(size=len(eligible)) / rates)
        fresh = np.sort(np.argpartition(clocks, len(share))[: len(share)])
        taken[fresh] = True
        rounds.append(eligible[fresh])
        minima = columns_of(rounds[-1]).map_rows(_row_minima, "Drawing landmarks")
        nearest = np.minimum(nearest, minima[eligible])
    return np.concatenate(rounds)


def landmark_columns(
    matrix: Dissimilarity, eligible: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, Dissimilarity]:
    """Landmarks of a square matrix and their columns, computed once if they fit in memory."""
    n_bytes = len(matrix) * count * matrix.dtype.itemsize
    if not (matrix[:, eligible].computed and fits_in_memory(n_bytes)):
        landmarks = draw_landmarks(lambda indices: matrix[:, indices], eligible, count, rng)
        return landmarks, matrix[:, landmarks]
    values, filled = np.empty((len(matrix), count), matrix.dtype), 0

    def compute(indices: np.ndarray) -> Dissimilarity:
        nonlocal filled
        part = values[:, filled : filled + len(indices)]
        matrix[:, indices].read_into(part)
        filled += len(indices)
        return held_array(part)

    return draw_landmarks(compute, eligible, count, rng), held_array(values)


def _row_minima(values: np.ndarray) -> np.ndarray:
    return values.min(axis=1)
