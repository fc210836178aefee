"""Logistic and hinge loss as smooth functions of the scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from krein.matrix.targets import Targets


class Terms(NamedTuple):
    """For each object, unweighted."""

    values: np.ndarray
    slopes: np.ndarray  # n x k
    curvatures: np.ndarray  # n x k


def logistic_terms(scores: np.ndarray, targets: Targets) -> Terms:
    """Of one score for two classes, or of the softmax for more."""
    if scores.shape[1] == 1:
        signs = targets.dense()
        wrong = expit(-signs * scores)
        return Terms(np.logaddexp(0, -signs * scores)[:, 0], -signs * wrong, wrong * (1 - wrong))
    own = np.arange(len(scores)), targets.values
    gaps = scores - scores.max(axis=1, keepdims=True)
    chances = np.exp(gaps)
    totals = chances.sum(axis=1)
    chances /= totals[:, None]
    curvatures = chances * (1 - chances)
    chances[own] -= 1
    return Terms(np.log(totals) - gaps[own], chances, curvatures)


@dataclass(frozen=True)
class Hinge:
    """loss = max over u in a range of `u (y - score) - epsilon |u|`.

    The range is from 0 to y for classes, and from -1 to 1 in regression. Holding u near known
    multipliers, by `smoothing (u - known)^2 / 2`, makes it smooth: the augmented Lagrangian.
    """

    epsilon: float
    smoothing: float

    def terms(self, scores: np.ndarray, targets: Targets, known: np.ndarray) -> Terms:
        wanted = targets.dense()
        residuals, (low, high) = wanted - scores, self._range(wanted, targets)
        free = known + residuals / self.smoothing
        if self.epsilon:
            free = np.sign(free) * (np.abs(free) - self.epsilon / self.smoothing).clip(0)
        u = free.clip(low, high)
        values = u * residuals - self.epsilon * np.abs(u) - self.smoothing / 2 * (u - known) ** 2
        inside = (free > low) & (free < high) & (free != 0)
        return Terms(values.sum(axis=1), -u, inside / self.smoothing)

    def exact(self, scores: np.ndarray, targets: Targets) -> np.ndarray:
        wanted = targets.dense()
        residuals, (low, high) = wanted - scores, self._range(wanted, targets)
        return (np.maximum(low * residuals, high * residuals) - self.epsilon).clip(0).sum(axis=1)

    def slack(self, scores: np.ndarray, targets: Targets, u: np.ndarray) -> np.ndarray:
        """Each object's part of the duality gap under these multipliers."""
        attained = u * (targets.dense() - scores) - self.epsilon * np.abs(u)
        return self.exact(scores, targets) - attained.sum(axis=1)

    @staticmethod
    def _range(wanted: np.ndarray, targets: Targets) -> tuple[np.ndarray | int, np.ndarray | int]:
        return (-1, 1) if targets.classes is None else (wanted.clip(max=0), wanted.clip(min=0))
