"""Picks a solver for an embedding, and runs it to its tolerance."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from krein.embedding.krylov import MOST_PASSES, has_room, krylov_axes
from krein.embedding.lanczos import Product
from krein.embedding.landmarks import Landmarks
from krein.embedding.nystrom import LEAST_LANDMARKS, Nystrom
from krein.embedding.points import Points
from krein.embedding.spectrum import DENSE_BYTES_PER_VALUE, Axes, Problem, exact_axes, fits_densely
from krein.errors import InputError, KreinWarning
from krein.execution.memory import fits_in_memory, memory_budget
from krein.matrix.construct import hold, require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import Training
from krein.matrix.parameters import resolve_count
from krein.matrix.products import multiply
from krein.matrix.squares import Squares, root_mean_square, typical_value

SOLVERS = ("auto", "exact", "randomized", "nystrom")
DEFAULT_TOLERANCES = {"exact": 0.0, "randomized": 1e-3, "nystrom": 0.1}

_EXACT_UP_TO = 500
_FIRST_LANDMARKS = 500
_MOST_LANDMARKS = 4000


@dataclass(frozen=True)
class Solution:
    solver: str
    # The indices of the training objects against which others are placed.
    anchors: np.ndarray
    unit: float
    axes: Axes
    error: float


def solve(
    training: Training,
    problem: Problem,
    solver: str,
    n_landmarks: int | str,
    tol: float | None,
    rng: np.random.Generator,
) -> Solution:
    solver = _pick(solver, training, problem)
    tol = DEFAULT_TOLERANCES[solver] if tol is None else tol
    if solver == "exact":
        return _exact(training.matrix, problem, solver)
    if solver == "randomized":
        return _randomized(training.matrix, problem, tol, rng)
    return _nystrom(training, problem, n_landmarks, tol, rng)


def _pick(solver: str, training: Training, problem: Problem) -> str:
    matrix, n, total = training.matrix, len(training.matrix), problem.wanted.total
    few_axes = total is not None and has_room(n, total)
    if solver == "randomized" and not few_axes:
        return "exact"  # a Krylov basis would span nearly everything
    if solver != "auto":
        return solver
    if len(training.candidates) < n or (matrix.computed and not fits_in_memory(matrix.nbytes)):
        return "nystrom"
    return "randomized" if few_axes and n > _EXACT_UP_TO else "exact"


def _symmetric(matrix: Dissimilarity) -> Dissimilarity:
    """Held, if it fits. A custom function that passed its trial is then checked on all pairs."""
    matrix = hold(matrix)
    require_symmetric(matrix, "Embedding")
    return matrix


def _exact(matrix: Dissimilarity, problem: Problem, solver: str) -> Solution:
    if not fits_densely(len(matrix)):
        raise InputError(
            f"The exact solver needs {DENSE_BYTES_PER_VALUE * len(matrix) ** 2:,} bytes for "
            f"{len(matrix):,} objects, and the budget is {memory_budget():,}. Ask for a few axes "
            "with solver='randomized', use solver='nystrom', or raise krein.memory in dask.config "
            "(--memory)."
        )
    values = np.asarray(_symmetric(matrix) if matrix.square else matrix)
    unit = root_mean_square(values)
    axes = exact_axes(Squares(unit)(values), problem)
    return Solution(solver, np.arange(len(matrix)), unit, axes, 0.0)


def _randomized(
    matrix: Dissimilarity, problem: Problem, tol: float, rng: np.random.Generator
) -> Solution:
    product: Product
    if points := Points.behind(matrix):
        unit, product, dear_passes = points.unit, points.multiply, False
    else:
        matrix = _symmetric(matrix)
        unit = typical_value(matrix)
        product = partial(multiply, matrix, Squares(unit))
        dear_passes = matrix.source.remote or not fits_in_memory(matrix.nbytes)
    axes = krylov_axes(matrix, product, problem, tol, rng, dear_passes)
    error = float(axes.residuals.max(initial=0))
    if error > tol:
        remedy = "Ask for fewer axes, or use solver='exact'."
        if axes.passes < MOST_PASSES:
            remedy = f"Rounding in {matrix.dtype} allows no less."
        _warn_missed(f"After {axes.passes} passes", error, tol, remedy)
    return Solution("randomized", np.arange(len(matrix)), unit, axes, error)


def _nystrom(
    training: Training,
    problem: Problem,
    n_landmarks: int | str,
    tol: float,
    rng: np.random.Generator,
) -> Solution:
    matrix, available = training.matrix, len(training.candidates)
    # Where a matrix has only some columns, they are at hand and all are used.
    first = available if available < len(matrix) else _FIRST_LANDMARKS
    count = resolve_count("n_landmarks", n_landmarks, first, available)
    if count < min(LEAST_LANDMARKS, len(matrix)):
        raise InputError(f"The Nystrom solver needs {LEAST_LANDMARKS} landmarks, not {count}.")
    source = Landmarks(matrix, training.candidates, rng)
    while True:
        landmarks, columns = source.grow(count)
        if count == len(matrix):
            return _exact(columns[:, np.argsort(landmarks)], problem, "nystrom")
        unit = typical_value(columns)
        fit = Nystrom(columns, landmarks, source.drawing.odds_against, Squares(unit), problem, rng)
        # All axes together answer for the entries.
        error = float(fit.residuals.max(initial=0)) if problem.wanted.total else fit.entry_error
        more = min(2 * count, available, _MOST_LANDMARKS)
        if error <= tol or n_landmarks != "auto" or more <= count or not fits_densely(more):
            break
        count = more
    if error > tol:
        remedy = "Use more landmarks or fewer axes."
        _warn_missed(f"With {count:,} landmarks", error, tol, remedy)
    return Solution("nystrom", landmarks, unit, fit.axes(), error)


def _warn_missed(effort: str, error: float, tol: float, remedy: str) -> None:
    message = f"{effort} the embedding has a relative error of {error:.2g}, above tol={tol:g}."
    warnings.warn(f"{message} {remedy}", KreinWarning, stacklevel=5)
