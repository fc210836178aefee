"""Block Lanczos on the inner products B: one pass over the matrix for each step."""

import numpy as np

from krein.embedding.centre import Centre
from krein.embedding.spectrum import noise_floor
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Squares, multiply


class Lanczos:
    """An orthonormal basis V, as rows, with V B = T V + R: R is zero but for its last block."""

    def __init__(
        self,
        matrix: Dissimilarity,
        squares: Squares,
        centre: Centre,
        width: int,
        most_blocks: int,
        rng: np.random.Generator,
    ) -> None:
        n = len(matrix)
        self._matrix, self._squares, self._centre, self._rng = matrix, squares, centre, rng
        self._weights = centre.weights(n)
        self._null = self._weights[None] / np.linalg.norm(self._weights)
        self.width, self.size, self.passes = width, 0, 0
        self.capacity = min(most_blocks, (n - 1) // width - 1) * width
        self._basis = np.empty((self.capacity, n))
        self._projected = np.zeros((self.capacity, self.capacity))
        self._remainder = rng.standard_normal((width, n))
        self.origin = np.empty(0)  # S w
        self._largest_row_norm = 0.0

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
        return noise_floor(self._largest_row_norm, values, len(self._matrix), precision)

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

    def _apply(self, block: np.ndarray, label: str) -> np.ndarray:
        n, first = len(self._matrix), not self.origin.size
        thin = self._centre.balanced(block.T)
        if first:
            thin = np.column_stack([thin, self._weights])
        product = multiply(self._matrix, self._squares, thin.astype(self._matrix.dtype), label)
        if first:
            self.origin, product = product[:, -1].copy(), product[:, :-1]
            # The first block is random, so it samples each row's spread about the origin.
            spread = np.square(product).mean(axis=1)
            self._largest_row_norm = float(np.sqrt(n * (spread + self.origin**2).max()))
        return (product - self._centre.of(product)).T / -2

    def _orthonormal(self, block: np.ndarray) -> np.ndarray:
        """Rows with the same span, also orthogonal to the basis and to w."""
        basis = self._basis[: self.size]
        for _ in range(2):  # the second round mends what normalising a tiny remainder magnified
            block = block - (block @ self._null.T) @ self._null - (block @ basis.T) @ basis
            spread, turn = np.linalg.eigh(block @ block.T)
            lost = spread <= 1e-13 * spread[-1]
            block = (turn / np.sqrt(np.where(lost, np.inf, spread))).T @ block
            if lost.any():  # B has few axes, and the basis holds them all
                block[lost] = self._rng.standard_normal((lost.sum(), block.shape[1]))
                block[lost] /= np.sqrt(block.shape[1])
                return self._orthonormal(block)
        return block
