"""The recurrence of the elastic measures, for one series against a group laid side by side.

The type of a `rule` picks the cell at compile time, so each measure compiles only its own. The
cells share this file with the loop because Numba's disk cache watches one file per kernel.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from krein.measures.jit import kernel
from krein.measures.lanes import if_less, load, minimum, store

# Vectors that a strip of the cost table may touch, so that it stays in the first-level cache.
_STRIP_VECTORS = 96
_NARROWEST_STRIP = 4
# Cells allocate nothing, and counting references to their arrays would cost more than they do.
_INLINED: Any = {"_nrt": False, "forceinline": True}


class DtwRule(NamedTuple):
    """A sample's features are its channels."""

    channels: int


@register_jitable(**_INLINED)
def _squared_distance(x: Any, i: int, y: Any, at: int, first: int, channels: int) -> Any:
    gap = load(y, at + first) - x[i, first]
    total = gap * gap
    for feature in range(first + 1, first + channels):
        gap = load(y, at + feature) - x[i, feature]
        total = total + gap * gap
    return total


def _dtw_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, diagonal: Any, up: Any, left: Any) -> Any:
    best = minimum(minimum(up, diagonal), left)
    if rule.channels == 1:
        gap = load(y, j) - x[i, 0]
        return best + gap * gap
    return best + _squared_distance(x, i, y, j * rule.channels, 0, rule.channels)


_CELLS = {DtwRule: _dtw_cell}


def _cell(rule: Any, x: Any, i: Any, y: Any, j: Any, diagonal: Any, up: Any, left: Any) -> Any:
    """The cost of sample i of `x` and sample j of each lane of `y`, from the three before it."""
    raise NotImplementedError("only kernels can call this")


@overload(_cell, jit_options=_INLINED)
def _pick(rule: Any, x: Any, i: Any, y: Any, j: Any, diagonal: Any, up: Any, left: Any) -> Any:
    return _CELLS[rule.instance_class]


@kernel
def sweep_jobs(
    rule: Any,
    window: int,
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    jobs: np.ndarray,
    members: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Write path costs into `out`.

    A job (a, b, c, d) pairs rows a to b with the columns `members[c:d]`, which run longest first.
    """
    group, costs, edge, windows = scratch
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
                _sweep(rule, series, group, longest, widest, windows, uneven, costs, edge)
                for lane in range(filled):
                    out[row, members[first + lane]] = costs[lengths[lane] - 1, lane]


@register_jitable(_nrt=False)
def _sweep(
    rule: Any,
    series: np.ndarray,
    group: np.ndarray,
    length: int,
    window: int,
    windows: np.ndarray,
    uneven: bool,
    costs: np.ndarray,
    edge: np.ndarray,
) -> None:
    """Leave the last row of the cost table in `costs`.

    `edge[i + 1]` carries row i's last cost from one strip into the next. Where the lanes are
    `uneven`, each has its own band in `windows`, and `window` is the widest.
    """
    count, features = series.shape
    strip = max(_NARROWEST_STRIP, _STRIP_VECTORS // (features + 1))
    for j in range(length):
        store(costs, j, np.inf)
    store(edge, 0, 0.0)
    for i in range(count):
        store(edge, i + 1, np.inf)
    for start in range(0, length, strip):
        stop = min(length, start + strip)
        top = max(0, start - window)
        corner = load(edge, top)
        store(edge, top, np.inf)
        for i in range(top, min(count, stop + window)):
            low, high = max(start, i - window), min(stop, i + window + 1)
            diagonal = corner if low == start else load(costs, low - 1)
            left = corner = load(edge, i + 1)
            for j in range(low, high):
                up = load(costs, j)
                left = _cell(rule, series, i, group, j, diagonal, up, left)
                if uneven:
                    left = if_less(load(windows, 0), abs(i - j), np.inf, left)
                store(costs, j, left)
                diagonal = up
            if high == stop:
                store(edge, i + 1, left)
            else:
                store(edge, i + 1, np.inf)
