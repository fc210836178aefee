"""The nearest neighbours so far: for each row a heap of indices and values, the farthest first."""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lane_math import inlined

type Neighbors = tuple[np.ndarray, np.ndarray]

# The index of an empty place, which loses every tie.
_NOBODY = np.iinfo(np.int64).max


def blank(limits: np.ndarray, k: int) -> Neighbors:
    """Heaps that take nothing farther than these limits."""
    return np.full((len(limits), k), _NOBODY), limits.repeat(k).reshape(-1, k)


@kernel
def scan(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    row_objects: np.ndarray,
    column_objects: np.ndarray,
    row_indices: np.ndarray,
    row_values: np.ndarray,
    column_indices: np.ndarray,
    column_values: np.ndarray,
) -> None:
    """Offer each value to the heap of its row, and to that of its column if those have any."""
    size, column_size = row_values.shape[1], column_values.shape[1]
    column_limits = np.full(values.shape[1], -np.inf, values.dtype)
    column_limits[: len(column_values)] = column_values[:, 0]
    for i in range(values.shape[0]):
        limit = row_values[i, 0]
        for j in range(values.shape[1]):
            value = values[i, j]
            if (value > limit) & (value > column_limits[j]) or row_objects[i] == column_objects[j]:
                continue
            if value <= limit:
                limit = _offer(row_indices, row_values, i, size, columns[j], value)
            if value <= column_limits[j]:
                column_limits[j] = _offer(
                    column_indices, column_values, j, column_size, rows[i], value
                )


@kernel
def merge(
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    more_indices: np.ndarray,
    more_values: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        for j in range(more_values.shape[1]):
            if more_indices[i, j] != _NOBODY:
                _offer(indices, values, row, values.shape[1], more_indices[i, j], more_values[i, j])


@kernel
def sort(indices: np.ndarray, values: np.ndarray) -> None:
    """Turn each heap into a row with the nearest first."""
    for row in range(len(values)):
        for last in range(values.shape[1] - 1, 0, -1):
            index, value = indices[row, last], values[row, last]
            indices[row, last], values[row, last] = indices[row, 0], values[row, 0]
            _offer(indices, values, row, last, index, value)


@inlined
def _offer(
    indices: np.ndarray, values: np.ndarray, row: int, size: int, index: int, value: float
) -> float:
    """Let a neighbour replace the farthest in a heap if it is nearer. Return the farthest value."""
    if _farther(value, index, values[row, 0], indices[row, 0]):
        return values[row, 0]
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, min(2 * at + 2, size - 1)
        child += _farther(
            values[row, other], indices[row, other], values[row, child], indices[row, child]
        )
        if not _farther(values[row, child], indices[row, child], value, index):
            break
        indices[row, at], values[row, at] = indices[row, child], values[row, child]
        at = child
    indices[row, at], values[row, at] = index, value
    return values[row, 0]


@inlined
def _farther(value: float, index: int, other_value: float, other_index: int) -> bool:
    return (value > other_value) | ((value == other_value) & (index > other_index))
