"""Fills panels with tiles, and commits them. Every step is safe to repeat."""

from dataclasses import dataclass

from krein.errors import StoreError
from krein.execution.driver import run_blocks
from krein.matrix.dissimilarity import Block, Dissimilarity, working_bytes
from krein.matrix.sources import ComputedSource
from krein.measures.base import Measure
from krein.measures.objects import Objects
from krein.storage import commits
from krein.storage.arrays import StoredArray
from krein.storage.commits import Commit
from krein.storage.location import Location
from krein.storage.record import Panel, Record
from krein.storage.segments import NewSegment, StoredAxis


@dataclass(frozen=True)
class Change:
    """The step from one commit to the next."""

    location: Location
    after: Commit | None
    record: Record
    segments: list[NewSegment]
    panels: tuple[Panel, ...]
    # The values of the new panels, by row and stored column.
    values: Dissimilarity

    def remaining(self) -> tuple[int, int]:
        """About how many pairs and bytes are still to be written."""
        pairs = size = 0
        for panel in self.panels:
            missing = panel.n_tiles - sum(1 for _ in self.location.keys(f"{panel.array.path}/c"))
            pairs += panel.n_pairs * missing // panel.n_tiles
            size += panel.tile_bytes * missing
        for new in self.segments:
            if next(self.location.keys(new.segment.path), None) is None:
                size += sum(part.nbytes for part in new.contents.values())
        return pairs, size

    def write(self, label: str = "Computing tiles") -> None:
        self._check_room()
        commits.begin(self.location, "matrix", "objects", "panels")
        for segment in self.segments:
            segment.write(self.location)
        fill_panels(self.location, self.panels, self.values, label)

    def apply(self, label: str = "Computing tiles") -> bool:
        """Write and commit. False if another writer committed first."""
        self.write(label)
        return commits.publish(self.location, "matrix", self.after, self.record.to_json())

    def _check_room(self) -> None:
        needed, free = self.remaining()[1], self.location.free_bytes()
        if needed > free:
            advice = (
                " Landmark mode stores only the columns of a few objects: pass --landmarks 2000, "
                "or write D[:, landmarks]."
            )
            raise StoreError(
                f"The matrix needs {needed:,} more bytes, but {self.location} has {int(free):,} "
                f"free.{advice if self.record.full else ''}"
            )


def from_stored_objects(
    location: Location, record: Record, measure: Measure, at_hand: Objects = None
) -> Dissimilarity:
    """The record's values as the measure computes them, from objects that workers read."""
    rows = StoredAxis(location, record.rows, at_hand)
    columns = rows if record.full else StoredAxis(location, record.columns)
    return Dissimilarity(ComputedSource(measure, rows, columns, record.layout == "triangle"))


@dataclass(frozen=True)
class _Tile:
    array: StoredArray
    index: tuple[int, ...]
    values: Block
    listed: bool


def fill_panels(
    location: Location, panels: tuple[Panel, ...], values: Dissimilarity, label: str
) -> None:
    """Write each tile that is not there and whole."""
    tiles = []
    for panel in panels:
        panel.array.write_metadata(location)
        listed = set(location.keys(panel.array.path))
        for index in panel.tiles():
            block = values.block(*panel.positions(index))
            tiles.append(_Tile(panel.array, index, block, panel.array.key(index) in listed))
    run_blocks(
        _ensure_tile,
        tiles,
        label=label,
        inputs=lambda tile: (location,),
        block_bytes=working_bytes([tile.values for tile in tiles]),
    )
    for panel in panels:
        _check_complete(location, panel)
        location.sync(panel.array.path)


def _ensure_tile(tile: _Tile, location: Location) -> None:
    if not (tile.listed and tile.array.has_chunk(location, tile.index)):
        tile.array.write_chunk(location, tile.index, tile.values.read())


def _check_complete(location: Location, panel: Panel) -> None:
    missing = set(map(panel.array.key, panel.tiles())) - set(location.keys(panel.array.path))
    if missing:
        raise StoreError(
            f"{len(missing):,} tiles such as {min(missing)} were written, but are not in "
            f"{location}. Do all workers see the same storage there? Nothing was committed."
        )
