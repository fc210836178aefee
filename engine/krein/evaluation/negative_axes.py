"""A quick trial of whether the negative axes help, where `compare` would cost too much."""

from dataclasses import dataclass

import numpy as np

from krein.embedding.spectrum import precision_of
from krein.learning.reduced import Reduced
from krein.learning.regularizers import PrototypeSpace
from krein.learning.ridge import Ridge
from krein.learning.sample import Sample
from krein.learning.tuning import Choices, tune
from krein.matrix.construct import held_array
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Squares, root_mean_square
from krein.matrix.targets import Targets

_MOST_PROTOTYPES = 400
_MOST_OBJECTS = 3000
_CLEAR_GAIN = 2.5  # in standard errors


@dataclass(frozen=True)
class Trial:
    """Error rates; in regression, root mean squared errors."""

    error_with: float
    error_without: float
    help: bool


def try_negative_axes(
    matrix: Dissimilarity, prototypes: np.ndarray, targets: Targets, rng: np.random.Generator
) -> Trial:
    """Leave-one-out errors of two dipoles on a sample: one on all axes, one on the positive ones.

    Neither is saturated, as that would mix the two kinds. `matrix` is square, and is read once.
    """
    prototypes = np.sort(rng.permutation(prototypes)[:_MOST_PROTOTYPES])
    rows = np.union1d(prototypes, rng.permutation(len(matrix))[:_MOST_OBJECTS])
    values, precision = np.asarray(matrix[rows, prototypes]), precision_of(matrix)
    among = values[np.searchsorted(rows, prototypes)]
    sample = Sample.of(held_array(values), targets[rows], len(rows), rng)
    squares = Squares(root_mean_square(among))
    reduced = held_array(sample.values), squares, PrototypeSpace(squares(among), precision)
    losses = []
    for name in ("flip", "clip"):
        C = tune(sample, among, squares.unit, precision, Choices((name,), (0.0,), {}), rng).C
        ridge = Ridge.solving(Reduced(*reduced, sample.targets, "squared", name, C))
        losses.append(_losses(ridge.left_out_scores(sample.values, sample.targets), sample.targets))
    gains, power = losses[1] - losses[0], 0.5 if targets.classes is None else 1
    with_them, without = (
        float(np.average(each, weights=sample.targets.weights) ** power) for each in losses
    )
    clear = gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains) - 1)
    return Trial(with_them, without, help=bool(clear and gains.mean() > 1e-3 * losses[1].mean()))


def _losses(scores: np.ndarray, targets: Targets) -> np.ndarray:
    if targets.classes is None:
        return np.square(scores - targets.values).mean(axis=1)
    predicted = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
    return (predicted != targets.values).astype(float)
