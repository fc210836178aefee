"""Numbered commit records. The highest one is the state of a store, and nothing else counts."""

import json
import re
from dataclasses import dataclass
from typing import Any

from krein.errors import DamagedStoreError, StoreError
from krein.storage.arrays import fingerprint, group_metadata, write_group
from krein.storage.location import Folder, Location

FORMAT_VERSION = 1

_RECORD_KEY = re.compile(r"commits/(\d{8})/zarr\.json")


@dataclass(frozen=True)
class Commit:
    number: int
    content: dict[str, Any]


def kind_of(location: Location) -> str | None:
    """Either "matrix" or "model"; None where there is no store."""
    stored = location.read("zarr.json")
    try:
        mark = json.loads(b"{}" if stored is None else stored.tobytes())["attributes"]["krein"]
        kind, version = mark["kind"], mark["format_version"]
    except ValueError, KeyError, TypeError:
        return None
    _check_version(location, version)
    return kind


def head(location: Location, kind: str) -> Commit | None:
    """The latest commit, if any. Refuses a place that holds anything but a store of this kind."""
    # Looking in this order, a store that another writer starts meanwhile is not taken for foreign.
    is_file = isinstance(location, Folder) and location.root.is_file()
    occupied = is_file or next(location.keys(""), None) is not None
    found, numbers = kind_of(location), commit_numbers(location)
    if numbers:
        return read_commit(location, kind, numbers[-1])
    if found not in (None, kind):
        raise StoreError(f"{location} holds a {found}, not a {kind}.")
    if occupied and found is None:
        raise StoreError(f"{location} exists and is not a Krein store. It was left as it is.")
    return None


def committed_head(location: Location, kind: str) -> Commit:
    commit = head(location, kind)
    if commit is not None:
        return commit
    if kind_of(location) is None:
        raise StoreError(f"There is no {kind} at {location}.")
    raise StoreError(f"The {kind} at {location} is unfinished. Write it again to resume.")


def commit_numbers(location: Location) -> list[int]:
    matches = map(_RECORD_KEY.fullmatch, location.keys("commits"))
    return sorted(int(match[1]) for match in matches if match)


def read_commit(location: Location, kind: str, number: int) -> Commit:
    stored = location.read(_key(number))
    if stored is None:
        raise StoreError(f"{location} has no commit {number}.")
    try:
        attributes = json.loads(stored.tobytes())["attributes"]
        record = attributes["record"]
        whole = attributes["checksum"] == fingerprint(record)
    except ValueError, KeyError, TypeError:
        whole = False
    if not whole:
        raise DamagedStoreError(
            f"{_key(number)} in {location} fails its checksum. Delete that file to go back to the "
            "commit before it; writing the same objects again then reuses their tiles."
        )
    _check_version(location, record["format_version"])
    if record["kind"] != kind:
        raise StoreError(f"{location} holds a {record['kind']}, not a {kind}.")
    return Commit(number, record["content"])


def root_metadata(kind: str) -> bytes:
    return group_metadata({"krein": {"kind": kind, "format_version": FORMAT_VERSION}})


def begin(location: Location, kind: str, *groups: str) -> None:
    """Mark the place as a store, with these groups for its arrays."""
    if kind_of(location) is None:
        location.write("zarr.json", root_metadata(kind))
    for group in ("commits", *groups):
        if location.read(f"{group}/zarr.json") is None:
            write_group(location, group)


def publish(location: Location, kind: str, after: Commit | None, content: dict[str, Any]) -> bool:
    """Create the commit that follows `after`. False if another writer got there first."""
    number = 1 if after is None else after.number + 1
    record = {"kind": kind, "format_version": FORMAT_VERSION, "content": content}
    document = group_metadata({"record": record, "checksum": fingerprint(record)})
    if not location.create(_key(number), document):
        # A request that was sent again finds its own record.
        stored = location.read(_key(number))
        if stored is None or stored.tobytes() != document:
            return False
    location.sync(f"commits/{number:08}")
    return True


def _key(number: int) -> str:
    return f"commits/{number:08}/zarr.json"


def _check_version(location: Location, version: Any) -> None:
    if version != FORMAT_VERSION:
        raise StoreError(
            f"{location} has format version {version}, and this release of Krein reads version "
            f"{FORMAT_VERSION}. Upgrade Krein."
        )
