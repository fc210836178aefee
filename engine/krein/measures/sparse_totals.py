"""The totals of a cell over all pairs of sparse vectors, at the cost of the axes that they share.

Columns are listed by axis, so that each entry of a row meets only the columns that use its axis.
"""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lane_math import FLOAT64_LANES, broadcast_at, filled, inlined, load_span
from krein.measures.lanes import load, store
from krein.measures.vector_batch import Batch
from krein.measures.vector_cells import Cell, LargestGap, across_lanes, merge, shared_term, term
from krein.measures.vector_kernels import pair_total

# The values, axes and offsets of a `Batch`.
type _Side = tuple[np.ndarray, np.ndarray, np.ndarray]

# Wider vectors are renumbered to the axes in use, for a smaller look-up table.
_MOST_SLOTS = 2**21
# An axis that this share of the columns uses is listed for all of them, and swept in lanes.
_COMMON_SHARE = 0.2
# A sum that is less than this share of its parts has lost digits, and is done again directly.
_CANCELLED = 1e-3


def sparse_totals(cell: Cell, rows: Batch, columns: Batch) -> np.ndarray:
    if len(columns) > 4 * len(rows):  # listing an entry costs more than looking one up
        return np.ascontiguousarray(sparse_totals(cell, columns, rows).T)
    width, row_axes, axes = rows.width, rows.axes, columns.axes
    assert row_axes is not None
    assert axes is not None
    if width > _MOST_SLOTS:
        used, renumbered = np.unique(np.concatenate([row_axes, axes]), return_inverse=True)
        width, (row_axes, axes) = len(used), np.split(renumbered, [len(row_axes)])
    sides = (rows.padded, row_axes, rows.offsets), (columns.padded, axes, columns.offsets)
    totals = np.empty((len(rows), len(columns)))
    _over_shared_axes(cell, *sides, np.zeros(width, np.int32), totals)
    if isinstance(cell, LargestGap):
        _raise_to_unshared(*sides, totals)
        _raise_to_unshared(*sides[::-1], totals.T)
    else:
        _add_unshared(cell, *sides, totals)
    return totals


