"""Chooses the regularizer, beta and C by leave-one-out scores under squared loss.

Everything here is in a unit in which the mean square among the prototypes is 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from krein.execution.memory import fits_in_memory
from krein.execution.progress import report_progress
from krein.learning.regularizers import PrototypeSpace
from krein.learning.ridge import RidgePath
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Squares

BETAS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)

_LEAST_SAMPLE = 4000
_SAMPLE_PER_PROTOTYPE = 4
# The values, their centred squares, the features and the features' squares.
_BYTES_PER_VALUE = 28
# Up to this many prototypes, every setting is tried. Beyond, a smaller problem shows where to look.
_FULL_GRID_UP_TO = 800
_SKETCH_PROTOTYPES = 400
# With fewer objects, a judgement of the decisions is noisier than one of the residuals.
_JUDGE_DECISIONS_FROM = 500


@dataclass(frozen=True, order=True)
class Setting:
    risk: float
    regularizer: str = field(compare=False)
    beta: float = field(compare=False)
    C: float = field(compare=False)


@dataclass(frozen=True)
class Choices:
    """`fixed_C` gives users' C for a regularizer, in the tuning's unit; None leaves it open."""

    regularizers: tuple[str, ...]
    betas: tuple[float, ...]
    fixed_C: Callable[[str], float] | None

    def only(self) -> Setting | None:
        """The setting, if there is nothing to choose."""
        if self.fixed_C is None or len(self.regularizers) > 1 or len(self.betas) > 1:
            return None
        name = self.regularizers[0]
        return Setting(np.nan, name, self.betas[0], self.fixed_C(name))


@dataclass(frozen=True)
class _Problem:
    values: np.ndarray  # objects x prototypes
    among: np.ndarray  # prototypes x prototypes
    targets: np.ndarray
    unit: float
    precision: float

    def best_at(self, beta: float, regularizers: tuple[str, ...], choices: Choices) -> Setting:
        squares = Squares(self.unit, beta)
        space = PrototypeSpace(squares(self.among), self.precision)
        centred = squares(self.values)
        centred -= centred.mean(axis=0)
        gram = centred.T @ centred
        settings = []
        for name in regularizers:
            if name == "clip" and "flip" in regularizers and space.is_euclidean:
                continue
            path = RidgePath(centred, gram, space.basis(name))
            grid = np.array([choices.fixed_C(name)]) if choices.fixed_C else path.values_of_C()
            for C, scores in zip(grid, path.left_out_scores(self.targets, grid), strict=True):
                # Rounded, so that settings that tie are told apart by their order, not by noise.
                settings.append(Setting(round(_risk(scores, self.targets), 6), name, beta, C))
        return min(settings)

    def best_of_all(self, choices: Choices) -> Setting:
        settings = []
        for done, beta in enumerate(choices.betas, start=1):
            settings.append(self.best_at(beta, choices.regularizers, choices))
            report_progress("Tuning", done, len(choices.betas))
        return min(settings)

    def best_near(self, start: Setting, choices: Choices) -> Setting:
        """Climb along beta with one regularizer, then try the others there."""
        betas, tried = choices.betas, {}
        at = betas.index(start.beta)
        while around := [i for i in (at, at + 1, at - 1) if 0 <= i < len(betas) and i not in tried]:
            tried[around[0]] = self.best_at(betas[around[0]], (start.regularizer,), choices)
            at = min(tried, key=tried.__getitem__)
            report_progress("Refining", len(tried), len(betas))
        others = tuple(name for name in choices.regularizers if name != start.regularizer)
        best = min(tried[at], self.best_at(betas[at], others, choices)) if others else tried[at]
        report_progress("Refining", len(betas), len(betas))
        return best


def tune(
    columns: Dissimilarity,
    among: np.ndarray,
    targets: Any,
    unit: float,
    precision: float,
    choices: Choices,
    rng: np.random.Generator,
) -> Setting:
    """`columns` is all objects against the prototypes; `targets` is sparse, 1 for a member."""
    n, m = columns.shape
    size = min(n, max(_LEAST_SAMPLE, _SAMPLE_PER_PROTOTYPE * m))
    while size > m and not fits_in_memory(size * m * _BYTES_PER_VALUE):
        size = max(m, size * 9 // 10)
    rows = np.sort(rng.choice(n, size, replace=False))
    signs = 2 * targets[rows].toarray() - 1
    problem = _Problem(np.asarray(columns[rows]), among, signs, unit, precision)
    if m <= _FULL_GRID_UP_TO or len(choices.betas) == 1:
        return problem.best_of_all(choices)
    few = rng.choice(m, _SKETCH_PROTOTYPES, replace=False)
    some = rng.permutation(size)[: _SAMPLE_PER_PROTOTYPE * _SKETCH_PROTOTYPES]
    sketch = _Problem(
        problem.values[np.ix_(some, few)], among[np.ix_(few, few)], signs[some], unit, precision
    )
    return problem.best_near(sketch.best_of_all(choices), choices)


def _risk(scores: np.ndarray, signs: np.ndarray) -> float:
    if len(scores) < _JUDGE_DECISIONS_FROM:
        return float(np.square(scores - signs).mean())
    if scores.shape[1] == 1:
        scores, signs = np.hstack([-scores, scores]), np.hstack([-signs, signs])
    return _least_brier_score(scores, signs.argmax(axis=1))


def _least_brier_score(scores: np.ndarray, classes: np.ndarray) -> float:
    """A smooth stand-in for the error rate: the Brier score of the best-tempered softmax."""
    gaps = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T, np.float32)
    odds = np.exp(gaps / (4 * max(gaps.std(axis=0).mean(), 1e-12)))
    least = np.inf
    for _ in range(8):
        total, squared = odds.sum(axis=0), np.square(odds)
        own = odds[classes, np.arange(len(classes))]
        least = min(least, (squared.sum(axis=0) / total**2 - 2 * own / total + 1).mean(dtype=float))
        odds = np.maximum(squared, 1e-15)  # halves the temperature; the floor avoids slow denormals
    return float(least)
