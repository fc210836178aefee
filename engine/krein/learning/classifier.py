"""The dipole classifier: a hyperplane between two points of the prototypes' signed space."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from krein.learning.calibration import probabilities
from krein.learning.dipole import Dipole
from krein.matrix.estimator import ScoringById
from krein.matrix.parameters import check_number
from krein.matrix.targets import class_targets

_MOST_SCORES_AT_ONCE = 2**23


class DipoleClassifier(ScoringById, ClassifierMixin, Dipole):
    """Scores an object w by `sum_j a_j (-rho^2(p_j, w)) + b`, with `sum_j a_j = 0`.

    Training minimises `penalty(a) + C sum_i weight_i loss(y_i, score_i)` over all objects, one
    class against the rest or by the softmax. It takes n x m dissimilarities for m prototypes p,
    and so does prediction. Whatever is "auto" is chosen on objects that a fit leaves out.

    Parameters
    ----------
    loss : "squared", "logistic" or "hinge"
    regularizer : "auto", "flip", "clip", "dissimilarity", "sparse" or "indefinite"
        With B the prototypes' centred inner products, the penalty is 2 a' |B| a; the same on
        positive axes, without the negative ones; |a|^2; sum |a|; or 2 a' B a. "auto" chooses among
        the first three. "dissimilarity" and "sparse" allow an asymmetric matrix.
    C : float or "auto"
    beta : float or "auto"
        Above 0, rho^2 is first saturated to -expm1(-beta rho^2) / beta. Numeric `C` and `beta`
        are in the units of the data.
    n_prototypes : int or "auto"
        Drawn so that they spread over the objects. "auto" is at most 2,000, or all the columns of
        a matrix that has only some.
    prototypes : PrototypeSelector, or indices or ids of training objects
    class_weight : None, "balanced" or dict
    semi_supervised : bool
        Whether objects labelled None or NaN may serve as prototypes. Otherwise they are an error.
    delta : float or "auto"
        The least squared length under "indefinite" with hinge loss.
    solver : "auto" or "cvxpy"
    tol, max_iter
        For logistic and hinge loss: the share of the objective that may be left to gain, and the
        most passes over the columns.

    Attributes
    ----------
    coef_ : (1 or n_classes, m) array
    intercept_, squared_length_, length_ : (1 or n_classes,) arrays
        The squared length of a dipole, a' (-S) a / 2, can be negative; its length is then NaN.
    prototype_indices_ : (m,) array
    regularizer_, C_, beta_ : as given or chosen
    n_iter_, converged_
    """

    def __init__(
        self,
        loss: str = "squared",
        regularizer: str = "auto",
        C: float | str = "auto",
        beta: float | str = "auto",
        n_prototypes: int | str = "auto",
        *,
        prototypes: Any = None,
        class_weight: Any = None,
        semi_supervised: bool = False,
        delta: float | str = "auto",
        solver: str = "auto",
        tol: float | None = None,
        max_iter: int = 3000,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.regularizer = regularizer
        self.C = C
        self.beta = beta
        self.n_prototypes = n_prototypes
        self.prototypes = prototypes
        self.class_weight = class_weight
        self.semi_supervised = semi_supervised
        self.delta = delta
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> DipoleClassifier:
        self._check_parameters()
        check_number("delta", self.delta, auto=True)
        training = self._training(X)
        options = sample_weight, self.class_weight, bool(self.semi_supervised)
        targets = class_targets(y, training.matrix, *options)
        self.classes_: Any = targets.classes
        self.calibration_: Any = self._fit(training, targets, delta=self.delta)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """One score per class; for two classes, one that is positive for `classes_[1]`."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        columns = self._to_anchors(X)
        step = max(1, _MOST_SCORES_AT_ONCE // len(self.coef_))
        parts = (columns[start : start + step] for start in range(0, max(len(columns), 1), step))
        return np.concatenate([self.classes_by(self._scores_from(part)) for part in parts])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated on objects left out; under logistic loss with a given C, the model's own."""
        return self.probabilities_by(self._scores(X))

    def probabilities_by(self, scores: np.ndarray) -> np.ndarray:
        """Those that go with the result of `decision_function`."""
        return probabilities(scores.reshape(len(scores), len(self.coef_)), self.calibration_)

    def classes_by(self, scores: np.ndarray) -> np.ndarray:
        """The predictions that go with the result of `decision_function`."""
        one = scores.ndim == 1 or scores.shape[1] == 1
        return self.classes_[(scores.ravel() > 0).astype(int) if one else scores.argmax(axis=1)]
