"""Nearest neighbours among points in a few dimensions, where a k-d tree spares nearly all pairs."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from krein.execution.driver import left_to_workers, local_thread_count
from krein.matrix.axis import Axis
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.objects import is_numeric

_MOST_DIMENSIONS = 8
_LEAST_ROWS = 100
_LEAST_PAIRS = 10**6
# Beyond these the tree's own sums of squares could leave float64.
_SAFE_MAGNITUDES = 1e-100, 1e100
_LEAST_TO_KEEP = 20_000

_kept: WeakKeyDictionary[Axis, Any] = WeakKeyDictionary()


def nearest_by_tree(
    matrix: Dissimilarity, k: int, same_objects: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Indices, values, and the rows where a tie leaves the last place open. None if unsuited."""
    source, measure = matrix.source, matrix.source.measure
    # A model's objects are searched again and again, so their tree pays even for one query.
    keep = source.columns.private and matrix.shape[1] >= _LEAST_TO_KEEP
    many = keep or (len(matrix) >= _LEAST_ROWS and np.prod(matrix.shape) >= _LEAST_PAIRS)
    if not (many and matrix.computed and measure and measure.norm_order) or left_to_workers():
        return None
    example = source.rows.objects_at(matrix.rows[:1])
    if not is_numeric(example) or example.shape[1] > _MOST_DIMENSIONS or 100 * k > matrix.shape[1]:
        return None
    if keep and np.array_equal(matrix.columns, np.arange(source.columns.size)):
        if source.columns not in _kept:
            _kept[source.columns] = _tree_of(matrix)
        tree = _kept[source.columns]
    else:
        tree = _tree_of(matrix)
    if tree is None:
        return None
    queries = source.rows.objects_at(matrix.rows)
    workers = local_thread_count() if len(queries) >= _LEAST_ROWS else 1
    values, indices = tree.query(queries, k + 2, p=measure.norm_order, workers=workers)
    values = values.astype(matrix.dtype)
    farthest = values[:, -1].copy()
    if same_objects:
        values[matrix.columns[indices] == matrix.rows[:, None]] = np.inf
    order = np.lexsort((indices, values))[:, :k]
    indices, values = (np.take_along_axis(part, order, axis=1) for part in (indices, values))
    return indices, values, np.flatnonzero(values[:, -1] >= farthest)


def _tree_of(matrix: Dissimilarity) -> Any:
    from scipy.spatial import KDTree

    points = matrix.source.columns.objects_at(matrix.columns)
    safe = is_numeric(points) and _SAFE_MAGNITUDES[0] < np.abs(points).max() < _SAFE_MAGNITUDES[1]
    return KDTree(points, balanced_tree=False) if safe else None
