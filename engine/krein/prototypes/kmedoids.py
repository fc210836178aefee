"""k-medoids without the full matrix: eager swaps, judged on one random batch of objects.

The swap is that of FasterPAM (Schubert and Rousseeuw), and the batch that of OneBatchPAM.
"""

import numpy as np

from krein.execution.memory import fits_in_memory
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.jit import kernel

_LEAST_BATCH = 2000
# Medoids fit the batch better than the rest, the more so the fewer objects each has in it.
_BATCH_PER_MEDOID = 50
_MOST_BATCH = 12_000
_MOST_CANDIDATES = 20_000
_MOST_SWEEPS = 20


def kmedoids(
    matrix: Dissimilarity, candidates: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` of the candidates, with a low total dissimilarity from each object to its nearest."""
    n_batch = min(
        len(matrix), max(_LEAST_BATCH, min(_BATCH_PER_MEDOID * count, _MOST_BATCH), 3 * count)
    )
    n_pool = min(len(candidates), max(_MOST_CANDIDATES, 3 * count))
    while n_batch > count and not fits_in_memory(n_batch * n_pool * matrix.dtype.itemsize):
        n_batch, n_pool = max(count, n_batch * 4 // 5), max(count, n_pool * 4 // 5)
    batch = np.sort(rng.choice(len(matrix), n_batch, replace=False))
    pool = np.sort(rng.choice(candidates, n_pool, replace=False))
    to_batch = np.empty((n_pool, n_batch), matrix.dtype)
    matrix[batch, pool].read_into(to_batch.T)
    order = rng.permutation(n_pool)
    medoids = order[:count].copy()
    if count == 1:
        medoids[0] = to_batch.sum(axis=1, dtype=float).argmin()
    else:
        _swap_eagerly(to_batch, medoids, order)
    return np.sort(pool[medoids])


@kernel
def _swap_eagerly(to_batch: np.ndarray, medoids: np.ndarray, order: np.ndarray) -> None:
    n_batch = to_batch.shape[1]
    # For each object, the slots of its nearest and second nearest medoids, and how far they are.
    slots = np.zeros((2, n_batch), np.int64)
    gaps = np.full((2, n_batch), np.inf, to_batch.dtype)
    for slot in range(medoids.size):
        for at in range(n_batch):
            _offer(slots, gaps, at, slot, to_batch[medoids[slot], at])
    removal = _removal_losses(slots, gaps, medoids.size)
    change = np.empty(medoids.size)
    idle = 0
    for step in range(_MOST_SWEEPS * order.size):
        if idle == order.size:
            break
        idle += 1
        candidate = order[step % order.size]
        row = to_batch[candidate]
        change[:] = removal
        gain = 0.0
        for at in range(n_batch):
            if row[at] < gaps[1, at]:
                first, second, offered = (
                    np.float64(gaps[0, at]),
                    np.float64(gaps[1, at]),
                    np.float64(row[at]),
                )
                gain += max(first - offered, 0.0)
                change[slots[0, at]] += max(first, offered) - second
        slot = int(change.argmin())
        if gain - change[slot] > 1e-6 * gain and not (medoids == candidate).any():
            _replace(to_batch, medoids, slot, candidate, slots, gaps)
            removal = _removal_losses(slots, gaps, medoids.size)
            idle = 0


@kernel
def _offer(slots: np.ndarray, gaps: np.ndarray, at: int, slot: int, gap: float) -> None:
    if gap < gaps[0, at]:
        slots[1, at], gaps[1, at] = slots[0, at], gaps[0, at]
        slots[0, at], gaps[0, at] = slot, gap
    elif gap < gaps[1, at]:
        slots[1, at], gaps[1, at] = slot, gap


@kernel
def _removal_losses(slots: np.ndarray, gaps: np.ndarray, count: int) -> np.ndarray:
    losses = np.zeros(count)
    for at in range(slots.shape[1]):
        losses[slots[0, at]] += np.float64(gaps[1, at]) - np.float64(gaps[0, at])
    return losses


@kernel
def _replace(
    to_batch: np.ndarray,
    medoids: np.ndarray,
    slot: int,
    candidate: int,
    slots: np.ndarray,
    gaps: np.ndarray,
) -> None:
    medoids[slot] = candidate
    for at in range(slots.shape[1]):
        if slots[0, at] == slot or slots[1, at] == slot:
            gaps[0, at] = gaps[1, at] = np.inf
            for other in range(medoids.size):
                _offer(slots, gaps, at, other, to_batch[medoids[other], at])
        else:
            _offer(slots, gaps, at, slot, to_batch[candidate, at])
