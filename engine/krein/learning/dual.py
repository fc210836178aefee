"""Hinge loss through its dual, by LIBSVM, for problems whose n x n kernel is small."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from krein.execution.memory import fits_in_memory
from krein.learning.reduced import Dense, Fit

MOST_OBJECTS = 5000

_TOLERANCE = 1e-6


class SharedKernel:
    """The inner products of the objects, computed once for all folds and all values of C."""

    def __init__(self) -> None:
        self._whole: np.ndarray | None = None

    def of(self, dense: Dense) -> np.ndarray:
        problem, count = dense.problem, len(dense.problem.targets)
        if count > MOST_OBJECTS or not fits_in_memory(24 * count**2):
            return dense.features @ dense.features.T
        if self._whole is None:
            everyone = replace(problem, targets=problem.targets.weighted(np.ones(count)))
            features = everyone.in_memory().features
            self._whole = features @ features.T
        kernel = self._whole[np.ix_(dense.rows, dense.rows)]
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        return kernel


def solve_dual(
    dense: Dense, kernel: np.ndarray, signs: np.ndarray | float, steps_per_object: float
) -> Fit:
    """Under the penalty w' signs w / 2: the optimum; with negative signs, a stationary point."""
    from sklearn.svm import SVC, SVR  # a tenth of a second, which other losses need not pay

    problem, wanted = dense.problem, dense.targets.dense()
    options = {
        "kernel": "precomputed",
        "C": problem.C,
        "max_iter": int(steps_per_object * len(kernel)) + 1,
    }
    pulls, b, steps, finished = np.zeros(wanted.shape), wanted[0].copy(), 1, True
    for at, y in enumerate(wanted.T):
        if y.min() == y.max():
            continue
        tol = _TOLERANCE * np.ptp(y)
        machine = (
            SVC(tol=tol, **options)
            if dense.targets.classes is not None
            else SVR(tol=tol, epsilon=problem.epsilon, **options)
        )
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            machine.fit(kernel, y, sample_weight=dense.targets.weights)
        pulls[machine.support_, at], b[at] = machine.dual_coef_[0], machine.intercept_[0]
        steps, finished = (
            max(steps, int(np.max(machine.n_iter_))),
            finished and not machine.fit_status_,
        )
    return fit_of_pulls(dense, signs, pulls, b, steps, 0.0 if finished else np.inf)


def fit_of_pulls(
    dense: Dense,
    signs: np.ndarray | float,
    pulls: np.ndarray,
    b: np.ndarray,
    n_iter: int,
    shortfall: float,
) -> Fit:
    """`pulls` are the dual variables with the signs of their classes."""
    w = (pulls.T @ dense.centred @ dense.problem.basis * signs).T
    multipliers = np.zeros((len(dense.problem.targets), pulls.shape[1]))
    multipliers[dense.rows] = pulls / dense.costs[:, None]
    fit = dense.fit(dense.problem.basis @ w, b, n_iter, shortfall)
    return replace(fit, w=w, multipliers=multipliers)


def duality_gap(dense: Dense, fit: Fit) -> float:
    """How far above its least the objective can be, as a share. The signs must be positive."""
    assert fit.multipliers is not None
    wanted, costs, epsilon = dense.targets.dense(), dense.costs[:, None], dense.problem.epsilon
    errors = wanted - (dense.centred @ fit.a + fit.intercept - dense.means @ fit.a)
    losses = np.abs(errors) - epsilon if dense.targets.classes is None else wanted * errors
    pulls, penalty = fit.multipliers[dense.rows] * costs, np.square(fit.w).sum() / 2
    primal = penalty + (costs * losses.clip(0)).sum()
    dual = (pulls * (wanted - wanted.mean(axis=0)) - epsilon * np.abs(pulls)).sum() - penalty
    return float(abs(primal - dual) / primal) if primal else 0.0
