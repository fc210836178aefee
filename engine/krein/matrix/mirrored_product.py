"""A float32 tile's squares times thin matrices on both sides, in one sweep over the tile.

BLAS would need the squares written out, and would then repack them twice.
"""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lanes import aligned_zeros, load_narrow, store

# Two vectors of 16. With four rows at a time, all running sums stay in registers.
WIDTH = 32
ROWS = 4


def mirrored_product(
    values: np.ndarray, scale: float, across: np.ndarray, down: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """S @ across and S' @ down for S = (scale * values)^2. Rows come in fours, columns in 32s."""
    results = []
    for start in range(0, across.shape[1], WIDTH):
        room = aligned_zeros((2, sum(values.shape), WIDTH), np.dtype(np.float32))
        given, found = (np.split(half, [len(across)]) for half in room)
        given[0][:], given[1][:] = across[:, start : start + WIDTH], down[:, start : start + WIDTH]
        _sweep(values, np.float32(scale), *given, *found)
        results.append(found)
    transposed, direct = (np.hstack(parts) for parts in zip(*results, strict=True))
    return direct, transposed


@kernel
def _sweep(
    values: np.ndarray,
    scale: float,
    across: np.ndarray,
    down: np.ndarray,
    transposed: np.ndarray,
    direct: np.ndarray,
) -> None:
    squares = np.empty((ROWS, values.shape[1]), np.float32)
    for top in range(0, values.shape[0], ROWS):
        for offset in range(ROWS):
            row = np.ascontiguousarray(values[top + offset])
            for j in range(row.size):
                squares[offset, j] = (row[j] * scale) * (row[j] * scale)
        at = 2 * top
        u0, v0 = load_narrow(down, at), load_narrow(down, at + 1)
        u1, v1 = load_narrow(down, at + 2), load_narrow(down, at + 3)
        u2, v2 = load_narrow(down, at + 4), load_narrow(down, at + 5)
        u3, v3 = load_narrow(down, at + 6), load_narrow(down, at + 7)
        a0 = b0 = a1 = b1 = a2 = b2 = a3 = b3 = load_narrow(direct, at)  # zeros
        for j in range(values.shape[1]):
            s0, s1, s2, s3 = squares[0, j], squares[1, j], squares[2, j], squares[3, j]
            x, y = load_narrow(across, 2 * j), load_narrow(across, 2 * j + 1)
            a0, a1, a2, a3 = a0 + s0 * x, a1 + s1 * x, a2 + s2 * x, a3 + s3 * x
            b0, b1, b2, b3 = b0 + s0 * y, b1 + s1 * y, b2 + s2 * y, b3 + s3 * y
            x, y = load_narrow(transposed, 2 * j), load_narrow(transposed, 2 * j + 1)
            store(transposed, 2 * j, x + s0 * u0 + s1 * u1 + s2 * u2 + s3 * u3)
            store(transposed, 2 * j + 1, y + s0 * v0 + s1 * v1 + s2 * v2 + s3 * v3)
        for offset, total in enumerate((a0, b0, a1, b1, a2, b2, a3, b3)):
            store(direct, at + offset, total)
