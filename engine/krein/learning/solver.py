"""Sends a reduced problem to the method that suits it, or refuses it before any work."""

from dataclasses import dataclass, field, replace

import numpy as np

from krein.errors import InputError
from krein.execution.memory import fits_in_memory
from krein.learning import convex, dual, indefinite
from krein.learning.descent import descend
from krein.learning.passes import Passes
from krein.learning.reduced import Fit, Reduced
from krein.learning.ridge import Ridge
from krein.matrix.targets import Targets

LOSSES = ("squared", "logistic", "hinge")
SOLVERS = ("auto", "cvxpy")

# Objects x prototypes x scores up to which a pass is so cheap that the fit may as well be exact.
_SMALL = 10**7
_TOLERANCES = {"small": 1e-8, "small hinge": 1e-5, "logistic": 3e-4, "hinge": 1e-3}
# LIBSVM is quick on most problems and endless on some. Those go on by descent.
_DUAL_STEPS_PER_OBJECT = 200
# Objects x prototypes. A regression that nearly interpolates stalls the descent too, but not CVXPY.
_INTERIOR_POINT_UP_TO = 250_000
# By default a dipole must have this share of the squared length of its "flip" counterpart's norm.
_DELTA_SHARE = 0.01


def most_prototypes(loss: str, regularizer: str, solver: str, targets: Targets) -> float:
    """How many the method can take. Refuses a combination that has no meaning."""
    if loss == "logistic" and targets.classes is None:
        raise InputError("Logistic loss needs classes. For regression use 'squared' or 'hinge'.")
    if regularizer == "indefinite":
        if solver == "cvxpy":
            raise InputError("regularizer='indefinite' is not convex, so solver must be 'auto'.")
        if loss == "hinge" and targets.classes is None:
            raise InputError("In regression, regularizer='indefinite' takes only squared loss.")
        if loss != "squared" and (count := np.count_nonzero(targets.weights)) > dual.MOST_OBJECTS:
            raise InputError(
                f"regularizer='indefinite' with {loss} loss takes at most {dual.MOST_OBJECTS:,} "
                f"labelled objects, not {count:,}. Use squared loss, or regularizer='flip'."
            )
    by_cvxpy = solver == "cvxpy" or regularizer == "sparse"
    return convex.most_prototypes(targets, loss) if by_cvxpy else np.inf


def check_prototypes(count: int, most: float) -> None:
    if count > most:
        raise InputError(
            f"With these objects CVXPY can take {most:,} prototypes, not {count:,}. Use fewer "
            "of either, or solver='auto' with a regularizer other than 'sparse'."
        )


@dataclass
class Solver:
    """For problems that share their columns and squares, and differ in C and in the weights."""

    name: str
    tol: float | None
    max_iter: int
    # The least squared length under "indefinite" with hinge loss, in the problems' unit.
    delta: float | None
    _passes: Passes | None = field(default=None, init=False)
    _kernel: dual.SharedKernel = field(default_factory=dual.SharedKernel, init=False)

    def solve(self, problem: Reduced, start: Fit | None = None, loosely: bool = False) -> Fit:
        """`loosely` is for fits that are only compared with each other."""
        if problem.regularizer == "sparse" or (self.name == "cvxpy" and not loosely):
            return convex.solve_convex(problem.in_memory())
        if problem.regularizer == "indefinite":
            return self._indefinite(problem)
        if problem.loss == "squared":
            return Ridge.solving(problem).fit()
        n = int(np.count_nonzero(problem.targets.weights))
        if problem.loss == "hinge" and n <= dual.MOST_OBJECTS and fits_in_memory(16 * n * n):
            dense = problem.in_memory()
            start = dual.solve_dual(dense, self._kernel.of(dense), 1.0, _DUAL_STEPS_PER_OBJECT)
            # LIBSVM rounds the kernel to float32, so its word alone is not enough.
            if not start.shortfall and (
                loosely or dual.duality_gap(dense, start) <= self._tolerance(problem)
            ):
                return replace(start, n_iter=1)
            few = n * problem.columns.shape[1] <= _INTERIOR_POINT_UP_TO
            if start.shortfall and few and problem.targets.classes is None:
                return convex.solve_convex(dense)
        self._passes = self._passes or Passes(problem)
        tol = max(self._tolerance(problem), 1e-2 if loosely else 0)
        return descend(problem, self._passes, start, tol, self.max_iter)

    def _tolerance(self, problem: Reduced) -> float:
        n, m = problem.columns.shape
        small = "small hinge" if problem.loss == "hinge" else "small"
        kind = small if n * m * problem.targets.n_scores <= _SMALL else problem.loss
        return self.tol or _TOLERANCES[kind]

    def _indefinite(self, problem: Reduced) -> Fit:
        if problem.loss == "squared":
            return indefinite.squared_indefinite(problem)
        flipped = self.solve(replace(problem, regularizer="flip"))
        lengths = np.square(flipped.w).sum(axis=0) / 4
        least = _DELTA_SHARE * lengths if self.delta is None else np.full(len(lengths), self.delta)
        unbound = problem.loss == "logistic" or (lengths >= least).all()
        if (problem.space.signs > 0).all() and unbound:
            return flipped
        if problem.loss == "logistic":
            return indefinite.logistic_indefinite(problem.in_memory(), flipped)
        return indefinite.hinge_indefinite(problem.in_memory(), least)
