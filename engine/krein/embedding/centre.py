"""The origin of the space: the mean of the objects, or one of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.matrix.axis import as_text, locate
from krein.matrix.construct import pairwise, require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import is_count


@dataclass(frozen=True)
class Centre:
    """With weights w on the objects and P = I - 1 w', the inner products are B = -P S P' / 2."""

    index: int | None = None

    @classmethod
    def parse(cls, center: Any, matrix: Dissimilarity) -> "Centre":
        if center is None or (is_count(center, 0) and center < len(matrix)):
            return cls(center)
        if isinstance(center, str) and (at := locate(as_text([center]), matrix.ids)[0]) >= 0:
            return cls(int(at))
        raise InputError(
            f"center must be None, or the index or id of one of the {len(matrix):,} training "
            f"objects, not {center!r}."
        )

    def weights(self, count: int) -> np.ndarray:
        return np.full(count, 1 / count) if self.index is None else np.eye(1, count, self.index)[0]

    def of(self, values: np.ndarray) -> np.ndarray:
        """w' values, for values with one row per object."""
        return values.mean(axis=0) if self.index is None else values[self.index].copy()

    def balanced(self, vectors: np.ndarray) -> np.ndarray:
        """P' vectors: each column then sums to zero."""
        return vectors - np.outer(self.weights(len(vectors)), vectors.sum(axis=0))

    def inner_products(self, squared: np.ndarray) -> np.ndarray:
        gram = (squared + squared.T) / -4
        gram -= self.of(gram)
        gram -= self.of(gram.T)[:, None]
        return gram


def commonality(matrix: Any, center: int | str | None = None) -> np.ndarray:
    """The inner products K(a, b) = (d(a, c)^2 + d(b, c)^2 - d(a, b)^2) / 2, in memory.

    The centre c is an object's index or id, or else the mean of all.

    >>> commonality([[0, 3, 4], [3, 0, 5], [4, 5, 0]], center=0).diagonal().tolist()
    [0.0, 9.0, 16.0]
    """
    matrix = pairwise(matrix, metric="precomputed")
    require_symmetric(matrix, "The commonality function")
    return Centre.parse(center, matrix).inner_products(np.asarray(matrix, float) ** 2)
