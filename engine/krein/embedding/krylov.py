"""The randomized solver: block Krylov passes, with a symmetric step that keeps the signs."""

from dataclasses import replace

import numpy as np

from krein.embedding.lanczos import Lanczos, Product
from krein.embedding.spectrum import Axes, Problem, Wanted
from krein.execution.memory import fits_in_memory
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.mirrored_product import WIDTH

MOST_PASSES = 60
# The basis restarts from its best vectors at this many blocks, which bounds its memory.
_MOST_BLOCKS = 12
_LEAST_BLOCKS = 4


def block_width(n_axes: int, dear_passes: bool = True) -> int:
    """Wider blocks need fewer passes, but more arithmetic in all."""
    step = 2 * WIDTH if dear_passes else WIDTH
    return step * ((n_axes + 7) // step + 1)


def has_room(n_objects: int, n_axes: int) -> bool:
    """Whether there are enough objects for a basis to grow in."""
    return n_objects > (_LEAST_BLOCKS + 1) * block_width(n_axes)


def krylov_axes(
    matrix: Dissimilarity,
    multiply: Product,
    problem: Problem,
    tol: float,
    rng: np.random.Generator,
    dear_passes: bool,
) -> Axes:
    """Iterate until each wanted pair has |B x - value x| <= tol |value|, but for rounding."""
    wanted = problem.wanted
    assert wanted.total is not None
    width, blocks = block_width(wanted.total, dear_passes), _MOST_BLOCKS
    while blocks > _LEAST_BLOCKS and not fits_in_memory(8 * blocks * width * len(matrix)):
        blocks -= 1
    lanczos = Lanczos(matrix, multiply, width, blocks, rng)
    while True:
        values, mix = lanczos.step("Embedding")
        floor, ends = lanczos.floor(values, problem.precision), wanted.extremes(values)
        unavoidable = lanczos.least_residual(values, problem.precision)
        allowed = np.maximum(tol * np.abs(values[ends]), unavoidable)
        close = lanczos.residuals(mix[:, ends]) <= allowed
        # One block has not yet been turned towards anything, however small its residuals.
        if (lanczos.passes > 1 and close.all()) or lanczos.passes == MOST_PASSES:
            break
        if lanczos.size == lanczos.capacity:
            best = _worth_keeping(values, wanted, lanczos.capacity // width // 2 * width)
            lanczos.restart(values[best], mix[:, best])
    chosen, shift = wanted.choose(values, floor), wanted.shift(values, floor)
    pairs = lanczos.vectors(values[chosen], mix[:, chosen])
    axes = Axes.of_eigenpairs(values[chosen], *pairs, lanczos.means, shift)
    return replace(axes, passes=lanczos.passes)


def _worth_keeping(values: np.ndarray, wanted: Wanted, count: int) -> np.ndarray:
    """The wanted pairs, and their neighbours at both ends of the spectrum."""
    ranks = np.arange(len(values))
    from_end = np.minimum(ranks, ranks[::-1])
    from_end[wanted.extremes(values)] = -1
    return np.argsort(from_end, kind="stable")[:count]
