"""A store as the source of a `Dissimilarity`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from krein.errors import StoreError
from krein.matrix.axis import compact, locate, outer
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.probes import check_probes
from krein.matrix.sources import ComputedSource, Cut, Portable, Source
from krein.matrix.tiling import group_by
from krein.measures.base import Measure
from krein.measures.registry import measure_from
from krein.storage.commits import Commit, committed_head
from krein.storage.location import Location, PathLike, location_of
from krein.storage.record import Panel, Record, Span, spans_of
from krein.storage.segments import StoredAxis


class _Part(NamedTuple):
    """Those of the wanted positions that one row or column of tiles holds."""

    number: int
    indices: np.ndarray
    offsets: np.ndarray


class StoredSource(Source):
    """One commit of a store. Beyond its landmarks, a landmark store computes what is asked."""

    def __init__(self, location: Location, record: Record, measure: Measure | None) -> None:
        rows = StoredAxis(location, record.rows)
        columns = StoredAxis(location, record.columns) if record.layout == "rectangle" else rows
        super().__init__(rows, columns, np.dtype(record.dtype))
        self.location = location
        self.record = record
        self.measure = measure
        self.token = record.identity

    @property
    def symmetric(self) -> bool:
        return self.record.symmetric

    @property
    def mirrors_exactly(self) -> bool:
        return self.record.symmetric and self.record.layout != "square"

    @cached_property
    def stored_columns(self) -> np.ndarray:
        if self.record.layout != "landmarks":
            return np.arange(self.columns.size)
        parts = [segment.arrays["positions"].read(self.location) for segment in self.record.columns]
        return np.concatenate(parts)

    def matrix(self) -> Dissimilarity:
        return Dissimilarity(self, columns=self.stored_columns)

    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        stored = self._as_stored(columns)
        absent = stored < 0
        values = np.empty((len(rows), len(columns)), self.dtype)
        if absent.any():
            values[:, absent] = self._computed.read(rows, columns[absent])
        for panel, down, across, flipped in self._tiles_under(rows, stored, mirrors=True):
            index = (across.number, down.number) if flipped else (down.number, across.number)
            tile = panel.array.read_chunk(self.location, index)
            part = (tile.T if flipped else tile)[
                outer(compact(down.offsets), compact(across.offsets))
            ]
            if part.shape == values.shape:
                return part
            values[outer(compact(down.indices), compact(across.indices))] = part
        return values

    def for_worker(self, rows: np.ndarray, columns: np.ndarray) -> Portable:
        return self, rows, columns

    def seconds_per_pair(self, columns: np.ndarray) -> float:
        held = (self._as_stored(columns) >= 0).all()
        return 0.0 if held else self._computed.seconds_per_pair(columns)

    def cut(self, rows: np.ndarray, columns: np.ndarray, half: bool) -> list[Cut]:
        if self.seconds_per_pair(columns):
            return super().cut(rows, columns, half)
        half = half and self.record.layout == "triangle"
        return [
            (down.indices, across.indices, half and not _on_diagonal(panel, down, across))
            for panel, down, across, _ in self._tiles_under(
                rows, self._as_stored(columns), not half
            )
        ]

    def cut_rows(self, rows: np.ndarray, height: int) -> list[np.ndarray]:
        if len(rows) <= height:
            return super().cut_rows(rows, height)
        parts = [part for span in spans_of(self.record.rows) for part in _parts(rows, span, height)]
        # Tiles stay whole; those that hold few of the rows share a strip.
        strips: list[np.ndarray] = []
        for part in parts:
            if strips and len(strips[-1]) + len(part.indices) <= height:
                strips[-1] = np.concatenate([strips[-1], part.indices])
            else:
                strips.append(part.indices)
        return strips

    @cached_property
    def _computed(self) -> ComputedSource:
        if self.measure is None or not self.rows.has_objects:
            raise StoreError(
                f"{self.location} holds only dissimilarities to its landmarks, and no objects from "
                "which to compute others."
            )
        return ComputedSource(self.measure, self.rows, self.rows, self.symmetric)

    def _as_stored(self, columns: np.ndarray) -> np.ndarray:
        """Where the store has these columns, or -1."""
        return (
            locate(columns, self.stored_columns) if self.record.layout == "landmarks" else columns
        )

    def _tiles_under(
        self, rows: np.ndarray, columns: np.ndarray, mirrors: bool
    ) -> Iterator[tuple[Panel, _Part, _Part, bool]]:
        """Each tile that holds some of these entries, and whether as their mirror images."""
        flips = (False, True) if mirrors and self.record.layout == "triangle" else (False,)
        for flipped in flips:
            first, second = (columns, rows) if flipped else (rows, columns)
            for panel, down, across in self._tiles_holding(first, second):
                if not flipped:
                    yield panel, down, across, False
                elif not _on_diagonal(panel, down, across):
                    yield panel, across, down, True

    def _tiles_holding(
        self, rows: np.ndarray, columns: np.ndarray
    ) -> Iterator[tuple[Panel, _Part, _Part]]:
        if not (len(rows) and len(columns)):
            return
        top, bottom, left, right = map(int, (rows.min(), rows.max(), columns.min(), columns.max()))
        for panel in self.record.panels:
            if not (_meets(panel.rows, top, bottom) and _meets(panel.columns, left, right)):
                continue
            height, width = panel.array.chunks
            parts_across = _parts(columns, panel.columns, width)
            for down in _parts(rows, panel.rows, height):
                for across in parts_across:
                    if across.number <= down.number or not panel.triangle:
                        yield panel, down, across


def _meets(span: Span, least: int, most: int) -> bool:
    return span[0] <= most and least < span[1]


def _on_diagonal(panel: Panel, down: _Part, across: _Part) -> bool:
    return panel.triangle and down.number == across.number


def _parts(positions: np.ndarray, span: Span, step: int) -> list[_Part]:
    inside = np.flatnonzero((positions >= span[0]) & (positions < span[1]))
    offsets = positions[inside] - span[0]
    return [
        _Part(number, inside[members], offsets[members] - number * step)
        for number, members in group_by(offsets // step)
    ]


def source_at(location: Location, commit: Commit, metric: Any = None) -> StoredSource:
    record = Record.from_json(commit.content)
    measure = None if record.measure is None else measure_from(record.measure, metric)
    source = StoredSource(location, record, measure)
    check_probes(measure, record.probes, source.rows, location)
    return source


def open_store(path: PathLike, metric: Any = None) -> Dissimilarity:
    location = location_of(path)
    return source_at(location, committed_head(location, "matrix"), metric).matrix()
