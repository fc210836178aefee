"""SciPy's measures that scale vectors by their variance.

SciPy estimates a missing variance from the two batches at hand. That would differ from block to
block, and between fitting and predicting, so here it must be given.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure
from krein.measures.objects import Objects
from krein.measures.ranges import in_units, require_no_overflow
from krein.measures.vector_base import VectorMeasure
from krein.measures.vector_batch import Batch, dense_batches, to_common_scale
from krein.measures.vector_cells import SquaredGap
from krein.measures.vector_totals import totals


@dataclass(frozen=True, kw_only=True)
class StandardisedEuclidean(VectorMeasure):
    name = "seuclidean"

    V: list[float] | None = None

    def __post_init__(self) -> None:
        if not (self._variances > 0).all():
            position = int((self._variances <= 0).argmax())
            raise InputError(
                f"V must be positive, but V[{position}] is {self._variances[position]:g}. "
                "Drop columns that are constant."
            )

    @cached_property
    def _variances(self) -> np.ndarray:
        return _required(self.name, "V", self.V, 1, "X.var(axis=0, ddof=1)")

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        _require_width("V", self._variances, objects)

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        deviations = np.sqrt(self._variances)
        for side in rows, columns:
            if side.axes is None:
                side.table[:] /= deviations
            else:
                side.values[:] /= deviations[side.axes]
        unit = to_common_scale(rows.values, columns.values)
        return in_units(self, np.sqrt(totals(SquaredGap(), rows, columns, self.dtype)), unit)


@dataclass(frozen=True, kw_only=True)
class Mahalanobis(VectorMeasure):
    name = "mahalanobis"

    VI: list[list[float]] | None = None

    def __post_init__(self) -> None:
        if self._inverse.shape[0] != self._inverse.shape[1]:
            raise InputError(f"VI must be square, but its shape is {self._inverse.shape}.")
        eigenvalues = np.linalg.eigvalsh((self._inverse + self._inverse.T) / 2)
        if eigenvalues[0] < -1e-10 * eigenvalues[-1]:
            raise InputError(
                f"VI has the negative eigenvalue {eigenvalues[0]:.3g}, so it is not the inverse of "
                "a covariance. If the covariance is singular, invert it with np.linalg.pinv."
            )

    @cached_property
    def _inverse(self) -> np.ndarray:
        return _required(self.name, "VI", self.VI, 2, "np.linalg.inv(np.cov(X.T))")

    def seconds_per_pair(self, objects: Objects) -> float:
        return 5e-9 + 5e-10 * objects.shape[1] ** 2

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        _require_width("VI", self._inverse, objects)

    def _between(self, rows: Objects, columns: Objects) -> np.ndarray:
        return self._values(*dense_batches(rows, columns))  # no wider than VI

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        from scipy.spatial.distance import cdist

        unit = to_common_scale(rows.values, columns.values)
        # Along the null space of VI, rounding can leave a negative square, whose root is NaN.
        values = np.fmax(cdist(rows.table, columns.table, "mahalanobis", VI=self._inverse), 0)
        values = in_units(self, values, unit)
        require_no_overflow(self, values)
        return values


def _required(metric: str, name: str, given: Any, ndim: int, recipe: str) -> np.ndarray:
    if given is None:
        raise InputError(
            f"Metric {metric!r} needs the parameter {name}, since an estimate would differ from "
            f"block to block. Pass {name}={recipe} of the training objects X."
        )
    try:
        array = np.array(given, np.float64)
    except TypeError, ValueError:
        array = np.empty(0)
    if array.ndim != ndim or not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be a {ndim}-D array of finite numbers, such as {recipe}.")
    return array


def _require_width(name: str, parameter: np.ndarray, objects: Objects) -> None:
    if len(parameter) != objects.shape[1]:
        raise InputError(
            f"{name} is for vectors of {len(parameter)} values, but these have {objects.shape[1]}."
        )


MEASURES: tuple[type[Measure], ...] = (StandardisedEuclidean, Mahalanobis)
