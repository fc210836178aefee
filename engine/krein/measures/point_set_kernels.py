"""Nearest-point searches between sets that are cut into chunks of neighbouring points.

A chunk of the searching set fills the lanes. It passes over every chunk of the other set whose
bounding box is too far away to matter.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lane_math import (
    FLOAT64_LANES,
    broadcast_at,
    filled,
    inlined,
    lane_max,
    lane_min,
    lane_sum,
    load_span,
)
from krein.measures.lanes import if_less, load, maximum, minimum, square_root, store

HAUSDORFF, MODIFIED_HAUSDORFF, SINGLE_LINKAGE = range(3)


class Chunks(NamedTuple):
    points: np.ndarray  # (chunks, dimensions, lanes); a set's last point fills its last chunk
    boxes: np.ndarray  # (chunks, dimensions, 2): the least and the greatest coordinate
    firsts: np.ndarray  # where each set's chunks start, and the last one's end
    counts: np.ndarray  # the number of points of each set


@kernel
def pack(points: np.ndarray, chunks: Chunks) -> None:
    """Fill the points and boxes of `chunks` from sets that lie end to end."""
    start = 0
    for member, count in enumerate(chunks.counts):
        order, first = _z_order(points[start : start + count]), chunks.firsts[member]
        for chunk in range(first, chunks.firsts[member + 1]):
            for axis in range(points.shape[1]):
                low, high = np.inf, -np.inf
                for lane in range(FLOAT64_LANES):
                    place = min((chunk - first) * FLOAT64_LANES + lane, count - 1)
                    value = chunks.points[chunk, axis, lane] = points[start + order[place], axis]
                    low, high = min(low, value), max(high, value)
                chunks.boxes[chunk, axis, 0], chunks.boxes[chunk, axis, 1] = low, high
        start += count


@kernel
def _z_order(points: np.ndarray) -> np.ndarray:
    """The order of points along a Z curve through a grid with about as many cells as points."""
    count, dimensions = points.shape
    bits = int(math.log2(count)) if count > FLOAT64_LANES else 0
    cells = np.zeros(count, np.int64)
    for axis in range(min(dimensions, bits)):
        low, high = np.inf, -np.inf
        for i in range(count):
            low, high = min(low, points[i, axis]), max(high, points[i, axis])
        gain = 2.0**30 / (high - low + 1e-290)
        for depth, bit in enumerate(range(bits - 1 - axis, -1, -dimensions)):
            for i in range(count):
                step = min(int((points[i, axis] - low) * gain), 2**30 - 1)
                cells[i] |= (step >> (29 - depth) & 1) << bit
    places, order = np.zeros(2**bits + 1, np.int64), np.empty(count, np.int64)
    for cell in cells:
        places[cell + 1] += 1
    for k in range(2**bits):
        places[k + 1] += places[k]
    for i in range(count):
        order[places[cells[i]]] = i
        places[cells[i]] += 1
    return order


@kernel
def compare_sets(kind: int, rows: Chunks, columns: Chunks, out: np.ndarray) -> None:
    """Fill `out` with the dissimilarity of this kind for all pairs of sets."""
    scratch = np.empty(FLOAT64_LANES)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            value = _directed(kind, rows, i, columns, j, 0.0, scratch)
            if kind != SINGLE_LINKAGE:
                value = max(value, _directed(kind, columns, j, rows, i, value, scratch))
            out[i, j] = value if kind == MODIFIED_HAUSDORFF else math.sqrt(value)


@inlined
def _directed(
    kind: int, sources: Chunks, i: int, targets: Chunks, j: int, reached: float, scratch: np.ndarray
) -> float:
    """The mean distance from a source point to its nearest target, or the largest or least square.

    A largest square need not be exact below what has been `reached` in the other direction.
    """
    value = reached if kind == HAUSDORFF else np.inf if kind == SINGLE_LINKAGE else 0.0
    guess, left = targets.firsts[j], sources.counts[i]
    for chunk in range(sources.firsts[i], sources.firsts[i + 1]):
        floor = value if kind == HAUSDORFF else 0.0
        ceiling = value if kind == SINGLE_LINKAGE else np.inf
        squares, guess = _nearest(sources.points, chunk, targets, j, guess, floor, ceiling)
        if kind == HAUSDORFF:
            value = max(value, lane_max(squares))
        elif kind == SINGLE_LINKAGE:
            value = lane_min(squares)
        else:
            store(scratch, 0, square_root(squares))
            value += lane_sum(load_span(scratch, 0, left))
        left -= FLOAT64_LANES
    return value / sources.counts[i] if kind == MODIFIED_HAUSDORFF else value


@inlined
def _nearest(
    points: np.ndarray,
    chunk: int,
    targets: Chunks,
    j: int,
    guess: int,
    floor: float,
    ceiling: float,
) -> tuple[Any, int]:
    """Squared distances from a chunk to set j, exact between `floor` and `ceiling`.

    The search spreads out from the chunk `guess`. Also returns the guess for the next search.
    """
    first, stop = targets.firsts[j], targets.firsts[j + 1]
    nearest, useful = filled(points, ceiling), guess
    for turn in range(stop - first):
        other = guess + (turn + 1) // 2 if turn % 2 else guess - turn // 2
        other += (stop - first) * ((other < first) - (other >= stop))
        room = nearest - _squares_to_box(points, chunk, targets.boxes, other)
        if lane_max(if_less(floor, nearest, room, 0.0)) <= 0:
            continue
        count = min(FLOAT64_LANES, targets.counts[j] - (other - first) * FLOAT64_LANES)
        found = _squares_to_points(points, chunk, targets.points, other, count)
        if lane_min(found - nearest) < 0:
            nearest, useful = minimum(nearest, found), other
        if lane_max(nearest) <= floor:
            break
    return nearest, useful


@inlined
def _squares_to_box(points: np.ndarray, chunk: int, boxes: np.ndarray, other: int) -> Any:
    dimensions = points.shape[1]
    squares = filled(points, 0.0)
    for axis in range(dimensions):
        x, place = load(points, chunk * dimensions + axis), 2 * (other * dimensions + axis)
        gap = x - minimum(maximum(x, broadcast_at(boxes, place)), broadcast_at(boxes, place + 1))
        squares = squares + gap * gap
    return squares


@inlined
def _squares_to_points(
    points: np.ndarray, chunk: int, targets: np.ndarray, other: int, count: int
) -> Any:
    dimensions = points.shape[1]
    nearest, corner = filled(points, np.inf), other * dimensions * FLOAT64_LANES
    for point in range(corner, corner + count, 4):
        a = b = c = d = filled(points, 0.0)
        for axis in range(dimensions):
            x, place = load(points, chunk * dimensions + axis), point + axis * FLOAT64_LANES
            to_a, to_b = x - broadcast_at(targets, place), x - broadcast_at(targets, place + 1)
            to_c, to_d = x - broadcast_at(targets, place + 2), x - broadcast_at(targets, place + 3)
            a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
        nearest = minimum(nearest, minimum(minimum(a, b), minimum(c, d)))
    return nearest
