"""Cuts a matrix into blocks. The cut depends on the work alone, never on the workers."""

from collections.abc import Callable
from math import isqrt
from typing import Any, SupportsIndex

import numpy as np

from krein.matrix.axis import compact

# Gives the height and width of the tiles for a matrix of some height and width.
type Tiling = Callable[[int, int], tuple[int, int]]

# A tile of 4 MB in float32 is read and written at full speed and fits any memory budget.
_MOST_PAIRS = 1024 * 1024
# A stored tile is read whole for any part of it. One that is only passed over may be far longer.
_LONGEST_EDGE = 4096
_LONGEST_UNSTORED_EDGE = 65_536
_LANES = 64
# Enough tiles to share out, each worth a task and not much to lose to a crash.
_WANTED_TILES = 64
_LEAST_SECONDS = 0.01
_MOST_SECONDS = 30.0


def pairs_per_block(n_pairs: int, seconds_per_pair: float, n_blocks: int = _WANTED_TILES) -> float:
    """How many of this many pairs one block should compute."""
    if not seconds_per_pair:
        return np.inf
    seconds = n_pairs * seconds_per_pair / n_blocks
    return min(max(seconds, _LEAST_SECONDS), _MOST_SECONDS) / seconds_per_pair


def tile_shape(
    n_rows: int,
    n_columns: int,
    seconds_per_pair: float,
    efficient_edge: int = _LANES,
    stored: bool = True,
) -> tuple[int, int]:
    """An edge spans its whole side or is a power of two, so that different cuts line up."""
    # The efficient edge yields to having a few tiles, none endless, but lanes are always filled.
    affordable = isqrt(int(_MOST_SECONDS / (seconds_per_pair or 1e-9)))
    least = min(efficient_edge, max(_LANES, min(max(n_rows, n_columns) // 4, affordable)))
    # The thin panels of small appends would be slow to read in as many tiles as a whole matrix.
    n_tiles = min(_WANTED_TILES, max(4, min(n_rows, n_columns) // 2))
    pairs = int(min(pairs_per_block(n_rows * n_columns, seconds_per_pair, n_tiles), _MOST_PAIRS))
    edge = max(least, isqrt(pairs))
    height = max(edge, pairs // max(n_columns, 1))
    width = max(edge, pairs // max(n_rows, 1))
    longest = _LONGEST_EDGE if stored else _LONGEST_UNSTORED_EDGE
    return _edge(n_rows, min(height, longest)), _edge(n_columns, min(width, longest))


def _edge(size: int, most: int) -> int:
    if size <= most:
        return max(size, 1)
    # A stored tile at the border is padded to full size, which should waste little.
    return power_of_two(min(most, max(size // 4, _LANES)))


def power_of_two(most: float) -> int:
    """The largest one that is at most `most`, or 1."""
    return 1 << (max(int(most), 1).bit_length() - 1)


def runs(size: int, step: int) -> list[np.ndarray]:
    """0 ... size - 1 in runs of `step`."""
    return [np.arange(start, min(size, start + step)) for start in range(0, size, step)]


class _Positions(np.ndarray):
    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        run = compact(plain := self.view(np.ndarray))
        return (
            (np.arange, (run.start, run.stop)) if isinstance(run, slice) else (np.array, (plain,))
        )


def portable(positions: np.ndarray) -> np.ndarray:
    """The same positions, which travel to a worker as two numbers if they are consecutive."""
    return positions.view(_Positions)


def group_by(keys: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct key in rising order, with the indices that have it."""
    if not len(keys):
        return []
    if keys.min() == keys.max():
        return [(int(keys[0]), np.arange(len(keys)))]
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [(int(keys[group[0]]), group) for group in groups]
