"""Batches of objects, in the few forms that measures take and stores keep.

A batch is a numeric array with one object along its first axis, a `Ragged`, a CSR array with one
object per row, or a one-dimensional array of Python objects such as strings. Each has its number
of objects in `shape[0]`, and can be indexed by a slice or an array of positions.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.errors import InputError

type Objects = Any
NUMERIC_KINDS = "biuf"


@dataclass(frozen=True, eq=False)
class Ragged:
    """Arrays of unequal length, end to end: object i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: Any) -> Ragged:
        return cls(values, np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    @classmethod
    def of(cls, objects: Ragged | np.ndarray) -> Ragged:
        """The same objects, whether or not their lengths are equal."""
        if isinstance(objects, Ragged):
            return objects
        count, length = objects.shape[:2]
        values = objects.reshape(count * length, *objects.shape[2:])
        return cls(values, np.arange(count + 1, dtype=np.int64) * length)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, key: Any) -> Any:
        starts, stops = self.offsets[:-1][key], self.offsets[1:][key]
        if np.ndim(starts) == 0:
            return self.values[starts:stops]
        return Ragged.from_lengths(self.values[spans(starts, stops)], stops - starts)


def spans(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges `starts[i]:stops[i]`, one after another."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def is_sparse(objects: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(objects)


def is_numeric(objects: Objects) -> bool:
    """Whether this is a plain numeric array."""
    return isinstance(objects, np.ndarray) and objects.dtype.kind in NUMERIC_KINDS


def is_text(objects: Objects) -> bool:
    plain = isinstance(objects, np.ndarray) and objects.dtype == object
    return plain and all(isinstance(item, str) for item in objects)


def object_at(objects: Objects, position: int) -> Any:
    """One object as users know it; a sparse row as a dense vector."""
    return objects[[position]].toarray()[0] if is_sparse(objects) else objects[position]


def values_per_object(objects: Objects) -> float:
    """The mean count of numbers or letters. Sparse entries count for what working on them takes."""
    if is_sparse(objects):
        total = min(6 * objects.nnz, objects.shape[0] * objects.shape[1])
    elif is_text(objects):
        total = sum(map(len, objects))
    else:
        total = (objects.values if isinstance(objects, Ragged) else objects).size
    return max(1.0, total / max(objects.shape[0], 1))


def feature_names(data: Any) -> list[str] | None:
    """The names of a table's columns, if they are all text."""
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_objects(data: Any) -> Objects:
    """Users' arrays, tables and lists as a batch, copied only where the form demands it."""
    if isinstance(data, Ragged):
        return data
    if is_sparse(data):
        return _canonical_csr(data)
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    if hasattr(data, "__array__"):
        data = np.asarray(data)
        if data.ndim and data.dtype.kind in NUMERIC_KINDS:
            return data
        if data.dtype.kind == "c":
            raise InputError("Complex data not supported: objects must hold real numbers.")
        data = data.tolist()
    if isinstance(data, str | bytes) or not isinstance(data, Sequence):
        raise InputError(f"Expected an array or a list of objects, but got {data!r:.60}.")
    return _from_sequence(data)


def _canonical_csr(data: Any) -> Any:
    from scipy.sparse import csr_array

    matrix = csr_array(data)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _from_sequence(items: Sequence[Any]) -> Objects:
    arrays = _numeric_arrays(items)
    if arrays and len({array.shape for array in arrays}) == 1:
        return np.stack(arrays, dtype=_common_type(arrays), casting="unsafe")
    if arrays and len({(array.ndim, array.shape[1:]) for array in arrays}) == 1:
        return Ragged.from_lengths(_end_to_end(arrays), [len(array) for array in arrays])
    return np.fromiter(items, dtype=object, count=len(items))


def _numeric_arrays(items: Sequence[Any]) -> list[np.ndarray] | None:
    arrays = []
    for item in items:
        if not (isinstance(item, list | tuple | int | float) or hasattr(item, "__array__")):
            return None
        try:
            arrays.append(np.asarray(item))
        except ValueError:  # nested unevenly
            return None
        if arrays[-1].dtype.kind not in NUMERIC_KINDS:
            return None
    return arrays


def concatenate(batches: Sequence[Objects]) -> Objects:
    """Batches of one kind, one after another."""
    if len(batches) == 1:
        return batches[0]
    if any(is_sparse(batch) for batch in batches):
        from scipy.sparse import vstack

        return vstack([as_sparse(batch) for batch in batches], format="csr")
    plain = all(isinstance(batch, np.ndarray) for batch in batches)
    if plain and len({batch.shape[1:] for batch in batches}) == 1:
        return _end_to_end(batches)
    return _from_sequence([item for batch in batches for item in batch])


def as_sparse(table: Objects) -> Objects:
    from scipy.sparse import csr_array

    # SciPy takes neither float16 nor a foreign byte order.
    dtype = np.promote_types(table.dtype, np.float32 if table.dtype.kind == "f" else bool)
    return csr_array(table.astype(dtype, copy=False))


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays, dtype=_common_type(arrays), casting="unsafe")


def _common_type(arrays: Sequence[np.ndarray]) -> np.dtype:
    """NumPy would join uint64 and int64 in floats, in which hashes lose their last bits."""
    types = {array.dtype for array in arrays}
    common = np.result_type(*types)
    widened = common.kind == "f" and all(dtype.kind != "f" for dtype in types)
    unsigned = widened and all(array.min(initial=0) >= 0 for array in arrays)
    return np.dtype(np.uint64) if unsigned else common
