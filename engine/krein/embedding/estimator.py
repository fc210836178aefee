"""The embedding as a scikit-learn transformer."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from krein.embedding.krylov import has_room, krylov_axes
from krein.embedding.landmarks import landmark_columns
from krein.embedding.nystrom import nystrom_axes
from krein.embedding.spectrum import Axes, Wanted, exact_axes, precision_of
from krein.errors import InputError, KreinWarning
from krein.execution.memory import fits_in_memory, memory_budget
from krein.matrix.construct import hold, require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import (
    DissimilarityEstimator,
    Training,
    check_choice,
    check_number,
    resolve_count,
)
from krein.matrix.squares import Squares, multiply, root_mean_square, typical_value

SOLVERS = ("auto", "exact", "randomized", "nystrom")

_EXACT_UP_TO = 500
_LANDMARKS = 1000
# The squares, the centred matrix, its eigenvectors and LAPACK's workspace, in float64.
_EXACT_BYTES_PER_VALUE = 48


class PseudoEuclideanEmbedding(TransformerMixin, DissimilarityEstimator):
    """Coordinates in which squared distance is that over positive axes less that over negative.

    With S the squared dissimilarities and -J S J / 2 = Q L Q', the coordinates are Q |L|^(1/2).

    Parameters
    ----------
    n_components : int, (int, int) or None
        The axes of largest magnitude; so many positive and negative ones; or all above rounding.
    solver : "auto", "exact", "randomized" or "nystrom"
        Dense; a few passes over the matrix; or from landmark columns alone.
    n_landmarks : int or "auto"
        For "nystrom". "auto" is 1,000, or all the columns of a matrix that has only some.
    tol : float
        For "randomized": the residual of each axis relative to its eigenvalue. The error of the
        eigenvalue is of the order of its square.

    Attributes
    ----------
    eigenvalues_ : (k,) array
        Signed, one per column: positive ones first, each kind by falling magnitude.
    signature_ : (p, q)
    embedding_ : (n, k) array
    solver_ : str
    """

    def __init__(
        self,
        n_components: int | tuple[int, int] | None = 2,
        *,
        solver: str = "auto",
        n_landmarks: int | str = "auto",
        tol: float = 1e-3,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.n_landmarks = n_landmarks
        self.tol = tol
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "PseudoEuclideanEmbedding":
        wanted = Wanted.parse(self.n_components)
        check_choice("solver", self.solver, SOLVERS)
        check_number("tol", self.tol)
        training = self._training(X)
        if len(training.matrix) < 2:
            raise InputError("An embedding needs at least 2 objects, but got 1 sample.")
        require_symmetric(training.matrix, "Embedding", "use PrototypeSelector, which accepts it")
        self.solver_ = self._pick_solver(training, wanted)
        anchors, unit, axes = self._solve(training, wanted)
        positive = int((axes.eigenvalues > 0).sum())
        self.signature_ = positive, len(axes.eigenvalues) - positive
        self._check_found(wanted)
        # The sign of an axis is arbitrary. This choice is the same under every solver.
        farthest = np.abs(axes.coordinates).argmax(axis=0)
        scale = unit * np.sign(axes.coordinates[farthest, np.arange(len(farthest))])
        self.eigenvalues_ = axes.eigenvalues * unit**2
        self.embedding_ = axes.coordinates * scale
        self.projection_ = axes.weights * (scale / unit**2)
        self.offset_ = -axes.means @ axes.weights * scale
        self.anchors_ = training.anchors(anchors)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new objects, from their dissimilarities to the training objects or landmarks."""
        columns = self._to_anchors(X)
        return multiply(columns, Squares(1.0), self.projection_, "Placing objects") + self.offset_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        kinds = zip(("positive", "negative"), self.signature_, strict=True)
        return np.array(
            [f"{kind}_{at + 1}" for kind, count in kinds for at in range(count)], object
        )

    def _pick_solver(self, training: Training, wanted: Wanted) -> str:
        matrix, n = training.matrix, len(training.matrix)
        few_axes = wanted.total is not None and has_room(n, wanted.total)
        if self.solver == "randomized" and not few_axes:
            return "exact"  # a Krylov basis would span nearly everything
        if self.solver != "auto":
            return self.solver
        if len(training.candidates) < n or (matrix.computed and not fits_in_memory(matrix.nbytes)):
            return "nystrom"
        return "randomized" if few_axes and n > _EXACT_UP_TO else "exact"

    def _solve(self, training: Training, wanted: Wanted) -> tuple[np.ndarray, float, Axes]:
        """The indices of the anchors, the unit and the axes."""
        matrix, candidates = training.matrix, training.candidates
        precision, everyone = precision_of(matrix), np.arange(len(matrix))
        if self.solver_ == "exact":
            _check_dense_fits(matrix)
            values = np.asarray(matrix)
            unit = root_mean_square(values)
            return everyone, unit, exact_axes(Squares(unit)(values), wanted, precision)
        rng = self._generator()
        if self.solver_ == "randomized":
            matrix = hold(matrix)
            unit = typical_value(matrix)
            axes = krylov_axes(matrix, Squares(unit), wanted, precision, self.tol, rng)
            return everyone, unit, axes
        automatic = len(candidates) if len(candidates) < len(matrix) else _LANDMARKS
        count = resolve_count("n_landmarks", self.n_landmarks, automatic, len(candidates))
        landmarks, columns = landmark_columns(matrix, candidates, count, rng)
        unit = typical_value(columns)
        return landmarks, unit, nystrom_axes(columns, landmarks, Squares(unit), wanted, precision)

    def _check_found(self, wanted: Wanted) -> None:
        found = sum(self.signature_)
        if not found:
            cause = "there are no axes of that sign" if wanted.signature else "all objects coincide"
            raise InputError(f"Nothing to embed with n_components={self.n_components}: {cause}.")
        if wanted.total is not None and found < wanted.total:
            message = (
                f"n_components={self.n_components}, but only {self.signature_[0]} positive and "
                f"{self.signature_[1]} negative axes stand above rounding noise."
            )
            warnings.warn(message, KreinWarning, stacklevel=3)


def _check_dense_fits(matrix: Dissimilarity) -> None:
    needed = _EXACT_BYTES_PER_VALUE * len(matrix) ** 2
    if not fits_in_memory(needed // 2):
        raise InputError(
            f"The exact solver needs {needed:,} bytes for {len(matrix):,} objects, and the budget "
            f"is {memory_budget():,}. Ask for a few axes with solver='randomized', use "
            "solver='nystrom', or raise krein.memory in dask.config (--memory)."
        )
