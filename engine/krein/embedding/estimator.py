"""The embedding as a scikit-learn transformer."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from krein.embedding.commonality import centre_index
from krein.embedding.solvers import SOLVERS, Solution, solve
from krein.embedding.spectrum import SPACES, Problem, Wanted, precision_of
from krein.errors import InputError, KreinWarning
from krein.matrix.construct import pairwise, require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import DissimilarityEstimator
from krein.matrix.parameters import check_choice, check_number
from krein.matrix.products import multiply
from krein.matrix.squares import Squares
from krein.measures.signed import signed_squares

# Of the spread of the objects: what rounding in float32 can move one by.
_SAME_PLACE = 1e-5
# Of the additive constant: a square that is zero but for rounding.
_ZERO_BELOW = 1e-14
_PLACING = "Placing objects"


class PseudoEuclideanEmbedding(TransformerMixin, DissimilarityEstimator):
    """Coordinates in which squared distance is that over positive axes less that over negative.

    With S the squared dissimilarities and B = -J S J / 2 = Q L Q', they are Q |L|^(1/2).

    Parameters
    ----------
    n_components : int, (int, int) or None
        The axes of largest magnitude; so many positive and negative ones; or all above rounding.
    solver : "auto", "exact", "randomized" or "nystrom"
        Dense; a few passes over the matrix; or from landmark columns alone.
    space : "pseudo", "associated", "positive", "negative" or "corrected"
        Signed; all axes counted as positive; the axes of one sign; or after adding the least
        constant to S that makes it Euclidean.
    n_landmarks : int or "auto"
        For "nystrom". "auto" doubles them from 500 until `tol` is met, up to 4,000. It takes all
        the columns of a matrix that has only some.
    center : int, str or None
        The index or id of the training object to move the origin to. None is the mean of all.
    tol : float or None
        The most that `error_` may be without a warning. None is 0.001 for "randomized" and 0.1
        for "nystrom". The relative error of an eigenvalue is of the order of its square.

    Attributes
    ----------
    embedding_ : (n, k) array
    ids_ : (n,) array, or None if the training objects have no ids
    eigenvalues_ : (k,) array
        Signed, one per column: positive ones first, each kind by falling magnitude.
    signature_ : (p, q)
    trace_ : float
        The sum of all eigenvalues, kept or not; `explained_ratio_` is each one's share of it.
    additive_constant_ : float
        What "corrected" added to S; otherwise 0.
    residuals_ : (k,) array
        |B x - value x| / |value x| for each axis; under "nystrom", from held-out columns.
    entry_error_ : float or None
        Under "nystrom", the relative error of B in those columns.
    error_ : float
        The worst residual; for all axes under "nystrom", `entry_error_`.
    solver_, n_passes_, n_landmarks_
    """

    def __init__(
        self,
        n_components: int | tuple[int, int] | None = 2,
        solver: str = "auto",
        space: str = "pseudo",
        n_landmarks: int | str = "auto",
        *,
        center: int | str | None = None,
        tol: float | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.space = space
        self.n_landmarks = n_landmarks
        self.center = center
        self.tol = tol
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> PseudoEuclideanEmbedding:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("space", self.space, SPACES)
        wanted = Wanted.parse(self.n_components, self.space)
        if self.tol is not None:
            check_number("tol", self.tol)
        training = self._training(X)
        matrix = training.matrix
        if len(matrix) < 2:
            raise InputError("An embedding needs at least 2 objects, but got 1 sample.")
        require_symmetric(matrix, "Embedding", "use PrototypeSelector, which accepts it")
        centre = centre_index(self.center, matrix)
        problem = Problem(wanted, precision_of(matrix))
        solution = solve(
            training, problem, self.solver, self.n_landmarks, self.tol, self._generator()
        )
        self._keep(solution, wanted)
        self.origin_ = np.zeros(len(self.eigenvalues_))
        if centre is not None:
            self.origin_ += self.embedding_[centre]
            self.embedding_ -= self.origin_
        self.ids_ = matrix.ids if matrix.source.rows.named else None
        self.anchors_ = training.anchors(solution.anchors)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        self.fit(X)._require_same_order(X, y)
        return self._labelled(self.embedding_.copy(), X)

    def transform(self, X: Any) -> np.ndarray:
        """Place new objects, from their dissimilarities to the training objects or landmarks."""
        columns = self._to_anchors(X)
        if self.lift_:
            placed = columns.map_rows(partial(_projected, self.lift_, self.projection_), _PLACING)
        else:
            placed = multiply(columns, Squares(1.0), self.projection_, _PLACING)
        placed += self.offset_
        if self.additive_constant_ and not self.lift_:
            self._lift_training_objects(placed)
        return self._labelled(placed - self.origin_, X)

    def misfit(self, X: Any) -> np.ndarray:
        """For each object, how badly its place gives back its squares to the training objects.

        This is the norm of the difference over the norm of the squares: 0 for a perfect fit.
        """
        columns, known = self._to_anchors(X), self.embedding_[self.anchors_.indices]
        place = self.lift_, self.projection_, self.offset_ - self.origin_
        measure = partial(_misfits, place, known, self.signature_[1], self.additive_constant_)
        return columns.map_rows(measure, "Measuring misfits")

    def squared_distances(self, A: Any = None, B: Any = None) -> np.ndarray:
        """Between coordinates in this space; in the pseudo-Euclidean one they can be negative.

        `A` defaults to the training objects, and `B` to `A`.
        """
        return signed_squares(*self._coordinates(A, B), self._n_subtracted)

    def inner_products(self, A: Any = None, B: Any = None) -> np.ndarray:
        """Like `squared_distances`."""
        first, second = self._coordinates(A, B)
        signs = np.repeat([1, -1], [first.shape[1] - self._n_subtracted, self._n_subtracted])
        return (first * signs) @ second.T

    def to_dissimilarity(self, A: Any = None, B: Any = None) -> Dissimilarity:
        """The lazy matrix of the roots of `squared_distances`, with 0 where one is negative."""
        first, second = self._coordinates(A, B)
        return pairwise(
            first if A is None else A,
            None if B is None else second,
            metric="pseudo_euclidean",
            negative=self._n_subtracted,
            dtype="float64",
            ids=self.ids_ if A is None else None,
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(axis_names(self.signature_), object)

    @property
    def _n_subtracted(self) -> int:
        return self.signature_[1] if self.space == "pseudo" else 0

    def _lift_training_objects(self, placed: np.ndarray) -> None:
        """The correction spares an object's zero to itself, which landmarks alone do not show.

        So a training object is recognised by the place that it would have as a new one.
        """
        known = self.embedding_ + self.origin_
        as_new = known * (1 - self.additive_constant_ / 2 / self.eigenvalues_)
        reach = _SAME_PLACE * np.linalg.norm(as_new.std(axis=0))
        gaps, found = KDTree(as_new).query(placed, distance_upper_bound=reach)
        placed[gaps < reach] = known[found[gaps < reach]]

    def _coordinates(self, A: Any, B: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        first = self.embedding_ if A is None else np.asarray(A, float)
        second = first if B is None else np.asarray(B, float)
        for given in (first, second):
            if given.ndim != 2 or given.shape[1] != len(self.eigenvalues_):
                raise InputError(
                    f"Expected rows of {len(self.eigenvalues_)} coordinates, as transform gives "
                    f"them, but got shape {given.shape}."
                )
        return first, second

    def _keep(self, solution: Solution, wanted: Wanted) -> None:
        """The solution, in the units of the data."""
        axes, unit = solution.axes, solution.unit
        positive = int((axes.eigenvalues > 0).sum())
        self.signature_ = positive, len(axes.eigenvalues) - positive
        self._check_found(wanted)
        # The sign of an axis is arbitrary. This choice is the same under every solver.
        farthest = np.abs(axes.coordinates).argmax(axis=0)
        scale = unit * np.sign(axes.coordinates[farthest, np.arange(len(farthest))])
        self.embedding_ = axes.coordinates * scale
        self.eigenvalues_ = axes.eigenvalues * unit**2
        self.trace_ = (axes.trace + axes.shift * (len(self.embedding_) - 1)) * unit**2
        self.explained_ratio_ = self.eigenvalues_ / self.trace_
        self.additive_constant_ = 2 * axes.shift * unit**2
        self.lift_ = axes.lift * unit**2
        self.projection_ = axes.weights * (scale / unit**2)
        self.offset_ = -axes.means @ axes.weights * scale
        self.residuals_, self.entry_error_ = axes.residuals, axes.entry_error
        self.solver_, self.error_, self.n_passes_ = solution.solver, solution.error, axes.passes
        self.n_landmarks_ = len(solution.anchors) if self.solver_ == "nystrom" else None

    def _check_found(self, wanted: Wanted) -> None:
        found = sum(self.signature_)
        if not found:
            cause = "no axis has that sign" if wanted.signature else "all objects coincide"
            asked = f"n_components={self.n_components} in the {self.space} space"
            raise InputError(f"Nothing to embed with {asked}: {cause}.")
        if wanted.total is not None and found < wanted.total:
            message = (
                f"n_components={self.n_components}, but only {self.signature_[0]} positive and "
                f"{self.signature_[1]} negative axes stand above rounding noise."
            )
            warnings.warn(message, KreinWarning, stacklevel=4)


def axis_names(signature: tuple[int, int]) -> list[str]:
    kinds = zip(("positive", "negative"), signature, strict=True)
    return [f"{kind}_{at + 1}" for kind, count in kinds for at in range(count)]


def _lifted(lift: float, values: np.ndarray) -> np.ndarray:
    """The squares of whole rows plus `lift`, but for an object's own zero, which copies share."""
    squares = Squares(1.0)(values)
    if not lift:
        return squares
    zero = squares <= _ZERO_BELOW * lift
    return squares + lift * (1 - zero / zero.sum(axis=1, keepdims=True).clip(1))


def _projected(lift: float, projection: np.ndarray, values: np.ndarray) -> np.ndarray:
    return _lifted(lift, values) @ projection


def _misfits(
    place: tuple[float, np.ndarray, np.ndarray],
    known: np.ndarray,
    negative: int,
    constant: float,
    values: np.ndarray,
) -> np.ndarray:
    lift, projection, offset = place
    placed = _projected(lift, projection, values) + offset
    given = _lifted(constant, values)
    missed = np.linalg.norm(signed_squares(placed, known, negative) - given, axis=1)
    return missed / np.linalg.norm(given, axis=1).clip(np.finfo(float).tiny)
