"""Finds the objects that are copies of one another, which a split must keep together."""

from collections.abc import Iterator

import numpy as np

from krein.matrix.axis import Axis
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.objects import Objects, Ragged, is_numeric, is_sparse, is_text
from krein.storage.arrays import row_digests
from krein.storage.offers import in_batches

_TELLING_COLUMNS = 64
# A value below this share of the median of its row is a zero with a rounding error.
_ROUNDING = 1e-6
# Objects that repeat so often, or are so few, are the patterns of discrete data.
_RECURRING_TIMES = 5
_LEAST_DISTINCT = 20


def recur(n_objects: int, n_distinct: int) -> bool:
    """Whether new objects will repeat known ones too, so that a test on copies is a fair one."""
    return n_objects >= _RECURRING_TIMES * n_distinct


def split_units(matrix: Dissimilarity, classes: np.ndarray | None = None) -> np.ndarray:
    """For each row, the index of the first that a split must keep on the same side."""
    units, everyone = originals_of(matrix), np.arange(len(matrix))
    first = units == everyone
    if first.sum() < _LEAST_DISTINCT or recur(len(units), first.sum()):
        return everyone
    if classes is None:
        return units
    # A class that is one object many times over could be neither learned nor tested.
    distinct = np.bincount(classes[first], minlength=classes.max() + 1)
    return np.where(distinct[classes] < 2, everyone, units)


def originals_of(matrix: Dissimilarity) -> np.ndarray:
    """For each row, the index of the first whose object equals its own."""
    if _has_plain_objects(matrix):
        return first_alike(object_marks(matrix.source.rows, matrix.rows))
    marks = matrix[:, :_TELLING_COLUMNS].map_rows(_row_marks, "Finding copies")
    # Rows may agree in a few columns just because they are all as far from those as can be.
    first = first_alike(marks)
    if len(alike := np.flatnonzero(np.bincount(first)[first] > 1)):
        marks[alike] = matrix[alike].map_rows(_row_marks, "Finding copies")
    return first_alike(marks)


def object_marks(axis: Axis, positions: np.ndarray) -> np.ndarray:
    """A number for each object, which copies share. It means nothing in another process."""
    batches = (axis.objects_at(some) for some in in_batches(axis, positions))
    return np.fromiter((hash(key) for batch in batches for key in _keys(batch)), np.int64)


def _has_plain_objects(matrix: Dissimilarity) -> bool:
    """Those of a user's function can be anything, and are then compared by their values."""
    if not matrix.source.rows.has_objects:
        return False
    rows = matrix.source.rows
    some = rows.objects_at(matrix.rows[:1])
    if is_text(some):
        return not matrix.source.custom or is_text(rows.objects_at(matrix.rows))
    return isinstance(some, Ragged) or is_sparse(some) or is_numeric(some)


def _keys(objects: Objects) -> Iterator[object]:
    if is_text(objects):
        return iter(objects)
    if is_sparse(objects):
        indices = Ragged(objects.indices.astype(np.int64), objects.indptr)
        keys = _keys(Ragged(objects.data, objects.indptr))
        return ((indices[at].tobytes(), key) for at, key in enumerate(keys))
    ragged = isinstance(objects, Ragged)
    # Adding zero drops the sign of a zero.
    values = (objects.values if ragged else objects).astype(float) + 0
    # NaN at the end only pads a series to the longest in its file.
    bits = np.where(np.isnan(values), -1, values.view(np.int64))
    rows = np.split(bits, objects.offsets[1:-1]) if ragged else bits
    return (row.tobytes().rstrip(b"\xff") for row in rows)


def _row_marks(values: np.ndarray) -> np.ndarray:
    """With the precision of float32, as the rows of copies can differ by rounding, at any scale."""
    zero = values <= _ROUNDING * np.median(values, axis=1, keepdims=True)
    fractions, exponents = np.frexp(np.where(zero, 0, values))
    rounded = np.ldexp(fractions.astype(np.float32), exponents, dtype=float)
    return row_digests(rounded).view(np.int64)[:, 0]


def first_alike(marks: np.ndarray) -> np.ndarray:
    """For each mark, the index at which it first occurs."""
    _, first, numbers = np.unique(marks, return_index=True, return_inverse=True)
    return first[numbers]
