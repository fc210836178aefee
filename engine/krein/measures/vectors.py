"""Measures on vectors of one length."""

from dataclasses import dataclass

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure, require_finite
from krein.measures.jit import kernel
from krein.measures.objects import Objects, is_numeric

# The product form loses digits in proportion to the squared norms. Pairs whose squared distance
# is below this share of them are summed directly.
_CLOSE_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Euclidean(Measure):
    name = "euclidean"
    takes_vectors = True

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        if not is_numeric(objects) or objects.ndim != 2 or not objects.shape[1]:
            raise InputError(
                f"Metric {self.name!r} needs a table of numbers with one row per object, all of "
                "one length. Series of unequal length or with channels can use 'dtw'."
            )
        require_finite(objects, id_of)
        return objects

    def check_comparable(self, first: Objects, second: Objects) -> None:
        if first.shape[1] != second.shape[1]:
            raise InputError(
                f"Objects with {first.shape[1]} values cannot be compared with objects with "
                f"{second.shape[1]} under {self.name!r}."
            )

    def seconds_per_pair(self, objects: Objects) -> float:
        return 1e-9 + 2e-11 * objects.shape[1]

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        rows, columns = (np.array(side, np.float64, order="C") for side in (rows, columns))
        centre = columns.mean(axis=0)
        left, right = rows - centre, columns - centre
        scale = max(np.abs(left).max(), np.abs(right).max()) or 1.0
        left, right = (left / scale).astype(self.dtype), (right / scale).astype(self.dtype)
        norms = [np.einsum("ij,ij->i", side, side, dtype=np.float64) for side in (left, right)]
        values = left @ right.T
        _finish_euclidean(values, norms[0], norms[1], scale, rows, columns)
        return values


@kernel
def _finish_euclidean(
    products: np.ndarray,
    row_norms: np.ndarray,
    column_norms: np.ndarray,
    scale: float,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            norms = row_norms[i] + column_norms[j]
            squared = norms - 2.0 * products[i, j]
            if squared > _CLOSE_SHARE * norms + 1e-30:
                products[i, j] = scale * np.sqrt(squared)
                continue
            squared = 0.0
            for axis in range(rows.shape[1]):
                squared += (rows[i, axis] - columns[j, axis]) ** 2
            products[i, j] = np.sqrt(squared)


MEASURES: tuple[type[Measure], ...] = (Euclidean,)
