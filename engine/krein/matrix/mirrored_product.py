"""A float32 tile's squares times thin matrices on both sides, in one sweep over the tile.

BLAS would need the squares written out, and would then repack them twice.
"""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lanes import aligned_zeros, load_narrow, store

# One vector. With four rows at a time, all running sums stay in registers, even under AVX2.
WIDTH = 16
ROWS = 4


def mirrored_product(
    values: np.ndarray, scale: float, across: np.ndarray, down: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """S @ across and S' @ down for S = (scale * values)^2. Rows come in fours, columns in 16s."""
    panels = across.shape[1] // WIDTH
    given, found = aligned_zeros((2, panels, sum(values.shape), WIDTH), np.dtype(np.float32))
    for part, thin in zip(np.split(given, [len(across)], axis=1), (across, down), strict=True):
        part[:] = thin.reshape(-1, panels, WIDTH).swapaxes(0, 1)
    _sweep(values, np.float32(scale), given, found)
    transposed, direct = np.split(found.swapaxes(0, 1).reshape(-1, across.shape[1]), [len(across)])
    return direct, transposed


@kernel
def _sweep(values: np.ndarray, scale: float, given: np.ndarray, found: np.ndarray) -> None:
    """Each panel of `given` and `found` has a vector for each column, then one for each row."""
    height, width = values.shape
    squares = np.empty((ROWS, width), np.float32)
    for top in range(0, height, ROWS):
        for offset in range(ROWS):
            row = np.ascontiguousarray(values[top + offset])
            for j in range(width):
                squares[offset, j] = (row[j] * scale) * (row[j] * scale)
        for first in range(0, len(given) * (width + height), width + height):
            at = first + width + top
            u0, u1 = load_narrow(given, at), load_narrow(given, at + 1)
            u2, u3 = load_narrow(given, at + 2), load_narrow(given, at + 3)
            a0 = a1 = a2 = a3 = load_narrow(found, at)  # zeros
            for j in range(width):
                s0, s1, s2, s3 = squares[0, j], squares[1, j], squares[2, j], squares[3, j]
                x, sums = load_narrow(given, first + j), load_narrow(found, first + j)
                a0, a1, a2, a3 = a0 + s0 * x, a1 + s1 * x, a2 + s2 * x, a3 + s3 * x
                store(found, first + j, sums + s0 * u0 + s1 * u1 + s2 * u2 + s3 * u3)
            for offset, total in enumerate((a0, a1, a2, a3)):
                store(found, at + offset, total)
