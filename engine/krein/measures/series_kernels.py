"""The recurrence of the elastic measures, for one series against a group laid side by side.

The type of a `rule` picks the cell at compile time, so each measure compiles only its own. The
cells share this file with the loop because Numba's disk cache watches one file per kernel.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from krein.measures.jit import kernel
from krein.measures.lanes import absolute, if_less, load, maximum, minimum, square_root, store

# Vectors that a strip of the cost table may touch, so that it stays in the first-level cache.
_STRIP_VECTORS = 96
_NARROWEST_STRIP = 4
# Cells allocate nothing, and counting references to their arrays would cost more than they do.
_INLINED: Any = {"_nrt": False, "forceinline": True}


class DtwRule(NamedTuple):
    """A sample's features are its channels."""

    channels: int


class ErpRule(NamedTuple):
    """A sample's features are its channels and the cost of matching it with a gap."""

    channels: int


class MsmRule(NamedTuple):
    """A sample's features are its value, the fall and rise to it, c, and c plus the step's size."""

    channels: int


class TweRule(NamedTuple):
    """A sample's features are its channels and the cost of deleting it."""

    channels: int


def _channels(rule: Any, x: Any) -> int:
    """The number of channels; for integers, which come with one only, a constant."""
    raise NotImplementedError("only kernels can call this")


@overload(_channels, jit_options=_INLINED, strict=False)
def _pick_channels(rule: Any, x: Any) -> Any:
    if isinstance(x.dtype, types.Integer):
        return lambda rule, x: 1
    return lambda rule, x: rule.channels


@register_jitable(**_INLINED)
def _squared_distance(x: Any, i: int, y: Any, at: int, channels: int) -> Any:
    gap = load(y, at) - x[i, 0]
    total = gap * gap
    for channel in range(1, channels):
        gap = load(y, at + channel) - x[i, channel]
        total = total + gap * gap
    return total


@register_jitable(**_INLINED)
def _distance(x: Any, i: int, y: Any, at: int, channels: int) -> Any:
    if channels == 1:
        return absolute(load(y, at) - x[i, 0])
    return square_root(_squared_distance(x, i, y, at, channels))


def _dtw_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    diagonal, up, left = before
    best = minimum(minimum(up, diagonal), left)
    if rule.channels == 1:
        gap = load(y, j) - x[i, 0]
        return best + gap * gap
    return best + _squared_distance(x, i, y, j * rule.channels, rule.channels)


def _erp_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    diagonal, up, left = before
    channels = _channels(rule, x)
    at = j * (channels + 1)
    match = diagonal + _distance(x, i, y, at, channels)
    return minimum(minimum(match, up + x[i, channels]), left + load(y, at + channels))


def _msm_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    diagonal, up, left = before
    # Beyond c, a split or merge costs the part of its step that leads away from the other value.
    gap = load(y, 5 * j) - x[i, 0]
    merge = absolute(maximum(minimum(gap, -x[i, 1]), -x[i, 2]))
    split = absolute(minimum(maximum(gap, load(y, 5 * j + 1)), load(y, 5 * j + 2)))
    return minimum(diagonal + absolute(gap), minimum(up + merge, left + split) + x[i, 3])


def _twe_cell(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    diagonal, up, left = before
    channels = _channels(rule, x)
    at, slot = j * (channels + 1), len(x) + j - i
    last_distances, lag_costs = memos
    distance = _distance(x, i, y, at, channels)
    match = diagonal + (distance + load(last_distances, slot) + lag_costs[np.uintp(abs(i - j))])
    store(last_distances, slot, distance)
    return minimum(minimum(match, up + x[i, channels]), left + load(y, at + channels))


_CELLS = {DtwRule: _dtw_cell, ErpRule: _erp_cell, MsmRule: _msm_cell, TweRule: _twe_cell}


def _cell(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    """The cost of sample i of `x` and sample j of each lane of `y`, from the three `before` it.

    `memos` are a vector for each diagonal, zero at the start of the main one, and the cost of
    each lag |i - j|.
    """
    raise NotImplementedError("only kernels can call this")


@overload(_cell, jit_options=_INLINED)
def _pick(rule: Any, x: Any, i: Any, y: Any, j: Any, before: Any, memos: Any) -> Any:
    return _CELLS[rule.instance_class]


@kernel
def sweep_jobs(
    rule: Any,
    window: int,
    barred: float,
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
    `barred` is the cost of a cell outside the table or the band.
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
                _sweep(rule, series, longest, widest, uneven, barred, scratch)
                for lane in range(filled):
                    out[row, members[first + lane]] = costs[lengths[lane] - 1, lane]


@register_jitable(_nrt=False)
def _sweep(
    rule: Any,
    series: np.ndarray,
    length: int,
    window: int,
    uneven: bool,
    barred: float,
    scratch: tuple[Any, ...],
) -> None:
    """Leave the last row of the cost table in `costs`.

    `edge[i + 1]` carries row i's last cost from one strip into the next. Where the lanes are
    `uneven`, each has its own band in `windows`, and `window` is the widest.
    """
    group, costs, windows, edge, memo, lag_costs = scratch
    count, features = series.shape
    strip = max(_NARROWEST_STRIP, _STRIP_VECTORS // (features + 1))
    for j in range(length):
        store(costs, j, barred)
    store(edge, 0, 0.0)
    store(memo, count, 0.0)
    for i in range(count):
        store(edge, i + 1, barred)
    for start in range(0, length, strip):
        stop = min(length, start + strip)
        top = max(0, start - window)
        corner = load(edge, top)
        store(edge, top, barred)
        for i in range(top, min(count, stop + window)):
            low, high = max(start, i - window), min(stop, i + window + 1)
            diagonal = corner if low == start else load(costs, low - 1)
            left = corner = load(edge, i + 1)
            for j in range(low, high):
                up = load(costs, j)
                left = _cell(rule, series, i, group, j, (diagonal, up, left), (memo, lag_costs))
                if uneven:
                    left = if_less(load(windows, 0), abs(i - j), barred, left)
                store(costs, j, left)
                diagonal = up
            if high == stop:
                store(edge, i + 1, left)
            else:
                store(edge, i + 1, barred)
