"""What stands behind a `Dissimilarity`: an array, or objects and a measure."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from uuid import uuid4

import numpy as np

from krein.execution.memory import fits_in_memory, memory_budget
from krein.matrix.axis import Axis, compact, outer
from krein.matrix.checks import Asymmetry, worst_asymmetry
from krein.matrix.tiling import Tiling, runs, tile_shape
from krein.measures.base import Measure, PairError
from krein.measures.custom import Custom
from krein.measures.objects import Objects, values_per_object
from krein.measures.repaired import Repair

# Indices into the given rows and columns, and whether the block also stands for its mirror image.
type Cut = tuple[np.ndarray, np.ndarray, bool]
type Portable = tuple[Source, np.ndarray, np.ndarray]

_SAMPLE_SIZE = 64
_SCRATCH_BYTES_PER_PAIR = 32


class Source(ABC):
    """A whole matrix. `rows is columns` where both sides are the same objects."""

    measure: Measure | None = None
    # The names of the values in a vector, where the objects came from a table that has them.
    feature_names: list[str] | None = None
    # Whether only this process reaches the values, so that workers must be sent them.
    travels = False

    def __init__(self, rows: Axis, columns: Axis, dtype: np.dtype) -> None:
        self.rows = rows
        self.columns = columns
        self.dtype = dtype
        # Sources with one token have the same values at the same positions.
        self.token = uuid4().hex

    @property
    def square(self) -> bool:
        return self.rows is self.columns

    @property
    def custom(self) -> bool:
        """Whether the measure is a user's function, of which nothing is known but its values."""
        return self.measure is not None and isinstance(self.measure.base, Custom)

    @property
    def repairs(self) -> tuple[Repair, ...]:
        """Those that the values have had, as far as is known."""
        described = {} if self.measure is None else self.measure.describe()
        return tuple(Repair(*repair) for repair in described.get("repairs", []))

    @property
    def remote(self) -> bool:
        """Whether reading crosses a network, on which the workers may be far better placed."""
        return self.rows.remote or self.columns.remote

    @property
    @abstractmethod
    def symmetric(self) -> bool:
        """Whether d(a, b) = d(b, a), but for rounding."""

    @property
    def mirrors_exactly(self) -> bool:
        """Whether one triangle holds all that there is."""
        return self.symmetric

    @abstractmethod
    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The values at these positions, on this thread. Callers must not write to them."""

    def for_worker(self, rows: np.ndarray, columns: np.ndarray) -> Portable:
        """The least that another process needs in order to `read` these positions."""
        if not self.travels:
            return self, rows, columns
        down, across = Axis(len(rows)), Axis(len(columns))
        part = ArraySource(self.read(rows, columns), down, across)
        return part, np.arange(down.size), np.arange(across.size)

    def seconds_per_pair(self, columns: np.ndarray) -> float:
        """The rough cost of a value in these columns; 0 if they are at hand."""
        return 0.0

    def stores_columns(self, columns: np.ndarray, objects: Objects) -> bool:
        """Whether these columns are stored, and are those of these very objects."""
        return False

    def scratch_bytes(self, n_rows: int, n_columns: int) -> int:
        """The most memory that `read` takes beside its result."""
        return 0

    def tiling(self, columns: np.ndarray, stored: bool = True) -> Tiling:
        """How to cut work on these columns."""
        cost = self.seconds_per_pair(columns)
        edge = (self.measure or Measure).efficient_edge
        return partial(tile_shape, seconds_per_pair=cost, efficient_edge=edge, stored=stored)

    def cut(self, rows: np.ndarray, columns: np.ndarray, half: bool) -> list[Cut]:
        """Blocks that cover these positions once; with `half`, once with their mirror images."""
        height, width = self.tiling(columns, stored=False)(len(rows), len(columns))
        across = runs(len(columns), width)
        return [
            (down, part, half and i != j)
            for i, down in enumerate(runs(len(rows), height))
            for j, part in enumerate(across[: i + 1] if half else across)
        ]

    def cut_rows(self, rows: np.ndarray, height: int) -> list[np.ndarray]:
        """Indices into `rows`, in groups of at most `height` that are cheap to read together."""
        return runs(len(rows), height)


class ArraySource(Source):
    """Values in memory or in a memory map, of any numeric type."""

    travels = True

    def __init__(self, values: np.ndarray, rows: Axis, columns: Axis) -> None:
        narrow = values.dtype.kind == "f" and values.dtype.itemsize <= 4
        super().__init__(rows, columns, np.dtype("float32" if narrow else "float64"))
        self.values = values

    @cached_property
    def asymmetry(self) -> Asymmetry:
        return worst_asymmetry(self.values)

    @property
    def symmetric(self) -> bool:
        return self.square and self.asymmetry.is_rounding

    @property
    def mirrors_exactly(self) -> bool:
        return self.square and not self.asymmetry.gap

    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.values[outer(compact(rows), compact(columns))].astype(self.dtype, copy=False)


class ComputedSource(Source):
    """Values that a measure computes from objects whenever they are read.

    `symmetric` is for callers that know: if True, one triangle stands for both.
    """

    measure: Measure

    def __init__(
        self, measure: Measure, rows: Axis, columns: Axis, symmetric: bool | None = None
    ) -> None:
        super().__init__(rows, columns, np.dtype(measure.dtype))
        self.measure = measure
        self._known_symmetric = symmetric

    @cached_property
    def symmetric(self) -> bool:
        if self._known_symmetric is not None or not self.square:
            return bool(self._known_symmetric)
        sample = _spread(self.rows)
        with self._naming(sample, sample):
            return self.measure.is_symmetric_on(self.rows.objects_at(sample))

    @property
    def mirrors_exactly(self) -> bool:
        return self.symmetric and (self.measure.symmetric or bool(self._known_symmetric))

    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not (len(rows) and len(columns)):
            return np.empty((len(rows), len(columns)), self.dtype)
        diagonal = self._on_diagonal(rows, columns)
        if max(len(rows), len(columns)) > 1 and not self._at_once(len(rows), len(columns)):
            return self._read_in_halves(rows, columns, diagonal)
        with self._naming(rows, columns):
            if diagonal:
                return self.measure.square(self.rows.objects_at(rows))
            return self.measure.block(self.rows.objects_at(rows), self.columns.objects_at(columns))

    def for_worker(self, rows: np.ndarray, columns: np.ndarray) -> Portable:
        diagonal = self._on_diagonal(rows, columns)
        down, rows = self.rows.for_worker(rows)
        across, columns = (down, rows) if diagonal else self.columns.for_worker(columns)
        part = ComputedSource(self.measure, down, across, diagonal)
        part._bytes_per_object = self._bytes_per_object
        return part, rows, columns

    def seconds_per_pair(self, columns: np.ndarray) -> float:
        return self._cost

    def scratch_bytes(self, n_rows: int, n_columns: int) -> int:
        if self._at_once(n_rows, n_columns):
            return self._bytes_at_once(n_rows, n_columns)
        return memory_budget() // 8 + n_rows * n_columns * self.dtype.itemsize

    @cached_property
    def _cost(self) -> float:
        return self.measure.seconds_per_pair(self.columns.objects_at(_spread(self.columns)))

    @cached_property
    def _bytes_per_object(self) -> float:
        sizes = (values_per_object(a.objects_at(_spread(a))) for a in {self.rows, self.columns})
        return self.measure.bytes_per_value * max(sizes)

    def _bytes_at_once(self, n_rows: int, n_columns: int) -> int:
        for_objects = self._bytes_per_object * (n_rows + n_columns)
        return int(for_objects) + _SCRATCH_BYTES_PER_PAIR * n_rows * n_columns

    def _at_once(self, n_rows: int, n_columns: int) -> bool:
        """Whether the measure needs at most an eighth of the budget for such a block."""
        return fits_in_memory(4 * self._bytes_at_once(n_rows, n_columns))

    def _read_in_halves(self, rows: np.ndarray, columns: np.ndarray, diagonal: bool) -> np.ndarray:
        if diagonal:
            first, second = np.array_split(rows, 2)
            below = self.read(second, first)
            return np.block(
                [[self.read(first, first), below.T], [below, self.read(second, second)]]
            )
        if len(rows) >= len(columns):
            return np.vstack([self.read(half, columns) for half in np.array_split(rows, 2)])
        return np.hstack([self.read(rows, half) for half in np.array_split(columns, 2)])

    def _on_diagonal(self, rows: np.ndarray, columns: np.ndarray) -> bool:
        return self.square and np.array_equal(rows, columns) and self.mirrors_exactly

    @contextmanager
    def _naming(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[None]:
        try:
            yield
        except PairError as failure:
            first = self.rows.id_of(rows[failure.row])
            second = self.columns.id_of(columns[failure.column])
            raise failure.naming(first, second) from failure.__cause__


def _spread(axis: Axis) -> np.ndarray:
    """A few positions from all along the axis."""
    count = min(axis.size, _SAMPLE_SIZE)
    return np.arange(count) * axis.size // count
