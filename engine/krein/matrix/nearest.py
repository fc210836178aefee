"""Exact nearest neighbours, in bounded memory."""

from typing import Any

import numpy as np

from krein.errors import InputError
from krein.execution.memory import fits_in_memory
from krein.matrix import neighbor_heaps as heaps
from krein.matrix.axis import locate
from krein.matrix.blocks import Block, run_pass
from krein.matrix.construct import between, object_axis, pairwise, require_same_columns
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.neighbor_heaps import Neighbors
from krein.matrix.sources import ComputedSource
from krein.matrix.tiling import portable
from krein.matrix.tree import nearest_by_tree
from krein.measures.objects import feature_names

_LABEL = "Finding neighbours"
# Rough costs: of a value in a whole row, and of the near misses that tiles meet for each neighbour.
_SECONDS_PER_VALUE = 3e-9
_SECONDS_PER_NEIGHBOR = 1e-6
_MOST_ROWS_TO_CUT_OFF = 8
_SAMPLE_STEP = 61


def nearest(
    matrix: Any,
    k: int = 1,
    *,
    queries: Any = None,
    include_self: bool = False,
    metric: Any = None,
    **params: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the indices of its `k` nearest columns and their values, nearest first.

    An object is not its own neighbour unless `include_self`, and ties go to the lower index.
    With `queries`, the rows are these new objects, under the matrix's measure. `matrix` may also
    be objects, with a `metric` (Euclidean by default) and its parameters.

    >>> indices, values = nearest([[0.0], [1.0], [5.0]])
    >>> indices.ravel().tolist(), values.ravel().tolist()
    ([1, 0, 1], [1.0, 1.0, 4.0])
    """
    if not isinstance(matrix, Dissimilarity):
        matrix = pairwise(matrix, metric=metric or "euclidean", **params)
    elif params or metric not in (None, "precomputed"):
        raise InputError("A Dissimilarity brings its own measure, so it takes no metric here.")
    if queries is not None:
        matrix = _from_queries(matrix, queries)
    elif not include_self and (own := _own_columns(matrix)) is not None:
        return _without(own, matrix, k)
    n_own = 0
    if matrix.source.square and not include_self:
        times = np.bincount(matrix.columns, minlength=matrix.source.columns.size)
        n_own = int(times[matrix.rows].max(initial=0))
    _check_count(k, matrix.shape[1] - n_own)
    found = nearest_by_tree(matrix, k, n_own > 0)
    if found is None:
        return _among_all(_cut_off(matrix, k + n_own), k, n_own)
    indices, values, tied = found
    if tied.size:
        indices[tied], values[tied] = _among_all(matrix[tied], k, n_own)
    return indices, values


def _check_count(k: Any, available: int) -> None:
    if not (isinstance(k, int | np.integer) and 1 <= k <= available):
        raise InputError(
            f"k must be from 1 to {available}, the number of other objects, not {k!r}."
        )


def _own_columns(matrix: Dissimilarity) -> np.ndarray | None:
    """Where only ids tell that rows are also columns, as in a stored part of a matrix."""
    source = matrix.source
    if source.square or not (source.rows.named and source.columns.named):
        return None
    own = locate(matrix.ids, matrix.column_ids)
    return own if (own >= 0).any() else None


def _without(own: np.ndarray, matrix: Dissimilarity, k: int) -> Neighbors:
    """A column with a row's id is that object only if it lies at zero."""
    _check_count(k, matrix.shape[1])
    indices, values = nearest(matrix, min(k + 1, matrix.shape[1]), include_self=True)
    itself = (indices == own[:, None]) & (values == 0)
    _check_count(k, matrix.shape[1] - int(itself.any()))
    kept = np.argsort(itself, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, kept, 1), np.take_along_axis(values, kept, 1)


def _from_queries(matrix: Dissimilarity, queries: Any) -> Dissimilarity:
    source = matrix.source
    if source.measure is None or not source.columns.has_objects:
        raise InputError("This matrix has no objects to compare queries with.")
    require_same_columns(source.measure, source.feature_names, feature_names(queries), "the matrix")
    rows = object_axis(source.measure, queries)
    return between(source.measure, rows, source.columns)[:, matrix.columns]


def _cut_off(matrix: Dissimilarity, count: int) -> Dissimilarity:
    """With the same `count` nearest. Pairs that lie beyond those of a sample may end early."""
    source, measure = matrix.source, matrix.source.measure
    # Many rows would share a limit that is too wide to save anything.
    few = 0 < len(matrix) <= _MOST_ROWS_TO_CUT_OFF and matrix.shape[1] > _SAMPLE_STEP * 4 * count
    if not (few and isinstance(source, ComputedSource) and measure and measure.can_give_up):
        return matrix
    limit = np.sort(np.asarray(matrix[:, ::_SAMPLE_STEP]))[:, count - 1].max()
    whole = between(measure.up_to(float(limit)), source.rows, source.columns)
    return whole[matrix.rows, matrix.columns]


def _among_all(matrix: Dissimilarity, k: int, n_own: int) -> Neighbors:
    """A row's own object is in at most `n_own` columns, and is left out unless that is 0."""
    best = heaps.blank(np.full(len(matrix), np.inf, matrix.dtype), k)
    numbers, farthest = np.arange(max(matrix.shape)), best[1][:, 0]

    def positions(block: Block) -> list[np.ndarray]:
        others = block.source_columns if n_own else np.arange(-len(block.source_columns), 0)
        sides = numbers[block.rows], numbers[block.columns], block.source_rows, others
        return [portable(side) for side in sides]

    def for_tile(block: Block) -> tuple[Any, ...]:
        # It need only find what beats the neighbours so far.
        sides = block.rows, block.columns if block.mirrored else slice(0)
        return k, [farthest[side].copy() for side in sides], positions(block)

    def merge(block: Block, found: list[Neighbors]) -> None:
        for side, part in zip((block.rows, block.columns), found, strict=True):
            heaps.merge(*best, numbers[side][: len(part[0])], *part)

    def for_strip(block: Block) -> tuple[Any, ...]:
        return k, n_own, positions(block)

    def place(block: Block, found: Neighbors) -> None:
        best[0][block.rows], best[1][block.rows] = found

    if _whole_rows_pay(matrix, k):
        run_pass(_in_strip, matrix.strips(), place, label=_LABEL, inputs=for_strip)
    else:
        run_pass(_in_tile, matrix.tiles(), merge, label=_LABEL, inputs=for_tile)
        heaps.sort(*best)
    return best


def _whole_rows_pay(matrix: Dissimilarity, k: int) -> bool:
    """They forgo the mirror images, but show at once how far their neighbours lie."""
    per_value = _SECONDS_PER_VALUE + matrix.source.seconds_per_pair(matrix.columns)
    if matrix.source.remote or matrix.shape[1] / 2 * per_value > k * _SECONDS_PER_NEIGHBOR:
        return False
    # The strips of a large store are far thinner than its tiles, which would be read many times.
    return matrix.computed or fits_in_memory(matrix.nbytes)


def _in_strip(block: Block, k: int, n_own: int, positions: list[np.ndarray]) -> Neighbors:
    values, last = block.read(), k + n_own - 1
    limits = np.partition(values, last)[:, last]
    found = _scanned(values, k, [limits, limits[:0]], positions)[0]
    heaps.sort(*found)
    return found


def _in_tile(
    block: Block, k: int, limits: list[np.ndarray], positions: list[np.ndarray]
) -> list[Neighbors]:
    return _scanned(block.read(), k, limits, positions)


def _scanned(
    values: np.ndarray, k: int, limits: list[np.ndarray], positions: list[np.ndarray]
) -> list[Neighbors]:
    """The heaps of the rows, and of the columns if they have limits."""
    down = heaps.blank(limits[0], min(k, values.shape[1]))
    across = heaps.blank(limits[1], min(k, len(values)))
    numbers = (np.require(part, np.int64, ("C", "W", "E")) for part in positions)
    heaps.scan(np.require(values, requirements=("C", "W")), *numbers, *down, *across)
    return [down, across]
