"""Squared loss on the reduced problem: the fit, and its leave-one-out scores for every C."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from krein.matrix.squares import Moments

# Ridges below this share of the largest eigenvalue drown in the rounding of the Gram matrix.
_LEAST_RIDGE = 1e-11


def solve_ridge(moments: Moments, basis: np.ndarray, C: float) -> np.ndarray:
    """The m x k coefficients `a` that minimise |w|^2 / 2 + C |Y + H a|^2, with a = basis @ w."""
    system, right = basis.T @ moments.gram @ basis, -basis.T @ moments.cross
    ridge = max(1 / (2 * C), np.finfo(float).eps * np.trace(system))
    try:
        return basis @ cho_solve(cho_factor(system + ridge * np.eye(len(system))), right)
    except LinAlgError:  # rounding outweighs so small a ridge
        values, vectors = np.linalg.eigh(system)
        return basis @ (vectors / (values.clip(0) + ridge) @ (vectors.T @ right))


class RidgePath:
    """One decomposition of centred squares H (n x m), from which every C follows cheaply."""

    def __init__(self, centred: np.ndarray, gram: np.ndarray, basis: np.ndarray) -> None:
        values, vectors = np.linalg.eigh(basis.T @ gram @ basis)
        self._values = values.clip(0)
        self._features = centred @ (basis @ vectors)

    def values_of_C(self) -> np.ndarray:
        """Half-decades over the range in which the fit changes, the smoothest first."""
        largest = self._values.max(initial=0) or 1.0
        real = self._values[self._values > _LEAST_RIDGE * largest]
        least = max(real.min(initial=largest) / 100, _LEAST_RIDGE * largest)
        return 1 / (2 * largest * 10 ** -np.arange(0, np.log10(largest / least), 0.5))

    def left_out_scores(self, targets: np.ndarray, grid: np.ndarray) -> Iterator[np.ndarray]:
        """For each C, the score of each object by the fit that leaves its loss out."""
        features, centred = self._features, targets - targets.mean(axis=0)
        gains = 1 / (self._values[:, None] + 1 / (2 * grid))
        leverages = np.square(features) @ gains + 1 / len(features)
        projected = features.T @ centred
        # Several values of C share one product, which reads the features once for all of them.
        together = max(1, 256 // targets.shape[1])
        for start in range(0, len(grid), together):
            some = gains[:, start : start + together]
            fits = np.tensordot(features, some[:, :, None] * projected[:, None, :], axes=1)
            for at in range(some.shape[1]):
                kept = (1 - leverages[:, start + at, None]).clip(1e-12)
                yield targets - (centred - fits[:, at]) / kept
