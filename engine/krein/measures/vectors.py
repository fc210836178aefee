"""Measures on vectors of one length, with the names and values of `scipy.spatial.distance`."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures import vector_cells as cells
from krein.measures.base import IdOf, Measure
from krein.measures.objects import Objects, is_sparse
from krein.measures.ranges import in_units, require_no_overflow, require_representable
from krein.measures.vector_base import (
    VectorMeasure,
    all_zero,
    has_negatives,
    refuse,
    refuse_two_zero_vectors,
    row_range,
)
from krein.measures.vector_batch import Batch, peak_of, to_common_scale
from krein.measures.vector_kernels import divide_by_sums
from krein.measures.vector_totals import totals

# Below this, a sum of powers may have lost terms to underflow.
_LEAST_SUM_OF_POWERS = 1e-280


@dataclass(frozen=True, kw_only=True)
class _Norm(VectorMeasure):
    """A norm of the difference of two vectors, or its square."""

    cell: ClassVar[cells.Cell]
    power: ClassVar[int] = 1

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        require_representable(self, objects, id_of, self.power)

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        unit = to_common_scale(rows.values, columns.values)
        return in_units(self, self._norms(rows, columns), unit, self.power)

    def _norms(self, rows: Batch, columns: Batch) -> np.ndarray:
        return totals(self.cell, rows, columns, self.dtype)


@dataclass(frozen=True, kw_only=True)
class Cityblock(_Norm):
    name = "cityblock"
    norm_order = 1.0
    cell = cells.Gap()


@dataclass(frozen=True, kw_only=True)
class Chebyshev(_Norm):
    name = "chebyshev"
    norm_order = math.inf
    cell = cells.LargestGap()


@dataclass(frozen=True, kw_only=True)
class SquaredEuclidean(_Norm):
    name = "sqeuclidean"
    cell = cells.SquaredGap()
    power = 2


@dataclass(frozen=True, kw_only=True)
class Euclidean(_Norm):
    name = "euclidean"
    norm_order = 2.0
    cell = cells.SquaredGap()

    def _norms(self, rows: Batch, columns: Batch) -> np.ndarray:
        squares = super()._norms(rows, columns)
        return np.sqrt(squares, out=squares)


_NORMS_BY_P: dict[float, type[_Norm]] = {1: Cityblock, 2: Euclidean, math.inf: Chebyshev}


@dataclass(frozen=True, kw_only=True)
class Minkowski(_Norm):
    """(sum |x - y|^p)^(1/p). JSON has no infinity, so that p is kept as the text "inf"."""

    name = "minkowski"
    seconds_per_value = 5e-10

    p: float | str = 2.0

    def __post_init__(self) -> None:
        if self.p == "inf":
            return
        if isinstance(self.p, bool) or not isinstance(self.p, int | float) or not self.p > 0:
            raise InputError(f"p must be a number above 0, or 'inf', not {self.p!r}.")
        object.__setattr__(self, "p", "inf" if self.p == math.inf else float(self.p))

    def seconds_per_pair(self, objects: Objects) -> float:
        named = _NORMS_BY_P.get(float(self.p))
        return named().seconds_per_pair(objects) if named else super().seconds_per_pair(objects)

    def _norms(self, rows: Batch, columns: Batch) -> np.ndarray:
        p = float(self.p)
        if p in _NORMS_BY_P:
            return _NORMS_BY_P[p](dtype=self.dtype)._norms(rows, columns)
        widest = peak_of(rows.values) + peak_of(columns.values) or 1.0
        sums = totals(cells.PowerOfGap(p, 1 / widest), rows, columns, "float64")
        values = sums ** (1 / p) * widest
        small = sums < _LEAST_SUM_OF_POWERS
        if small.any():
            small &= totals(cells.LargestGap(), rows, columns, "float64") > 0
            values[small] = _rescaled_norms(rows, columns, small, p)
        require_no_overflow(self, values)
        return values


def _rescaled_norms(rows: Batch, columns: Batch, wanted: np.ndarray, p: float) -> np.ndarray:
    """The p-norms of the wanted pairs, each in units of its own largest gap, which is not 0."""
    left, right = rows.to_csr(), columns.to_csr()
    norms = [np.empty(0)]
    for i in np.flatnonzero(wanted.any(axis=1)):
        others = np.flatnonzero(wanted[i])
        gaps = abs(right[others] - left[np.full(others.size, i)])
        peaks = np.maximum.reduceat(gaps.data, gaps.indptr[:-1])
        powers = (gaps.data / np.repeat(peaks, np.diff(gaps.indptr))) ** p
        norms.append(peaks * np.add.reduceat(powers, gaps.indptr[:-1]) ** (1 / p))
    return np.concatenate(norms)


@dataclass(frozen=True, kw_only=True)
class Cosine(VectorMeasure):
    """Computed as the squared distance between vectors of squared length 1/2."""

    name = "cosine"

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        refuse(all_zero(objects), id_of, "Metric 'cosine' is undefined for a vector of zeros")

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        for side in rows, columns:
            side.transform(gains=np.sqrt(0.5 / side.summary_at_any_scale().squares))
        return totals(cells.SquaredGap(), rows, columns, self.dtype)


@dataclass(frozen=True, kw_only=True)
class Correlation(VectorMeasure):
    name = "correlation"

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        low, high = row_range(objects)
        refuse(low == high, id_of, "Metric 'correlation' is undefined for a constant vector")

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        row_means, means = _standardise(rows), _standardise(columns)
        values = totals(cells.SquaredGap(), rows, columns, self.dtype)
        if rows.axes is not None:
            values -= rows.width * np.subtract.outer(row_means, means) ** 2
            np.maximum(values, 0, out=values)
        return values


def _standardise(batch: Batch) -> np.ndarray:
    """Scale to a centred squared length of 1/2, centre full vectors, and return the means left.

    A vector with a zero in it cannot be far from centred, so taking its mean out later is safe.
    """
    means = batch.summary_at_any_scale().sums / batch.width
    batch.transform(shifts=np.where(batch.lengths == batch.width, means, 0))
    sums, squares, _ = batch.summary()
    gains = np.sqrt(0.5 / (squares - sums**2 / batch.width))
    batch.transform(gains=gains)
    return sums * gains / batch.width


@dataclass(frozen=True, kw_only=True)
class BrayCurtis(VectorMeasure):
    name = "braycurtis"

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        refuse_two_zero_vectors(self.name, objects, id_of)
        if has_negatives(objects):
            refuse(_opposite_pair(objects), id_of, _OPPOSITES)

    def may_clash(self, objects: Objects) -> bool:
        return bool(all_zero(objects).any()) or has_negatives(objects)

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        to_common_scale(rows.values, columns.values)
        gaps = totals(cells.Gap(), rows, columns, self.dtype)
        if min(side.values.min(initial=0) for side in (rows, columns)) == 0:
            return divide_by_sums(gaps, rows.summary().sums, columns.summary().sums)
        columns.transform(gains=-1)
        sizes = totals(cells.Gap(), rows, columns, self.dtype)
        if not sizes.all():
            if gaps[sizes == 0].any():
                raise InputError(f"{_OPPOSITES}. Drop one of them or choose another metric.")
            sizes[sizes == 0] = 1
        gaps = gaps / sizes
        require_no_overflow(self, gaps)
        return gaps


_OPPOSITES = "Metric 'braycurtis' is infinite between a vector and its negative"


def _projections(objects: Objects) -> np.ndarray:
    """Random projections, summed in one order for all rows (unlike BLAS): opposites stay exact."""
    rng = np.random.default_rng(0)
    if not is_sparse(objects):
        return np.einsum("ij,j->i", objects, rng.random(objects.shape[1]) / objects.shape[1])
    weights = (rng.random(65_521) / objects.shape[1]).take(objects.indices % 65_521)
    owners = np.repeat(np.arange(objects.shape[0]), np.diff(objects.indptr))
    return np.bincount(owners, weights * objects.data, minlength=objects.shape[0])


def _opposite_pair(objects: Objects) -> np.ndarray:
    """Mark two non-zero vectors that add up to zero, if there are any."""
    keys = _projections(objects)
    positive, negative = np.flatnonzero(keys > 0), np.flatnonzero(keys < 0)
    _, some, others = np.intersect1d(keys[positive], -keys[negative], return_indices=True)
    marked = np.zeros(len(keys), bool)
    for i, j in zip(positive[some], negative[others], strict=True):
        if all_zero(objects[[i]] + objects[[j]])[0]:
            marked[[i, j]] = True
            break
    return marked


@dataclass(frozen=True, kw_only=True)
class Canberra(VectorMeasure):
    name = "canberra"
    seconds_per_value = 5e-11

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        to_common_scale(rows.values, columns.values)
        return totals(cells.RelativeGap(), rows, columns, self.dtype)


@dataclass(frozen=True, kw_only=True)
class Hamming(VectorMeasure):
    name = "hamming"

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        to_common_scale(rows.values, columns.values)
        counts = totals(cells.Mismatch(), rows, columns, self.dtype)
        return np.divide(counts, rows.width, out=counts)


@dataclass(frozen=True, kw_only=True)
class JensenShannon(VectorMeasure):
    name = "jensenshannon"
    seconds_per_value = 3e-10

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        undefined = "Metric 'jensenshannon' is undefined for a vector"
        if has_negatives(objects):
            refuse(row_range(objects)[0] < 0, id_of, f"{undefined} with negative values")
        refuse(all_zero(objects), id_of, f"{undefined} of zeros")

    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        for side in rows, columns:
            side.transform(gains=0.5 / side.summary_at_any_scale().sums)
        squares = totals(cells.Divergence(), rows, columns, self.dtype)
        return np.sqrt(squares, out=squares)


MEASURES: tuple[type[Measure], ...] = (
    Euclidean,
    SquaredEuclidean,
    Cityblock,
    Chebyshev,
    Minkowski,
    Cosine,
    Correlation,
    BrayCurtis,
    Canberra,
    Hamming,
    JensenShannon,
)
