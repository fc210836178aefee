"""The recurrence of the elastic measures, for one series against a group laid side by side."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from krein.measures.jit import kernel
from krein.measures.lane_math import filled, inlined
from krein.measures.lanes import LANE_BYTES, if_less, load, store
from krein.measures.series_cells import cell, gaps

# Vectors that a strip of the cost table may touch, so that it stays in the first-level cache.
_STRIP_VECTORS = 24576 // LANE_BYTES
_NARROWEST_STRIP = 4


@kernel
def sweep_jobs(
    rule: Any,
    window: int,
    extremes: tuple[float, float],
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    jobs: np.ndarray,
    members: np.ndarray,
    scratch: tuple[Any, ...],
    out: np.ndarray,
) -> None:
    """Write path costs into `out`.

    A job (a, b, c, d) pairs rows a to b with the columns `members[c:d]`, which run longest first.
    `extremes` are the cost that paths start from, and that of a cell outside the table or band.
    """
    group, costs, windows = scratch[:3]
    lanes = group.shape[2]
    lengths = np.empty(lanes, np.int64)
    for job in range(len(jobs)):
        for first in range(jobs[job, 2], jobs[job, 3], lanes):
            filled = min(lanes, jobs[job, 3] - first)
            for lane in range(filled):
                start = column_offsets[members[first + lane]]
                lengths[lane] = column_offsets[members[first + lane] + 1] - start
                for j in range(lengths[lane]):
                    for feature in range(columns.shape[1]):
                        group[j, feature, lane] = columns[start + j, feature]
            longest, shortest = lengths[0], lengths[filled - 1]
            for row in range(jobs[job, 0], jobs[job, 1]):
                series = rows[row_offsets[row] : row_offsets[row + 1]]
                widest = max(window, len(series) - shortest, longest - len(series))
                uneven = widest > window and shortest < longest
                for lane in range(filled if uneven else 0):
                    windows[lane] = max(window, abs(len(series) - lengths[lane]))
                _sweep(rule, series, longest, widest, uneven, extremes, scratch)
                for lane in range(filled):
                    out[row, members[first + lane]] = costs[lengths[lane] - 1, lane]


@register_jitable(_nrt=False)
def _sweep(
    rule: Any,
    series: np.ndarray,
    length: int,
    window: int,
    uneven: bool,
    extremes: tuple[float, float],
    scratch: tuple[Any, ...],
) -> None:
    """Leave the last row of the cost table in `costs`.

    `edge[i + 1]` carries row i's last cost from one strip into the next. Where the lanes are
    `uneven`, each has its own band in `windows`, and `window` is the widest.
    """
    _, costs, _, edge, memo, lag_costs = scratch
    count, features = series.shape
    origin, barred = extremes
    strip = max(_NARROWEST_STRIP, _STRIP_VECTORS // (features + 1))
    for j in range(length):
        store(costs, j, barred)
    store(edge, 0, origin)
    store(memo, len(lag_costs) // 2, 0.0)
    for i in range(count):
        store(edge, i + 1, barred)
    for start in range(0, length, strip):
        span = start, min(length, start + strip)
        if uneven:
            _sweep_strip(rule, series, span, window, True, barred, scratch)
        else:
            _sweep_strip(rule, series, span, window, False, barred, scratch)


@inlined
def _sweep_strip(
    rule: Any,
    x: np.ndarray,
    span: tuple[int, int],
    window: int,
    uneven: bool,
    barred: float,
    scratch: tuple[Any, ...],
) -> None:
    """Two rows at a time: they share their loads, and one works while the other waits."""
    y, costs, _, edge, _, _ = scratch
    start, stop = span
    top, bottom = max(0, start - window), min(len(x), stop + window)
    outside, corner = filled(costs, barred), load(edge, top)
    store(edge, top, barred)
    context = rule, x, uneven, outside, scratch
    for i in range(top, bottom, 2):
        low, high, alone = max(start, i - window), min(stop, i + window + 1), i + 1 == bottom
        diagonal = corner if low == start else load(costs, low - 1)
        upper = load(edge, i + 1)
        # The band of the lower row starts and ends one column later.
        shared = high if alone else max(low, i + 1 - window)
        for j in range(low, shared):
            up = load(costs, j)
            upper = _cost(context, i, j, gaps(rule, x, i, i, y, j)[0], (diagonal, up, upper))
            store(costs, j, upper)
            diagonal = up
        if not alone:
            lower = corner = load(edge, i + 2)
            for j in range(shared, high):
                up, (upper_gap, lower_gap) = load(costs, j), gaps(rule, x, i, i + 1, y, j)
                cost = _cost(context, i, j, upper_gap, (diagonal, up, upper))
                lower = _cost(context, i + 1, j, lower_gap, (upper, cost, lower))
                store(costs, j, lower)
                diagonal, upper = up, cost
            if high < stop:
                gap = gaps(rule, x, i + 1, i + 1, y, high)[0]
                lower = _cost(context, i + 1, high, gap, (upper, outside, lower))
                store(costs, high, lower)
            store(edge, i + 2, lower if high + 1 >= stop else outside)
        store(edge, i + 1, upper if high == stop else outside)


@inlined
def _cost(context: Any, i: int, j: int, gap: Any, before: Any) -> Any:
    rule, x, uneven, outside, (y, _, windows, _, memo, lag_costs) = context
    cost = cell(rule, x, i, y, j, gap, before, (memo, lag_costs))
    return if_less(load(windows, 0), abs(i - j), outside, cost) if uneven else cost
