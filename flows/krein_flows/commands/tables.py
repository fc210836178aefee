"""Sends a table of results to a CSV file, or to standard output."""

from dataclasses import dataclass
from typing import Any

from krein.formats.export import csv_bytes
from krein.formats.staging import check_target, staged
from krein.storage.location import split_location
from krein_flows.commands import Outcome


@dataclass
class TableOutput:
    """Made before the work, so that a file in the way is refused at once.

    A file that starts with `header` is an earlier result of the same command, and is replaced.
    """

    path: str | None
    overwrite: bool
    header: bytes | None = None

    def __post_init__(self) -> None:
        if self.path is None:
            return
        check_target(self.path, True)
        if self.header is not None and not self.overwrite:
            folder, name = split_location(self.path)
            existing = folder.read(name)
            self.overwrite = existing is not None and existing.tobytes().startswith(self.header)
        check_target(self.path, self.overwrite)

    def deliver(self, table: dict[str, Any], what: str) -> Outcome:
        if self.path is None:
            return Outcome(table, csv_bytes(table))
        with staged(self.path, self.overwrite) as file:
            file.write_bytes(csv_bytes(table))
        count = len(next(iter(table.values())))
        return Outcome({"out": self.path, "rows": count}, f"{self.path} holds {count:,} {what}.")
