"""Nearest neighbours, Parzen and nearest mean, on dissimilarities or on signed coordinates."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin

from krein.errors import InputError
from krein.matrix.axis import Axis
from krein.matrix.construct import between
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import DissimilarityEstimator, ScoringById, Training
from krein.matrix.nearest import nearest
from krein.matrix.parameters import check_number, is_count
from krein.matrix.targets import class_targets
from krein.matrix.tiling import group_by, runs
from krein.measures.objects import is_numeric
from krein.measures.signed import PseudoEuclidean, SignedRoots, SignedSquares
from krein.measures.vectors import Euclidean

_BAND_VALUES = 2**18
_BANDWIDTH_SAMPLE = 1000
# Multiples of the root of the typical gap between the nearest object's square and the others'.
_BANDWIDTHS = 2.0 ** np.arange(-6, 1.1, 0.5)


class _ReferenceClassifier(ScoringById, ClassifierMixin, DissimilarityEstimator):
    """Keeps the training objects, or those that a matrix has as columns, with their classes."""

    signature: tuple[int, int] | None

    def _measure_name(self) -> tuple[Any, dict[str, Any]]:
        if self.signature is None:
            return super()._measure_name()
        if not (len(self.signature) == 2 and all(is_count(count, 0) for count in self.signature)):
            raise InputError(f"signature must be a pair (p, q) or None, not {self.signature!r}.")
        return "pseudo_euclidean", {"negative": int(self.signature[1]), "dtype": "float64"}

    def _remember(self, X: Any, y: Any) -> Dissimilarity:
        """Gives the reference objects against themselves."""
        training: Training = self._training(X)
        if self.signature is not None and sum(self.signature) != getattr(self, "n_features_in_", 0):
            raise InputError(f"signature={self.signature} needs {sum(self.signature)} coordinates.")
        targets, references = class_targets(y, training.matrix), training.candidates
        self.classes_: Any = targets.classes
        self.reference_classes_ = targets.values[references]
        self.anchors_ = training.anchors(references)
        return _with_signs(training.matrix[references, references])

    def _to_references(self, X: Any) -> Dissimilarity:
        return _with_signs(self._to_anchors(X))

    @property
    def _members(self) -> csr_array:
        numbers = self.reference_classes_
        entries = np.ones(len(numbers)), (np.arange(len(numbers)), numbers)
        return csr_array(entries, shape=(len(numbers), len(self.classes_)))


class NearestNeighborClassifier(_ReferenceClassifier):
    """A vote of the `n_neighbors` nearest training objects. A tie goes to the class met first.

    With `signature=(p, q)`, the input is coordinates whose last q axes are negative, and objects
    are ranked by their signed squared distances.
    """

    def __init__(
        self,
        n_neighbors: int = 1,
        *,
        signature: tuple[int, int] | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.signature = signature
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> NearestNeighborClassifier:
        count = len(self._remember(X, y))
        if not (is_count(self.n_neighbors) and self.n_neighbors <= count):
            raise InputError(f"n_neighbors must be from 1 to {count}, not {self.n_neighbors!r}.")
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The shares of the votes. Nearer neighbours count a hair more, which settles ties."""
        indices, _ = nearest(self._to_references(X), self.n_neighbors, include_self=True)
        votes = np.zeros((len(indices), len(self.classes_)))
        for rank, voters in enumerate(indices.T):
            votes[np.arange(len(votes)), self.reference_classes_[voters]] += 1 + 1e-9 / 2**rank
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class ParzenClassifier(_ReferenceClassifier):
    """Each training object votes with exp(-d^2 / (2 bandwidth^2)), where d^2 may be negative.

    "auto" takes the bandwidth with the least leave-one-out Brier score on a sample. `signature` is
    as in `NearestNeighborClassifier`.
    """

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        signature: tuple[int, int] | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.bandwidth = bandwidth
        self.signature = signature
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> ParzenClassifier:
        check_number("bandwidth", self.bandwidth, auto=True)
        among = self._remember(X, y)
        self.bandwidth_ = self._best(among) if self.bandwidth == "auto" else float(self.bandwidth)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        references = self._to_references(X)
        vote = partial(_parzen_shares, self._members, self.bandwidth_)
        return references.map_rows(vote, "Predicting")

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _best(self, among: Dissimilarity) -> float:
        shuffled = self._generator().permutation(len(among))
        rows, columns = (
            np.sort(shuffled[:_BANDWIDTH_SAMPLE]),
            np.sort(shuffled[: 4 * _BANDWIDTH_SAMPLE]),
        )
        values = np.where(rows[:, None] == columns, np.inf, np.asarray(among[rows, columns], float))
        gaps = _signed_squares(values) - _signed_squares(values.min(axis=1, keepdims=True))
        grid = _BANDWIDTHS * (np.sqrt(gaps[np.isfinite(gaps)].mean()) or 1.0)
        members, truth = self._members[columns], self._members[rows].toarray()
        risks = [np.square(_parzen_shares(members, width, values) - truth).sum() for width in grid]
        return float(grid[np.argmin(np.round(risks, 6))])


