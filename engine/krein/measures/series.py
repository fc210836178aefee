"""Elastic measures on series of any length and number of channels."""

from dataclasses import dataclass

import numpy as np

from krein.errors import InputError
from krein.measures import series_kernels as kernels
from krein.measures.base import IdOf, Measure, require_finite
from krein.measures.lanes import aligned_zeros, lane_count
from krein.measures.objects import Objects, Ragged, is_numeric, spans

# Rounding can pile up along a path, one way. Beyond this length float32 sums could break the
# accuracy contract.
_LONGEST_IN_FLOAT32 = 400
# The share of a value that rounding the samples to float32 may account for.
_ROUNDING_SHARE = 4e-6


@dataclass(frozen=True, kw_only=True)
class Dtw(Measure):
    """The root of the least sum of squared differences along a path with |i - j| <= window.

    `window` is in samples, and widens to the difference in length of a pair. A series has shape
    (length,) or (length, channels); channels share one path. Trailing NaN is padding.
    """

    name = "dtw"

    window: int | None = None

    def __post_init__(self) -> None:
        if self.window is not None and (type(self.window) is not int or self.window < 0):
            raise InputError(
                f"window must be a whole number of samples, 0 or more, not {self.window!r}."
            )

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        plain = is_numeric(objects) and objects.ndim in (2, 3)
        if not (plain or (isinstance(objects, Ragged) and objects.values.ndim <= 2)):
            raise InputError(
                f"Metric {self.name!r} needs a list or array of numeric series, each of shape "
                "(length,) or (length, channels), with the same channels in all."
            )
        objects = _without_padding(objects)
        series = Ragged.of(objects)
        if not (series.lengths.all() and series.values.size):
            raise InputError(f"Series {id_of(int(series.lengths.argmin()))!r} is empty.")
        require_finite(objects, id_of)
        return objects

    def check_comparable(self, first: Objects, second: Objects) -> None:
        if _channels(first) != _channels(second):
            raise InputError(
                f"Series with {_channels(first)} channels cannot be compared with series with "
                f"{_channels(second)}. A series has shape (length, channels)."
            )

    def seconds_per_pair(self, objects: Objects) -> float:
        length = float(Ragged.of(objects).lengths.mean())
        band = length if self.window is None else min(length, 2 * self.window + 1)
        return 2e-9 + 4e-11 * length * band * _channels(objects)

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        if columns.shape[0] < min(rows.shape[0], lane_count(np.dtype("float32"))):
            return np.ascontiguousarray(self.block(columns, rows).T)  # fill the lanes
        rows, columns = _in_float64(rows), _in_float64(columns)
        longest = max(rows.lengths.max(), columns.lengths.max())
        if self.dtype == "float64" or longest > _LONGEST_IN_FLOAT32:
            return self._sweep(rows, columns, "float64").astype(self.dtype, copy=False)
        values = self._sweep(rows, columns, "float32")
        doubtful = kernels.find_doubtful(
            values, rows.values, rows.offsets, columns.values, columns.offsets, _ROUNDING_SHARE
        )
        some_rows = np.flatnonzero(doubtful.any(axis=1))
        if some_rows.size:
            some_columns = np.flatnonzero(doubtful.any(axis=0))
            wanted = doubtful[some_rows].take(some_columns, axis=1)
            exact = self._sweep(rows[some_rows], columns[some_columns], "float64", wanted)
            values[doubtful] = exact[wanted]
        return values

    def _sweep(
        self, rows: Ragged, columns: Ragged, precision: str, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """The values of all pairs, or at least of the `wanted` ones, in the given precision."""
        dtype = np.dtype(precision)
        lanes, lengths = lane_count(dtype), columns.lengths
        longest_row, longest_column = int(rows.lengths.max()), int(lengths.max())
        unlimited = longest_row + longest_column
        values = np.zeros((len(rows), len(columns)), dtype)
        with np.errstate(over="ignore"):  # such pairs are doubtful, and are done again
            samples = rows.values.astype(dtype, copy=False)
        kernels.sweep_block(
            samples,
            rows.offsets,
            columns.values,
            columns.offsets,
            np.argsort(lengths, kind="stable"),
            unlimited if self.window is None else min(self.window, unlimited),
            np.zeros((0, 0), bool) if wanted is None else wanted,
            aligned_zeros((longest_column, columns.values.shape[1], lanes), dtype),
            aligned_zeros((longest_column, lanes), dtype),
            aligned_zeros((longest_row + 1, lanes), dtype),
            values,
        )
        return np.sqrt(values, out=values)


def _channels(objects: Objects) -> int:
    return int(np.prod(Ragged.of(objects[:1]).values.shape[1:]))


def _in_float64(objects: Objects) -> Ragged:
    """Series in the one layout that the kernels are compiled for."""
    series = Ragged.of(objects)
    values = np.require(series.values, np.float64, "CW").reshape(len(series.values), -1)
    return Ragged(values, np.require(series.offsets, np.int64, "CW"))


def _without_padding(objects: Objects) -> Objects:
    series = Ragged.of(objects)
    values = series.values
    if values.dtype.kind != "f" or not values.size or not np.isnan(values.min()):
        return objects
    real = np.flatnonzero(~np.isnan(values.reshape(len(values), -1)).all(axis=1))
    last_real = np.concatenate([[-1], real])[np.searchsorted(real, series.offsets[1:])]
    starts = series.offsets[:-1]
    stops = np.maximum(last_real + 1, starts)
    return Ragged.from_lengths(values[spans(starts, stops)], stops - starts)


MEASURES: tuple[type[Measure], ...] = (Dtw,)
