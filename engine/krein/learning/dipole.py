"""The dipole classifier: a hyperplane between two points of the prototypes' signed space."""

from typing import Any

import numpy as np
from pandas import isna
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from krein.embedding.landmarks import landmark_columns
from krein.embedding.spectrum import precision_of
from krein.errors import InputError
from krein.learning.regularizers import REGULARIZERS, PrototypeSpace, unit_power
from krein.learning.ridge import solve_ridge
from krein.learning.tuning import BETAS, Choices, Setting, tune
from krein.matrix.construct import require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import (
    DissimilarityEstimator,
    check_choice,
    check_number,
    labels_in_order,
    resolve_count,
)
from krein.matrix.squares import Squares, column_moments, multiply, root_mean_square

AUTO_PROTOTYPES = 2000


class DipoleClassifier(ClassifierMixin, DissimilarityEstimator):
    """Scores an object w by `sum_j a_j (-rho^2(p_j, w)) + b`, with `sum_j a_j = 0`.

    Training minimises `penalty(a) + C sum_i (y_i - score_i)^2` over all objects, with y = -1 or 1,
    one class against the rest. It takes n x m dissimilarities for m prototypes p, and so does
    prediction. Whatever is "auto" is chosen by leave-one-out scores.

    Parameters
    ----------
    loss : "squared"
    regularizer : "auto", "flip", "clip" or "dissimilarity"
        With B the prototypes' centred inner products, the penalty is 2 a' |B| a; the same on
        positive axes, without the negative ones; or |a|^2, which allows an asymmetric matrix.
    C : float or "auto"
    beta : float or "auto"
        Above 0, rho^2 is first saturated to -expm1(-beta rho^2) / beta. Numeric `C` and `beta`
        are in the units of the data.
    n_prototypes : int or "auto"
        Drawn so that they spread over the objects; "auto" is at most 2,000. To name them, fit on
        `D[:, prototypes]`: "auto" then takes them all.

    Attributes
    ----------
    coef_ : (1 or n_classes, m) array
    intercept_, squared_length_ : (1 or n_classes,) arrays
        The squared length of a dipole, a' (-S) a / 2, can be negative on non-Euclidean data.
    prototype_indices_ : (m,) array
    regularizer_, C_, beta_ : as given or chosen
    """

    def __init__(
        self,
        loss: str = "squared",
        *,
        regularizer: str = "auto",
        C: float | str = "auto",
        beta: float | str = "auto",
        n_prototypes: int | str = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.regularizer = regularizer
        self.C = C
        self.beta = beta
        self.n_prototypes = n_prototypes
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "DipoleClassifier":
        check_choice("loss", self.loss, ("squared",))
        check_choice("regularizer", self.regularizer, ("auto", *REGULARIZERS))
        check_number("C", self.C, auto=True)
        check_number("beta", self.beta, zero=True, auto=True)
        training = self._training(X)
        matrix, candidates, rng = training.matrix, training.candidates, self._generator()
        self.classes_, members = _memberships(y, matrix)
        regularizers = self._regularizers(matrix)
        automatic = len(candidates) if len(candidates) < len(matrix) else AUTO_PROTOTYPES
        count = resolve_count("n_prototypes", self.n_prototypes, automatic, len(candidates))
        prototypes, columns = landmark_columns(matrix, candidates, count, rng)
        among = np.asarray(columns[prototypes])
        unit, precision = root_mean_square(among), precision_of(matrix)
        choices = Choices(
            regularizers,
            BETAS if self.beta == "auto" else (float(self.beta) * unit**2,),
            None if self.C == "auto" else lambda name: float(self.C) * unit ** unit_power(name),
        )
        setting = choices.only() or tune(columns, among, members, unit, precision, choices, rng)
        self._solve(columns, among, members, setting, unit, precision)
        self.prototype_indices_ = prototypes
        self.anchors_ = training.anchors(prototypes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One score per class; for two classes, one that is positive for `classes_[1]`."""
        columns = self._to_anchors(X)
        squares = Squares(1.0, self.beta_)
        scores = self.intercept_ - multiply(columns, squares, self.coef_.T, "Predicting")
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_by(self.decision_function(X))

    def classes_by(self, scores: np.ndarray) -> np.ndarray:
        """The predictions that go with the result of `decision_function`."""
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def _regularizers(self, matrix: Dissimilarity) -> tuple[str, ...]:
        if self.regularizer == "auto":
            return REGULARIZERS if matrix.symmetric else ("dissimilarity",)
        if self.regularizer != "dissimilarity":
            user = f"regularizer={self.regularizer!r}"
            require_symmetric(matrix, user, "use regularizer='dissimilarity'")
        return (self.regularizer,)

    def _solve(
        self,
        columns: Dissimilarity,
        among: np.ndarray,
        members: csr_array,
        setting: Setting,
        unit: float,
        precision: float,
    ) -> None:
        squares = Squares(unit, setting.beta)
        space = PrototypeSpace(squares(among), precision)
        moments = column_moments(columns, squares, space.squared.mean(axis=0), members, "Training")
        # The targets are 2 * members - 1.
        a = 2 * solve_ridge(moments, space.basis(setting.regularizer), setting.C)
        self.coef_ = a.T / unit**2
        self.intercept_ = 2 * members.mean(axis=0) - 1 + moments.means @ a
        self.squared_length_ = (a * (space.squared @ a)).sum(axis=0) / (-2 * unit**2)
        self.regularizer_ = setting.regularizer
        self.C_ = float(setting.C / unit ** unit_power(setting.regularizer))
        self.beta_ = float(setting.beta / unit**2)


def _memberships(y: Any, matrix: Dissimilarity) -> tuple[np.ndarray, csr_array]:
    """The classes, and a column of 0 and 1 for each score."""
    if y is None:
        raise InputError("DipoleClassifier requires y to be passed, but the target y is None.")
    labels = column_or_1d(labels_in_order(y, matrix), warn=True)
    if len(labels) != len(matrix):
        raise InputError(f"There are {len(labels)} labels for {len(matrix)} objects.")
    absent = ~np.isfinite(labels) if labels.dtype.kind == "f" else isna(labels)
    if absent.any():
        at = absent.argmax()
        raise InputError(f"Object {matrix.ids[at]!r} has no class: its label is {labels[at]}.")
    check_classification_targets(labels)
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"A classifier needs 2 classes or more, but got 1 class: {classes[0]}.")
    members = csr_array((np.ones(len(labels)), (np.arange(len(labels)), numbers)))
    return classes, members[:, 1:] if len(classes) == 2 else members
