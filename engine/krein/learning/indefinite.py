"""The criterion with the penalty a' (-S) a itself, which negative axes leave without a minimum.

What is sought is a stationary point whose dipole has a positive squared length, w' signs w / 4.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError
from scipy.sparse.linalg import LinearOperator, minres
from scipy.special import softmax

from krein.errors import InputError
from krein.learning.convex import run_programme
from krein.learning.dual import fit_of_pulls, solve_dual
from krein.learning.losses import logistic_terms
from krein.learning.reduced import Dense, Fit, Reduced
from krein.learning.ridge import whitener

_STEPS_PER_OBJECT = 10_000
_NEWTON_STEPS = 100
_CONCAVE_STEPS = 50


class NoDipoleError(InputError):
    """The criterion has no stationary point of positive length at this C."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"regularizer='indefinite' has no solution here: {cause}. Try another C, a larger "
            "beta, or regularizer='flip'."
        )


def squared_indefinite(problem: Reduced) -> Fit:
    moments, basis = problem.moments(np.dtype(float)), problem.basis
    system = basis.T @ moments.gram @ basis + np.diag(problem.space.signs / (2 * problem.C))
    try:
        w = np.linalg.solve(system, -basis.T @ moments.cross)
    except LinAlgError:
        raise NoDipoleError("the penalty cancels the loss along a negative axis") from None
    _require_length(problem, w)
    return Fit(basis @ w, moments.target_means + moments.means @ basis @ w)


def logistic_indefinite(dense: Dense, flipped: Fit) -> Fit:
    """Newton's method on the gradient, from the solution under "flip"."""
    problem, costs = dense.problem, dense.costs[:, None]
    design = np.column_stack([np.ones(len(costs)), dense.features])
    signs = np.concatenate([[0], problem.space.signs])[:, None]
    x = np.vstack([flipped.intercept - dense.means @ flipped.a, flipped.w])
    curvatures = logistic_terms(design @ x, dense.targets).curvatures.mean(axis=1, keepdims=True)
    white = whitener(design.T @ (costs * curvatures * design), 1.0)

    def gradient(at: np.ndarray) -> np.ndarray:
        slopes = logistic_terms(design @ at, dense.targets).slopes
        return white.T @ (signs * at + design.T @ (costs * slopes))

    def hessian_times(z: np.ndarray) -> np.ndarray:
        step = white @ z.reshape(x.shape)
        moved = design @ step
        bent = chances * (moved - (chances * moved).sum(axis=1, keepdims=True))
        return (white.T @ (signs * step + design.T @ (costs * bent))).ravel()

    scale = np.sqrt(np.square(flipped.w).sum() + 1)
    for steps in range(1, _NEWTON_STEPS + 1):
        now = gradient(x)
        if np.linalg.norm(now) <= 1e-7 * scale:
            _require_length(problem, x[1:])
            return dense.fit(problem.basis @ x[1:], x[0], steps)
        scores = design @ x
        against_zero = np.hstack([scores, np.zeros_like(scores)]) if x.shape[1] == 1 else scores
        chances = softmax(against_zero, axis=1)[:, : x.shape[1]]
        operator = LinearOperator((x.size, x.size), hessian_times, dtype=float)
        step = white @ minres(operator, -now.ravel(), rtol=1e-8, maxiter=1000)[0].reshape(x.shape)
        shorter = (x + step / 2**halvings for halvings in range(20))
        better = (at for at in shorter if np.linalg.norm(gradient(at)) < np.linalg.norm(now))
        if (found := next(better, None)) is None:
            break
        x = found
    raise NoDipoleError("Newton's method finds no point where the gradient vanishes")


def hinge_indefinite(dense: Dense, least_lengths: np.ndarray) -> Fit:
    """A stationary point of the dual, with each squared length at least as given."""
    signs = dense.problem.space.signs
    kernel = (dense.features * signs) @ dense.features.T
    fit = solve_dual(dense, kernel, signs, _STEPS_PER_OBJECT)
    assert fit.multipliers is not None
    pulls = fit.multipliers[dense.rows] * dense.costs[:, None]
    b, shortfall = fit.intercept - dense.means @ fit.a, fit.shortfall
    for at in np.flatnonzero(signs @ fit.w**2 / 4 < least_lengths):
        y = dense.targets.dense()[:, at]
        pulls[:, at], settled = _constrained_dual(dense, y, pulls[:, at], 4 * least_lengths[at])
        b[at] = _best_intercept(
            dense, dense.features @ (signs * (pulls[:, at] @ dense.features)), y
        )
        shortfall = shortfall if settled else np.inf
    return replace(fit_of_pulls(dense, signs, pulls, b, fit.n_iter, shortfall), multipliers=None)


def _constrained_dual(
    dense: Dense, y: np.ndarray, pulls: np.ndarray, least: float
) -> tuple[np.ndarray, bool]:
    """Convex-concave steps: each replaces the wrong-signed part of a quadratic by its tangent.

    They first raise the length until it is allowed, and from then on keep it so.
    """
    import cvxpy as cp

    positive = dense.problem.space.signs > 0
    # In units of C, so that the programmes are well scaled.
    unit, features, costs = dense.problem.C, dense.features, dense.targets.weights
    adds, subtracts, least = features[:, positive], features[:, ~positive], least / unit**2
    u = cp.Variable(len(y))
    allowed = [cp.sum(u) == 0, cp.multiply(y, u) >= 0, cp.multiply(y, u) <= costs]

    def tangent(part: np.ndarray, at: np.ndarray) -> cp.Expression:
        return 2 * (part @ (at @ part)) @ u - np.square(at @ part).sum()

    def length(at: np.ndarray) -> float:
        return float(np.square(at @ adds).sum() - np.square(at @ subtracts).sum())

    now, value = pulls / unit, -np.inf
    for _ in range(_CONCAVE_STEPS):
        sure_length = tangent(adds, now) - cp.sum_squares(u @ subtracts)
        if length(now) < least:
            run_programme(cp.Problem(cp.Maximize(sure_length), allowed))
            if length(u.value) <= length(now) + 1e-6 * least:
                raise NoDipoleError(
                    f"the longest dipole found has {max(length(now), 0) / least:.2g} times the "
                    "squared length that delta demands"
                )
        else:
            dual = y @ u - unit / 2 * (cp.sum_squares(u @ adds) - tangent(subtracts, now))
            # With a margin, so that the solver's own tolerance cannot take it below.
            step = cp.Problem(cp.Maximize(dual), [*allowed, sure_length / least >= 1 + 1e-4])
            run_programme(step)
            if step.value <= value + 1e-4 * abs(step.value) or length(u.value) < least:
                return unit * now, True
            value = step.value
        now = u.value
    if length(now) < least:
        raise NoDipoleError("no dipole as long as delta demands was found")
    return unit * now, False


def _best_intercept(dense: Dense, scores: np.ndarray, y: np.ndarray) -> float:
    """The slope of the hinge loss in b rises by an object's cost at each of these kinks."""
    order = np.argsort(y - scores)
    passed = np.cumsum(dense.costs[order]) >= dense.costs[y > 0].sum()
    return float((y - scores)[order][passed.argmax()])


def _require_length(problem: Reduced, w: np.ndarray) -> None:
    if (problem.space.signs @ w**2 <= 0).any():
        raise NoDipoleError("at its stationary point the dipole's squared length is not positive")
