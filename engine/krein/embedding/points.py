"""Euclidean squares times a thin matrix, from the points and without any distance.

With the points as the rows of X and their squared norms s, S = s 1' + 1 s' - 2 X X'. That cancels
in single entries, but about the mean it loses nothing of a product.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from krein.execution.driver import run_blocks
from krein.execution.memory import fits_in_memory
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.objects import is_numeric

_BAND_VALUES = 2**21


class Points:
    """Objects about their mean, in a `unit` that keeps their values below 1."""

    def __init__(self, objects: np.ndarray, dtype: np.dtype) -> None:
        low, high = objects.min(axis=0).astype(float), objects.max(axis=0).astype(float)
        self.unit = float((high - low).max()) or 1.0
        # Rounding must not give a constant column a spread.
        mean = objects.mean(axis=0, dtype=float).clip(low, high)
        height = max(1, _BAND_VALUES // objects.shape[1])
        self._bands = [slice(top, top + height) for top in range(0, len(objects), height)]
        self._points = np.empty(objects.shape, dtype)
        for band in self._bands:
            np.divide(objects[band] - mean, self.unit, out=self._points[band], casting="same_kind")
        self._norms = np.einsum("ij,ij->i", self._points, self._points, dtype=float)

    @classmethod
    def behind(cls, matrix: Dissimilarity) -> Points | None:
        """Those of a square matrix, where that is Euclidean and they fit in memory."""
        measure, axis = matrix.source.measure, matrix.source.rows
        if not (matrix.computed and measure and measure.norm_order == 2 and axis.has_objects):
            return None
        sample = axis.objects_at(matrix.rows[:1])
        if not is_numeric(sample):
            return None
        # They may be gathered in float64 before they are centred.
        n_bytes = len(matrix) * sample.size * (8 + matrix.dtype.itemsize)
        return cls(axis.objects_at(matrix.rows), matrix.dtype) if fits_in_memory(n_bytes) else None

    def multiply(self, thin: np.ndarray, label: str) -> np.ndarray:
        """S @ thin, in units."""
        product = np.outer(self._norms, thin.sum(axis=0, dtype=float)) + self._norms @ thin
        loadings = np.zeros((thin.shape[1], self._points.shape[1]))
        self._by_band(
            lambda band: (thin[band].T, self._points[band]),
            lambda band, part: np.add(loadings, part, out=loadings),
            label,
        )
        scaled = (-2 * loadings.T).astype(thin.dtype)
        self._by_band(
            lambda band: (self._points[band], scaled),
            lambda band, part: np.add(product[band], part, out=product[band]),
            label,
        )
        return product

    def _by_band(
        self, factors: Callable[[slice], Any], add: Callable[[slice, Any], object], label: str
    ) -> None:
        # Sending the points to a cluster would take longer than multiplying them.
        run_blocks(_product, self._bands, add, label=label, inputs=factors, patience=math.inf)


def _product(band: slice, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right
