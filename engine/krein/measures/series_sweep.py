"""Runs the recurrence of an elastic measure on a block, in a given precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.measures.lanes import aligned_zeros, lane_count
from krein.measures.objects import Ragged
from krein.measures.series_cells import DtwRule
from krein.measures.series_kernels import sweep_jobs


@dataclass(frozen=True)
class Sweep:
    """A recurrence over two batches of float64 features.

    Paths start from the cost `origin`, and none reaches `barred`.
    """

    rule: Any
    window: int | None
    rows: Ragged
    columns: Ragged
    cost_per_lag: float
    origin: float = 0.0
    barred: float = np.inf

    @property
    def root(self) -> int:
        """Which root of a path's cost is the value."""
        return 2 if isinstance(self.rule, DtwRule) else 1

    @property
    def sides(self) -> tuple[Ragged, Ragged]:
        return self.rows, self.columns

    @property
    def longest_path(self) -> int:
        return sum(int(side.lengths.max()) for side in self.sides)

    def all_pairs(self, precision: str) -> np.ndarray:
        jobs = np.array([[0, len(self.rows), 0, len(self.columns)]], np.int64)
        longest_first = np.argsort(-self.columns.lengths, kind="stable")
        return self._take_root(self._costs(jobs, longest_first, precision))

    def some_pairs(self, wanted: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The positions and float64 values of the wanted pairs; each row gathers its columns."""
        rows, columns = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
        columns = columns[np.lexsort((-self.columns.lengths[columns], rows))]
        bounds = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
        owners = rows[bounds[:-1]]
        jobs = np.column_stack([owners, owners + 1, bounds[:-1], bounds[1:]])
        costs = self._costs(jobs, columns, "float64")
        return (rows, columns), self._take_root(costs[rows, columns])

    def _take_root(self, costs: np.ndarray) -> np.ndarray:
        return np.sqrt(costs, out=costs) if self.root == 2 else costs

    def _costs(self, jobs: np.ndarray, members: np.ndarray, precision: str) -> np.ndarray:
        rows, columns, dtype = self.rows, self.columns, np.dtype(precision)
        height, width = int(rows.lengths.max()), int(columns.lengths.max())
        window = height + width if self.window is None else min(self.window, height + width)
        lags = np.abs(np.arange(-max(height, width), max(height, width) + 1))
        shapes = (width, columns.values.shape[1]), (width,), (), (height + 1,), lags.shape
        vectors = (aligned_zeros((*shape, lane_count(dtype)), dtype) for shape in shapes)
        lag_costs = self.cost_per_lag * lags
        scratch = *vectors, (np.rint(lag_costs) if dtype.kind == "i" else lag_costs).astype(dtype)
        costs = np.empty((len(rows), len(columns)), dtype)
        sides = rows.values.astype(dtype, copy=False), rows.offsets, columns.values, columns.offsets
        extremes = dtype.type(self.origin), dtype.type(self.barred)
        sweep_jobs(self.rule, window, extremes, *sides, jobs, members, scratch, costs)
        return costs
