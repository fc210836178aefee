"""Chooses the regularizer, beta and C by leave-one-out scores under squared loss.

Everything here is in a unit in which the mean square among the prototypes is 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from krein.execution.driver import run_blocks
from krein.execution.memory import fits_in_memory
from krein.learning.regularizers import PrototypeSpace
from krein.learning.ridge import RidgePath
from krein.learning.risk import decision_risk, squared_risk
from krein.learning.sample import Sample
from krein.matrix.squares import Squares
from krein.matrix.targets import Targets

BETAS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)

_LEAST_SAMPLE = 4000
_SAMPLE_PER_PROTOTYPE = 4
# The values, their centred squares, the features and the features' squares.
_BYTES_PER_VALUE = 28
# Up to this many prototypes, every setting is tried. Beyond, a smaller problem shows where to look.
_FULL_GRID_UP_TO = 800
_SKETCH_PROTOTYPES = 400
# Below this many values, the settings are tried without the driver.
_INLINE_UP_TO = 50_000
# With fewer objects, judging the decisions costs more than judging residuals, and gains nothing.
_JUDGE_DECISIONS_FROM = 1000
# Each class costs a score for every setting, so of more than these only some are judged.
_MOST_CLASSES = 64

# A beta with the regularizers to try at it.
_Trial = tuple[float, tuple[str, ...]]


@dataclass(frozen=True, order=True)
class Setting:
    risk: float
    regularizer: str = field(compare=False)
    beta: float = field(compare=False)
    C: float = field(compare=False)


@dataclass(frozen=True)
class Choices:
    """`fixed_C` has users' C for each regularizer, in the tuning's unit; or it is empty."""

    regularizers: tuple[str, ...]
    betas: tuple[float, ...]
    fixed_C: Mapping[str, float]


@dataclass(frozen=True)
class _Search:
    sample: Sample
    among: np.ndarray
    unit: float
    precision: float
    choices: Choices

    def best_at(self, beta: float, regularizers: tuple[str, ...]) -> Setting:
        squares, targets, fixed = (
            Squares(self.unit, beta),
            self.sample.targets,
            self.choices.fixed_C,
        )
        space = PrototypeSpace(squares(self.among), self.precision)
        centred = squares(self.sample.values)
        centred -= targets.weights @ centred / targets.weights.sum()
        rooted = (
            centred if (targets.weights == 1).all() else centred * targets.weights[:, None] ** 0.5
        )
        gram = rooted.T @ rooted
        settings = []
        for name in regularizers:
            if name == "clip" and "flip" in regularizers and (space.signs > 0).all():
                continue
            path = RidgePath(centred, gram, space.basis(name))
            grid = np.array([fixed[name]]) if fixed else path.values_of_C()
            for C, scores in zip(grid, path.left_out_scores(targets, grid), strict=True):
                settings.append(Setting(self._risk(scores), name, beta, C))
        return min(settings)

    def _risk(self, scores: np.ndarray) -> float:
        targets = self.sample.targets
        if targets.classes is None or len(targets) < _JUDGE_DECISIONS_FROM:
            return squared_risk(scores, targets)
        judged = targets.values < _MOST_CLASSES
        if judged.all():
            return decision_risk(scores, targets)
        return decision_risk(scores[judged, :_MOST_CLASSES], targets[judged])

    def best_of_each(self, trials: list[_Trial], label: str) -> list[Setting]:
        size, found = self.sample.values.size, list[Setting]()
        batches = [trials] if size <= _INLINE_UP_TO else [[trial] for trial in trials]
        run_blocks(
            _best_of_each,
            batches,
            lambda batch, settings: found.extend(settings),
            label=label,
            inputs=lambda batch: (self,),
            block_bytes=_BYTES_PER_VALUE * (size + 2 * self.among.size),
        )
        return found

    def best_of_all(self) -> Setting:
        trials = [(beta, self.choices.regularizers) for beta in self.choices.betas]
        return min(self.best_of_each(trials, "Tuning"))

    def best_near(self, start: Setting) -> Setting:
        """Climb along beta with one regularizer, then try the others there."""
        betas, tried = self.choices.betas, dict[int, Setting]()
        at = betas.index(start.beta)
        while around := [i for i in (at, at + 1, at - 1) if 0 <= i < len(betas) and i not in tried]:
            trials: list[_Trial] = [(betas[i], (start.regularizer,)) for i in around[:2]]
            tried.update(zip(around, self.best_of_each(trials, "Refining"), strict=False))
            at = min(tried, key=tried.__getitem__)
        others = [name for name in self.choices.regularizers if name != start.regularizer]
        trials = [(betas[at], (name,)) for name in others]
        return min([tried[at], *self.best_of_each(trials, "Refining")])


def _best_of_each(trials: list[_Trial], search: _Search) -> list[Setting]:
    return [search.best_at(*trial) for trial in trials]


def _with_few_classes(targets: Targets, rng: np.random.Generator) -> Targets:
    """Those of some random objects, and then one for the rest. Each score is fitted by itself."""
    if targets.classes is None or len(targets.classes) <= _MOST_CLASSES:
        return targets
    sizes = np.bincount(targets.values, minlength=len(targets.classes))
    # The only member of a class is never recognised when it is left out.
    clocks = rng.exponential(size=len(sizes)) / np.where(sizes > 1, sizes, 1e-9)
    numbers = np.argsort(np.argsort(clocks)).clip(max=_MOST_CLASSES)
    return Targets(numbers[targets.values], targets.weights, np.arange(_MOST_CLASSES + 1))


def sample_size(n_objects: int, n_prototypes: int) -> int:
    size = min(n_objects, max(_LEAST_SAMPLE, _SAMPLE_PER_PROTOTYPE * n_prototypes))
    while size > n_prototypes and not fits_in_memory(size * n_prototypes * _BYTES_PER_VALUE):
        size = max(n_prototypes, size * 9 // 10)
    return size


def tune(
    sample: Sample,
    among: np.ndarray,
    unit: float,
    precision: float,
    choices: Choices,
    rng: np.random.Generator,
) -> Setting:
    sample = Sample(sample.values, _with_few_classes(sample.targets, rng))
    search = _Search(sample, among, unit, precision, choices)
    if len(among) <= _FULL_GRID_UP_TO or len(choices.betas) == 1:
        return search.best_of_all()
    few = rng.choice(len(among), _SKETCH_PROTOTYPES, replace=False)
    some = rng.permutation(len(sample.values))[: _SAMPLE_PER_PROTOTYPE * _SKETCH_PROTOTYPES]
    smaller = Sample(sample.values[np.ix_(some, few)], sample.targets[some])
    sketch = _Search(smaller, among[np.ix_(few, few)], unit, precision, choices)
    return search.best_near(sketch.best_of_all())
