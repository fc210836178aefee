"""The warping recurrence, for one series against a group of others laid side by side."""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lanes import if_less, load, minimum, store

# Columns of the cost table that are swept together, so that they stay in the first-level cache.
_STRIP = 48
# Below this, the squares behind a value may have underflowed float32.
_TINY = 1e-15


@kernel
def sweep_block(
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    by_length: np.ndarray,
    window: int,
    wanted: np.ndarray,
    group: np.ndarray,
    costs: np.ndarray,
    edge: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with path costs. An empty `wanted` means all pairs; the last three are scratch."""
    lanes = group.shape[2]
    lengths = np.zeros(lanes, np.int64)
    windows = np.zeros(lanes, out.dtype)
    for first in range(0, by_length.size, lanes):
        members = by_length[first : first + lanes]
        for lane in range(members.size):
            start = column_offsets[members[lane]]
            lengths[lane] = column_offsets[members[lane] + 1] - start
            for j in range(lengths[lane]):
                for channel in range(columns.shape[1]):
                    group[j, channel, lane] = columns[start + j, channel]
        shortest, longest = lengths[0], lengths[members.size - 1]
        for row in range(row_offsets.size - 1):
            if wanted.size and not _any_of(wanted[row], members):
                continue
            series = rows[row_offsets[row] : row_offsets[row + 1]]
            widest = max(window, len(series) - shortest, longest - len(series))
            uneven = widest > window and shortest < longest
            if uneven:
                for lane in range(members.size):
                    windows[lane] = max(window, abs(len(series) - lengths[lane]))
            _sweep(series, group, longest, widest, windows, uneven, costs, edge)
            for lane in range(members.size):
                out[row, members[lane]] = costs[lengths[lane] - 1, lane]


@kernel
def _any_of(flags: np.ndarray, members: np.ndarray) -> bool:
    found = False
    for member in members:
        found |= flags[member]
    return found


@kernel
def _sweep(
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
    count, channels = series.shape
    for j in range(length):
        store(costs, j, np.inf)
    store(edge, 0, 0.0)
    for i in range(count):
        store(edge, i + 1, np.inf)
    bands = load(windows, 0)
    for start in range(0, length, _STRIP):
        stop = min(length, start + _STRIP)
        top = max(0, start - window)
        corner = load(edge, top)
        store(edge, top, np.inf)
        for i in range(top, min(count, stop + window)):
            low, high = max(start, i - window), min(stop, i + window + 1)
            diagonal = corner if low == start else load(costs, low - 1)
            left = corner = load(edge, i + 1)
            sample = series[i, 0]
            for j in range(low, high):
                up = load(costs, j)
                gap = load(group, j * channels) - sample
                if channels == 1:
                    left = minimum(minimum(up, diagonal), left) + gap * gap
                else:
                    cost = gap * gap
                    for channel in range(1, channels):
                        gap = load(group, j * channels + channel) - series[i, channel]
                        cost = cost + gap * gap
                    left = minimum(minimum(up, diagonal), left) + cost
                if uneven:
                    left = if_less(bands, abs(i - j), np.inf, left)
                store(costs, j, left)
                diagonal = up
            if high == stop:
                store(edge, i + 1, left)
            else:
                store(edge, i + 1, np.inf)


@kernel
def find_doubtful(
    values: np.ndarray,
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    share: float,
) -> np.ndarray:
    """Mark float32 values that overflowed, or that rounded samples could have moved by `share`."""
    row_limits = _rounding_norms(rows, row_offsets, share)
    column_limits = _rounding_norms(columns, column_offsets, share)
    doubtful = np.empty(values.shape, np.bool_)
    for i in range(values.shape[0]):
        zeros = 0
        for j in range(values.shape[1]):
            value = values[i, j]
            doubtful[i, j] = (value < row_limits[i] + column_limits[j]) | (not value < np.inf)
            zeros += value == 0
        for j in range(values.shape[1] if zeros else 0):
            if values[i, j] == 0:
                doubtful[i, j] = _differ(
                    rows[row_offsets[i] : row_offsets[i + 1]],
                    columns[column_offsets[j] : column_offsets[j + 1]],
                )
    return doubtful


@kernel
def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    if len(first) != len(second):
        return True
    for i in range(first.shape[0]):
        for channel in range(first.shape[1]):
            if first[i, channel] != second[i, channel]:
                return True
    return False


@kernel
def _rounding_norms(samples: np.ndarray, offsets: np.ndarray, share: float) -> np.ndarray:
    norms = np.empty(offsets.size - 1, np.float32)
    for series in range(norms.size):
        total = 0.0
        for i in range(offsets[series], offsets[series + 1]):
            for channel in range(samples.shape[1]):
                total += (samples[i, channel] - np.float32(samples[i, channel])) ** 2
        norms[series] = np.sqrt(total) / share + _TINY
    return norms