class NearestMeanClassifier(_ReferenceClassifier):
    """The class whose mean in the signed embedding is nearest, found without embedding.

    The signed square to a class's mean is the mean square to its members, less half the mean
    square among them. `signature` is as in `NearestNeighborClassifier`. Where the objects are
    coordinates, `means_` holds those of the means.
    """

    def __init__(
        self,
        *,
        signature: tuple[int, int] | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.signature = signature
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> NearestMeanClassifier:
        among = self._remember(X, y)
        self.means_, spreads = None, np.zeros(len(self.classes_))
        if (negative := _n_negative(among)) is not None and is_numeric(self.anchors_.objects):
            self.means_, variances = self._moments(self.anchors_.objects)
            added, subtracted = np.hsplit(variances, [variances.shape[1] - negative])
            spreads = added.sum(axis=1) - subtracted.sum(axis=1)
        else:
            for number, own in group_by(self.reference_classes_):
                means = among[own, own].map_rows(_mean_squares, "Measuring classes")
                spreads[number] = means.mean() / 2
        # A class with no reference object is never the nearest.
        self.spreads_ = np.where(self._members.sum(axis=0) > 0, spreads, -np.inf)
        return self

    def squared_distances(self, X: Any) -> np.ndarray:
        """From each object to each class's mean. They can be negative."""
        references, means = self._to_references(X), getattr(self, "means_", None)
        if means is None or (negative := _n_negative(references)) is None:
            members = self._members
            sums = references.map_rows(partial(_sums_by_class, members), "Predicting")
            return sums / members.sum(axis=0).clip(1) - self.spreads_
        measure = SignedSquares(negative=negative, dtype="float64")
        to_means = between(measure, references.source.rows, Axis(len(means), objects=means))
        squares = np.asarray(to_means[references.rows])
        squares[:, np.isinf(self.spreads_)] = np.inf
        return squares

    def predict(self, X: Any) -> np.ndarray:
        best = self.squared_distances(X).argmin(axis=1)
        return self.classes_[best]

    def _moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of each class, without a float64 copy of all points."""
        means, variances = np.zeros((2, len(self.classes_), points.shape[1]))
        step = max(1, _BAND_VALUES // points.shape[1])
        for number, own in group_by(self.reference_classes_):
            bands = [own[some] for some in runs(len(own), step)]
            means[number] = sum(points[band].sum(axis=0, dtype=float) for band in bands) / len(own)
            squares = (np.square(points[band] - means[number]).sum(axis=0) for band in bands)
            variances[number] = sum(squares) / len(own)
        return means, variances


def _n_negative(matrix: Dissimilarity) -> int | None:
    """Of the axes, if its objects are coordinates, in which a mean can stand for its class."""
    measure = matrix.source.measure
    if not (matrix.source.rows.has_objects and isinstance(measure, Euclidean | SignedRoots)):
        return None
    return measure.negative if isinstance(measure, SignedRoots) else 0


def _with_signs(matrix: Dissimilarity) -> Dissimilarity:
    """Between signed coordinates, the roots of negative squares as negative values."""
    source = matrix.source
    if not (isinstance(source.measure, PseudoEuclidean) and source.rows.has_objects):
        return matrix
    measure = SignedRoots(negative=source.measure.negative, dtype=source.measure.dtype)
    return between(measure, source.rows, source.columns)[matrix.rows, matrix.columns]


def _signed_squares(values: np.ndarray) -> np.ndarray:
    return np.multiply(values, np.abs(values), dtype=float)


def _mean_squares(values: np.ndarray) -> np.ndarray:
    return _signed_squares(values).mean(axis=1)


def _sums_by_class(members: csr_array, values: np.ndarray) -> np.ndarray:
    return _signed_squares(values) @ members


def _parzen_shares(members: csr_array, bandwidth: float, values: np.ndarray) -> np.ndarray:
    squares = _signed_squares(values)
    gaps = (squares - squares.min(axis=1, keepdims=True)) / (2 * bandwidth**2)
    votes = np.exp(-gaps.clip(max=700)) @ members
    return votes / votes.sum(axis=1, keepdims=True)
