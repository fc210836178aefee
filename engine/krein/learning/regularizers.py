"""Each convex regularizer as a basis in which its penalty is |w|^2 / 2, with a = basis @ w."""

from functools import cached_property

import numpy as np

from krein.embedding.spectrum import Wanted, dense_eigenpairs
from krein.matrix.squares import GRAM_PRECISION

REGULARIZERS = ("flip", "clip", "dissimilarity")


def unit_power(regularizer: str) -> int:
    """C is in units of the dissimilarity to the minus this power."""
    return 4 if regularizer == "dissimilarity" else 2


class PrototypeSpace:
    """The signed embedding of the prototypes, from the squares among them."""

    def __init__(self, squared: np.ndarray, precision: float) -> None:
        self.squared = squared
        self._precision = max(precision, GRAM_PRECISION)

    @cached_property
    def _eigenpairs(self) -> tuple[np.ndarray, np.ndarray, float]:
        return dense_eigenpairs(self.squared, Wanted(), self._precision)

    @property
    def is_euclidean(self) -> bool:
        return bool((self._eigenpairs[0] > 0).all())

    def basis(self, regularizer: str) -> np.ndarray:
        """Its columns sum to zero, and so does every `a`."""
        if regularizer == "dissimilarity":
            count = len(self.squared)
            return (np.eye(count) - 1 / count) / np.sqrt(2)
        values, vectors, _ = self._eigenpairs
        kept = values > 0 if regularizer == "clip" else slice(None)
        return vectors[:, kept] / (2 * np.sqrt(np.abs(values[kept])))
