"""Logistic and hinge loss in passes over the columns, in bounded memory.

Each round whitens the problem by the curvature of a sample of objects, and runs L-BFGS. Under hinge
loss it then renews the multipliers.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from krein.execution.blas import single_threaded_blas
from krein.learning.losses import Hinge
from krein.learning.passes import Passes, Survey
from krein.learning.reduced import Fit, Reduced
from krein.learning.ridge import whitener
from krein.matrix.squares import column_moments

_FIRST_ROUND = 10
_LONGEST_ROUND = 60
_SAMPLE_PER_PROTOTYPE = 4
_LEAST_SAMPLE = 5000
# The whitening is shared by all scores, so the gradient can understate what is left to gain.
_CAUTION = 10
# Of the targets' spread: where the smoothing of hinge loss starts, and the least that it becomes.
_FIRST_SMOOTHING = 1.0
_LEAST_SMOOTHING = 0.02


def descend(problem: Reduced, passes: Passes, start: Fit | None, tol: float, max_iter: int) -> Fit:
    """Until the objective is within `tol` of its least, as a share, or `max_iter` passes."""
    targets, rng = problem.targets, np.random.default_rng(0)
    if start is None:
        a = np.zeros((problem.columns.shape[1], targets.n_scores))
        w = np.zeros((problem.basis.shape[1], targets.n_scores))
        means = targets.compact()[1] if targets.classes is None else np.zeros(targets.n_scores)
        start = Fit(a, means, w=w)
    fit, hinge, spread = start, None, 1.0
    if problem.loss == "hinge":
        spread = (
            1.0 if targets.classes is not None else float(targets.values.std(axis=0).mean()) or 1.0
        )
        known = fit.multipliers is not None
        hinge = Hinge(
            problem.epsilon, spread * (_FIRST_SMOOTHING / 8 if known else _FIRST_SMOOTHING)
        )
        if not known:
            fit = replace(fit, multipliers=np.zeros((len(targets), targets.n_scores)))
    used, length = 0, _FIRST_ROUND
    survey = passes.survey(problem, fit, hinge)
    while True:
        whitened = _Round(problem, passes, hinge, fit, survey.curvatures, rng)
        left = _CAUTION * whitened.decrement(survey) + survey.slack
        objective = np.square(fit.w).sum() / 2 + survey.loss
        if left <= tol * objective or used >= max_iter:
            shortfall = 0.0 if left <= tol * objective else float(left / objective)
            return replace(fit, n_iter=max(used, 1), shortfall=shortfall)
        enough = max(tol * objective, survey.slack / 10) / _CAUTION / 2
        fit, spent = whitened.run(min(length, max_iter - used), enough)
        used, length = used + spent + 1, min(2 * length, _LONGEST_ROUND)
        survey = passes.survey(problem, fit, hinge)
        if hinge is not None:
            fit = replace(fit, multipliers=survey.multipliers)
            if spent < length / 2:
                hinge = replace(
                    hinge, smoothing=max(hinge.smoothing / 2, spread * _LEAST_SMOOTHING)
                )


class _Round:
    """The problem in variables z, about a fit, in which its Hessian is near the identity."""

    def __init__(
        self,
        problem: Reduced,
        passes: Passes,
        hinge: Hinge | None,
        start: Fit,
        curvatures: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._passes, self._hinge, self._start = problem, passes, hinge, start
        basis, weights = problem.basis, problem.targets.weights
        # A little curvature everywhere, as objects that have none now may have some after a step.
        costs = (
            problem.C
            * weights
            * (curvatures + 1e-3 * np.average(curvatures, weights=weights) + 1e-9)
        )
        wanted = max(_LEAST_SAMPLE, _SAMPLE_PER_PROTOTYPE * len(basis))
        chances = (wanted * costs / costs.sum()).clip(max=1) if len(costs) > wanted else costs > 0
        rows = np.flatnonzero(rng.random(len(costs)) < chances)
        sampled = costs[rows] / chances[rows]
        moments = column_moments(
            problem.columns[rows], problem.squares, problem.near_means, None, sampled, passes.dtype
        )
        self._means, self._intercept_scale = moments.means, costs.sum() ** -0.5
        self._whitening = whitener(basis.T @ moments.gram @ basis, 1.0).astype(passes.dtype)
        self._basis = basis.astype(passes.dtype, copy=False)

    def decrement(self, survey: Survey) -> float:
        """What a Newton step from the start would gain."""
        return float(np.square(self._gradient(self._start, *survey.gradients)).sum() / 2)

    @single_threaded_blas()
    def run(self, most_passes: int, enough: float) -> tuple[Fit, int]:
        """Stops early once a Newton step would gain less than `enough`."""
        decrement = np.inf

        def evaluate(z: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal decrement
            fit = self._fit_at(z)
            loss, *gradients = self._passes.gradient(self._problem, fit, self._hinge)
            gradient = self._gradient(fit, *gradients)
            decrement = gradient @ gradient / 2
            return np.square(fit.w).sum() / 2 + loss, gradient

        def watch(intermediate_result: OptimizeResult) -> None:
            if decrement <= enough:
                raise StopIteration

        size = (len(self._whitening) + 1) * len(self._start.intercept)
        options = {"maxfun": most_passes, "maxcor": 20, "ftol": 0, "gtol": 0}
        found = minimize(
            evaluate, np.zeros(size), jac=True, method="L-BFGS-B", callback=watch, options=options
        )
        return self._fit_at(found.x), found.nfev

    def _fit_at(self, z: np.ndarray) -> Fit:
        start, z = self._start, z.reshape(len(self._whitening) + 1, -1)
        step = _times(self._whitening, z[1:])
        moved = _times(self._basis, step)
        moved -= moved.mean(axis=0)  # against rounding, as the coefficients must sum to zero
        intercept = start.intercept + self._intercept_scale * z[0] + self._means @ moved
        return replace(start, a=start.a + moved, w=start.w + step, intercept=intercept)

    def _gradient(self, fit: Fit, by_a: np.ndarray, by_intercept: np.ndarray) -> np.ndarray:
        by_w = fit.w + _times(self._basis.T, by_a + np.outer(self._means, by_intercept))
        return np.vstack(
            [self._intercept_scale * by_intercept, _times(self._whitening.T, by_w)]
        ).ravel()


def _times(square: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """In the precision of `square`, and in the order in which BLAS need not repack it."""
    return (thin.T.astype(square.dtype) @ square.T).T.astype(float)
