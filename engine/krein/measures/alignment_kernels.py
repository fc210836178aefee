"""Gotoh's recurrence in integers, for one sequence against a group laid side by side.

Cell (i, j) holds its score plus `extend * (i + j)`. Extending a gap is then free, opening one
costs `opening = open - extend`, and each substitution score gains `2 * extend`.
"""

import numpy as np
from numba.extending import register_jitable

from krein.measures.jit import kernel
from krein.measures.lanes import load_narrow as load
from krein.measures.lanes import maximum, store

# Columns of the table that are swept together, so that they stay in the first-level cache.
_STRIP = 192


@kernel
def score_block(
    gains: np.ndarray,
    opening: int,
    extend: int,
    local: bool,
    rows: np.ndarray,
    row_offsets: np.ndarray,
    columns: np.ndarray,
    column_offsets: np.ndarray,
    longest_first: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    """Write the best scores into `out`. `gains[a, b]` is for a row's letter a and a column's b."""
    profile, last_row, _, best = scratch
    lanes = profile.shape[2]
    lengths, letters = np.empty(lanes, np.int64), np.empty(lanes, np.uint8)
    for first in range(0, longest_first.size, lanes):
        members = longest_first[first : first + lanes]
        for lane in range(members.size):
            lengths[lane] = column_offsets[members[lane] + 1] - column_offsets[members[lane]]
        filled = members.size
        for j in range(lengths[0]):
            while lengths[filled - 1] <= j:
                filled -= 1
            for lane in range(filled):
                letters[lane] = columns[column_offsets[members[lane]] + j]
            for letter in range(len(gains)):
                # Padding gains nothing, so it cannot improve a local alignment.
                store(profile, letter * profile.shape[1] + j, load(best, 0) * 0)
                for lane in range(filled):
                    profile[letter, j, lane] = gains[letter, letters[lane]]
        for row in range(row_offsets.size - 1):
            sequence = rows[row_offsets[row] : row_offsets[row + 1]]
            _sweep(sequence, lengths[0], opening, extend, local, scratch)
            for lane in range(members.size):
                length = lengths[lane]
                whole = last_row[length - 1, 0, lane] - extend * (len(sequence) + length)
                out[row, members[lane]] = best[0, 0, lane] if local else whole


@register_jitable(_nrt=False)
def _sweep(
    sequence: np.ndarray,
    length: int,
    opening: int,
    extend: int,
    local: bool,
    scratch: tuple[np.ndarray, ...],
) -> None:
    """Leave the table's last row in `above`, and its highest score in `best` if `local`.

    `above` and `edge` hold two vectors per cell: its score, and the best that ends in a gap.
    """
    profile, above, edge, best = scratch
    highest = zero = load(best, 0) * 0
    for border, count in ((above, length), (edge, len(sequence))):
        for k in range(count):
            score = zero + (extend * (k + 1) if local else -opening)
            store(border, 2 * k, score)
            store(border, 2 * k + 1, score - opening)
    for start in range(0, length, _STRIP):
        stop = min(length, start + _STRIP)
        corner = zero + (extend * start if local or not start else -opening)
        for i in range(len(sequence)):
            diagonal, across = corner, load(edge, 2 * i + 1)
            score = corner = load(edge, 2 * i)
            letter = sequence[i] * profile.shape[1]
            floor = zero + extend * (i + start + 2)
            for j in range(start, stop):
                down = load(above, 2 * j + 1)
                score = maximum(diagonal + load(profile, letter + j), down)
                if local:
                    score = maximum(score, floor)
                    highest = maximum(highest, score - floor)
                    floor = floor + extend
                # Adjacent gaps can swap places, so none need open from one that runs across.
                opened = score - opening
                score = maximum(score, across)
                across = maximum(across, opened)
                diagonal = load(above, 2 * j)
                store(above, 2 * j, score)
                store(above, 2 * j + 1, maximum(down, opened))
            store(edge, 2 * i, score)
            store(edge, 2 * i + 1, across)
    store(best, 0, highest)
