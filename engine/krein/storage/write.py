"""Stores a matrix."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np

from krein.errors import InputError, StoreError
from krein.matrix.axis import Axis, locate
from krein.matrix.construct import pairwise
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.probes import probes_agree, take_probes
from krein.matrix.sources import Source
from krein.measures.base import spell
from krein.storage import commits
from krein.storage.arrays import fingerprint, row_digests
from krein.storage.fill import Change, from_stored_objects
from krein.storage.location import Location, PathLike, location_of
from krein.storage.record import Record, spans_of
from krein.storage.segments import NewSegment, Segment, landmark_segment
from krein.storage.source import StoredSource


class OtherMatrixError(StoreError):
    """The store holds another matrix, which only an overwrite replaces."""


def write_matrix(matrix: Any, path: PathLike, *, overwrite: bool = False) -> Dissimilarity:
    """Compute a `Dissimilarity` (or copy an array) into a Zarr store, and return the stored one.

    `path` is a folder or an s3:// URL. Called again, it computes only the tiles that are missing
    or damaged. `D[:, landmarks]` makes a landmark store. A store that holds another matrix is an
    error, unless `overwrite`; even then its old tiles stay until `prune_store`. Under a custom
    function, which may have changed, `overwrite` computes every tile anew.
    """
    matrix = pairwise(matrix, metric="precomputed")
    location = location_of(path)
    while True:
        change = plan_write(matrix, location, overwrite)
        if change.after is not None and Record.from_json(change.after.content) == change.record:
            change.write("Checking tiles")
            record: Record | None = change.record
        else:
            record = change.apply()
        if record is not None:  # if not, see what the other writer has made of it
            return StoredSource(location, record, matrix.source.measure).matrix()


def copy_columns(source: Source, columns: np.ndarray, path: PathLike) -> Dissimilarity:
    """Some columns of a square source, in a store of their own that replaces any at `path`.

    The copy stands for the source: a model that is fitted to one reads its columns from either.
    """
    assert source.square  # or the copy would number its columns anew
    copy = write_matrix(Dissimilarity(source, columns=columns), path, overwrite=True)
    copy.source.token = source.token
    return copy


def plan_write(matrix: Dissimilarity, location: Location, overwrite: bool) -> Change:
    if not all(matrix.shape):
        raise InputError("An empty matrix cannot be stored.")
    after = commits.head(location, "matrix")
    content = _Content(matrix)
    record = None if after is None else Record.from_json(after.content)
    if overwrite and matrix.source.custom:
        record = content.new_record(edition=uuid4().hex)
    elif record is not None and (difference := content.difference_from(record)):
        if not overwrite:
            raise OtherMatrixError(
                f"{location} already holds a matrix {difference}. It was left as it is. Choose "
                "another path, or replace it with overwrite=True (--overwrite)."
            )
        record = None
    record = record or content.new_record()
    values, measure = matrix, content.measure
    if matrix.computed and measure is not None and record.rows[0].form is not None:
        values = from_stored_objects(location, record, measure, content.objects)
    return Change(location, after, record, content.segments(record), record.panels, values)


def holds(commit: commits.Commit, matrix: Dissimilarity) -> bool:
    return _Content(matrix).difference_from(Record.from_json(commit.content)) is None


def content_fingerprint(matrix: Dissimilarity) -> str:
    """Of the objects and their ids, and of the values where they were given."""
    return _Content(matrix).new_record().identity


class _Content:
    """A matrix to be stored, cut into whatever segments a record asks for."""

    def __init__(self, matrix: Dissimilarity) -> None:
        source = matrix.source
        if max(np.bincount(side).max() for side in (matrix.rows, matrix.columns)) > 1:
            raise InputError("A stored matrix cannot have the same row or column twice.")
        self.matrix = matrix
        self.measure = matrix.source.measure
        self.landmarks = locate(matrix.columns, matrix.rows)
        self.objects = source.rows.objects_at(matrix.rows) if source.rows.has_objects else None
        self._made: dict[tuple[bool, int, int, str | None], NewSegment] = {}
        layout = self._layout()
        given = self.measure is None or self.objects is None
        self.blank = Record(
            layout=layout,
            symmetric=layout != "rectangle" and source.symmetric,
            dtype=matrix.dtype.name,
            measure=None if self.measure is None else self.measure.describe(),
            probes=[],
            values_fingerprint=_values_fingerprint(matrix) if given else None,
            rows=(),
            columns=(),
            features=source.feature_names,
        )
        self.axis = Axis(len(matrix), matrix.ids, self.objects)
        self.axis.named = source.rows.named

    def new_record(self, edition: str | None = None) -> Record:
        n_rows, n_columns = self.matrix.shape
        record = replace(self.blank, probes=take_probes(self.measure, self.axis), edition=edition)
        if not record.full:
            record = replace(record, columns=(self._segment(False, 0, n_columns).segment,))
        tiling = self.matrix.source.tiling(self.matrix.columns)
        return record.with_rows(self._segment(True, 0, n_rows).segment, tiling)

    def segments(self, record: Record) -> list[NewSegment]:
        grown = len(record.rows) > 1
        return [
            self._segment(of_rows, *span, like=stored if grown else None)
            for of_rows, side in ((True, record.rows), (False, record.columns))
            for span, stored in zip(spans_of(side), side, strict=True)
        ]

    def difference_from(self, record: Record) -> str | None:
        """How the stored matrix differs from this one, to follow the words "a matrix"."""
        blank = self.blank
        if record.measure != blank.measure:
            return f"under {spell(record.measure)}, not {spell(blank.measure)}"
        if record.shape != self.matrix.shape:
            return "of {:,} x {:,}, not {:,} x {:,}".format(*record.shape, *self.matrix.shape)
        if record.layout != blank.layout:
            return f"in the {record.layout!r} layout, not {blank.layout!r}"
        if [new.segment for new in self.segments(record)] != [*record.rows, *record.columns]:
            return "of other objects or ids"
        if record.values_fingerprint != blank.values_fingerprint:
            return "with other values"
        if not probes_agree(self.measure, record.probes, self.axis):
            return f"under another function named {spell(record.measure)}"
        return None

    def _layout(self) -> Any:
        source = self.matrix.source
        if self.matrix.square:
            return "triangle" if source.mirrors_exactly else "square"
        return "landmarks" if source.square and (self.landmarks >= 0).all() else "rectangle"

    def _segment(
        self, of_rows: bool, start: int, stop: int, like: Segment | None = None
    ) -> NewSegment:
        key = of_rows, start, stop, None if like is None else like.path
        if key not in self._made:
            if of_rows:
                made = NewSegment.from_axis(self.axis, np.arange(start, stop), like)
            elif self.blank.layout == "landmarks":
                made = landmark_segment(self.axis, self.landmarks[start:stop], like)
            else:
                columns = self.matrix.source.columns
                made = NewSegment.from_axis(columns, self.matrix.columns[start:stop])
            self._made[key] = made
        return self._made[key]


def _values_fingerprint(matrix: Dissimilarity) -> str:
    """Row by row, so that it does not depend on how the matrix is cut."""
    return fingerprint(matrix.map_rows(row_digests, "Fingerprinting values"))
