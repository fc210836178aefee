"""The squared dissimilarities S times a thin matrix, in one pass."""

from collections import defaultdict
from math import isqrt
from typing import Any

import numpy as np

from krein.execution.driver import run_blocks
from krein.matrix.blocks import Block, patience_with, working_bytes
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.mirrored_product import ROWS, WIDTH, mirrored_product
from krein.matrix.squares import Squares

# Rows of the thin matrix or of the product, by the `_band` that they belong to.
type _Bands = dict[Any, np.ndarray]

_TALL = 16
_CACHED_VALUES = 2**18


def multiply(matrix: Dissimilarity, squares: Squares, thin: np.ndarray, label: str) -> np.ndarray:
    """S @ thin. Blocks are multiplied in the precision of `thin`."""
    product = np.zeros((len(matrix), thin.shape[1]))

    def inputs(patch: list[Block]) -> tuple[Any, ...]:
        sides = [block.columns for block in patch] + [b.rows for b in patch if b.mirrored]
        return squares, {_band(side): thin[side] for side in sides}

    def add(patch: list[Block], parts: _Bands) -> None:
        sides = {_band(side): side for block in patch for side in (block.rows, block.columns)}
        for band, part in parts.items():
            product[sides[band]] += part

    # Each tile of a row would send back a product of its own, where a strip sends their sum.
    tall = len(matrix) > _TALL * matrix.shape[1] and not matrix.computed
    blocks = matrix.strips() if tall else matrix.tiles()
    alone = tall or matrix.computed or matrix.source.travels
    run_blocks(
        _multiply_patch,
        [[block] for block in blocks] if alone else _patches(blocks),
        add,
        label=label,
        inputs=inputs,
        block_bytes=working_bytes(blocks),
        patience=patience_with(blocks),
    )
    return product


def _band(side: Any) -> Any:
    """A key for the slice or the indices along one side of a block."""
    return side if isinstance(side, slice) else side.tobytes()


def _patches(tiles: list[Block]) -> list[list[Block]]:
    """Squares of neighbouring tiles. With k along an edge, a kth as much goes to and fro."""
    edge, patches = isqrt(isqrt(len(tiles))), defaultdict(list)
    down: dict[Any, int] = {}
    across: dict[Any, int] = {}
    for tile in tiles:
        row = down.setdefault(_band(tile.rows), len(down))
        column = across.setdefault(_band(tile.columns), len(across))
        patches[row // edge, column // edge].append(tile)
    return list(patches.values())


def _multiply_patch(patch: list[Block], squares: Squares, thin: _Bands) -> _Bands:
    sums: _Bands = {}
    for block in patch:
        rows, columns = _band(block.rows), _band(block.columns)
        down = thin[rows] if block.mirrored else None
        parts = _multiply_block(block, squares, thin[columns], down)
        for band, part in zip((rows, columns), parts, strict=True):
            if part is not None:
                sums[band] = sums[band] + part if band in sums else part
    return sums


def _multiply_block(
    block: Block, squares: Squares, across: np.ndarray, down: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    values = block.read()
    fits = across.dtype == np.float32 and not (across.shape[1] % WIDTH or len(values) % ROWS)
    if down is not None and fits and not squares.beta:
        return mirrored_product(values, 1 / squares.unit, across, down)
    if down is None:
        # In parts, whose squares stay in the cache.
        parts = np.array_split(values, max(1, min(len(values), values.size // _CACHED_VALUES)))
        return np.concatenate([squares(part, across.dtype) @ across for part in parts]), None
    squared = squares(values, across.dtype)
    return squared @ across, squared.T @ down
