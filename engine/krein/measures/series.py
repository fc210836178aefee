"""Elastic measures on series of any length and number of channels."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures import series_cells as cells
from krein.measures.base import IdOf, Measure, first_owner, require_finite
from krein.measures.lanes import lane_count, rows_fill_lanes_better
from krein.measures.objects import Objects, Ragged, is_numeric, spans
from krein.measures.series_precision import values_within_contract
from krein.measures.series_sweep import Sweep

# Beyond these magnitudes, a value or the squares behind it could overflow.
_LARGEST = {"float32": 1e30, "float64": 1e140}


@dataclass(frozen=True, kw_only=True)
class Elastic(Measure):
    """The least cost of a path through two series, with |i - j| <= window all along.

    `window` is in samples, and widens to the difference in length of a pair. A series has shape
    (length,) or (length, channels). Trailing NaN is padding.
    """

    rule: ClassVar[Any]
    bytes_per_value = 120
    _seconds_per_cell: ClassVar[float] = 1e-10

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
        if not len(series):
            return objects
        if not (series.lengths.all() and series.values.size):
            raise InputError(f"Series {id_of(int(series.lengths.argmin()))!r} is empty.")
        require_finite(objects, id_of)
        _require_below(_LARGEST[self.dtype], series, id_of)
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
        return 2e-9 + self._seconds_per_cell * length * band * _channels(objects)

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        if not (rows.shape[0] and columns.shape[0]):
            return np.empty((rows.shape[0], columns.shape[0]), self.dtype)
        if rows_fill_lanes_better(rows.shape[0], columns.shape[0], lane_count(np.dtype("float32"))):
            return np.ascontiguousarray(self.block(columns, rows).T)
        return self._values(_in_float64(rows), _in_float64(columns))

    def _values(self, rows: Ragged, columns: Ragged) -> np.ndarray:
        channels = rows.values.shape[1]
        rule = self.rule(channels if channels > 1 else None)
        sides = self._features(rows), self._features(columns)
        sweep = Sweep(rule, self.window, *sides, self._cost_per_lag())
        return values_within_contract(sweep, self.dtype)

    def _cost_per_lag(self) -> float:
        """What a match costs for each sample of |i - j|."""
        return 0.0

    def _features(self, series: Ragged) -> Ragged:
        """What the cell reads of each sample.

        The channels come first. An edit measure ends on the most that skipping the sample costs.
        """
        return series


@dataclass(frozen=True, kw_only=True)
class Dtw(Elastic):
    """The root of the least sum of squared differences along a path that all channels share."""

    name = "dtw"
    rule = cells.DtwRule
    _seconds_per_cell = 4e-11


@dataclass(frozen=True, kw_only=True)
class Erp(Elastic):
    """Edit distance with real penalty (Chen and Ng): a gap is a sample of value `g`."""

    name = "erp"
    rule = cells.ErpRule

    g: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_number("g", self.g, least=-_LARGEST["float32"])

    def _features(self, series: Ragged) -> Ragged:
        # A leading gap in both series turns the table's borders into ordinary cells.
        values = np.insert(series.values, series.offsets[:-1], self.g, axis=0)
        features = np.column_stack([values, _norms(values - self.g)])
        return Ragged.from_lengths(features, series.lengths + 1)


@dataclass(frozen=True, kw_only=True)
class Msm(Elastic):
    """Move-split-merge (Stefan, Athitsos and Das), summed over channels; a split costs `c`.

    The distance of b from the interval between a and y is (|b - a| + |b - y| - |a - y|) / 2. So
    along any path, twice its cost is that under `twe` with nu = 0 and lmbda = 2 c, plus the
    distance between the last samples.
    """

    name = "msm"
    rule = cells.TweRule

    c: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_number("c", self.c, least=0)

    def _values(self, rows: Ragged, columns: Ragged) -> np.ndarray:
        twice = np.zeros((len(rows), len(columns)))
        for channel in range(rows.values.shape[1]):
            sides = [Ragged(side.values[:, [channel]], side.offsets) for side in (rows, columns)]
            twice += super()._values(*sides)
            twice += np.abs(np.subtract.outer(*(s.values[s.offsets[1:] - 1, 0] for s in sides)))
        return (twice / 2).astype(self.dtype, copy=False)

    def _features(self, series: Ragged) -> Ragged:
        return _with_deletions(series, 2 * self.c)


@dataclass(frozen=True, kw_only=True)
class Twe(Elastic):
    """Time warp edit distance (Marteau), with stiffness `nu` and deletion penalty `lmbda`."""

    name = "twe"
    rule = cells.TweRule

    nu: float = 0.001
    lmbda: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_number("nu", self.nu, least=0)
        _require_number("lmbda", self.lmbda, least=0)

    def _cost_per_lag(self) -> float:
        return 2.0 * self.nu

    def _features(self, series: Ragged) -> Ragged:
        return _with_deletions(series, self.nu + self.lmbda)


def _with_deletions(series: Ragged, penalty: float) -> Ragged:
    """Deleting a sample costs the penalty and the step that leads to it."""
    steps = series.values - np.roll(series.values, 1, axis=0)
    steps[series.offsets[:-1]] = 0
    return Ragged(np.column_stack([series.values, _norms(steps) + penalty]), series.offsets)


def _norms(samples: np.ndarray) -> np.ndarray:
    if samples.shape[1] == 1:
        return np.abs(samples[:, 0])
    return np.sqrt(np.einsum("ij,ij->i", samples, samples))


def _require_number(name: str, value: Any, least: float) -> None:
    most = _LARGEST["float32"]
    if type(value) not in (int, float) or not least <= value <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


def _require_below(limit: float, series: Ragged, id_of: IdOf) -> None:
    values = series.values
    if max(float(values.max()), -float(values.min())) > limit:
        owner = first_owner(series, np.abs(values) > limit)
        raise InputError(
            f"Series {id_of(owner)!r} has a value beyond {limit:g}, which could overflow. "
            "Rescale the series; if the value stands for a missing one, fill it in."
        )


def _channels(objects: Objects) -> int:
    return int(np.prod(Ragged.of(objects[:1]).values.shape[1:]))


def _in_float64(objects: Objects) -> Ragged:
    """Series in the one layout that the kernels are compiled for."""
    series = Ragged.of(objects)
    values = np.require(series.values, np.float64, ["C", "W"]).reshape(len(series.values), -1)
    return Ragged(values, np.require(series.offsets, np.int64, ["C", "W"]))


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


MEASURES: tuple[type[Measure], ...] = (Dtw, Erp, Msm, Twe)
