"""Adds objects or landmarks to a store, computing only the new pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from krein.errors import InputError, StoreError
from krein.matrix.axis import Axis, as_text, locate, quote
from krein.matrix.construct import object_axis
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.sources import ComputedSource
from krein.measures.base import Measure
from krein.measures.objects import Objects, object_at
from krein.storage import commits
from krein.storage.commits import Commit
from krein.storage.fill import Change, from_stored_objects
from krein.storage.location import Location, PathLike, location_of
from krein.storage.record import Record, spans_of
from krein.storage.segments import NewSegment, landmark_segment
from krein.storage.source import StoredSource, source_at

# Eight trailing segments below one of these sizes become one. A row is thus copied at most three
# times, and few thin panels stay live.
_MERGE_COUNT = 8
_MERGE_BELOW = (512, 64, 8)


def append_objects(path: PathLike, X: Any, *, ids: Any = None, metric: Any = None) -> Dissimilarity:
    """Add objects to a store, under its own measure, and return the grown matrix.

    Without `ids` the store's numbering continues. A known id is passed over if its object is the
    same, and is an error if not. `metric` supplies the function of a custom measure.
    """
    location = location_of(path)
    while True:
        change = plan_append(location, X, ids, metric)
        if not change.panels or change.apply():
            break
    commit = commits.committed_head(location, "matrix")
    source = StoredSource(location, Record.from_json(commit.content), change.values.source.measure)
    return _merge_small_segments(source, commit).matrix()


def plan_append(location: Location, X: Any, ids: Any, metric: Any) -> Change:
    after = commits.committed_head(location, "matrix")
    source = source_at(location, after, metric)
    measure, record = _measure_of(source), source.record
    offered = object_axis(measure, X, ids)
    first = np.zeros(1, np.int64)
    measure.check_comparable(offered.objects_at(first), source.rows.objects_at(first))
    fresh, fresh_ids = _unknown(source, offered)
    if not fresh.size:
        return Change(location, after, record, [], (), source.matrix())
    objects = offered.objects_at(fresh)
    new = NewSegment.of(fresh_ids, offered.named, objects)
    if _family(new.segment.form) != _family(record.rows[0].form):
        raise InputError(f"These objects are of another kind than those in {location}.")
    axis = Axis(len(fresh), fresh_ids, objects)
    cost = ComputedSource(measure, axis, axis).seconds_per_pair(first)
    grown = record.with_rows(new.segment, cost)
    return _growth(source, after, grown, new, from_stored_objects(location, grown, measure))


def add_landmarks(stored: Dissimilarity, landmarks: np.ndarray) -> Dissimilarity:
    """Store the columns of these rows too, in the landmark store behind `stored`."""
    source = stored.source
    assert isinstance(source, StoredSource)
    location, measure = source.location, _measure_of(source)
    while True:
        after = commits.committed_head(location, "matrix")
        latest = StoredSource(location, Record.from_json(after.content), measure)
        if latest.token != source.token or latest.record.layout != "landmarks":
            raise StoreError(f"Another writer changed the objects in {location}. Run again.")
        fresh = landmarks[~np.isin(landmarks, latest.stored_columns)]
        if not fresh.size:
            return latest.matrix()
        new = landmark_segment(latest.rows, fresh)
        grown = latest.record.with_columns(new.segment, latest.seconds_per_pair(fresh))
        _growth(latest, after, grown, new, from_stored_objects(location, grown, measure)).apply()


def _growth(
    source: StoredSource, after: Commit, grown: Record, new: NewSegment, values: Dissimilarity
) -> Change:
    panels = tuple(panel for panel in grown.panels if panel not in source.record.panels)
    return Change(source.location, after, grown, [new], panels, values)


def _measure_of(source: StoredSource) -> Measure:
    if source.measure is None or not source.rows.has_objects:
        raise StoreError(
            f"{source.location} holds values but not the objects behind them, so nothing can be "
            "computed against it. Objects are stored when they are numbers, arrays or text."
        )
    return source.measure


def _family(form: str | None) -> str | None:
    return form if form in (None, "text") else "numbers"


def _unknown(source: StoredSource, offered: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The positions and ids of the offered objects that the store lacks."""
    positions = np.arange(offered.size)
    stored_ids = source.rows.ids_at(np.arange(source.rows.size))
    if not offered.named:
        numbers = (int(name) + 1 for name in stored_ids if name.isdecimal() and len(name) < 19)
        start = max(len(stored_ids), max(numbers, default=0))
        return positions, as_text(range(start, start + offered.size))
    ids = offered.ids_at(positions)
    found = locate(ids, stored_ids)
    known = positions[found >= 0]
    changed = _differing(offered.objects_at(known), source.rows.objects_at(found[known]))
    if changed:
        raise InputError(
            f"{source.location} has other objects under the ids {quote(ids[known[changed]])}. "
            "Nothing was appended."
        )
    return positions[found < 0], ids[found < 0]


def _differing(first: Objects, second: Objects) -> list[int]:
    def same(a: Any, b: Any) -> bool:
        if isinstance(a, str) or isinstance(b, str):
            return isinstance(a, str) and isinstance(b, str) and a == b
        return np.array_equal(a, b, equal_nan=True)

    count = first.shape[0]
    return [at for at in range(count) if not same(object_at(first, at), object_at(second, at))]


def _merge_small_segments(source: StoredSource, after: Commit) -> StoredSource:
    """Copy many thin panels into few. The matrix is the same whether or not this commits."""
    record = source.record
    sizes = [segment.size for segment in record.rows]
    for limit in _MERGE_BELOW:
        kept = max((at + 1 for at, size in enumerate(sizes) if size >= limit), default=0)
        if len(sizes) - kept >= _MERGE_COUNT:
            break
    else:
        return source
    new = NewSegment.from_axis(source.rows, np.arange(spans_of(record.rows)[kept][0], sum(sizes)))
    named = all(segment.named for segment in record.rows[kept:])
    merged = record.with_first_segments(kept).with_rows(replace(new.segment, named=named), 0.0)
    if not _growth(source, after, merged, new, source.matrix()).apply("Merging panels"):
        return source
    return StoredSource(source.location, merged, source.measure)
