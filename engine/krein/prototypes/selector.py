"""Chooses prototypes, and maps objects into their dissimilarity space."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from krein.errors import KreinWarning
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import DissimilarityEstimator, check_choice, resolve_count
from krein.prototypes.kmedoids import kmedoids

METHODS = ("kmedoids", "random")


class PrototypeSelector(TransformerMixin, DissimilarityEstimator):
    """Picks distinct training objects; `transform` gives the dissimilarities to them.

    The matrix may be asymmetric, and is never needed whole.

    Parameters
    ----------
    n_prototypes : int or "auto"
        "auto" is the square root of the number of objects.
    method : "kmedoids" or "random"

    Attributes
    ----------
    indices_ : (m,) array
        The prototypes' indices among the training objects, rising.
    """

    def __init__(
        self,
        n_prototypes: int | str = "auto",
        *,
        method: str = "kmedoids",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.method = method
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "PrototypeSelector":
        check_choice("method", self.method, METHODS)
        training = self._training(X)
        matrix, candidates, rng = training.matrix, training.candidates, self._generator()
        automatic = round(len(matrix) ** 0.5)
        count = resolve_count("n_prototypes", self.n_prototypes, automatic, len(candidates))
        preferred = rng.permutation(candidates)
        if self.method == "kmedoids" and count < len(candidates):
            medoids = kmedoids(matrix, candidates, count, rng)
            preferred = np.concatenate([medoids, preferred[~np.isin(preferred, medoids)]])
        self.indices_ = np.sort(_first_distinct(matrix, preferred, count))
        if len(self.indices_) < count:
            message = (
                f"{count} prototypes were asked for, but only {len(self.indices_)} distinct "
                "objects exist."
            )
            warnings.warn(message, KreinWarning, stacklevel=2)
        self.anchors_ = training.anchors(self.indices_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        return np.asarray(self._to_anchors(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The prototypes' ids."""
        check_is_fitted(self)
        return self.anchors_.ids.copy()


def _first_distinct(matrix: Dissimilarity, preferred: np.ndarray, count: int) -> np.ndarray:
    """The first `count` of these objects that do not repeat an earlier one."""
    kept, seen = preferred[:0], 0
    while len(kept) < count and seen < len(preferred):
        step = max(count, 256) if seen else count
        trial = np.concatenate([kept, preferred[seen : seen + step]])
        kept, seen = trial[~_repeats(np.asarray(matrix[trial, trial]))][:count], seen + step
    return kept


def _repeats(among: np.ndarray) -> np.ndarray:
    """Under a non-metric measure, objects at zero are the same only if all else agrees too."""
    zeros = np.tril(among == 0, -1)
    repeats = np.zeros(len(among), bool)
    for later in np.flatnonzero(zeros.any(axis=1)):
        earlier = np.flatnonzero(zeros[later] & ~repeats)
        agree = np.isclose(among[earlier], among[later], rtol=1e-4, atol=0)
        repeats[later] = agree.all(axis=1).any()
    return repeats
