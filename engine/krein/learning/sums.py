"""Lets a fit on more objects reuse the sums of a fit on fewer."""

from dataclasses import replace

import numpy as np

from krein.learning.reduced import Reduced
from krein.matrix.axis import locate
from krein.matrix.squares import Moments


class Sums:
    """Remembers one problem's moments. A problem that only adds objects pays for those alone."""

    def __init__(self) -> None:
        self._last: tuple[Reduced, np.dtype, Moments] | None = None

    def moments(self, problem: Reduced, dtype: np.dtype) -> Moments:
        added = self._added_rows(problem, dtype)
        if added is None or self._last is None:
            moments = problem.moments(dtype)
        else:
            rest = replace(problem, columns=problem.columns[added], targets=problem.targets[added])
            moments = self._last[2] + rest.moments(dtype)
        self._last = problem, dtype, moments
        return moments

    def _added_rows(self, problem: Reduced, dtype: np.dtype) -> np.ndarray | None:
        if self._last is None:
            return None
        earlier, precision, _ = self._last
        old, new = earlier.columns, problem.columns
        same_columns = old.source.token == new.source.token and np.array_equal(
            old.columns, new.columns
        )
        if not (same_columns and precision.itemsize >= dtype.itemsize and len(old) < len(new)):
            return None
        kept = locate(old.rows, new.rows)
        before, after = earlier.targets, problem.targets[kept]
        scales = [(each.squares.unit, each.squares.beta) for each in (earlier, problem)]
        unchanged = (
            (kept >= 0).all()
            and np.allclose(scales[0], scales[1], rtol=1e-12, atol=0)
            and before.n_scores == after.n_scores
            and np.array_equal(before.values, after.values)
            and np.array_equal(before.weights, after.weights)
        )
        added = np.delete(np.arange(len(new)), kept)
        return added if unchanged and problem.targets.weights[added].any() else None