@kernel
def _over_shared_axes(
    cell: Cell, rows: _Side, columns: _Side, slots: np.ndarray, out: np.ndarray
) -> None:
    row_values, row_axes, row_offsets = rows
    totals, terms = np.zeros(out.shape[1] + -out.shape[1] % FLOAT64_LANES), np.empty(FLOAT64_LANES)
    starts, owners, values = _by_axis(columns, slots, totals.size)
    for i in range(out.shape[0]):
        for entry in range(np.uint64(row_offsets[i]), np.uint64(row_offsets[i + 1])):
            x, slot = broadcast_at(row_values, entry), slots[np.uint64(row_axes[entry])]
            first, stop = starts[np.uint64(slot)], starts[np.uint64(slot + 1)]
            if stop - first == totals.size:
                for group in range(totals.size // FLOAT64_LANES):
                    y = load_span(values, first + group * FLOAT64_LANES, stop)
                    store(totals, group, merge(cell, load(totals, group), shared_term(cell, x, y)))
                continue
            for start in range(first, stop, FLOAT64_LANES):
                store(terms, 0, shared_term(cell, x, load_span(values, start, stop)))
                for lane in range(min(FLOAT64_LANES, stop - start)):
                    j = owners[np.uint64(start + lane)]
                    totals[j] = merge(cell, totals[j], terms[lane])
        for j in range(out.shape[1]):
            out[i, j], totals[j] = totals[j], 0.0


@kernel
def _by_axis(
    side: _Side, slots: np.ndarray, full: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the list of each axis starts, and the owners and the values in all lists.

    `slots`, all zeros, is made to lead from an axis to its list; list 0 is empty. The list of a
    common axis has the `full` length, and each value at the place of its owner.
    """
    values, axes, offsets = side
    lengths, used = np.zeros(min(axes.size, slots.size) + 1, np.int64), 0
    for axis in axes:
        if not slots[axis]:
            used += 1
            slots[axis] = used
        lengths[slots[axis]] += 1
    lengths = np.where(lengths[: used + 1] > _COMMON_SHARE * full, full, lengths[: used + 1])
    starts = np.append(0, np.cumsum(lengths))
    owners, listed = np.empty(starts[-1], np.uint32), np.zeros(starts[-1] + FLOAT64_LANES)
    next_free = starts.copy()
    for owner in range(offsets.size - 1):
        for entry in range(offsets[owner], offsets[owner + 1]):
            slot = slots[axes[entry]]
            place = starts[slot] + owner if lengths[slot] == full else next_free[slot]
            owners[place], listed[place] = owner, values[entry]
            next_free[slot] += 1
    return starts, owners, listed


@kernel
def _add_unshared(cell: Cell, rows: _Side, columns: _Side, totals: np.ndarray) -> None:
    """Add both vectors' sums against zero, from which `shared_term` has taken what is shared."""
    row_sums, sums = _against_zero(cell, rows), _against_zero(cell, columns)
    longest = np.diff(rows[2]).max() + np.diff(columns[2]).max() + FLOAT64_LANES
    x, y = np.zeros(longest), np.zeros(longest)
    for i in range(totals.shape[0]):
        for j in range(totals.shape[1]):
            both = row_sums[i] + sums[j]
            totals[i, j] += both
            if totals[i, j] < _CANCELLED * both:
                count = _align(rows, i, columns, j, x, y)
                totals[i, j] = pair_total(cell, x, np.int64(0), y, np.int64(0), count)


@kernel
def _against_zero(cell: Cell, side: _Side) -> np.ndarray:
    values, _, offsets = side
    sums, zero = np.empty(offsets.size - 1), filled(values, 0.0)
    for i in range(sums.size):
        total = zero
        for start in range(offsets[i], offsets[i + 1], FLOAT64_LANES):
            total = total + term(cell, zero, load_span(values, start, offsets[i + 1]))
        sums[i] = across_lanes(cell, total)
    return sums


@kernel
def _raise_to_unshared(rows: _Side, columns: _Side, largest: np.ndarray) -> None:
    """Raise each pair's largest gap to the row's largest entry on an axis that the column lacks."""
    (row_values, row_axes, row_offsets), (_, axes, offsets) = rows, columns
    for i in range(largest.shape[0]):
        sizes = np.abs(row_values[row_offsets[i] : row_offsets[i + 1]])
        falling = np.argsort(-sizes)
        for j in range(largest.shape[1]):
            for entry in falling:
                if sizes[entry] <= largest[i, j]:
                    break
                if not _holds(axes, offsets[j], offsets[j + 1], row_axes[row_offsets[i] + entry]):
                    largest[i, j] = sizes[entry]


@inlined
def _holds(axes: np.ndarray, start: int, stop: int, axis: int) -> bool:
    """Whether the ascending `axes[start:stop]` include `axis`."""
    count = stop - start
    while count > 1:
        half = count // 2
        start += half * (axes[np.uint64(start + half)] <= axis)
        count -= half
    return count > 0 and axes[start] == axis


@inlined
def _align(rows: _Side, row: int, columns: _Side, column: int, x: np.ndarray, y: np.ndarray) -> int:
    """Write two vectors to `x` and `y`, on the axes that either uses, and count those."""
    (row_values, row_axes, row_offsets), (values, axes, offsets) = rows, columns
    i, i_stop = row_offsets[row], row_offsets[row + 1]
    j, j_stop = offsets[column], offsets[column + 1]
    count = 0
    while i < i_stop or j < j_stop:
        in_row = j == j_stop or (i < i_stop and row_axes[i] <= axes[j])
        in_column = i == i_stop or (j < j_stop and axes[j] <= row_axes[i])
        x[count] = row_values[i] if in_row else 0.0
        y[count] = values[j] if in_column else 0.0
        i, j, count = i + in_row, j + in_column, count + 1
    return count
