"""Each regularizer as a basis in which its penalty is |w|^2 / 2, with a = basis @ w."""

from functools import cached_property

import numpy as np
from scipy.linalg import LinAlgError, cholesky
from scipy.linalg.lapack import dtrtri

from krein.embedding.spectrum import Problem, Wanted, dense_eigenpairs, dense_floor
from krein.matrix.squares import GRAM_PRECISION

# Those that "auto" chooses among, and all.
QUADRATIC = ("flip", "clip", "dissimilarity")
REGULARIZERS = (*QUADRATIC, "sparse", "indefinite")


def unit_power(regularizer: str) -> int:
    """C is in units of the dissimilarity to the minus this power."""
    return 4 if regularizer == "dissimilarity" else 2


def nearest_quadratic(regularizer: str) -> str:
    return {"sparse": "dissimilarity", "indefinite": "flip"}.get(regularizer, regularizer)


def inverse_root(system: np.ndarray) -> np.ndarray:
    """An upper triangle T with T' system T = I. Raises LinAlgError if there is none."""
    return dtrtri(cholesky(system.T, check_finite=False), overwrite_c=True)[0]


class PrototypeSpace:
    """The signed embedding of the prototypes, from the squares among them."""

    def __init__(self, squared: np.ndarray, precision: float) -> None:
        self.squared = squared
        self._problem = Problem(Wanted(), max(precision, GRAM_PRECISION))

    @property
    def signs(self) -> np.ndarray:
        """Of the columns of the basis of "flip"."""
        return self._axes[1]

    def basis(self, regularizer: str) -> np.ndarray:
        """Its columns sum to zero, and so does every `a`."""
        if nearest_quadratic(regularizer) == "dissimilarity":
            count = len(self.squared)
            return (np.eye(count) - 1 / count) / np.sqrt(2)
        basis, signs = self._axes
        return basis[:, signs > 0] if regularizer == "clip" else basis

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        try:
            return self._euclidean_basis(), np.ones(len(self.squared) - 1)
        except LinAlgError:
            values, vectors, _, _ = dense_eigenpairs(self.squared, self._problem)
            return vectors / (2 * np.sqrt(np.abs(values))), np.sign(values)

    def _euclidean_basis(self) -> np.ndarray:
        """If all axes are positive and clear of rounding, a Cholesky factor serves as well."""
        squared = self.squared
        if len(squared) < 2:
            raise LinAlgError
        about_first = (squared[1:, :1] + squared[:1, 1:] - squared[1:, 1:]) / 2
        floor = dense_floor(squared, about_first.diagonal(), self._problem.precision)
        cholesky((about_first - floor * (np.eye(len(about_first)) + 1)).T, check_finite=False)
        root = inverse_root(about_first) / 2
        return np.vstack([-root.sum(axis=0), root])
