"""Squared loss on the reduced problem: the fit, and its leave-one-out scores for every C."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError

from krein.learning.reduced import Fit, Reduced
from krein.learning.regularizers import inverse_root
from krein.learning.sums import Sums
from krein.matrix.squares import Moments
from krein.matrix.targets import Targets

# Ridges below this share of the largest eigenvalue drown in the rounding of the Gram matrix.
_LEAST_RIDGE = 1e-11
# The most that a Gram matrix summed in float32 may move the scores, relative to their spread.
_TOLERATED_ROUNDING = 1e-2
# The typical error of such a sum, in units of its last place.
_TYPICAL_ROUNDING = 0.2


def whitener(system: np.ndarray, ridge: float) -> np.ndarray:
    """T with T' (system + ridge I) T = I."""
    ridge = max(ridge, np.finfo(float).eps * np.trace(system))
    try:
        return inverse_root(system + ridge * np.eye(len(system))) if system.size else system
    except LinAlgError:  # rounding outweighs so small a ridge
        values, vectors = np.linalg.eigh(system)
        return vectors / np.sqrt(np.abs(values) + ridge)


@dataclass(frozen=True)
class Ridge:
    """The solution under squared loss and a quadratic regularizer."""

    problem: Reduced
    moments: Moments
    whitening: np.ndarray

    @classmethod
    def solving(cls, problem: Reduced, sums: Sums | None = None) -> Ridge:
        """In one pass; in two, if float32 turns out too coarse for this problem."""
        for dtype in (problem.quick_dtype, np.dtype(float)):
            moments, basis = (sums or Sums()).moments(problem, dtype), problem.basis
            ridge = cls(problem, moments, whitener(basis.T @ moments.gram @ basis, 0.5 / problem.C))
            if dtype == np.float64 or ridge._rounding_effect(dtype) < _TOLERATED_ROUNDING:
                break
        return ridge

    def fit(self) -> Fit:
        a = -self._solve(self.moments.cross)
        return Fit(a, self.moments.target_means + self.moments.means @ a)

    def left_out_scores(self, values: np.ndarray, targets: Targets) -> np.ndarray:
        """For training objects with these dissimilarities: their scores without their own loss."""
        fit, squared = self.fit(), self.problem.squares(values)
        whitened = (squared - self.moments.means) @ self.problem.basis @ self.whitening
        reach = np.square(whitened).sum(axis=1) + 1 / self.problem.targets.weights.sum()
        residuals = targets.dense() - (fit.intercept - squared @ fit.a)
        return targets.dense() - residuals / (1 - targets.weights * reach).clip(1e-12)[:, None]

    def _solve(self, right: np.ndarray) -> np.ndarray:
        basis, whitening = self.problem.basis, self.whitening
        return basis @ (whitening @ (whitening.T @ (basis.T @ right)))

    def _rounding_effect(self, dtype: np.dtype) -> float:
        """The relative change in the scores when noise of the size of rounding is added."""
        a, gram = self._solve(self.moments.cross), self.moments.gram
        sizes = np.sqrt(gram.diagonal().clip(0))[:, None]
        noise = (
            np.random.default_rng(0).standard_normal(a.shape)
            * np.finfo(dtype).eps
            * _TYPICAL_ROUNDING
        )
        noise *= sizes * np.linalg.norm(sizes * a, axis=0)
        energy = (a * self.moments.cross).sum()
        return float(np.sqrt((noise * self._solve(noise)).sum() / energy)) if energy > 0 else 0.0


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
        return 1 / (2 * largest * 10 ** -np.arange(0, np.log10(largest / least) - 1e-6, 0.5))

    def left_out_scores(self, targets: Targets, grid: np.ndarray) -> Iterator[np.ndarray]:
        """For each C, the score of each object by the fit that leaves its loss out."""
        features, wanted, weights = self._features, targets.dense(), targets.weights[:, None]
        centred = wanted - np.average(wanted, axis=0, weights=targets.weights)
        gains = 1 / (self._values[:, None] + 1 / (2 * grid))
        leverages = weights * (np.square(features) @ gains + 1 / weights.sum())
        projected = features.T @ (weights * centred)
        # Several values of C share one product, which reads the features once for all of them.
        together = max(1, 256 // wanted.shape[1])
        for start in range(0, len(grid), together):
            some = gains[:, start : start + together]
            fits = np.tensordot(features, some[:, :, None] * projected[:, None, :], axes=1)
            for at in range(some.shape[1]):
                kept = (1 - leverages[:, start + at, None]).clip(1e-12)
                yield wanted - (centred - fits[:, at]) / kept
