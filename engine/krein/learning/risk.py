"""Judges scores that were obtained without the objects' own labels."""

import numpy as np

from krein.matrix.targets import Targets

_TEMPERATURES = 8


def squared_risk(scores: np.ndarray, targets: Targets) -> float:
    """The mean squared residual; in regression, of each target over its variance."""
    wanted, weights = targets.dense(), targets.weights / targets.weights.sum()
    risks = weights @ np.square(scores - wanted)
    if targets.classes is None:
        variances = weights @ np.square(wanted - weights @ wanted)
        risks /= np.where(variances > 0, variances, 1)
    return _rounded(risks.mean())


def decision_risk(scores: np.ndarray, targets: Targets) -> float:
    """A smooth stand-in for the error rate: the Brier score of the best-tempered softmax."""
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    gaps = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T, np.float32)
    odds = np.exp(gaps / (4 * max(float(gaps.std(axis=0).mean()), 1e-12)))
    weights, risks = targets.weights / targets.weights.sum(), []
    for _ in range(_TEMPERATURES):
        total, squared = odds.sum(axis=0), np.square(odds)
        own = odds[targets.values, np.arange(len(targets))]
        risks.append(weights @ (squared.sum(axis=0) / total**2 - 2 * own / total + 1))
        odds = np.maximum(squared, 1e-15)  # halves the temperature; the floor avoids slow denormals
    return _rounded(min(risks))


def _rounded(risk: float) -> float:
    """So that settings that tie are told apart by their order, not by noise."""
    return float(f"{risk:.5g}")
