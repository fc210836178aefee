"""The randomized solver: block Krylov passes, with a symmetric step that keeps the signs."""

import warnings

import numpy as np

from krein.embedding.spectrum import Axes, Wanted, noise_floor
from krein.errors import KreinWarning
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Squares, multiply

_MOST_PASSES = 60
# The basis restarts from its best vectors at this many blocks, which bounds its memory.
_MOST_BLOCKS = 10


def block_width(n_axes: int) -> int:
    return max(32, 16 * ((n_axes + 8) // 16 + 1))


def has_room(n_objects: int, n_axes: int) -> bool:
    """Whether there are enough objects for a basis to grow in."""
    return n_objects > 5 * block_width(n_axes)


def krylov_axes(
    matrix: Dissimilarity,
    squares: Squares,
    wanted: Wanted,
    precision: float,
    tol: float,
    rng: np.random.Generator,
) -> Axes:
    """Iterate until each wanted pair has |B x - value x| <= tol |value|."""
    assert wanted.total is not None
    n, width = len(matrix), block_width(wanted.total)
    capacity = min(_MOST_BLOCKS, (n - 1) // width - 1) * width
    operator = _CentredProduct(matrix, squares)
    basis, images = np.empty((capacity, n)), np.empty((capacity, n))
    block, size = _orthonormal(rng.standard_normal((width, n)), basis[:0]), 0
    for number in range(1, _MOST_PASSES + 1):
        image = operator.apply(block, f"Embedding, pass {number}")
        basis[size : size + width], images[size : size + width] = block, image
        size += width
        projected = basis[:size] @ images[:size].T
        values, mix = np.linalg.eigh((projected + projected.T) / 2)
        floor = noise_floor(operator.largest_row_norm, values, n, precision)
        ends = wanted.extremes(values)
        pairs = mix[:, ends].T @ basis[:size], mix[:, ends].T @ images[:size]
        residuals = np.linalg.norm(pairs[1] - values[ends, None] * pairs[0], axis=1)
        unavoidable = 4 * (floor + precision * np.abs(values).max())
        # One block has not yet been turned towards anything, however small its residuals.
        if number > 1 and (residuals <= tol * np.abs(values[ends]) + unavoidable).all():
            break
        if number == _MOST_PASSES:
            _warn_unconverged(float((residuals / (np.abs(values[ends]) + floor)).max()), tol)
            break
        block = _orthonormal(image, basis[:size])
        if size == capacity:
            best = mix[:, _worth_keeping(values, wanted, capacity // width // 2 * width)].T
            size = len(best)
            basis[:size], images[:size] = best @ basis, best @ images
    chosen = wanted.choose(values[ends], floor)
    return Axes.of_eigenpairs(
        values[ends][chosen], pairs[0][chosen].T, pairs[1][chosen].T, operator.means
    )


class _CentredProduct:
    """v -> B v for centred rows v. Its first pass also learns the means and the size of S."""

    def __init__(self, matrix: Dissimilarity, squares: Squares) -> None:
        self._matrix, self._squares = matrix, squares
        self.means = np.empty(0)
        self.largest_row_norm = 0.0

    def apply(self, block: np.ndarray, label: str) -> np.ndarray:
        n, first = len(self._matrix), not self.means.size
        rows = np.vstack([block, np.ones(n)]) if first else block
        thin = np.ascontiguousarray(rows.T, self._matrix.dtype)
        product = multiply(self._matrix, self._squares, thin, label)
        if first:
            self.means, product = product[:, -1] / n, product[:, :-1]
            # The first block is random, so it samples each row's spread about its mean.
            spread = np.square(product).mean(axis=1)
            self.largest_row_norm = float(np.sqrt(n * (spread + self.means**2).max()))
        return (product - product.mean(axis=0)).T / -2


def _orthonormal(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Orthonormal rows that are also orthogonal to the basis and to the constant vector."""
    for _ in range(2):  # the second round mends what normalising a tiny remainder magnified
        block = block - block.mean(axis=1, keepdims=True) - (block @ basis.T) @ basis
        block = np.linalg.qr(block.T)[0].T
    return block


def _worth_keeping(values: np.ndarray, wanted: Wanted, count: int) -> np.ndarray:
    """The wanted pairs, and their neighbours at both ends of the spectrum."""
    ranks = np.arange(len(values))
    from_end = np.minimum(ranks, ranks[::-1])
    from_end[wanted.extremes(values)] = -1
    return np.argsort(from_end, kind="stable")[:count]


def _warn_unconverged(residual: float, tol: float) -> None:
    message = (
        f"After {_MOST_PASSES} passes the worst axis has a relative residual of {residual:.2g}, "
        f"above tol={tol:g}. Ask for fewer axes, or use solver='exact'."
    )
    warnings.warn(message, KreinWarning, stacklevel=2)
