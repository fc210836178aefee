"""Keeps elastic measures within the float32 contract: a quick draft, then float64 where in doubt.

A draft computes in 32 bits, and comes with a limit for each row and column. Rounding may have
moved a value by too much if it is below the sum of its two limits.
"""

from typing import TypeAlias

import numpy as np

from krein.measures.jit import kernel
from krein.measures.objects import Ragged
from krein.measures.series_kernels import ErpRule
from krein.measures.series_sweep import Sweep

Draft: TypeAlias = tuple[np.ndarray, list[np.ndarray]]

# Each step of a path can lose 6e-8 of a float32 sum, and on flat series all lose the same way.
_STEPS_IN_FLOAT32 = 128
# The share of a value that rounding the samples may account for. Integer sums lose nothing more.
_SHARE_IN_FLOAT32, _SHARE_IN_INT32 = 3e-6, 9.5e-6
# Between these magnitudes, squares neither overflow nor underflow float32.
_SMALLEST, _LARGEST = 1e-15, 1e15
# The range of int32, less room for rounding.
_UNITS = 0.999 * 2**31
# If a path can be off by more units than this, too few values of a draft would stand.
_MOST_UNITS_OFF = 3600
# With more doubtful pairs than this, gathering them costs more than doing all pairs again.
_MOST_TO_GATHER = 0.4


def values_within_contract(sweep: Sweep, dtype: str) -> np.ndarray:
    in_integers = sweep.root == 1 and sweep.rule.channels == 1
    make_draft = _draft_in_int32 if in_integers else _draft_in_float32
    if dtype == "float32" and (draft := make_draft(sweep)):
        values, limits = draft
        rows, columns = sweep.sides
        doubtful = _below(
            values, *limits, rows.values, rows.offsets, columns.values, columns.offsets
        )
        count = np.count_nonzero(doubtful)
        if count <= _MOST_TO_GATHER * values.size:
            if count:
                pairs, exact = sweep.some_pairs(doubtful)
                values[pairs] = exact
            return values
    return sweep.all_pairs("float64").astype(dtype, copy=False)


def _draft_in_float32(sweep: Sweep) -> Draft | None:
    channels = sweep.rule.channels
    for side in sweep.sides:
        # A square root halves the relative error of the sum.
        too_long = side.lengths.max() + channels - 1 > _STEPS_IN_FLOAT32 * sweep.root
        if too_long or max(side.values.max(), -side.values.min()) > _LARGEST:
            return None
    # One sample can meet every sample of the other series, so each step gets the worst error.
    gain = sweep.longest_path ** (1 / sweep.root) / _SHARE_IN_FLOAT32
    limits = [_least_trusted(side.values, side.offsets, channels, gain) for side in sweep.sides]
    return sweep.all_pairs("float32"), limits


def _draft_in_int32(sweep: Sweep) -> Draft | None:
    """An edit measure on one channel in fixed point, whose sums stay exact on long paths."""
    # Each feature is rounded by half a unit; a step of msm or twe reads up to three per sample.
    off_per_sample = 0.5 if isinstance(sweep.rule, ErpRule) else 1.5
    if sweep.window == 0 or off_per_sample * sweep.longest_path > _MOST_UNITS_OFF:
        return None
    low = min(side.values[:, 0].min() for side in sweep.sides)
    spread = max(side.values[:, 0].max() for side in sweep.sides) - low
    # Within any band wider than 0, a path can match the first samples and skip all the others.
    dearest_path = spread + sum(
        np.add.reduceat(side.values[:, -1], side.offsets[:-1]).max() for side in sweep.sides
    )
    dearest_step = 2 * spread + max(side.values[:, -1].max() for side in sweep.sides)
    dearest_step += sweep.cost_per_lag * sweep.longest_path
    if not _SMALLEST < dearest_path < _LARGEST:
        return None
    unit = (dearest_path + dearest_step) / _UNITS
    rows, columns = (_in_units(side, low, unit) for side in sweep.sides)
    barred = dearest_path / unit + _MOST_UNITS_OFF
    in_units = Sweep(sweep.rule, sweep.window, rows, columns, sweep.cost_per_lag / unit, barred)
    costs = in_units.all_pairs("int32")
    gain = off_per_sample * unit / _SHARE_IN_INT32
    limits = [(gain * side.lengths).astype(np.float32) for side in sweep.sides]
    return np.multiply(costs, np.float32(unit), dtype=np.float32), limits


def _in_units(side: Ragged, origin: float, unit: float) -> Ragged:
    features = side.values.copy()
    features[:, 0] -= origin
    features /= unit
    return Ragged(np.rint(features, out=features), side.offsets)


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
    features, row_samples, column_samples = rows.shape[1], rows.ravel(), columns.ravel()
    marked = np.empty(values.shape, np.bool_)
    for i in range(values.shape[0]):
        zeros = 0
        for j in range(values.shape[1]):
            marked[i, j] = values[i, j] < row_limits[i] + column_limits[j]
            zeros += values[i, j] == 0
        series = row_samples[row_offsets[i] * features : row_offsets[i + 1] * features]
        for j in range(values.shape[1] if zeros else 0):
            start, stop = column_offsets[j] * features, column_offsets[j + 1] * features
            if values[i, j] == 0 and stop - start == series.size:
                other, differences = column_samples[start:stop], 0
                for k in range(series.size):
                    differences += series[k] != other[k]
                marked[i, j] = differences > 0
    return marked
