"""Cross-validated error against the number of training objects, or of prototypes."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone, is_classifier

from krein.errors import InputError
from krein.evaluation.folds import Folds, checked_groups
from krein.learning.classifier import DipoleClassifier
from krein.matrix.construct import against_themselves, pairwise
from krein.matrix.parameters import is_count
from krein.matrix.targets import class_targets, numeric_targets
from krein.prototypes.selector import PrototypeSelector

if TYPE_CHECKING:
    import pandas

_POINTS = 5
_MOST_PROTOTYPES = 2000


def learning_curve(
    matrix: Any,
    y: Any,
    sizes: Sequence[int] | None = None,
    *,
    estimator: Any = None,
    groups: Any = None,
    cv: Any = 5,
    random_state: int = 0,
) -> "pandas.DataFrame":
    """Columns `error` and `se` for each number of training objects, drawn within each fold.

    `estimator` is one of Krein's, by default `DipoleClassifier()`. The error of a regressor is the
    mean squared one.
    """
    trial = _Trial(matrix, y, estimator, groups, cv, random_state)
    steps = _steps(sizes, 2 * trial.n_classes, trial.most)
    return trial.curve("n_training", steps, lambda size, train: (trial.estimator, train[:size]))


def prototype_curve(
    matrix: Any,
    y: Any,
    counts: Sequence[int] | None = None,
    *,
    method: str = "kmedoids",
    estimator: Any = None,
    groups: Any = None,
    cv: Any = 5,
    random_state: int = 0,
) -> "pandas.DataFrame":
    """Like `learning_curve`, for a dipole on each number of prototypes that `method` picks."""
    trial = _Trial(matrix, y, estimator, groups, cv, random_state)

    def with_prototypes(count: int, train: np.ndarray) -> tuple[Any, np.ndarray]:
        selector = PrototypeSelector(count, method, random_state=random_state)
        return clone(trial.estimator).set_params(prototypes=selector, n_prototypes="auto"), train

    most = trial.most if counts else min(trial.most, _MOST_PROTOTYPES)
    return trial.curve("n_prototypes", _steps(counts, 2, most), with_prototypes)


def _steps(given: Sequence[int] | None, least: int, most: int) -> list[int]:
    if given is None:
        return (
            np.unique(np.geomspace(min(max(least, most / 32), most), most, _POINTS).round())
            .astype(int)
            .tolist()
        )
    if not all(is_count(step, 2) and step <= most for step in given):
        raise InputError(f"A curve's steps must be from 2 to {most}, not {list(given)}.")
    return list(given)


class _Trial:
    def __init__(
        self, matrix: Any, y: Any, estimator: Any, groups: Any, cv: Any, seed: int
    ) -> None:
        self.estimator = DipoleClassifier() if estimator is None else estimator
        self._matrix = against_themselves(pairwise(matrix, metric="precomputed"))[0]
        self._classifies = is_classifier(self.estimator)
        targets = (class_targets if self._classifies else numeric_targets)(y, self._matrix)
        # As they were given, which is how a class_weight names them.
        self._y = targets.values if targets.classes is None else targets.classes[targets.values]
        self._strata = targets.values if self._classifies else np.zeros(len(self._y), int)
        groups = checked_groups(groups, self._matrix)
        self._folds = Folds.of(self._matrix, cv, self._strata, groups, seed)
        self._seed, self.n_classes = seed, len(np.unique(self._strata))
        self.most = min(len(train) for train, _ in self._folds.splits)

    def curve(
        self, name: str, steps: list[int], at: Callable[[int, np.ndarray], tuple[Any, np.ndarray]]
    ) -> "pandas.DataFrame":
        """`at(step, train)` gives the estimator and the objects to fit it to."""
        import pandas

        rows = []
        for step in steps:
            losses = [
                self._losses(*at(step, self._dealt(train)), test)
                for train, test in self._folds.splits
            ]
            rows.append(self._folds.mean_and_error(np.concatenate(losses)))
        return pandas.DataFrame(rows, pandas.Index(steps, name=name), ["error", "se"])

    def _dealt(self, train: np.ndarray) -> np.ndarray:
        """In an order whose every beginning has each class, in about its proportion."""
        shuffled = np.random.default_rng(self._seed).permutation(train)
        strata, progress = self._strata[shuffled], np.empty(len(train))
        for number in np.unique(strata):
            count = np.count_nonzero(strata == number)
            progress[strata == number] = np.arange(count) / count
        return shuffled[np.argsort(progress, kind="stable")]

    def _losses(self, estimator: Any, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        train = np.sort(train)
        model = clone(estimator).fit(self._matrix[train, train], self._y[train])
        predicted = model.predict(self._matrix[test, train])
        if self._classifies:
            return (predicted != self._y[test]).astype(float)
        return np.square(predicted - self._y[test]).mean(axis=1)
