"""Draws landmarks that also reach the rare, far objects, which carry much of the spectrum."""

from collections.abc import Callable
from functools import partial

import numpy as np

from krein.matrix.axis import locate
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.kept import KeptColumns, can_keep

_ROUNDS = 10
# Kernels take so many columns at a time, and would idle on a remainder in every round.
_LANES = 64


class Drawing:
    """In about ten rounds: one uniformly, the rest by the square from the nearest so far."""

    def __init__(self, eligible: np.ndarray, rng: np.random.Generator) -> None:
        self.indices = eligible[:0]
        self._eligible, self._rng = eligible, rng
        self._nearest = np.full(len(eligible), np.inf)
        self._taken = np.zeros(len(eligible), bool)
        # For each object, how often it could expect to be drawn so far.
        self._draws = np.zeros(len(eligible))

    @property
    def odds_against(self) -> np.ndarray:
        """For each landmark, the number of objects not drawn that it stands for, up to a factor."""
        if self._taken.all():
            return np.ones(len(self.indices))
        return 1 / np.expm1(self._draws[locate(self.indices, self._eligible)].clip(1e-9, 30))

    def grow(self, count: int, columns_of: Callable[[np.ndarray], Dissimilarity]) -> None:
        """Draw until there are `count`. `columns_of(indices)` gives all objects against those.

        It is called once for each landmark, so a caller that keeps its answers computes no pair
        twice.
        """
        eligible = self._eligible
        if count >= len(eligible):
            columns_of(rest := eligible[~self._taken])
            self.indices, self._taken[:] = np.concatenate([self.indices, rest]), True
            return
        step = -(-count // _ROUNDS)
        if step > _LANES:
            step = -(-step // _LANES) * _LANES
        while missing := count - len(self.indices):
            fresh = self._draw_round(min(step, missing))
            self._taken[fresh] = True
            self.indices = np.concatenate([self.indices, eligible[fresh]])
            minima = row_minima(columns_of(eligible[fresh]), "Drawing landmarks")
            self._nearest = np.minimum(self._nearest, minima[eligible])

    def _draw_round(self, count: int) -> np.ndarray:
        begun, nearest = len(self.indices), self._nearest
        rates = (nearest / (nearest.max() or 1)) ** 2 + 1e-12 if begun else np.ones(len(nearest))
        self._draws += count * rates / rates.sum()
        # A race of exponential clocks draws without replacement, in proportion to their rates.
        clocks = self._rng.exponential(size=len(rates)) / rates
        # One far object can be an axis by itself, so the farthest are not left to chance.
        certain = count // 10 if begun else 0
        farthest = np.argpartition(-rates, certain)[:certain]
        clocks[farthest], self._draws[farthest] = 0, np.inf
        clocks[self._taken] = np.inf
        return np.sort(np.argpartition(clocks, count)[:count])


class Landmarks:
    """Landmarks of a square matrix, with their columns at hand."""

    def __init__(
        self, matrix: Dissimilarity, eligible: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._matrix, self._eligible = matrix, eligible
        self.drawing = Drawing(eligible, rng)
        self._kept: KeptColumns | None = KeptColumns(len(matrix), matrix.dtype)

    def grow(self, count: int) -> tuple[np.ndarray, Dissimilarity]:
        """The indices of `count` landmarks, the earlier ones first, and their columns."""
        matrix = self._matrix
        # A few columns of a store are spread over all its tiles.
        costly = matrix[:, self._eligible].computed or 2 * count < len(self._eligible)
        begun = len(self.drawing.indices) > 0
        if not ((costly or begun) and can_keep(len(matrix) * count * matrix.dtype.itemsize)):
            self._kept = None
        kept = self._kept
        self.drawing.grow(count, lambda new: kept.add(matrix[:, new]) if kept else matrix[:, new])
        indices = self.drawing.indices
        return indices, Dissimilarity(kept) if kept else matrix[:, indices]


def row_minima(columns: Dissimilarity, label: str) -> np.ndarray:
    return columns.map_rows(partial(np.min, axis=1), label)
