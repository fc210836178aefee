"""Measures on sets of points, built on the Euclidean distance from a point to its nearest."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures import point_set_kernels as kernels
from krein.measures.base import IdOf, Measure, require_finite
from krein.measures.lane_math import FLOAT64_LANES
from krein.measures.lanes import aligned_zeros
from krein.measures.objects import Objects, Ragged, is_numeric
from krein.measures.ranges import in_units, require_representable
from krein.measures.vector_batch import to_common_scale


@dataclass(frozen=True, kw_only=True)
class _PointSetMeasure(Measure):
    """A measure on sets of shape (points, dimensions), of any size and in any order."""

    kind: ClassVar[int]
    efficient_edge = 32
    bytes_per_value = 32

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        plain = is_numeric(objects) and objects.ndim == 3
        if not (plain or (isinstance(objects, Ragged) and objects.values.ndim == 2)):
            _refuse_empty_list(objects, id_of)
            raise InputError(
                f"Metric {self.name!r} needs a list or array of point sets, each of shape "
                "(points, dimensions), with the same dimensions in all."
            )
        sizes = Ragged.of(objects).lengths * _dimensions(objects)
        if not sizes.all():
            raise _empty(id_of(int(sizes.argmin())))
        require_finite(objects, id_of)
        require_representable(self, objects, id_of)
        return objects

    def check_comparable(self, first: Objects, second: Objects) -> None:
        if _dimensions(first) != _dimensions(second):
            raise InputError(
                f"Points in {_dimensions(first)} dimensions cannot be compared with points in "
                f"{_dimensions(second)}. A point set has shape (points, dimensions)."
            )

    def seconds_per_pair(self, objects: Objects) -> float:
        points = Ragged.of(objects).offsets[-1] / max(objects.shape[0], 1)
        dimensions = _dimensions(objects)
        searched = min(points, 2 ** min(dimensions + 5, 60) + points / 20)
        return float(5e-8 + 4e-11 * max(points, FLOAT64_LANES) * searched * dimensions)

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        values = np.empty((rows.shape[0], columns.shape[0]))
        if not values.size:
            return values.astype(self.dtype)
        self.check_comparable(rows, columns)  # the kernels do not check bounds
        rows, columns = _in_float64(rows), _in_float64(columns)
        unit = to_common_scale(rows.values, columns.values)
        kernels.compare_sets(self.kind, _chunks(rows), _chunks(columns), values)
        return in_units(self, values, unit).astype(self.dtype, copy=False)


@dataclass(frozen=True, kw_only=True)
class Hausdorff(_PointSetMeasure):
    """The largest distance from a point of either set to the nearest point of the other."""

    name = "hausdorff"
    kind = kernels.HAUSDORFF


@dataclass(frozen=True, kw_only=True)
class ModifiedHausdorff(_PointSetMeasure):
    """The larger of the two mean distances to the nearest point (Dubuisson and Jain)."""

    name = "modified_hausdorff"
    kind = kernels.MODIFIED_HAUSDORFF


@dataclass(frozen=True, kw_only=True)
class SingleLinkage(_PointSetMeasure):
    """The least distance between a point of one set and a point of the other."""

    name = "single_linkage"
    kind = kernels.SINGLE_LINKAGE


def _dimensions(objects: Objects) -> int:
    return (objects.values if isinstance(objects, Ragged) else objects).shape[-1]


def _empty(name: str) -> InputError:
    return InputError(f"Point set {name!r} is empty. Give it a point or drop it.")


def _refuse_empty_list(objects: Objects, id_of: IdOf) -> None:
    """A bare `[]` has no dimensions, and so leaves a list of point sets unconverted."""
    if isinstance(objects, np.ndarray) and objects.dtype == object:
        for position, item in enumerate(objects):
            if isinstance(item, list | tuple | np.ndarray) and not len(item):
                raise _empty(id_of(position))


def _in_float64(objects: Objects) -> Ragged:
    sets = Ragged.of(objects)
    return Ragged(np.array(sets.values, np.float64, order="C"), sets.offsets.astype(np.int64))


def _chunks(sets: Ragged) -> kernels.Chunks:
    firsts = np.concatenate([[0], np.cumsum(-(-sets.lengths // FLOAT64_LANES))])
    shape = firsts[-1], _dimensions(sets)
    points = aligned_zeros((*shape, FLOAT64_LANES), np.dtype("float64"))
    chunks = kernels.Chunks(points, np.empty((*shape, 2)), firsts, sets.lengths)
    kernels.pack(sets.values[sets.offsets[0] :], chunks)
    return chunks


MEASURES: tuple[type[Measure], ...] = (Hausdorff, ModifiedHausdorff, SingleLinkage)
