"""Chooses prototypes, and maps objects into their dissimilarity space."""

import warnings
from typing import Any

import numpy as np
from pandas import isna
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from krein.errors import InputError, KreinWarning
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import DissimilarityEstimator
from krein.matrix.parameters import check_choice, resolve_count
from krein.matrix.targets import Targets, class_targets, numeric_targets
from krein.matrix.tiling import group_by
from krein.prototypes.duplicates import first_distinct
from krein.prototypes.forward import forward
from krein.prototypes.kcenters import kcenters
from krein.prototypes.kmedoids import kmedoids
from krein.prototypes.modeseek import modeseek

METHODS = ("kmedoids", "random", "kcenters", "modeseek", "forward")

_NESTED = ("kcenters", "forward")


class PrototypeSelector(TransformerMixin, DissimilarityEstimator):
    """Picks distinct training objects; `transform` gives the dissimilarities to them.

    The matrix may be asymmetric, and is never needed whole.

    Parameters
    ----------
    n_prototypes : int or "auto"
        In all. "auto" is the square root of the number of objects.
    method : "kmedoids", "random", "kcenters", "modeseek" or "forward"
        Near to all objects; at random; each the farthest from those before; peaks of the density;
        or each the one that best predicts `y`, by least squares.
    per_class : bool
        Choose within each class of `y`, the same number for each as far as it has objects.

    Attributes
    ----------
    indices_ : (m,) array
        Among the training objects: in the order of picking for "kcenters" and "forward", so that
        the first few are a selection too; otherwise rising.
    errors_ : (m,) array or None
        After each pick: for "kcenters" the farthest object's dissimilarity, and for "forward" the
        share of the variance of `y` that is left. None for other methods, and with `per_class`.
    """

    def __init__(
        self,
        n_prototypes: int | str = "auto",
        method: str = "kmedoids",
        *,
        per_class: bool = False,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.method = method
        self.per_class = per_class
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._supervised
        return tags

    def fit(self, X: Any, y: Any = None) -> PrototypeSelector:
        training, targets = self._training(X), None
        if self._supervised:
            make: Any = class_targets if self.per_class or not _measured(y) else numeric_targets
            targets = make(y, training.matrix, semi_supervised=True)
        self.indices_, self.errors_ = self.choose(training.matrix, training.candidates, targets)
        self.anchors_ = training.anchors(self.indices_)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        self.fit(X, y)
        if not self._supervised:
            self._require_same_order(X, y)
        return self.transform(X)

    def transform(self, X: Any) -> np.ndarray:
        return self._labelled(np.asarray(self._to_anchors(X)), X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The prototypes' ids."""
        check_is_fitted(self)
        return self.anchors_.ids.copy()

    def choose(
        self, matrix: Dissimilarity, candidates: np.ndarray, targets: Targets | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """What `fit` keeps as `indices_` and `errors_`, for a square matrix."""
        check_choice("method", self.method, METHODS)
        automatic, rng = round(len(matrix) ** 0.5), self._generator()
        count = resolve_count("n_prototypes", self.n_prototypes, automatic, len(candidates))
        if self.per_class:
            indices, errors = self._by_class(matrix, candidates, count, targets, rng), None
        else:
            indices, errors = self._among(matrix, candidates, count, targets, rng)
        if len(indices) < count:
            message = f"{count} prototypes were asked for, but only {len(indices)} distinct objects"
            warnings.warn(f"{message} exist.", KreinWarning, stacklevel=3)
        return indices, errors

    @property
    def _supervised(self) -> bool:
        return bool(self.per_class) or self.method == "forward"

    def _among(
        self,
        matrix: Dissimilarity,
        candidates: np.ndarray,
        count: int,
        targets: Any,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        spare, best, errors = rng.permutation(candidates), candidates[:0], None
        if self.method == "kcenters":
            best, errors = kcenters(matrix, candidates, count, rng)
        elif self.method == "forward":
            best, errors = forward(matrix, candidates, count, targets, rng)
        elif self.method != "random" and count < len(candidates):
            best = {"kmedoids": kmedoids, "modeseek": modeseek}[self.method](
                matrix, candidates, count, rng
            )
        chosen = first_distinct(matrix, np.concatenate([best, spare[~np.isin(spare, best)]]), count)
        if errors is None:
            return np.sort(chosen), None
        # Objects that only fill up the count leave the error as it was.
        errors = np.concatenate([errors, np.full(count, errors.min(initial=1))])
        return chosen, errors[: len(chosen)]

    def _by_class(
        self,
        matrix: Dissimilarity,
        candidates: np.ndarray,
        count: int,
        targets: Targets | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        if targets is None or targets.classes is None:
            raise InputError("per_class=True needs classes, not numeric targets.")
        labelled = np.flatnonzero(targets.weights)
        groups = [labelled[some] for _, some in group_by(targets.values[labelled])]
        is_candidate = np.bincount(candidates, minlength=len(matrix)) > 0
        pools = [group[is_candidate[group]] for group in groups]
        chosen, left = [candidates[:0]], count
        # The smallest classes come first, so that what they cannot use passes to the others.
        for done, at in enumerate(np.argsort([len(pool) for pool in pools], kind="stable")):
            if share := min(len(pools[at]), left // (len(pools) - done)):
                rows = labelled if self.method == "forward" else groups[at]
                pool = np.searchsorted(rows, pools[at])
                found = self._among(matrix[rows, rows], pool, share, targets[rows], rng)[0]
                chosen.append(rows[found])
                left -= len(found)
        return np.concatenate(chosen) if self.method in _NESTED else np.sort(np.concatenate(chosen))


def _measured(y: Any) -> bool:
    """Whether the labels that are present are numbers, and not all whole."""
    labels = np.asarray(y)
    present = np.array(labels[~isna(labels)].tolist()) if labels.ndim else labels
    return present.dtype.kind == "f" and bool((present != present.round()).any())
