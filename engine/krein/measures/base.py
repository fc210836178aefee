"""What every measure provides, and the checks that several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures.objects import Objects, Ragged, is_sparse

# The id of the object at a position, for error messages.
type IdOf = Callable[[int], str]

_TRIANGLE_STRIP = 128
# Half of each strip's corner is computed for nothing, which for dear pairs outweighs more calls.
_NARROW_STRIP, _DEAR_PAIR_SECONDS = 32, 1e-6
# Each strip of sparse vectors slices and indexes the earlier ones anew.
_SPARSE_STRIP = 512


class PairError(Exception):
    """A measure failed on one pair of a block. Whoever knows their ids reports it."""

    def __init__(self, row: int, column: int, cause: str) -> None:
        super().__init__(row, column, cause)
        self.row, self.column, self.cause = row, column, cause

    def naming(self, first: str, second: str) -> InputError:
        return InputError(f"The measure failed on objects {first!r} and {second!r}: {self.cause}")


@dataclass(frozen=True, kw_only=True)
class Measure(ABC):
    """A dissimilarity with its parameters, which are the fields of the subclass."""

    name: ClassVar[str]
    # Whether objects are vectors of one length, whose columns can have names.
    takes_vectors: ClassVar[bool] = False
    # The p of the Minkowski distance that this measure is, if a search tree can use that.
    norm_order: ClassVar[float | None] = None
    # Blocks with a shorter edge than this leave lanes idle, or spend their time on preparation.
    efficient_edge: ClassVar[int] = 256
    # The memory that `block` takes for each number or letter of its objects, with their own.
    bytes_per_value: ClassVar[int] = 24

    dtype: str = "float32"

    def __init_subclass__(cls) -> None:
        cls.__hash__ = Measure.__hash__  # type: ignore[method-assign]

    def __hash__(self) -> int:
        """Leaves out the parameters, which may be lists."""
        return hash((self.name, self.dtype))

    @property
    def symmetric(self) -> bool:
        """Whether d(a, b) = d(b, a) is certain, so that one may stand for the other."""
        return True

    @property
    def base(self) -> Measure:
        """The measure under any repairs."""
        return self

    def is_symmetric_on(self, objects: Objects) -> bool:
        """Whether d(a, b) = d(b, a) as far as a trial on these objects can tell."""
        return self.symmetric

    @abstractmethod
    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        """Check the objects, naming any that is unfit, and return them as `block` takes them."""

    def check_comparable(self, first: Objects, second: Objects) -> None:  # noqa: B027
        """Refuse two prepared batches whose objects cannot be compared with each other."""

    def may_clash(self, objects: Objects) -> bool:
        """Whether `prepare` could refuse these objects together with others that pass alone."""
        return False

    @abstractmethod
    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        """All dissimilarities from `rows` to `columns`, on the calling thread."""

    @abstractmethod
    def seconds_per_pair(self, objects: Objects) -> float:
        """A rough cost that sizes blocks. It must not depend on the machine or on a clock."""

    def square(self, objects: Objects) -> np.ndarray:
        """`block(objects, objects)` of a symmetric measure, from little more than one triangle."""
        count = objects.shape[0]
        values = np.empty((count, count), self.dtype)
        dear = count > _NARROW_STRIP and self.seconds_per_pair(objects) > _DEAR_PAIR_SECONDS
        step = _NARROW_STRIP if dear else _SPARSE_STRIP if is_sparse(objects) else _TRIANGLE_STRIP
        for start in range(0, count, step):
            stop = min(count, start + step)
            strip = self.block(objects[start:stop], objects[:stop])
            corner = np.tril(strip[:, start:], -1)
            strip[:, start:] = corner + corner.T
            values[start:stop, :stop] = strip
            values[:start, start:stop] = strip[:, :start].T
        return values

    @property
    def can_give_up(self) -> bool:
        """Whether `up_to` saves time."""
        return False

    def up_to(self, limit: float) -> Measure:
        """A measure with the same values up to `limit`, and with any larger ones beyond."""
        return self

    def describe(self) -> dict[str, Any]:
        """The measure as JSON values, from which `measure_from` rebuilds it."""
        params = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"name": self.name, "params": params}

    def matches(self, other: Measure) -> bool:
        """Whether the two give the same values, but for their precision."""
        return replace(other, dtype=self.dtype).describe() == self.describe()

    def __str__(self) -> str:
        return spell(self.describe())


def spell(description: dict[str, Any] | None) -> str:
    """A described measure as users would write it."""
    if description is None:
        return "precomputed"
    params = ", ".join(
        f"{name}={value!r:.40}"
        for name, value in description["params"].items()
        if value is not None and (name, value) != ("dtype", "float32")
    )
    repairs = "".join(f".{kind}({value!r})" for kind, value in description.get("repairs", []))
    return (f"{description['name']}({params})" if params else description["name"]) + repairs


def require_finite(objects: Objects, id_of: IdOf) -> None:
    """Name the first numeric object that holds a NaN or an infinity."""
    values = flat_values(objects)
    if (
        values.dtype.kind != "f"
        or not values.size
        or np.isfinite([values.min(), values.max()]).all()
    ):
        return
    bad = ~np.isfinite(values)
    what = "NaN (a missing value)" if np.isnan(values[bad][0]) else "infinity"
    owner = id_of(first_owner(objects, bad))
    raise InputError(f"Object {owner!r} contains {what}. Fill it in or drop the object.")


def flat_values(objects: Objects) -> np.ndarray:
    """The numbers of a numeric batch; of a sparse one, those that it stores."""
    if isinstance(objects, Ragged):
        return objects.values
    return objects.data if is_sparse(objects) else objects


def first_owner(objects: Objects, marked: np.ndarray) -> int:
    """The position of the object that holds the first marked entry of `flat_values(objects)`."""
    entry = int(np.unravel_index(marked.argmax(), marked.shape)[0])
    if isinstance(objects, np.ndarray):
        return entry
    offsets = objects.offsets if isinstance(objects, Ragged) else objects.indptr
    return int(np.searchsorted(offsets, entry, side="right")) - 1
