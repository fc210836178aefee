"""The dipole regressor."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from krein.learning.dipole import Dipole
from krein.matrix.estimator import ScoringById
from krein.matrix.parameters import check_number
from krein.matrix.targets import numeric_targets


class DipoleRegressor(ScoringById, MultiOutputMixin, RegressorMixin, Dipole):
    """Predicts one or several numbers by the scores of `DipoleClassifier`, with its parameters.

    `loss` is "squared", or "hinge" for `max(0, |y - score| - epsilon)`, which outliers sway less.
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
        epsilon: float = 0.0,
        semi_supervised: bool = False,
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
        self.epsilon = epsilon
        self.semi_supervised = semi_supervised
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> DipoleRegressor:
        self._check_parameters()
        check_number("epsilon", self.epsilon, zero=True)
        training = self._training(X)
        targets = numeric_targets(y, training.matrix, sample_weight, bool(self.semi_supervised))
        self.target_shape_ = np.asarray(y).shape[1:]
        self._fit(training, targets, epsilon=self.epsilon)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X).reshape(-1, *self.target_shape_)
