"""The parts that a matrix is cut into, and a pass over them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.execution.driver import on_cluster, patience_for, run_blocks
from krein.matrix.sources import Source

# The values, their float64 squares, and what a measure or a store needs while it yields them.
_WORKING_BYTES_PER_VALUE = 24
# By a measure's own rough estimate. Dearer work is not even tried beside a cluster.
_BRIEF_COMPUTING_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Block:
    """A part of a `Dissimilarity`. Sent to a worker, it takes along only what it needs."""

    source: Source
    source_rows: np.ndarray
    source_columns: np.ndarray
    # Where the block lies in the matrix that was cut: slices or indices.
    rows: Any = None
    columns: Any = None
    # Whether it also stands for its mirror image across the diagonal.
    mirrored: bool = False

    def read(self) -> np.ndarray:
        return self.source.read(self.source_rows, self.source_columns)

    def __reduce__(self) -> tuple[Any, ...]:
        portable = self.source.for_worker(self.source_rows, self.source_columns)
        return Block, (*portable, self.rows, self.columns, self.mirrored)


def working_bytes(blocks: list[Block]) -> int:
    """The memory that work on the largest of these blocks takes."""
    shapes = {(block.source, len(block.source_rows), len(block.source_columns)) for block in blocks}
    needs = (_WORKING_BYTES_PER_VALUE * h * w + of.scratch_bytes(h, w) for of, h, w in shapes)
    return max(needs, default=0)


def patience_with(blocks: list[Block]) -> float:
    """How long a pass over these blocks may take in this process, where a cluster is at hand."""
    if len(blocks) <= 1 or not on_cluster():
        return 0.0
    source, columns = blocks[0].source, blocks[0].source_columns
    n_values = sum(len(block.source_rows) * len(block.source_columns) for block in blocks)
    computing = n_values * source.seconds_per_pair(columns)
    # A user's function may be slow, or may run only on the workers.
    if source.remote or (computing and source.custom) or computing > _BRIEF_COMPUTING_SECONDS:
        return 0.0
    return patience_for(n_values * source.dtype.itemsize if source.travels else 0)


def run_pass(
    function: Callable[..., Any],
    blocks: list[Block],
    combine: Callable[[Block, Any], object] | None,
    *,
    label: str,
    inputs: Callable[[Block], tuple[Any, ...]] = lambda block: (),
    extra_bytes: int = 0,
) -> None:
    """`run_blocks` over parts of one matrix, each needing `extra_bytes` beside its values."""
    run_blocks(
        function,
        blocks,
        combine,
        label=label,
        inputs=inputs,
        block_bytes=working_bytes(blocks) + extra_bytes,
        patience=patience_with(blocks),
    )
