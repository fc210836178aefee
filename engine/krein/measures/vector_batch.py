"""A private float64 copy of dense or sparse vectors, which measures transform in place."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lane_math import FLOAT64_LANES, filled, lane_max, lane_sum, load_span
from krein.measures.lanes import absolute, maximum
from krein.measures.objects import Objects, is_sparse

# Visiting only the entries of vectors pays below this share of non-zeros, and above this width.
_SPARSE_DENSITY = 0.1
_SPARSE_WIDTH = 32
_DENSITY_SAMPLE = 32
_NO_ROOM = np.empty(0, np.float32)


class Summary(NamedTuple):
    """Three figures for each vector."""

    sums: np.ndarray
    squares: np.ndarray
    peaks: np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    """Vector i is `values[offsets[i]:offsets[i + 1]]`; if sparse, on the same span of `axes`."""

    padded: np.ndarray
    offsets: np.ndarray
    axes: np.ndarray | None
    width: int
    spare: np.ndarray  # room for the values of a dense batch in float32

    @classmethod
    def dense(cls, objects: Objects, room: np.ndarray) -> Batch:
        count, width = objects.shape
        padded, rest = np.split(room, [count * width + FLOAT64_LANES])
        _fill(padded, objects.toarray() if is_sparse(objects) else objects)
        spare = rest.view(np.float32)[: count * width]
        return cls(padded, np.arange(count + 1) * width, None, width, spare)

    @classmethod
    def sparse(cls, objects: Objects) -> Batch:
        count, width = objects.shape
        if is_sparse(objects):
            offsets, axes = objects.indptr.astype(np.int64), objects.indices.astype(np.int64)
            return cls(_padded(objects.data), offsets, axes, width, _NO_ROOM)
        if objects.strides[0] < objects.strides[1]:  # scan in the order of memory
            axes, owners = np.divmod(np.flatnonzero(objects.T != 0), count)
            order = np.argsort(owners.astype(np.min_scalar_type(count)), kind="stable")
            owners, axes = owners[order], axes[order]
        else:
            owners, axes = np.divmod(np.flatnonzero(objects != 0), width)
        offsets = np.searchsorted(owners, np.arange(count + 1))
        return cls(_padded(objects[owners, axes]), offsets, axes, width, _NO_ROOM)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def values(self) -> np.ndarray:
        return self.padded[:-FLOAT64_LANES]

    @property
    def table(self) -> np.ndarray:
        """The values of a dense batch, with a row for each vector."""
        return self.values.reshape(-1, self.width)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def to_csr(self) -> Objects:
        from scipy.sparse import csr_array

        if self.axes is None:
            return csr_array(self.table)
        return csr_array((self.values, self.axes, self.offsets), shape=(len(self), self.width))

    def summary(self) -> Summary:
        return Summary(*_summarise(self.padded, self.offsets))

    def transform(self, *, shifts: np.ndarray | float = 0, gains: np.ndarray | float = 1) -> None:
        """Replace each stored value x by (x - shift) * gain, with those of its vector."""
        shifts, gains = (np.full(len(self), each, np.float64) for each in (shifts, gains))
        _transform(self.padded, self.offsets, shifts, gains)

    def summary_at_any_scale(self) -> Summary:
        """The summary, after rescaling each vector by itself if its squares would leave float64."""
        summary = self.summary()
        if summary.peaks.min() > 1e-100 and summary.peaks.max() < 1e100:
            return summary
        self.transform(gains=np.ldexp(1.0, -np.frexp(summary.peaks)[1].clip(-1000, 1000)))
        return self.summary()


def as_batches(rows: Objects, columns: Objects) -> tuple[Batch, Batch]:
    """Both sides in one layout, chosen by their contents rather than by their type."""
    sides = rows, columns
    thin = [_density(side) < _SPARSE_DENSITY for side in sides]
    too_big_dense = any(few and is_sparse(side) for few, side in zip(thin, sides, strict=True))
    if rows.shape[1] > _SPARSE_WIDTH and (too_big_dense or all(thin)):
        return Batch.sparse(rows), Batch.sparse(columns)
    return dense_batches(rows, columns)


def dense_batches(rows: Objects, columns: Objects) -> tuple[Batch, Batch]:
    # malloc keeps one large allocation for the next block. It would hand several smaller ones
    # back to the system, and faulting them in again would take a third of the time.
    sizes = [3 * math.prod(side.shape) // 2 + 1 + FLOAT64_LANES for side in (rows, columns)]
    row_room, column_room = np.split(np.empty(sum(sizes)), sizes[:1])
    return Batch.dense(rows, row_room), Batch.dense(columns, column_room)


def to_common_scale(*arrays: np.ndarray) -> float:
    """Bring very large or small values near 1, exactly and in place, and return their unit."""
    peak = max(map(peak_of, arrays))
    if peak == 0 or 2.0**-8 < peak < 2.0**24:
        return 1.0
    unit = 2.0 ** max(math.frexp(peak)[1] - 1, -1000)
    for array in arrays:
        array *= 1 / unit
    return unit


def peak_of(values: np.ndarray) -> float:
    """The largest magnitude in a contiguous float64 array."""
    return float(np.int64(_largest_bits(values.reshape(-1).view(np.int64))).view(np.float64))


def _density(objects: Objects) -> float:
    count, width = objects.shape
    if is_sparse(objects):
        return objects.nnz / (count * width)
    sample = objects[:: count // _DENSITY_SAMPLE + 1]
    return np.count_nonzero(sample != 0) / sample.size


def _padded(values: np.ndarray) -> np.ndarray:
    return _fill(np.empty(values.size + FLOAT64_LANES), values)


def _fill(padded: np.ndarray, values: np.ndarray) -> np.ndarray:
    padded[: values.size].reshape(values.shape)[...] = values
    padded[values.size :] = 0
    return padded


@kernel
def _largest_bits(numbers: np.ndarray) -> int:
    # Magnitudes are ordered as their bits are, and a maximum of integers is vectorised.
    largest = 0
    for k in range(numbers.size):
        largest = max(largest, numbers[k] & 0x7FFF_FFFF_FFFF_FFFF)
    return largest


@kernel
def _summarise(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    summary = np.empty((3, offsets.size - 1))
    for i in range(offsets.size - 1):
        sums = squares = peaks = filled(values, 0.0)
        for start in range(offsets[i], offsets[i + 1], FLOAT64_LANES):
            x = load_span(values, start, offsets[i + 1])
            sums, squares, peaks = sums + x, squares + x * x, maximum(peaks, absolute(x))
        summary[0, i] = lane_sum(sums)
        summary[1, i] = lane_sum(squares)
        summary[2, i] = lane_max(peaks)
    return summary


@kernel
def _transform(
    values: np.ndarray, offsets: np.ndarray, shifts: np.ndarray, gains: np.ndarray
) -> None:
    for i in range(offsets.size - 1):
        shift, gain = shifts[i], gains[i]
        for k in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            values[k] = (values[k] - shift) * gain
