"""Keeps elastic measures within the float32 contract: a quick draft, then float64 where in doubt.

A draft computes in 32 bits, and comes with a limit for each row and column. Rounding may have
moved a value by too much if it is below the sum of its two limits.
"""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.objects import Ragged
from krein.measures.series_cells import ErpRule, ErpSavingRule, TweSavingRule
from krein.measures.series_sweep import Sweep

type Draft = tuple[np.ndarray, list[np.ndarray]]

# Each step of a path can lose 6e-8 of a float32 sum, and on flat series all lose the same way.
_STEPS_IN_FLOAT32 = 128
# The share of a value that rounding the samples may account for. Integer sums lose nothing more.
_SHARE_IN_FLOAT32, _SHARE_IN_INT32 = 3e-6, 9.5e-6
# Between these magnitudes, squares neither overflow nor underflow float32.
_SMALLEST, _LARGEST = 1e-15, 1e15
# The range of int32, less room for rounding.
_UNITS = 0.999 * 2**31
# If a path can be off by more units than this, too few values of a draft would stand.
_MOST_UNITS_OFF = 7200
# With more doubtful pairs than this, gathering them costs more than doing all pairs again.
_MOST_TO_GATHER = 0.4


def values_within_contract(sweep: Sweep, dtype: str) -> np.ndarray:
    if dtype == "float32" and (draft := _draft(sweep)):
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


def _draft(sweep: Sweep) -> Draft | None:
    """Edit measures on one channel use fixed point, whose sums stay exact on long paths."""
    if sweep.root == 2 or sweep.rule.channels:
        return _draft_in_float32(sweep)
    return _erp_in_int32(sweep) if isinstance(sweep.rule, ErpRule) else _twe_in_int32(sweep)


def _draft_in_float32(sweep: Sweep) -> Draft | None:
    channels = sweep.rule.channels or 1
    for side in sweep.sides:
        # A square root halves the relative error of the sum.
        too_long = side.lengths.max() + channels - 1 > _STEPS_IN_FLOAT32 * sweep.root
        if too_long or max(side.values.max(), -side.values.min()) > _LARGEST:
            return None
    # One sample can meet every sample of the other series, so each step gets the worst error.
    gain = sweep.longest_path ** (1 / sweep.root) / _SHARE_IN_FLOAT32
    limits = [_least_trusted(side.values, side.offsets, channels, gain) for side in sweep.sides]
    return sweep.all_pairs("float32"), limits


def _erp_in_int32(sweep: Sweep) -> Draft | None:
    most = max(_sums(side, side.values[:, 1]).max() for side in sweep.sides)
    if 0.5 * sweep.longest_path > _MOST_UNITS_OFF or not _SMALLEST < most < _LARGEST:
        return None
    unit, gap_value = most / _UNITS, sweep.rows.values[0, 0]
    rows, columns = (
        Ragged(np.rint((side.values[:, :1] - gap_value) / unit * [-1, 1]).clip(max=0), side.offsets)
        for side in sweep.sides
    )
    # Skipping everything saves nothing and is open to every cell, so no cell need be barred.
    costs = 2.0 * Sweep(ErpSavingRule(), sweep.window, rows, columns, 0, 0, 0).all_pairs("int32")
    costs -= _sums(rows, rows.values).sum(axis=1)[:, None]
    costs -= _sums(columns, columns.values).sum(axis=1)
    return _from_units(costs, sweep, unit, off_per_sample=0.5)


def _twe_in_int32(sweep: Sweep) -> Draft | None:
    # A match reads two samples of each series and a lag's cost, each rounded by a quarter unit.
    off_per_sample = 0.75 if sweep.cost_per_lag else 0.5
    if sweep.window == 0 or off_per_sample * sweep.longest_path > _MOST_UNITS_OFF:
        return None
    low = min(side.values[:, 0].min() for side in sweep.sides)
    spread = max(side.values[:, 0].max() for side in sweep.sides) - low
    dearest_skip = max(side.values[:, 1].max() for side in sweep.sides)
    dearest_step = 2 * (spread + dearest_skip) + sweep.cost_per_lag * sweep.longest_path
    # Within any band wider than 0, a path can match the first samples and skip all the others.
    most_saved = sum(_sums(side, side.values[:, 1]).max() for side in sweep.sides) / 2
    if not _SMALLEST < most_saved + dearest_step < _LARGEST:
        return None
    # Paths count down from near the greatest integer, which doubles their range.
    unit = (most_saved + dearest_step) / (2 * _UNITS)
    origin = 2**31 - 16 - int(dearest_step / unit)
    (rows, row_skips), (columns, skips) = (
        _twe_savings(Ragged((side.values - [low, 0]) / unit, side.offsets), dearest_skip / unit)
        for side in sweep.sides
    )
    per_lag = sweep.cost_per_lag / (2 * unit)
    savings = Sweep(TweSavingRule(), sweep.window, rows, columns, per_lag, origin, origin)
    costs = savings.all_pairs("int32") + (row_skips[:, None] - origin) + skips
    firsts = (side.values[side.offsets[:-1], 0] for side in sweep.sides)
    costs += np.abs(np.subtract.outer(*firsts)) / (2 * unit)
    return _from_units(costs, sweep, 2 * unit, off_per_sample)


def _twe_savings(series: Ragged, dearest_skip: float) -> tuple[Ragged, np.ndarray]:
    """The features of `TweSavingRule`, and half the cost of skipping all samples but the first."""
    heights, firsts = np.rint(series.values[:, 0]), series.offsets[:-1]
    before = np.roll(heights, 1)
    pairs = heights + before
    shares = np.rint((pairs + series.values[:, 1]) / 2)
    skips = shares - pairs / 2
    # First samples must meet each other, so no match of theirs may seem to save anything.
    skips[firsts], shares[firsts] = 0, -np.ceil(dearest_skip / 2) - 2
    features = np.column_stack([heights, before, -shares])
    return Ragged(features, series.offsets), _sums(series, skips)


def _sums(series: Ragged, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, series.offsets[:-1])


def _from_units(costs: np.ndarray, sweep: Sweep, unit: float, off_per_sample: float) -> Draft:
    gain = off_per_sample * unit / _SHARE_IN_INT32
    limits = [(gain * side.lengths).astype(np.float32) for side in sweep.sides]
    return np.multiply(costs, np.float32(unit), dtype=np.float32), limits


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
