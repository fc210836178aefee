"""Turns scores into probabilities by a rising, piecewise linear map and a softmax.

The map is the same for all classes, so the likeliest class is the one with the highest score. A
calibration has a row (lower, upper, slope) for each piece.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from krein.matrix.targets import Targets

AS_THEY_ARE = np.array([[-np.inf, np.inf, 1.0]])

# In units of the scores' spread. A slope above zero keeps the order of the scores.
_LEAST_SLOPE = 1e-2
# Draws the slopes together, by as much as a few objects would.
_PRIOR = 0.5


def probabilities(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    return softmax(_pieces(scores, calibration) @ calibration[:, 2], axis=1)


def calibrate(scores: np.ndarray, targets: Targets) -> np.ndarray:
    """By the likelihood of scores that were obtained without the objects' own labels."""
    knots = [0.0] if scores.shape[1] == 1 else np.quantile(np.sort(scores)[:, -2:], [0.25, 0.75])
    bounds = np.column_stack([[-np.inf, *knots], [*knots, np.inf]])
    spread = float(np.median(np.ptp(scores, axis=1) if len(knots) > 1 else np.abs(scores))) or 1.0
    pieces, count = _pieces(scores, bounds) / spread, len(scores)
    # Platt's targets: so few objects cannot show that a class is certain.
    wanted = np.full(pieces.shape[:2], 1 / (count + pieces.shape[1]) / (pieces.shape[1] - 1))
    wanted[np.arange(count), targets.values] = 1 - 1 / (count + pieces.shape[1])
    weights = (targets.weights / targets.weights.mean())[:, None]

    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, apart = np.exp(logs), logs - logs.mean()
        chances = log_softmax(pieces @ slopes, axis=1)
        gradient = np.tensordot(weights * (np.exp(chances) - wanted), pieces, 2) * slopes
        value = _PRIOR * apart @ apart - (weights * wanted * chances).sum()
        return value / count, (gradient + 2 * _PRIOR * apart) / count

    limits = [(np.log(_LEAST_SLOPE), 10)] * len(bounds)
    found = minimize(surprise, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=limits)
    return np.column_stack([bounds, np.exp(found.x) / spread])


def _pieces(scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Objects x classes x pieces. The one score of two classes stands against zero."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    return scores[:, :, None].clip(bounds[:, 0], bounds[:, 1])
