"""Path costs for a block of series, in float32 wherever that keeps the accuracy contract."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lanes import aligned_zeros, lane_count
from krein.measures.objects import Ragged
from krein.measures.series_kernels import sweep_jobs

# Each step of a path can lose 6e-8 of a float32 sum, and on flat series all lose the same way.
_STEPS_IN_FLOAT32 = 128
# The share of a value that rounding the samples to float32 may account for.
_ROUNDING_SHARE = 3e-6
# Between these magnitudes, squares neither overflow nor underflow float32.
_SMALLEST, _LARGEST = 1e-15, 1e15
# With more doubtful pairs than this, gathering them costs more than doing all pairs again.
_MOST_TO_GATHER = 0.4


@dataclass(frozen=True)
class Sweep:
    """A recurrence over two batches of float64 features. Its value is the cost's `root`-th root."""

    rule: Any
    window: int | None
    root: int
    rows: Ragged
    columns: Ragged

    def values(self, dtype: str) -> np.ndarray:
        if dtype == "float64" or not self._fits_float32():
            return self._all_pairs("float64").astype(dtype, copy=False)
        values = self._all_pairs("float32")
        doubtful = self._doubtful(values)
        count = np.count_nonzero(doubtful)
        if count > _MOST_TO_GATHER * values.size:
            return self._all_pairs("float64").astype(dtype)
        if count:
            pairs, exact = self._some_pairs(doubtful)
            values[pairs] = exact
        return values

    def _fits_float32(self) -> bool:
        # A square root halves the relative error of the sum.
        return all(
            side.lengths.max() + self.rule.channels - 1 <= _STEPS_IN_FLOAT32 * self.root
            and max(side.values.max(), -side.values.min()) < _LARGEST
            for side in (self.rows, self.columns)
        )

    def _doubtful(self, values: np.ndarray) -> np.ndarray:
        """The float32 values that the rounding of samples could have moved by too much."""
        rows, columns = self.rows, self.columns
        # One sample can meet every sample of the other series, so each step gets the worst error.
        steps = rows.lengths.max() + columns.lengths.max()
        gain = steps ** (1 / self.root) / _ROUNDING_SHARE
        limits = [
            _least_trusted(side.values, side.offsets, self.rule.channels, gain)
            for side in (rows, columns)
        ]
        return _below(values, *limits, rows.values, rows.offsets, columns.values, columns.offsets)

    def _all_pairs(self, precision: str) -> np.ndarray:
        jobs = np.array([[0, len(self.rows), 0, len(self.columns)]], np.int64)
        return self._take_root(self._costs(jobs, self._longest_first(), precision))

    def _some_pairs(self, wanted: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The positions and float64 values of the wanted pairs; each row gathers its columns."""
        rows, columns = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
        columns = columns[np.lexsort((-self.columns.lengths[columns], rows))]
        bounds = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
        owners = rows[bounds[:-1]]
        jobs = np.column_stack([owners, owners + 1, bounds[:-1], bounds[1:]])
        costs = self._costs(jobs, columns, "float64")
        return (rows, columns), self._take_root(costs[rows, columns])

    def _longest_first(self) -> np.ndarray:
        return np.argsort(-self.columns.lengths, kind="stable")

    def _take_root(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs, out=costs) if self.root == 2 else costs

    def _costs(self, jobs: np.ndarray, members: np.ndarray, precision: str) -> np.ndarray:
        rows, columns, dtype = self.rows, self.columns, np.dtype(precision)
        height, width = int(rows.lengths.max()), int(columns.lengths.max())
        window = height + width if self.window is None else min(self.window, height + width)
        shapes = (width, columns.values.shape[1]), (width,), (height + 1,), ()
        scratch = tuple(aligned_zeros((*shape, lane_count(dtype)), dtype) for shape in shapes)
        costs = np.empty((len(rows), len(columns)), dtype)
        sides = rows.values.astype(dtype, copy=False), rows.offsets, columns.values, columns.offsets
        sweep_jobs(self.rule, window, *sides, jobs, members, scratch, costs)
        return costs


@kernel
def _least_trusted(
    samples: np.ndarray, offsets: np.ndarray, channels: int, gain: float
) -> np.ndarray:
    """For each series, `gain` times the farthest that float32 moves one of its samples."""
    limits = np.empty(offsets.size - 1, np.float32)
    for series in range(limits.size):
        worst = 0.0
        for i in range(offsets[series], offsets[series + 1]):
            squared = 0.0
            for channel in range(channels):
                error = samples[i, channel] - np.float32(samples[i, channel])
                squared += error * error
            worst = max(worst, squared)
        limits[series] = gain * np.sqrt(worst) + _SMALLEST
    return limits


@kernel
def _below(
    values: np.ndarray,
    row_limits: np.ndarray,
    column_limits: np.ndarray,
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
) -> np.ndarray:
    """Mark values below the sum of their limits, except the zeros of identical series."""
    marked = np.empty(values.shape, np.bool_)
    for i in range(values.shape[0]):
        zeros = 0
        for j in range(values.shape[1]):
            marked[i, j] = values[i, j] < row_limits[i] + column_limits[j]
            zeros += values[i, j] == 0
        start, length = row_offsets[i], row_offsets[i + 1] - row_offsets[i]
        for j in range(values.shape[1] if zeros else 0):
            if values[i, j] == 0 and column_offsets[j + 1] - column_offsets[j] == length:
                differ = False
                for k in range(length):
                    for feature in range(rows.shape[1]):
                        differ |= (
                            rows[start + k, feature] != columns[column_offsets[j] + k, feature]
                        )
                marked[i, j] = differ
    return marked
