"""The lazy matrix that everything else reads."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from krein.errors import InputError, quote
from krein.execution.driver import on_cluster
from krein.execution.memory import block_budget
from krein.matrix.axis import Axis, as_text, compact, locate, outer
from krein.matrix.blocks import Block, run_pass
from krein.matrix.display import html_table
from krein.matrix.repairs import repaired
from krein.matrix.sources import Source
from krein.matrix.tiling import pairs_per_block, power_of_two, runs
from krein.measures.repaired import Repair

if TYPE_CHECKING:
    import dask.array
    import pandas

_SHOWN_EDGE = 5


class Dissimilarity:
    """A lazy matrix of plain (never squared) dissimilarities, with object ids.

    Get one from `pairwise`, `open_matrix` or `write_matrix`. Indexing is outer, by positions,
    masks or ids, and gives a view that computes nothing; two integers give one value.
    """

    ndim = 2

    def __init__(
        self, source: Source, rows: np.ndarray | None = None, columns: np.ndarray | None = None
    ) -> None:
        self.source = source
        self.rows = np.arange(source.rows.size) if rows is None else rows
        self.columns = np.arange(source.columns.size) if columns is None else columns

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def nbytes(self) -> int:
        return len(self.rows) * len(self.columns) * self.dtype.itemsize

    @cached_property
    def ids(self) -> np.ndarray:
        return self.source.rows.ids_at(self.rows)

    @cached_property
    def column_ids(self) -> np.ndarray:
        return self.source.columns.ids_at(self.columns)

    @property
    def square(self) -> bool:
        """Whether rows and columns are the same objects in the same order."""
        return self.source.square and np.array_equal(self.rows, self.columns)

    @property
    def symmetric(self) -> bool:
        return self.square and self.source.symmetric

    @property
    def computed(self) -> bool:
        """Whether each reading computes the values anew."""
        return self.source.seconds_per_pair(self.columns) > 0

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        measure = self.source.measure or "precomputed"
        return f"<Dissimilarity {len(self.rows):,} x {len(self.columns):,}, {measure}>"

    def _repr_html_(self) -> str:
        """Shows a corner of the values only if they are at hand."""
        facts = {
            "Shape": "{:,} x {:,}".format(*self.shape),
            "Measure": str(self.source.measure or "precomputed"),
            "Values": f"{self.dtype}, {'computed when read' if self.computed else 'at hand'}",
        }
        corner = self[:_SHOWN_EDGE, :_SHOWN_EDGE]
        if corner.computed or not all(self.shape):
            return html_table("Dissimilarity", {**facts, "First ids": quote(corner.ids)})
        return html_table("Dissimilarity", facts) + corner.to_pandas().to_html()

    def __getitem__(self, key: Any) -> Any:
        down, across, *rest = (*key, ...) if isinstance(key, tuple) else (key, ..., ...)
        if any(extra is not ... for extra in rest):
            raise IndexError("A Dissimilarity has two dimensions.")
        rows = _select(self.rows, down, self.source.rows)
        columns = _select(self.columns, across, self.source.columns)
        if np.isscalar(down) and np.isscalar(across):
            return self.source.read(rows, columns)[0, 0]
        return Dissimilarity(self.source, rows, columns)

    def indices_of(self, key: Any) -> np.ndarray:
        """The indices of the rows that positions, a mask or ids select."""
        return locate(_select(self.rows, key, self.source.rows), self.rows)

    def symmetrize(self, rule: str = "mean") -> Dissimilarity:
        """A view in which each pair has the "mean", "min" or "max" of its two values."""
        return self.repaired(Repair("symmetrize", rule))

    def rescale(self, factor: float) -> Dissimilarity:
        """A view with all values times `factor`."""
        return self.repaired(Repair("rescale", factor))

    def saturate(self, beta: float) -> Dissimilarity:
        """A view of sqrt((1 - exp(-beta d^2)) / beta), which keeps a metric a metric."""
        return self.repaired(Repair("saturate", beta)) if beta != 0 else self

    def repaired(self, repair: Repair) -> Dissimilarity:
        return Dissimilarity(repaired(self.source, repair), self.rows, self.columns)

    def block(self, rows: np.ndarray, columns: np.ndarray, mirrored: bool = False) -> Block:
        down, across = compact(rows), compact(columns)
        return Block(self.source, self.rows[down], self.columns[across], down, across, mirrored)

    def tiles(self, mirrored: bool = True) -> list[Block]:
        """Blocks that cover the matrix once, counting mirror images, as the source reads best."""
        half = mirrored and self.square and self.source.mirrors_exactly
        return [self.block(*cut) for cut in self.source.cut(self.rows, self.columns, half)]

    def strips(self) -> list[Block]:
        """Blocks of whole rows, within the memory budget."""
        n_rows, n_columns = self.shape
        pairs = min(
            block_budget(8 * n_rows * n_columns) // 8,
            pairs_per_block(n_rows * n_columns, self.source.seconds_per_pair(self.columns)),
        )
        whole = pairs >= n_rows * n_columns
        height = max(n_rows, 1) if whole else power_of_two(pairs / n_columns)
        across = np.arange(n_columns)
        return [self.block(down, across) for down in self.source.cut_rows(self.rows, height)]

    def map_rows(self, function: Callable[[np.ndarray], np.ndarray], label: str) -> np.ndarray:
        """`function(values)`, strip by strip, where it gives a result for each row."""
        if not len(self):
            return function(np.empty(self.shape, self.dtype))
        result: list[np.ndarray] = []

        def place(block: Block, part: np.ndarray) -> None:
            if not result:
                result.append(np.empty((len(self), *part.shape[1:]), part.dtype))
            result[0][block.rows] = part

        run_pass(partial(_apply, function), self.strips(), place, label=label)
        return result[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A Dissimilarity is lazy, and cannot become an array without a copy.")
        return self.read_into(np.empty(self.shape, dtype or self.dtype))

    def read_into(self, values: np.ndarray) -> np.ndarray:
        """Fill an array of this shape, and return it."""

        def place(block: Block, part: np.ndarray) -> None:
            values[outer(block.rows, block.columns)] = part
            if block.mirrored:
                values[outer(block.columns, block.rows)] = part.T

        label = "Computing dissimilarities" if self.computed else "Reading dissimilarities"
        # Values that are at hand are copied sooner than they are transposed.
        tiles = self.tiles(mirrored=self.computed or not self.source.travels)
        if on_cluster():
            run_pass(Block.read, tiles, place, label=label)
        else:  # threads can write to the array themselves
            run_pass(lambda block: place(block, block.read()), tiles, None, label=label)
        return values

    def to_pandas(self) -> "pandas.DataFrame":
        """All values, in memory, labelled by id."""
        import pandas

        return pandas.DataFrame(np.asarray(self), self.ids, self.column_ids, copy=False)

    def to_dask(self) -> "dask.array.Array":
        """The same matrix as a lazy Dask array."""
        import dask.array

        if not all(self.shape):
            return dask.array.empty(self.shape, dtype=self.dtype)
        height, width = self.source.tiling(self.columns)(*self.shape)
        down, across = runs(len(self.rows), height), runs(len(self.columns), width)
        name = f"dissimilarity-{uuid4().hex}"
        graph = {
            (name, i, j): (partial(_apply, np.array, self.block(rows, columns)),)
            for i, rows in enumerate(down)
            for j, columns in enumerate(across)
        }
        chunks = tuple(map(len, down)), tuple(map(len, across))
        return dask.array.Array(graph, name, chunks, dtype=self.dtype)


def _apply(function: Callable[[np.ndarray], np.ndarray], block: Block) -> np.ndarray:
    return function(block.read())


def _select(positions: np.ndarray, key: Any, axis: Axis) -> np.ndarray:
    if key is ... or isinstance(key, slice):
        return positions[key]
    key = np.asarray(key)
    if sum(size > 1 for size in key.shape) > 1:
        raise IndexError("Indexing is outer: give one list of rows and one list of columns.")
    key = key.ravel()
    if not key.size:
        return positions[:0]
    if key.dtype.kind not in "UOT":
        return positions[key]
    found = locate(as_text(key), axis.ids_at(positions))
    if (found < 0).any():
        raise InputError(f"The matrix has no object with id {quote(key[found < 0])}.")
    return positions[found]
