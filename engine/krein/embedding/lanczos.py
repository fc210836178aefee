"""Block Lanczos on the inner products B: one pass over the matrix for each step."""

from collections.abc import Callable

import numpy as np

from krein.embedding.spectrum import noise_floor
from krein.execution.blas import single_threaded_blas
from krein.matrix.dissimilarity import Dissimilarity

# The squares S times a thin matrix, with a label for the progress of that pass.
type Product = Callable[[np.ndarray, str], np.ndarray]


class Lanczos:
    """An orthonormal basis V, as rows, with V B = T V + R: R is zero but for its last block."""

    def __init__(
        self,
        matrix: Dissimilarity,
        multiply: Product,
        width: int,
        most_blocks: int,
        rng: np.random.Generator,
    ) -> None:
        n = len(matrix)
        self._matrix, self._multiply, self._rng = matrix, multiply, rng
        self.width, self.size, self.passes = width, 0, 0
        self.capacity = min(most_blocks, (n - 1) // width - 1) * width
        self._basis = np.empty((self.capacity, n))
        self._projected = np.zeros((self.capacity, self.capacity))
        self._remainder = rng.standard_normal((width, n))
        self.means = np.empty(0)  # of the rows of S
        self._largest_row_norm = 0.0

    @single_threaded_blas()
    def step(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        """Add a block. Gives the eigenvalues of T, rising, and its eigenvectors."""
        new = slice(self.size, self.size + self.width)
        self._basis[new] = self._orthonormal(self._remainder)
        self.size, self.passes = new.stop, self.passes + 1
        image = self._apply(self._basis[new], f"{label}, pass {self.passes}")
        basis = self._basis[: self.size]
        self._projected[new, : self.size] = overlaps = image @ basis.T
        self._remainder = image - overlaps @ basis
        return np.linalg.eigh(self._projected[: self.size, : self.size], "L")

    def floor(self, values: np.ndarray, precision: float) -> float:
        """What rounding can pass off as an eigenvalue. Equal rows round alike, which adds up."""
        return max(2 * precision * np.abs(values).max(), self._noise(values, precision))

    def least_residual(self, values: np.ndarray, precision: float) -> float:
        """What rounding leaves of a residual, however many passes are made."""
        return 4 * (self._noise(values, precision) + precision * np.abs(values).max())

    def residuals(self, mix: np.ndarray) -> np.ndarray:
        """|B x - value x| for these eigenvectors of T."""
        last = mix[-self.width :]
        return np.sqrt(np.abs((last * (self._remainder @ self._remainder.T @ last)).sum(axis=0)))

    def vectors(self, values: np.ndarray, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns x for these eigenpairs of T, and B x."""
        vectors = self._basis[: self.size].T @ mix
        return vectors, vectors * values + self._remainder.T @ mix[-self.width :]

    def restart(self, values: np.ndarray, mix: np.ndarray) -> None:
        """Shrink the basis to these eigenpairs of T."""
        kept = mix.T @ self._basis[: self.size]
        self.size = len(values)
        self._basis[: self.size] = kept
        self._projected[: self.size, : self.size] = np.diag(values)

    def _noise(self, values: np.ndarray, precision: float) -> float:
        return noise_floor(self._largest_row_norm, values, len(self._matrix), precision)

    def _apply(self, block: np.ndarray, label: str) -> np.ndarray:
        n, first = len(self._matrix), not self.means.size
        rows = np.vstack([block, np.full(n, 1 / n)]) if first else block
        product = self._multiply(rows.T.astype(self._matrix.dtype, order="C"), label)
        if first:
            self.means, product = product[:, -1].copy(), product[:, :-1]
            # The first block is random, so it samples each row's spread about its mean.
            spread = np.square(product).mean(axis=1)
            self._largest_row_norm = float(np.sqrt(n * (spread + self.means**2).max()))
        return (product - product.mean(axis=0)).T / -2

    def _orthonormal(self, block: np.ndarray) -> np.ndarray:
        """Rows with the same span, also orthogonal to the basis and to the constant vector."""
        basis = self._basis[: self.size]
        # The block has been projected once. Doing so again mends what normalising it magnifies.
        for again in (False, True):
            block = block - block.mean(axis=1, keepdims=True)
            if again:
                block -= (block @ basis.T) @ basis
            spread, turn = np.linalg.eigh(block @ block.T)
            lost = spread <= 1e-13 * spread[-1]
            block = (turn / np.sqrt(np.where(lost, np.inf, spread))).T @ block
            if lost.any():  # B has few axes, and the basis holds them all
                block[lost] = self._rng.standard_normal((lost.sum(), block.shape[1]))
                block[lost] /= np.sqrt(block.shape[1])
                return self._orthonormal(block - (block @ basis.T) @ basis)
        return block
