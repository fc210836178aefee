"""Passes over the squared dissimilarities S, which is never formed whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.execution.driver import run_blocks
from krein.matrix.dissimilarity import Block, Dissimilarity, working_bytes

# A Gram matrix squares the condition number, so axes finer than this are lost in it.
GRAM_PRECISION = 1e-9
_SAMPLE_EDGE = 64


@dataclass(frozen=True)
class Squares:
    """d -> (d / unit)^2, saturated to -expm1(-beta s) / beta if beta > 0.

    Working in a typical `unit` keeps float32 from overflowing, and tuning free of the data's units.
    """

    unit: float
    beta: float = 0.0

    def __call__(self, values: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        squares = np.multiply(values, 1 / self.unit, dtype=dtype)
        np.square(squares, out=squares)
        if self.beta:
            squares *= -self.beta
            np.expm1(squares, out=squares)
            squares *= -1 / self.beta
        return squares


def root_mean_square(values: np.ndarray) -> float:
    """A typical size of these values, or 1 if all are zero."""
    largest = float(values.max())
    return largest * float(np.sqrt(Squares(largest)(values).mean())) if largest else 1.0


def typical_value(matrix: Dissimilarity) -> float:
    """A unit for `Squares`, from a corner of the matrix, so that it costs one tile at most."""
    return root_mean_square(np.asarray(matrix[:_SAMPLE_EDGE, :_SAMPLE_EDGE]))


def multiply(matrix: Dissimilarity, squares: Squares, thin: np.ndarray, label: str) -> np.ndarray:
    """S @ thin, in one pass. Blocks are multiplied in the precision of `thin`."""
    product = np.zeros((len(matrix), thin.shape[1]))

    def inputs(block: Block) -> tuple[Any, ...]:
        return squares, thin[block.columns], thin[block.rows] if block.mirrored else None

    def add(block: Block, parts: tuple[np.ndarray, np.ndarray | None]) -> None:
        product[block.rows] += parts[0]
        if parts[1] is not None:
            product[block.columns] += parts[1]

    tiles = matrix.tiles()
    run_blocks(
        _multiply_block, tiles, add, label=label, inputs=inputs, block_bytes=working_bytes(tiles)
    )
    return product


def _multiply_block(
    block: Block, squares: Squares, across: np.ndarray, down: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    squared = squares(block.read(), across.dtype)
    return squared @ across, None if down is None else squared.T @ down


@dataclass(frozen=True)
class Moments:
    """Of the n x m block C of S, with H the same block less its column means."""

    means: np.ndarray
    gram: np.ndarray  # H'H
    cross: np.ndarray  # H'Y


def column_moments(
    matrix: Dissimilarity, squares: Squares, near_means: np.ndarray, targets: Any, label: str
) -> Moments:
    """One pass. `targets` Y is n x k, dense or sparse; `near_means` keeps sums from cancelling."""
    n_rows, n_columns = matrix.shape
    sums = [np.zeros((n_columns, width)) for width in (1, n_columns, targets.shape[1])]

    def add(block: Block, parts: tuple[np.ndarray, ...]) -> None:
        for total, part in zip(sums, parts, strict=True):
            total += part

    strips = matrix.strips()
    run_blocks(
        _block_moments,
        strips,
        add,
        label=label,
        inputs=lambda block: (squares, near_means, targets[block.rows]),
        block_bytes=working_bytes(strips) + sums[1].nbytes,
    )
    offset, gram, cross = sums[0] / n_rows, sums[1], sums[2]
    gram -= n_rows * offset * offset.T
    cross -= offset * targets.sum(axis=0)
    return Moments(near_means + offset[:, 0], gram, cross)


def _block_moments(
    block: Block, squares: Squares, near_means: np.ndarray, targets: Any
) -> tuple[np.ndarray, ...]:
    shifted = squares(block.read())
    shifted -= near_means
    return shifted.sum(axis=0)[:, None], shifted.T @ shifted, (targets.T @ shifted).T
