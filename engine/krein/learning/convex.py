"""Any convex form of the dipole, exactly, by CVXPY."""

import warnings
from typing import Any

import numpy as np

from krein.errors import KreinError
from krein.learning.reduced import Dense, Fit
from krein.matrix.targets import Targets

# Objects times prototypes, for one programme and for all scores together.
_MOST_VALUES = 10**6
_MOST_VALUES_IN_ALL = 10**7
# Of the largest coefficient: what an interior-point method leaves of a zero.
_NEARLY_ZERO = 1e-6
_MOST_SECONDS = 600.0


def most_prototypes(targets: Targets, loss: str) -> int:
    joint = targets.n_scores if loss == "logistic" else 1
    most = min(_MOST_VALUES // joint, _MOST_VALUES_IN_ALL // targets.n_scores)
    return most // int(np.count_nonzero(targets.weights))


def solve_convex(dense: Dense) -> Fit:
    import cvxpy as cp

    problem, wanted = dense.problem, dense.targets.dense()
    sparse = problem.regularizer == "sparse"
    design = dense.centred if sparse else dense.features
    # The solvers' tolerances are absolute, so numeric targets are brought to a spread of 1.
    size = 1.0 if dense.targets.classes is not None else float(wanted.std(axis=0).mean()) or 1.0
    wanted, costs = (
        wanted / size,
        dense.costs * size ** ((problem.loss == "squared") - (not sparse)),
    )
    # Only the softmax ties the scores together.
    groups = [wanted] if problem.loss == "logistic" else np.hsplit(wanted, wanted.shape[1])
    solved, steps, exact = [], 1, True
    for y in groups:
        w, b = cp.Variable((design.shape[1], y.shape[1])), cp.Variable((1, y.shape[1]))
        # Named, the scores keep the dense design out of all but one set of constraints.
        scores = cp.Variable(y.shape)
        constraints = [scores == design @ w + np.ones((len(y), 1)) @ b]
        penalty = cp.sum(cp.abs(w)) if sparse else cp.sum_squares(w) / 2
        if sparse:
            constraints.append(cp.sum(w, axis=0) == 0)
        if y.shape[1] > 1:
            constraints.append(cp.sum(b) == 0)
        objective = (penalty + costs @ _losses(cp, dense, scores, y, size)) / costs.sum()
        programme = cp.Problem(cp.Minimize(objective * len(y)), constraints)
        exact &= run_programme(programme, linear=sparse and problem.loss == "hinge")
        solved.append(np.vstack([b.value, w.value]))
        steps = max(steps, programme.solver_stats.num_iters or 1)
    found = np.hstack(solved)
    a = _exactly_sparse(found[1:]) if sparse else problem.basis @ found[1:]
    return dense.fit(a * size, found[0] * size, steps, 0.0 if exact else np.inf)


def run_programme(programme: Any, linear: bool = False) -> bool:
    """Whether it was solved to full accuracy."""
    import cvxpy as cp

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            programme.solve(solver="HIGHS" if linear else "CLARABEL", time_limit=_MOST_SECONDS)
    except cp.SolverError as error:
        raise KreinError(f"CVXPY failed on this problem; try a smaller C. {error}") from error
    if any(variable.value is None for variable in programme.variables()):
        raise KreinError(f"CVXPY found no solution ({programme.status}). Try a smaller C.")
    return bool(programme.status == cp.OPTIMAL)


def _losses(cp: Any, dense: Dense, scores: Any, y: np.ndarray, size: float) -> Any:
    problem = dense.problem
    if y.shape[1] > 1:
        return cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(scores, y > 0), axis=1)
    scores, y = scores[:, 0], y[:, 0]
    if problem.loss == "squared":
        return cp.square(y - scores)
    if problem.loss == "logistic":
        return cp.logistic(-cp.multiply(y, scores))
    if dense.targets.classes is None:
        return cp.pos(cp.abs(y - scores) - problem.epsilon / size)
    return cp.pos(1 - cp.multiply(y, scores))


def _exactly_sparse(a: np.ndarray) -> np.ndarray:
    sizes = np.abs(a)
    a = np.where(sizes > _NEARLY_ZERO * max(sizes.max(), 1e-2), a, 0.0)
    a[sizes.argmax(axis=0), np.arange(a.shape[1])] -= a.sum(axis=0)
    return a
