"""The classifiers of a comparison, on a representation in memory."""

from typing import Any

import numpy as np
from sklearn.svm import SVC

from krein.evaluation.representations import Representation
from krein.learning.classifier import DipoleClassifier
from krein.learning.neighbors import (
    NearestMeanClassifier,
    NearestNeighborClassifier,
    ParzenClassifier,
)
from krein.matrix.construct import held_array

_OWN: dict[str, Any] = {
    "1-NN": NearestNeighborClassifier,
    "Parzen": ParzenClassifier,
    "nearest mean": NearestMeanClassifier,
    "dipole": DipoleClassifier,
}
CLASSIFIERS = ("1-NN", "Parzen", "nearest mean", "SVM", "dipole")

# Over the mean square from the training objects' mean, so that the units do not matter.
_SVM_C = 100.0


def predictions(
    name: str, space: Representation, labels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    if len(np.unique(labels[train])) == 1 or not space.squares[train].any():
        return np.full(len(test), np.bincount(labels[train]).argmax())
    if name == "SVM":
        kernel = space.kernel / (space.kernel[train].diagonal().mean() or 1)
        machine = SVC(kernel="precomputed", C=_SVM_C).fit(kernel[train], labels[train])
        return machine.predict(kernel[test])
    roots = np.copysign(np.sqrt(np.abs(space.squares)), space.squares)
    if name == "dipole":
        roots = roots.clip(0)  # only the others can rank by a negative square
    model = _OWN[name]().fit(held_array(roots[train], symmetric=True), labels[train])
    return model.predict(held_array(roots[test]))
