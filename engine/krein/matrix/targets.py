"""Labels, numeric targets and weights, checked and in the order of the objects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pandas import isna
from scipy.sparse import csr_array
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from krein.errors import InputError, quote
from krein.matrix.axis import as_text, index_ids, is_pandas, locate
from krein.matrix.dissimilarity import Dissimilarity


@dataclass(frozen=True)
class Targets:
    """What each object should score, and how much it counts. An unlabelled one has weight 0."""

    # Each object's number among the `classes`; or, without classes, a row of numeric targets.
    values: np.ndarray
    weights: np.ndarray
    classes: np.ndarray | None = None

    def __getitem__(self, rows: Any) -> Targets:
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def __len__(self) -> int:
        return len(self.values)

    def weighted(self, weights: np.ndarray) -> Targets:
        return replace(self, weights=weights)

    @property
    def n_scores(self) -> int:
        if self.classes is None:
            return self.values.shape[1]
        return 1 if len(self.classes) == 2 else len(self.classes)

    def dense(self) -> np.ndarray:
        """n x k. A class is 1 against -1 for the rest; two classes share one score."""
        if self.classes is None:
            return self.values
        scored = np.arange(len(self.classes))[-self.n_scores :]
        return np.where(self.values[:, None] == scored, 1.0, -1.0)

    def compact(self) -> tuple[Any, Any]:
        """`dense()` as a table, sparse for classes, plus a constant for each score."""
        if self.classes is None:
            means = np.average(self.values, axis=0, weights=self.weights)
            return self.values - means, means
        entries = np.full(len(self), 2.0), (np.arange(len(self)), self.values)
        return csr_array(entries, shape=(len(self), len(self.classes)))[:, -self.n_scores :], -1.0


def class_targets(
    y: Any,
    matrix: Dissimilarity,
    sample_weight: Any = None,
    class_weight: Any = None,
    semi_supervised: bool | None = None,
) -> Targets:
    """`semi_supervised` allows missing labels; None is for estimators that have no such option."""
    labels = column_or_1d(_one_per_object(y, matrix), warn=True)
    absent = _absent(labels, matrix, semi_supervised)
    present = labels[~absent]
    if present.dtype == object and not all(isinstance(label, str) for label in present):
        present = np.array(present.tolist())
    check_classification_targets(present)
    weights = _weights(sample_weight, matrix, absent)
    classes, numbers = np.unique(present, return_inverse=True)
    values = np.zeros(len(labels), np.int64)
    values[~absent] = numbers
    if class_weight is not None:
        factors = compute_class_weight(
            class_weight, classes=classes, y=present, sample_weight=weights[~absent]
        )
        weights = weights * np.nan_to_num(factors, posinf=0)[values]
    if len(counted := np.unique(values[weights > 0])) < 2:
        only = f": {classes[counted[0]]}" if len(counted) else ""
        raise InputError(
            f"A classifier needs 2 classes or more, but got {len(counted)} class{only}."
        )
    return Targets(values, weights, classes)


def numeric_targets(
    y: Any, matrix: Dissimilarity, sample_weight: Any = None, semi_supervised: bool | None = None
) -> Targets:
    given = np.asarray(_one_per_object(y, matrix))
    if given.dtype == object:
        given = np.where(isna(given), np.nan, given)
    try:
        values = check_array(given, ensure_2d=False, dtype=float, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"Regression targets must be numbers: {error}") from error
    values = values.reshape(len(values), -1)
    absent = _absent(values.sum(axis=1), matrix, semi_supervised)
    return Targets(np.where(absent[:, None], 0, values), _weights(sample_weight, matrix, absent))


def in_order(given: Any, matrix: Dissimilarity, what: str = "labels") -> Any:
    """A pandas object that is indexed by id, put in the order of the objects."""
    if not (matrix.source.rows.named and is_pandas(given, "Series", "DataFrame")):
        return given
    names = as_text(given.index)
    if np.array_equal(names, matrix.ids):  # also where a resampling has repeated some
        return given
    found = locate(matrix.ids, names)
    numbered = given.index.dtype.kind in "iu"
    if numbered and (index_ids(given) is None or (found < 0).any()):
        return given
    if not given.index.is_unique:
        raise InputError(f"The {what} repeat ids {quote(names[given.index.duplicated()])}.")
    if (found < 0).any():
        unknown = names[locate(names, matrix.ids) < 0]
        extra = f", and name unknown ids {quote(unknown)}" if len(unknown) else ""
        raise InputError(f"The {what} lack ids {quote(matrix.ids[found < 0])}{extra}.")
    return given.iloc[found]


def as_labels(given: Any) -> np.ndarray:
    """NumPy would turn a NaN in a list of text into the word."""
    labels = np.asarray(given)
    return np.asarray(given, object) if labels.dtype.kind == "U" and "nan" in labels else labels


def _one_per_object(y: Any, matrix: Dissimilarity) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = as_labels(in_order(y, matrix))
    if y.shape[:1] != (len(matrix),):
        raise InputError(f"There are {y.size} labels for {len(matrix)} objects.")
    return y


def _absent(labels: np.ndarray, matrix: Dissimilarity, allowed: bool | None) -> np.ndarray:
    absent = isna(labels)
    unfit = np.isinf(labels) if labels.dtype.kind == "f" else np.zeros(len(labels), bool)
    if (refused := unfit if allowed else unfit | absent).any():
        at = refused.argmax()
        remedy = (
            " Drop it, or pass semi_supervised=True." if allowed is False and absent[at] else ""
        )
        raise InputError(f"Object {matrix.ids[at]!r} has no label: it is {labels[at]}.{remedy}")
    if absent.all():
        raise InputError("No object has a label.")
    return absent


def _weights(sample_weight: Any, matrix: Dissimilarity, absent: np.ndarray) -> np.ndarray:
    given = in_order(1.0 if sample_weight is None else sample_weight, matrix, "weights")
    weights = np.asarray(given, float)
    if weights.shape not in ((), (len(matrix),)):
        raise InputError(f"sample_weight has shape {weights.shape} for {len(matrix)} objects.")
    weights = np.where(absent, 0.0, weights)
    if (unfit := ~((weights >= 0) & (weights < np.inf))).any():
        at = unfit.argmax()
        raise InputError(f"Object {matrix.ids[at]!r} has weight {weights[at]}, not 0 or more.")
    if not weights.any():
        raise InputError("All weights are zero: some sample_weight must be above zero.")
    return weights
