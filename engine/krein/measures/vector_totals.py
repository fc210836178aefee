"""The totals of a cell over all pairs of two batches, by the quickest route that is accurate.

Totals are sums of differences, never differences of sums: the matrix-product form of Euclidean
distance cancels for close pairs, and in float32 can break the accuracy contract for far ones.
"""

import numpy as np

from krein.measures import vector_kernels as kernels
from krein.measures.lanes import LANE_BYTES, aligned_zeros, lane_count
from krein.measures.sparse_totals import sparse_totals
from krein.measures.vector_batch import Batch
from krein.measures.vector_cells import Cell, Divergence, SquaredGap

# The share of a distance that rounding the vectors to float32 may account for.
_ROUNDING_SHARE = 2.5e-6
# Beyond this width, float32 sums could break the accuracy contract.
_WIDEST_IN_FLOAT32 = 2**14
# Redoing more than this share of pairs one by one is slower than a second sweep.
_MOST_TO_REDO = 0.1
_FEWEST_TO_SWEEP = 4
_PANEL_BYTES = 2**18


def totals(cell: Cell, rows: Batch, columns: Batch, precision: str) -> np.ndarray:
    """A fresh array in the given precision or in float64. Values must be on a moderate scale."""
    if rows.axes is not None:
        return sparse_totals(cell, rows, columns)
    lanes = lane_count(np.dtype(precision))
    shorter, longer = sorted((len(rows), len(columns)))
    if shorter < _FEWEST_TO_SWEEP or longer < lanes:
        pairs = np.arange(len(rows) * len(columns))
        return _pair_by_pair(cell, rows, columns, pairs).reshape(len(rows), len(columns))
    if len(columns) < lanes:
        return totals(cell, columns, rows, precision).T
    if precision == "float32" and rows.width <= _WIDEST_IN_FLOAT32:
        values = _float32_totals(cell, rows, columns)
        if values is not None:
            return values
    return _sweep(cell, rows.table, columns.table)


def _float32_totals(cell: Cell, rows: Batch, columns: Batch) -> np.ndarray | None:
    """Sweep rounded vectors and redo the pairs that are too close for that; None if many are."""
    (left, row_limits), (right, limits) = _rounded(cell, rows), _rounded(cell, columns)
    if not (row_limits.any() or limits.any()):
        return _sweep(cell, left, right)
    if _mostly_too_close(cell, rows, row_limits, columns, limits):
        return None
    values = _sweep(cell, left, right)
    close = kernels.below_limits(values, row_limits, limits)
    if np.count_nonzero(close) > 4 * sum(values.shape):
        close &= _distinct(rows, columns)  # duplicates are already exactly 0
    doubtful = np.flatnonzero(close)
    if doubtful.size > _MOST_TO_REDO * values.size:
        return None
    exact = _pair_by_pair(cell, rows, columns, doubtful)
    if ((exact > 0) & (exact < np.finfo(np.float32).tiny)).any():
        return None
    values.reshape(-1)[doubtful] = exact
    return values


def _mostly_too_close(
    cell: Cell, rows: Batch, row_limits: np.ndarray, columns: Batch, limits: np.ndarray
) -> bool:
    """Try a few pairs, on the line from the top right of the block to its bottom left."""
    i = np.arange(0, len(rows), len(rows) // 8 + 1)
    j = len(columns) - 1 - i * len(columns) // len(rows)
    trial = _pair_by_pair(cell, rows, columns, i * len(columns) + j)
    return bool(np.mean((trial > 0) & (trial < row_limits[i] + limits[j])) > 0.5)


def _distinct(rows: Batch, columns: Batch) -> np.ndarray:
    """Mark the pairs that are not copies of each other."""
    labels: dict[bytes, int] = {}
    left, right = (
        np.array([labels.setdefault(x.tobytes(), len(labels)) for x in side.table], np.int32)
        for side in (rows, columns)
    )
    return left[:, None] != right


def _rounded(cell: Cell, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The vectors in float32, and for each the least total that its rounding cannot spoil.

    By the triangle inequality, rounding moves a distance by no more than it moves its two ends.
    """
    rounded = batch.spare.reshape(-1, batch.width)
    moved = kernels.round_to_float32(cell, batch.padded, rounded)
    squared = isinstance(cell, SquaredGap | Divergence)
    limits = moved * (2 / _ROUNDING_SHARE**2 if squared else 1 / _ROUNDING_SHARE)
    return rounded, np.where(limits > 0, np.maximum(limits, 1e-37), 0).astype(np.float32)


def _sweep(cell: Cell, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    width, lanes = rows.shape[1], lane_count(rows.dtype)
    groups = min(_PANEL_BYTES // (width * LANE_BYTES), len(columns) // lanes) + 1
    values = np.empty((len(rows), len(columns)), rows.dtype)
    panel = aligned_zeros((groups, width, lanes), rows.dtype)
    kernels.sweep(cell, rows.reshape(-1), columns.reshape(-1), panel, values)
    return values


def _pair_by_pair(cell: Cell, rows: Batch, columns: Batch, pairs: np.ndarray) -> np.ndarray:
    return kernels.pair_by_pair(cell, rows.padded, columns.padded, rows.width, pairs, len(columns))
