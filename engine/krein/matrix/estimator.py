"""What all estimators accept: objects, a precomputed array or a `Dissimilarity`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from krein.errors import InputError
from krein.matrix.anchors import Anchors
from krein.matrix.axis import index_ids, is_pandas
from krein.matrix.construct import against_themselves, from_array, pairwise, require_same_columns
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.lazy import is_lazy, is_skbio
from krein.matrix.targets import in_order
from krein.measures.base import Measure
from krein.measures.registry import get_measure

# So few vectors are compared in float64 unless told otherwise, as that costs next to nothing.
_WIDE_UP_TO = 500


@dataclass(frozen=True)
class Training:
    """The training objects against themselves, and those that may serve as prototypes."""

    matrix: Dissimilarity
    candidates: np.ndarray
    takes_rows: bool

    def anchors(self, indices: np.ndarray) -> Anchors:
        return Anchors.of(self.matrix, indices, self.takes_rows)


class DissimilarityEstimator(BaseEstimator):
    metric: Any
    metric_params: dict[str, Any] | None
    random_state: Any
    anchors_: Anchors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "anchors_")

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def _measure_name(self) -> tuple[Any, dict[str, Any]]:
        return self.metric, self.metric_params or {}

    def _generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _training(self, X: Any) -> Training:
        for name in ("anchors_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if isinstance(X, Dissimilarity):
            matrix = X
            if X.source.feature_names is not None:
                self.feature_names_in_ = np.array(X.source.feature_names, object)
        elif self._precomputed:
            matrix = from_array(_checked_table(X))
            self.n_features_in_ = matrix.shape[1]
        else:
            metric, params = self._measure_name()
            measure = get_measure(metric, params)
            objects = self._checked_objects(X, measure, reset=True)
            if measure.takes_vectors and objects.shape[0] <= _WIDE_UP_TO:
                params = {"dtype": "float64", **params}
            matrix = pairwise(objects, metric=metric, ids=index_ids(X), **params)
        return Training(*against_themselves(matrix), takes_rows=self._precomputed)

    def _to_anchors(self, X: Any) -> Dissimilarity:
        """From each object in `X` to each of the fitted anchors."""
        check_is_fitted(self)
        anchors = self.anchors_
        if isinstance(X, Dissimilarity):
            names = getattr(self, "feature_names_in_", None)
            require_same_columns(anchors.measure, names, X.source.feature_names, "the model")
            return anchors.dissimilarities(X)
        if not anchors.takes_rows and anchors.measure is not None:
            return anchors.dissimilarities(self._checked_objects(X, anchors.measure, reset=False))
        return anchors.dissimilarities(_checked_table(X), type(self).__name__)

    @property
    def _gives_pandas(self) -> bool:
        chosen = getattr(self, "_sklearn_output_config", {})
        return chosen.get("transform", get_config()["transform_output"]) == "pandas"

    def _require_same_order(self, X: Any, y: Any) -> None:
        """For a transformer that has no use for `y`, and so gets it only within a pipeline."""
        if self._gives_pandas or not is_pandas(y, "Series", "DataFrame"):
            return
        if not in_order(y, self._to_anchors(X)).index.equals(y.index):
            raise InputError(
                "The labels are in another order than the objects, whose ids the next step of a "
                'pipeline would not get. Reorder them, or use set_output(transform="pandas").'
            )

    def _labelled(self, result: np.ndarray, X: Any) -> Any:
        """With the ids as its index if pandas output is set: scikit-learn keeps only its own."""
        if not (isinstance(X, Dissimilarity) and self._gives_pandas):
            return result
        import pandas

        return pandas.DataFrame(result, X.ids, copy=False)

    def _checked_objects(self, X: Any, measure: Measure, reset: bool) -> Any:
        if not measure.takes_vectors:
            return X
        table = _checked_table(X)
        named = is_pandas(X, "DataFrame") and hasattr(self, "feature_names_in_")
        if reset or named or hasattr(self, "n_features_in_"):
            validate_data(self, table, reset=reset, skip_check_array=True)
        return table


class ScoringById:
    """Comes before scikit-learn's mixin, whose `score` goes by position where `fit` goes by id."""

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or R^2 of a regressor."""
        if any(is_pandas(given, "Series", "DataFrame") for given in (y, sample_weight)):
            matrix = self._to_anchors(X)
            y, sample_weight = in_order(y, matrix), in_order(sample_weight, matrix, "weights")
        return super().score(X, y, sample_weight)  # type: ignore[misc]


def _checked_table(X: Any) -> Any:
    """Shapes and types as scikit-learn checks them. Values are checked later, by object id."""
    if is_lazy(X) or is_skbio(X):
        return X
    checked = check_array(X, accept_sparse=True, ensure_all_finite=False)
    return X if is_pandas(X, "DataFrame") else checked
