"""The objects along one side of a matrix, and their ids."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import repeat
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.measures.objects import Objects


class Axis:
    """A number of objects, with their ids if users gave any and their data if it is known."""

    remote = False
    # Whether the objects are a copy that nobody changes, so that an index of them may be kept.
    private = False

    def __init__(self, size: int, ids: np.ndarray | None = None, objects: Objects = None) -> None:
        self.size = size
        # Generated ids are only positions, and must never be used to join two sources.
        self.named = ids is not None
        self.has_objects = objects is not None
        self._ids = ids
        self._objects = objects

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        return as_text(positions.tolist()) if self._ids is None else self._ids[positions]

    def id_of(self, position: int) -> str:
        return self.ids_at(np.array([position]))[0]

    def objects_at(self, positions: np.ndarray) -> Objects:
        return self._objects[compact(positions)]

    def for_worker(self, positions: np.ndarray) -> tuple[Axis, np.ndarray]:
        """What a worker needs to reach these objects, and their positions in it."""
        part = Axis(len(positions), self.ids_at(positions), self.objects_at(positions))
        return part, np.arange(len(positions))


def compact(positions: np.ndarray) -> Any:
    """A slice where the positions are consecutive, so that indexing by them copies nothing."""
    count = len(positions)
    if count and positions[-1] - positions[0] == count - 1 and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def outer(rows: Any, columns: Any) -> tuple[Any, Any]:
    """An index for all of these rows against all of these columns; each a slice or positions."""
    if isinstance(rows, slice) or isinstance(columns, slice):
        return rows, columns
    return rows[:, None], columns


def locate(wanted: np.ndarray, among: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """For each wanted position or id, an index at which `among` has it, or -1. `order` sorts it."""
    if wanted.dtype == object:
        index = dict(zip(among.tolist(), range(len(among)), strict=True))
        return np.fromiter(map(index.get, wanted.tolist(), repeat(-1)), np.int64, len(wanted))
    if not len(among):
        return np.full(len(wanted), -1)
    order = np.argsort(among, kind="stable") if order is None else order
    found = order[np.searchsorted(among, wanted, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[found] == wanted, found, -1)


def as_text(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(map(str, values), object)


def as_ids(ids: Any, count: int) -> np.ndarray | None:
    """Users' ids as unique text, one per object."""
    if ids is None:
        return None
    text = as_text(ids)
    if len(text) != count:
        raise InputError(f"There are {len(text)} ids for {count} objects.")
    require_unique(text)
    return text


def require_unique(ids: Collection[str]) -> None:
    if len(set(ids)) < len(ids):
        repeated = [name for name, times in Counter(ids).items() if times > 1]
        raise InputError(f"Ids must be unique, but these are repeated: {quote(repeated)}.")


def is_pandas(data: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, kind) for kind in kinds))


def index_ids(data: Any, side: str = "index") -> np.ndarray | None:
    """The labels along one side of a pandas object, unless they repeat or merely count from 0."""
    if not is_pandas(data, "DataFrame", "Series"):
        return None
    index = getattr(data, side)
    if not index.is_unique or np.array_equal(index, np.arange(len(index))):
        return None
    return as_ids(index, len(index))
