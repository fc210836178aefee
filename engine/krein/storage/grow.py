"""Adds objects or landmarks to a store, computing only the new pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from krein.errors import DamagedStoreError, StoreError
from krein.matrix.axis import Axis
from krein.matrix.construct import object_axis, require_same_columns
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.probes import PROBE_COUNT, take_probes
from krein.matrix.sources import ComputedSource
from krein.measures.base import Measure
from krein.measures.custom import Custom
from krein.measures.objects import concatenate, feature_names
from krein.storage import commits
from krein.storage.commits import Commit
from krein.storage.fill import Change, from_stored_objects
from krein.storage.location import PathLike, location_of
from krein.storage.offers import new_among
from krein.storage.record import Record, spans_of
from krein.storage.segments import NewSegment, landmark_segment
from krein.storage.source import StoredSource, source_at

# When this many thin segments trail, some are merged, so that a pass meets few thin panels.
_MOST_THIN_SEGMENTS = 8
_THIN_BELOW = 512


def append_objects(
    path: PathLike,
    X: Any,
    *,
    ids: Any = None,
    metric: Any = None,
    features: list[str] | None = None,
) -> Dissimilarity:
    """Add objects to a store, under its own measure, and return the grown matrix.

    Without `ids` the store's numbering continues. A known id is passed over if its object is the
    same, and is an error if not. `metric` supplies the function of a custom measure. `features`
    name the columns of `X` (a DataFrame brings its own), to be checked against the store's.
    """
    location = location_of(path)
    while True:
        after = commits.committed_head(location, "matrix")
        try:
            source = source_at(location, after, metric)
            change = plan_append(source, after, X, ids, features)
            if not change.panels:
                return source.matrix()
            # Merging comes first, so that nothing can fail once the objects are committed.
            if merge := _plan_merge(source, after):
                merge.apply("Merging panels")
            elif record := change.apply():
                return StoredSource(location, record, source.measure).matrix()
        except DamagedStoreError:
            # What is missing may only have been superseded and pruned meanwhile.
            if commits.committed_head(location, "matrix") == after:
                raise


def plan_append(
    source: StoredSource, after: Commit, X: Any, ids: Any, features: list[str] | None = None
) -> Change:
    location, measure, record = source.location, _measure_of(source), source.record
    require_same_columns(measure, record.features, features or feature_names(X), str(location))
    fresh = new_among(object_axis(measure, X, ids), source, measure)
    if not fresh.size:
        return Change(location, after, record, [], (), source.matrix())
    everyone = np.arange(fresh.size)
    if isinstance(measure.base, Custom) and len(record.probes) < PROBE_COUNT:
        record = replace(record, probes=take_probes(measure, _joined(source.rows, fresh)))
    new = NewSegment.from_axis(fresh, everyone)
    grown = record.with_rows(new.segment, ComputedSource(measure, fresh, fresh).tiling(everyone))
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
        grown = latest.record.with_columns(new.segment, latest.tiling(fresh))
        _growth(latest, after, grown, new, from_stored_objects(location, grown, measure)).apply()


def _growth(
    source: StoredSource, after: Commit, grown: Record, new: NewSegment, values: Dissimilarity
) -> Change:
    kept = set(source.record.panels)
    panels = tuple(panel for panel in grown.panels if panel not in kept)
    return Change(source.location, after, grown, [new], panels, values)


def _measure_of(source: StoredSource) -> Measure:
    if source.measure is None or not source.rows.has_objects:
        raise StoreError(
            f"{source.location} holds values but not the objects behind them, so nothing can be "
            "computed against it. Objects are stored when they are numbers, arrays or text."
        )
    return source.measure


def _joined(*axes: Axis) -> Axis:
    ids = np.concatenate([axis.ids_at(np.arange(axis.size)) for axis in axes])
    return Axis(
        len(ids), ids, concatenate([axis.objects_at(np.arange(axis.size)) for axis in axes])
    )


def _plan_merge(source: StoredSource, after: Commit) -> Change | None:
    """Copy many thin panels into few, if it is time. The matrix stays the same."""
    record = source.record
    sizes = [segment.size for segment in record.rows]
    kept = max((at + 1 for at, size in enumerate(sizes) if size >= _THIN_BELOW), default=0)
    if len(sizes) - kept < _MOST_THIN_SEGMENTS:
        return None
    # A segment waits until it would at least double, so that a row is copied only a few times.
    while kept < len(sizes) - 2 and sizes[kept] > sum(sizes[kept + 1 :]):
        kept += 1
    new = NewSegment.from_axis(source.rows, np.arange(spans_of(record.rows)[kept][0], sum(sizes)))
    segment = replace(new.segment, named=all(part.named for part in record.rows[kept:]))
    stored = source.matrix()
    merged = record.with_first_segments(kept).with_rows(segment, source.tiling(stored.columns))
    return _growth(source, after, merged, new, stored)
