"""From the prototypes' columns to a dipole: choose what is open, solve, and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from krein.learning.calibration import AS_THEY_ARE, calibrate
from krein.learning.indefinite import NoDipoleError
from krein.learning.reduced import Fit, Reduced
from krein.learning.regularizers import QUADRATIC, PrototypeSpace, nearest_quadratic, unit_power
from krein.learning.ridge import Ridge
from krein.learning.sample import Sample
from krein.learning.solver import Solver
from krein.learning.sums import Sums
from krein.learning.tuning import BETAS, Choices, Setting, sample_size, tune
from krein.learning.validation import validate
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Squares
from krein.matrix.targets import Targets

_CALIBRATION_SAMPLE = 1000
# Values of C to try, as multiples of the best one under squared loss.
_MULTIPLES = {"squared": (0.1, 1, 10, 100), "logistic": (4, 16, 64, 256), "hinge": (0.5, 2, 8, 32)}
# Under "sparse", as multiples of the C at which the first coefficient leaves zero.
_SPARSE_MULTIPLES = (10, 100, 1000, 10_000)


@dataclass(frozen=True)
class Request:
    """Numbers are in the data's units, and None leaves one open."""

    loss: str
    regularizers: tuple[str, ...]
    C: float | None
    beta: float | None
    epsilon: float


@dataclass(frozen=True)
class Trainer:
    """`columns` is all objects against the prototypes, and `among` the prototypes' own rows."""

    columns: Dissimilarity
    among: np.ndarray
    targets: Targets
    unit: float
    precision: float
    request: Request
    solver: Solver
    rng: np.random.Generator
    sums: Sums | None

    def train(self) -> tuple[Reduced, Fit, np.ndarray | None]:
        """The problem as it was solved, its solution, and for classes a calibration."""
        request, setting = self.request, self._setting()
        squares = Squares(self.unit, setting.beta)
        space = PrototypeSpace(squares(self.among), self.precision)
        name = request.regularizers[0] if len(request.regularizers) == 1 else setting.regularizer
        C = setting.C if request.C is None else self._own_C(name)
        problem = Reduced(
            self.columns, squares, space, self.targets, request.loss, name, C, request.epsilon
        )
        if request.loss == "squared" and name in QUADRATIC:
            return problem, *self._by_ridge(problem)
        return self._by_validation(problem, setting)

    def _own_C(self, regularizer: str) -> float:
        assert self.request.C is not None
        return self.request.C * self.unit ** unit_power(regularizer)

    def _setting(self) -> Setting:
        """The best under squared loss, which also shows where the other losses do well."""
        request = self.request
        names = tuple(map(nearest_quadratic, request.regularizers))
        betas = BETAS if request.beta is None else (request.beta * self.unit**2,)
        if request.C is not None and len(names) == len(betas) == 1:
            return Setting(np.nan, names[0], betas[0], np.nan)
        fixed = {}
        if request.C is not None and request.regularizers != ("sparse",):
            fixed = {name: self._own_C(name) / _MULTIPLES[request.loss][1] for name in names}
        sample = Sample.of(self.columns, self.targets, sample_size(*self.columns.shape), self.rng)
        choices = Choices(names, betas, fixed)
        return tune(sample, self.among, self.unit, self.precision, choices, self.rng)

    def _by_ridge(self, problem: Reduced) -> tuple[Fit, np.ndarray | None]:
        ridge = Ridge.solving(problem, self.sums)
        fit = ridge.fit() if self.solver.name == "auto" else self.solver.solve(problem)
        if self.targets.classes is None:
            return fit, None
        sample = Sample.of(self.columns, self.targets, _CALIBRATION_SAMPLE, self.rng)
        return fit, calibrate(ridge.left_out_scores(sample.values, sample.targets), sample.targets)

    def _by_validation(
        self, problem: Reduced, setting: Setting
    ) -> tuple[Reduced, Fit, np.ndarray | None]:
        classifies = self.targets.classes is not None
        calibrates = classifies and problem.loss != "logistic"
        grid = np.array([problem.C]) if self.request.C else self._values_of_C(problem, setting)
        tried = (
            validate(problem, self.solver, grid, self.rng) if calibrates or len(grid) > 1 else []
        )
        by_C = {validation.C: validation for validation in tried}
        preferred = [*by_C, *(C for C in grid if C not in by_C)]
        for C in preferred:
            problem, validation = replace(problem, C=C), by_C.get(C)
            try:
                fit = self.solver.solve(problem, None if validation is None else validation.fit)
                break
            except NoDipoleError:
                if preferred[-1] == C:
                    raise
        if classifies and validation is not None:
            return problem, fit, calibrate(validation.scores, validation.targets)
        return problem, fit, AS_THEY_ARE if classifies else None

    def _values_of_C(self, problem: Reduced, setting: Setting) -> np.ndarray:
        size = typical_residual = 1.0
        if problem.loss == "hinge" and self.targets.classes is None:
            # Hinge loss grows with a residual, and squared loss with its square.
            size = float(self.targets.dense().std(axis=0).mean()) or 1.0
            typical_residual = size * max(setting.risk**0.5, 1e-2)
        if problem.regularizer == "sparse":
            steepest = np.abs(problem.moments(np.dtype(float)).cross).max() or 1.0
            return size * np.array(_SPARSE_MULTIPLES) / steepest
        return setting.C * typical_residual * np.array(_MULTIPLES[problem.loss])
