"""Passes over the squared dissimilarities S, which is never formed whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.matrix.blocks import Block, run_pass
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.saturation import saturate_squares

# A Gram matrix squares the condition number, so axes finer than this are lost in it.
GRAM_PRECISION = 1e-9
_SAMPLE_EDGE = 64


@dataclass(frozen=True)
class Squares:
    """d -> s = (d / unit)^2; saturated to -expm1(-beta s) / beta.

    Working in a typical `unit` keeps float32 from overflowing, and tuning free of the data's units.
    """

    unit: float
    beta: float = 0.0

    def __call__(self, values: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        squares = np.multiply(values, 1 / self.unit, dtype=dtype)
        if self.beta:
            saturate_squares(squares, self.beta)
        else:
            np.square(squares, out=squares)
        return squares


def root_mean_square(values: np.ndarray) -> float:
    """A typical size of these values, or 1 if all are zero."""
    largest = float(values.max())
    return largest * float(np.sqrt(Squares(largest)(values).mean())) if largest else 1.0


def typical_value(matrix: Dissimilarity) -> float:
    """A unit for `Squares`, from a corner of the matrix, so that it costs one tile at most."""
    return root_mean_square(np.asarray(matrix[:_SAMPLE_EDGE, :_SAMPLE_EDGE]))


@dataclass(frozen=True)
class Moments:
    """Of the n x m block C of S, with H the same less its means, and W the weights of its rows."""

    means: np.ndarray
    gram: np.ndarray  # H'WH
    cross: np.ndarray  # H'WY
    weight: float
    target_means: np.ndarray

    def __add__(self, other: Moments) -> Moments:
        """Of the rows of both, with targets on one scale."""
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.means - self.means
        target_gap = other.target_means - self.target_means
        return Moments(
            self.means + share * gap,
            self.gram + other.gram + np.outer(self.weight * share * gap, gap),
            self.cross + other.cross + np.outer(self.weight * share * gap, target_gap),
            weight,
            self.target_means + share * target_gap,
        )


def column_moments(
    matrix: Dissimilarity,
    squares: Squares,
    near_means: np.ndarray,
    targets: Any = None,
    weights: np.ndarray | None = None,
    dtype: Any = np.float64,
) -> Moments:
    """One pass. `targets` Y is n x k, dense or sparse; `near_means` keeps sums from cancelling.

    Each block is multiplied in `dtype`, and the blocks are summed in float64.
    """
    n_rows, n_columns = matrix.shape
    targets = np.empty((n_rows, 0)) if targets is None else targets
    near_means = near_means.astype(dtype)
    sums = [np.zeros((n_columns, width)) for width in (1, n_columns, targets.shape[1])]

    def inputs(block: Block) -> tuple[Any, ...]:
        some_weights = None if weights is None else weights[block.rows]
        return squares, near_means, targets[block.rows], some_weights

    def add(block: Block, parts: tuple[np.ndarray, ...]) -> None:
        for total, part in zip(sums, parts, strict=True):
            total += part

    strips, label = matrix.strips(), "Summing moments"
    run_pass(_block_moments, strips, add, label=label, inputs=inputs, extra_bytes=sums[1].nbytes)
    weights = np.ones(n_rows) if weights is None else weights
    weight, target_sums = weights.sum(), targets.T @ weights
    offset, gram, cross = sums[0] / weight, sums[1], sums[2]
    gram -= weight * offset * offset.T
    cross -= offset * target_sums
    return Moments(near_means + offset[:, 0], gram, cross, weight, target_sums / weight)


def _block_moments(
    block: Block, squares: Squares, near_means: np.ndarray, targets: Any, weights: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    shifted = squares(block.read(), near_means.dtype)
    shifted -= near_means
    roots = np.sqrt(np.ones(len(shifted)) if weights is None else weights, dtype=shifted.dtype)
    if weights is not None:
        shifted *= roots[:, None]
    weighted_targets = (targets.T * roots).astype(shifted.dtype)
    return (roots @ shifted)[:, None], shifted.T @ shifted, (weighted_targets @ shifted).T
