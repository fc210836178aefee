"""The loops over pairs of vectors. Arrays of values are flat, and end in one spare `Lanes`."""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lane_math import (
    FLOAT64_LANES,
    broadcast_at,
    filled,
    inlined,
    load_span,
    store_at,
)
from krein.measures.lanes import load
from krein.measures.vector_cells import Cell, across_lanes, merge, term

# Terms are summed in runs of this many, and then the runs, which bounds the rounding error.
_RUN = 128
# Rounding drops values below this, so that no squared gap can underflow float32.
_NEGLIGIBLE = 2.0**-36
_TRANSPOSE_STRIP = 16


@kernel
def sweep(
    cell: Cell, rows: np.ndarray, columns: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    """The totals of all pairs, with a column in each lane; there must be enough to fill them.

    `panel` is scratch of shape (groups, width, lanes), for as many columns as stay in the cache.
    """
    groups, width, lanes = panel.shape
    row_count, column_count = out.shape
    zero = filled(out, 0.0)
    for first in range(0, column_count, groups * lanes):
        used = min(groups, (column_count - first + lanes - 1) // lanes)
        # Edges overlap their neighbours, and compute some pairs twice.
        last = column_count - lanes
        for group in range(used):
            _transpose(columns, min(first + group * lanes, last), panel, group)
        for a in range(0, row_count, 4):
            b, c, d = (
                min(a + 1, row_count - 1),
                min(a + 2, row_count - 1),
                min(a + 3, row_count - 1),
            )
            for group in range(used):
                total_a = total_b = total_c = total_d = zero
                for start in range(0, width, _RUN):
                    run_a = run_b = run_c = run_d = zero
                    for k in range(start, min(width, start + _RUN)):
                        y = load(panel, group * width + k)
                        run_a = merge(cell, run_a, term(cell, broadcast_at(rows, a * width + k), y))
                        run_b = merge(cell, run_b, term(cell, broadcast_at(rows, b * width + k), y))
                        run_c = merge(cell, run_c, term(cell, broadcast_at(rows, c * width + k), y))
                        run_d = merge(cell, run_d, term(cell, broadcast_at(rows, d * width + k), y))
                    total_a, total_b = merge(cell, total_a, run_a), merge(cell, total_b, run_b)
                    total_c, total_d = merge(cell, total_c, run_c), merge(cell, total_d, run_d)
                column = min(first + group * lanes, last)
                store_at(out, a * column_count + column, total_a)
                store_at(out, b * column_count + column, total_b)
                store_at(out, c * column_count + column, total_c)
                store_at(out, d * column_count + column, total_d)


@kernel
def _transpose(columns: np.ndarray, first: int, panel: np.ndarray, group: int) -> None:
    width, lanes = panel.shape[1:]
    for start in range(0, width, _TRANSPOSE_STRIP):
        for lane in range(lanes):
            for k in range(start, min(width, start + _TRANSPOSE_STRIP)):
                panel[group, np.uint64(k), lane] = columns[np.uint64((first + lane) * width + k)]


@inlined
def pair_total(cell: Cell, x: np.ndarray, i: int, y: np.ndarray, j: int, width: int) -> float:
    """The total of the vectors that start at `x[i]` and `y[j]`, with a coordinate in each lane."""
    totals = filled(x, 0.0)
    for k in range(0, width, FLOAT64_LANES):
        more = term(cell, load_span(x, i + k, i + width), load_span(y, j + k, j + width))
        totals = merge(cell, totals, more)
    return across_lanes(cell, totals)


@kernel
def pair_by_pair(
    cell: Cell, rows: np.ndarray, columns: np.ndarray, width: int, pairs: np.ndarray, count: int
) -> np.ndarray:
    """The totals at the flat positions `pairs`, ascending, of a block of `count` columns."""
    totals = np.empty(pairs.size)
    row = 0
    for place, pair in enumerate(pairs):
        while pair >= (row + 1) * count:
            row += 1
        column = pair - row * count
        totals[place] = pair_total(cell, rows, row * width, columns, column * width, width)
    return totals


@kernel
def round_to_float32(cell: Cell, exact: np.ndarray, rounded: np.ndarray) -> np.ndarray:
    """Fill `rounded`, of shape (count, width), and return each vector's total against its copy."""
    count, width = rounded.shape
    copy = np.zeros(width + FLOAT64_LANES)
    moved = np.zeros(count)
    for i in range(count):
        changed = False
        for k in range(width):
            value = exact[np.uint64(i * width + k)]
            copy[k] = rounded[i, k] = np.float32(value if abs(value) >= _NEGLIGIBLE else 0.0)
            changed |= copy[k] != value
        if changed:
            moved[i] = pair_total(cell, exact, i * width, copy, np.int64(0), width)
    return moved


@kernel
def below_limits(totals: np.ndarray, row_limits: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Mark the totals that are less than the sum of the limits of their row and their column."""
    below = np.empty(totals.shape, np.bool_)
    for i in range(totals.shape[0]):
        row_limit = row_limits[i]
        for j in range(totals.shape[1]):
            below[i, j] = totals[i, j] < row_limit + limits[j]
    return below


@kernel
def divide_by_sums(totals: np.ndarray, row_sums: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Divide each total, in place, by the sums of its row and its column; 0 stays 0."""
    for i in range(totals.shape[0]):
        row_sum = row_sums[i]
        for j in range(totals.shape[1]):
            totals[i, j] = totals[i, j] / max(row_sum + sums[j], 5e-324)
    return totals
