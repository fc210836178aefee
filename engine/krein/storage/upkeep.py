"""Checks, repairs and prunes a matrix store."""

import json
from dataclasses import dataclass
from typing import Any

from krein.execution.driver import run_blocks
from krein.storage import commits
from krein.storage.arrays import StoredArray
from krein.storage.fill import fill_panels, from_stored_objects
from krein.storage.location import Location, PathLike, location_of
from krein.storage.record import Record
from krein.storage.source import source_at

_Chunk = tuple[StoredArray, tuple[int, ...]]


@dataclass(frozen=True)
class Verification:
    """Files are named by their keys in the store."""

    n_tiles: int
    damaged: list[str]
    repaired: list[str]

    @property
    def ok(self) -> bool:
        return not self.damaged


def verify_store(path: PathLike, *, repair: bool = False, metric: Any = None) -> Verification:
    """Read every tile, object and description of the latest commit.

    With `repair`, tiles that are missing or fail their checksum are computed again. That needs the
    stored objects to be whole; if they are not, `write_matrix` restores them from the originals.
    """
    location = location_of(path)
    source = source_at(location, commits.committed_head(location, "matrix"), metric)
    record = source.record
    arrays = [array for part in (*record.rows, *record.columns) for array in part.arrays.values()]
    tiles = [(panel.array, index) for panel in record.panels for index in panel.tiles()]
    objects = [(array, index) for array in arrays for index in array.indices()]
    bad_tiles, bad_objects = (
        _damaged(location, tiles, "tiles"),
        _damaged(location, objects, "objects"),
    )
    arrays += [panel.array for panel in record.panels]
    undescribed = [array for array in arrays if not _is_described(location, array)]
    descriptions = [f"{array.path}/zarr.json" for array in undescribed]
    if not repair:
        return Verification(len(tiles), bad_tiles + bad_objects + descriptions, [])
    for array in undescribed:
        array.write_metadata(location)
    if bad_objects or source.measure is None or not source.rows.has_objects:
        return Verification(len(tiles), bad_tiles + bad_objects, descriptions)
    paths = {key.partition("/c/")[0] for key in bad_tiles}
    panels = tuple(panel for panel in record.panels if panel.array.path in paths)
    fill_panels(
        location, panels, from_stored_objects(location, record, source.measure), "Repairing"
    )
    return Verification(len(tiles), [], bad_tiles + descriptions)


def prune_store(path: PathLike) -> list[str]:
    """Delete the panels and objects that later commits superseded, and return their paths.

    A reader that opened an earlier commit then gets an error. Work that has never been committed
    stays, as a writer may be busy with it.
    """
    location = location_of(path)
    latest = commits.committed_head(location, "matrix")
    superseded: set[str] = set()
    for number in commits.commit_numbers(location):
        if number < latest.number:
            earlier = commits.read_commit(location, "matrix", number)
            superseded |= Record.from_json(earlier.content).paths()
    superseded -= Record.from_json(latest.content).paths()
    present = {"/".join(key.split("/")[:2]) for key in location.keys("")}
    for folder in (doomed := sorted(superseded & present)):
        location.delete(folder)
    return doomed


def _damaged(location: Location, chunks: list[_Chunk], what: str) -> list[str]:
    keys: list[str] = []
    label = f"Checking {what}"
    run_blocks(
        _keys_if_damaged,
        chunks,
        lambda chunk, found: keys.extend(found),
        label=label,
        inputs=lambda chunk: (location,),
    )
    return keys


def _keys_if_damaged(chunk: _Chunk, location: Location) -> list[str]:
    array, index = chunk
    return [] if array.has_chunk(location, index) else [array.key(index)]


def _is_described(location: Location, array: StoredArray) -> bool:
    """Krein reads by the commit record; other tools rely on the array's own description."""
    stored, expected = location.read(f"{array.path}/zarr.json"), json.loads(array.metadata())
    essentials = ("shape", "data_type", "chunk_grid", "chunk_key_encoding", "codecs")
    try:
        found = json.loads(b"" if stored is None else stored.tobytes())
        return all(found[name] == expected[name] for name in essentials)
    except (ValueError, KeyError, TypeError):
        return False
