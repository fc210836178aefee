"""Objects and their ids in a store, as immutable runs called segments."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from krein.matrix.axis import Axis, compact
from krein.matrix.tiling import group_by, portable
from krein.measures.base import flat_values
from krein.measures.objects import (
    Objects,
    Ragged,
    as_sparse,
    concatenate,
    is_numeric,
    is_sparse,
    is_text,
    object_at,
    spans,
)
from krein.storage.arrays import StoredArray, fingerprint, write_arrays, write_group
from krein.storage.location import Location


@dataclass(frozen=True)
class Segment:
    path: str
    size: int
    # Whether users gave the ids. The same ids make the same segment either way.
    named: bool = field(compare=False)
    # "dense", "text", "ragged" or "sparse"; None if the objects themselves are not stored.
    form: str | None
    # The length of a sparse vector.
    width: int | None
    arrays: dict[str, StoredArray]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Segment:
        arrays = {name: StoredArray.from_json(array) for name, array in fields["arrays"].items()}
        return cls(**{**fields, "arrays": arrays})

    def objects_at(self, location: Location, rows: np.ndarray) -> Objects:
        def take(name: str, at: np.ndarray) -> np.ndarray:
            return self.arrays[name].take(location, at)

        if self.form in ("dense", "text"):
            return take("values", rows)
        starts, stops = take("offsets", np.concatenate([rows, rows + 1])).reshape(2, -1)
        entries = spans(starts, stops)
        ragged = Ragged.from_lengths(take("values", entries), stops - starts)
        if self.form == "ragged":
            return ragged
        from scipy.sparse import csr_array

        parts = ragged.values, take("indices", entries), ragged.offsets
        return csr_array(parts, shape=(len(rows), self.width))


@dataclass(frozen=True)
class NewSegment:
    """A segment with its contents, which need not be stored yet."""

    segment: Segment
    contents: dict[str, np.ndarray]

    @classmethod
    def of(cls, ids: np.ndarray, named: bool, objects: Objects, **more: np.ndarray) -> NewSegment:
        form, contents = _taken_apart(objects)
        contents = dict(ids=ids, **contents, **more)  # which refuses a name that is given twice
        width = int(objects.shape[1]) if form == "sparse" else None
        name = fingerprint(form, width, list(contents), *contents.values(), *_opaque(form, objects))
        path = f"objects/{name}"
        arrays = {key: StoredArray.holding(f"{path}/{key}", part) for key, part in contents.items()}
        return cls(Segment(path, len(ids), named, form, width, arrays), contents)

    @classmethod
    def from_axis(
        cls, axis: Axis, positions: np.ndarray, like: Segment | None = None, /, **more: np.ndarray
    ) -> NewSegment:
        objects = axis.objects_at(positions) if axis.has_objects else None
        objects = objects if like is None else as_stored_in(like, objects)
        return cls.of(axis.ids_at(positions), axis.named, objects, **more)

    def write(self, location: Location) -> None:
        write_group(location, self.segment.path)
        arrays = self.segment.arrays
        write_arrays(location, {arrays[name]: part for name, part in self.contents.items()})


def landmark_segment(rows: Axis, positions: np.ndarray, like: Segment | None = None) -> NewSegment:
    """Landmarks are stored again by themselves, so that a worker need not gather them."""
    return NewSegment.from_axis(rows, positions, like, positions=positions.astype(np.int64))


def as_stored_in(segment: Segment, objects: Objects) -> Objects:
    """In the form and type that a batch of them had when it was appended, if that loses nothing."""
    numeric = is_numeric(objects) or is_sparse(objects) or isinstance(objects, Ragged)
    if not numeric or segment.form in (None, "text"):
        return objects
    stored, cast = segment.arrays["values"], objects
    if is_sparse(cast) and segment.form == "dense":
        cast = cast.toarray()
    elif isinstance(cast, Ragged) and segment.form == "dense" and not np.ptp(cast.lengths):
        cast = cast.values.reshape(len(cast), -1, *cast.values.shape[1:])
    elif is_numeric(cast) and segment.form == "sparse" and cast.ndim == 2:
        cast = as_sparse(cast)
    elif is_numeric(cast) and segment.form == "ragged" and cast.ndim > 1:
        cast = Ragged.of(cast)
    values = flat_values(cast)
    with np.errstate(all="ignore"):
        narrowed = values.astype(stored.dtype, copy=False)
    if not np.array_equal(values, narrowed, equal_nan=True):
        return objects
    if isinstance(cast, Ragged):
        return replace(cast, values=narrowed)
    return cast.astype(stored.dtype, copy=False)


def can_join(first: Objects, second: Objects) -> bool:
    """Whether one segment could hold the objects of both batches."""
    try:
        return _taken_apart(concatenate([first[:1], second[:1]]))[0] is not None
    except ValueError, TypeError:
        return False


def same_objects(first: Objects, second: Objects) -> np.ndarray:
    """Mark the positions at which two batches hold equal objects."""
    count, alike = first.shape[0], first.shape == second.shape
    if alike and is_sparse(first) and is_sparse(second):
        same = (first != second).count_nonzero(axis=1) == 0
    elif alike and is_numeric(first) and is_numeric(second):
        same = (first == second).reshape(count, -1).all(axis=1)
    else:
        same = np.zeros(count, bool)
    for at in np.flatnonzero(~same).tolist():
        same[at] = _equal(object_at(first, at), object_at(second, at))
    return same


def _equal(a: Any, b: Any) -> bool:
    return a == b if isinstance(a, str) else np.array_equal(a, b, equal_nan=True)


def _taken_apart(objects: Objects) -> tuple[str | None, dict[str, np.ndarray]]:
    if isinstance(objects, Ragged):
        return "ragged", {"values": objects.values, "offsets": objects.offsets}
    if is_sparse(objects):
        indices, offsets = objects.indices.astype(np.int64), objects.indptr.astype(np.int64)
        return "sparse", {"values": objects.data, "indices": indices, "offsets": offsets}
    if is_numeric(objects) or is_text(objects):
        return "dense" if is_numeric(objects) else "text", {"values": objects}
    return None, {}


def _opaque(form: str | None, objects: Objects) -> list[str]:
    """What tells objects apart that cannot be stored without pickling them."""
    if form is not None or objects is None:
        return []
    from dask.tokenize import tokenize

    return [tokenize(list(objects))]


class StoredAxis(Axis):
    """Reads ids and objects as they are asked for. `at_hand` spares this process the reading."""

    def __init__(
        self, location: Location, segments: tuple[Segment, ...], at_hand: Objects = None
    ) -> None:
        self._starts = np.cumsum([0, *(segment.size for segment in segments)])
        super().__init__(int(self._starts[-1]), objects=at_hand)
        self.named = all(segment.named for segment in segments)
        self.has_objects = all(segment.form is not None for segment in segments)
        self.remote = location.remote
        self._location = location
        self._segments = segments

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        return self._gather(positions, lambda part, at: part.arrays["ids"].take(self._location, at))

    def objects_at(self, positions: np.ndarray) -> Objects:
        if self._objects is not None:
            return super().objects_at(positions)
        return self._gather(positions, lambda part, at: part.objects_at(self._location, at))

    def for_worker(self, positions: np.ndarray) -> tuple[Axis, np.ndarray]:
        """Only the descriptions of the segments that hold these objects."""
        ends = [positions.min(), positions.max()] if len(positions) else [0, 0]
        first, last = np.searchsorted(self._starts, ends, side="right") - 1
        part = StoredAxis(self._location, self._segments[first : last + 1])
        return part, portable(positions - self._starts[first])

    def _gather(self, positions: np.ndarray, take: Callable[[Segment, np.ndarray], Any]) -> Any:
        groups = group_by(np.searchsorted(self._starts, positions, side="right") - 1)
        if not groups:
            return take(self._segments[0], positions)
        parts = [
            take(self._segments[at], positions[some] - self._starts[at]) for at, some in groups
        ]
        order = np.argsort(np.concatenate([some for _, some in groups]))
        return parts[0] if len(parts) == 1 else concatenate(parts)[compact(order)]
