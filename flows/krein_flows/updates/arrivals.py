"""Finds and checks what is new in the input of a served job. Nothing here writes."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pandas import isna

from krein.errors import InputError, quote
from krein.formats.labels import joined_labels, spelled_like, tidy_labels, with_label_name
from krein.formats.objects import ObjectFile, join_files, read_one
from krein.formats.options import Options, notify
from krein.formats.paths import collection_root, file_stamps, is_collection, reading
from krein.formats.rows import ends_in_line_break
from krein.matrix.axis import locate
from krein.storage.location import Folder, location_of, split_location
from krein.storage.offers import ChangedObjectsError
from krein_flows.job import Job
from krein_flows.updates.ledger import Ledger

# A file that changes within this time is still being written, and waits for the next update.
_STILL_SECONDS = 1.0
# A writer may pause in the midst of a number, but people also save files with no last line break.
_OPEN_LINE_SECONDS = 300
_BYTES_TO_TELL_TEXT = 4096
_GZIP = b"\x1f\x8b"


class ChangedLabelsError(ChangedObjectsError):
    """Ids that the ledger knows, offered with other labels."""


@dataclass(frozen=True)
class Arrivals:
    """The stamps of the files that are new or differ from the ledger's, and the files gone."""

    stamps: dict[str, str]
    gone: list[str]
    labels_stamp: str | None
    # The files that are left for a later update, and whether the table of labels is one.
    deferred: tuple[str, ...] = ()
    table_deferred: bool = False
    warnings: tuple[str, ...] = ()

    @classmethod
    def find(cls, job: Job, ledger: Ledger) -> Arrivals:
        first = _look(job, ledger)
        if not first.stamps and first.labels_stamp == ledger.labels_stamp:
            return first
        time.sleep(_STILL_SECONDS)
        found = _look(job, ledger)
        moving = {name for name, stamp in found.stamps.items() if first.stamps.get(name) != stamp}
        cut = {name for name in found.stamps if _may_be_cut(path_of(job, name))}
        paths = [path_of(job, name) for name in sorted(cut - moving)]
        if job.labels is not None and found.labels_stamp != ledger.labels_stamp:
            if found.labels_stamp != first.labels_stamp:
                found = found.without_table(ledger)
            elif _may_be_cut(job.labels):
                found, paths = found.without_table(ledger), [*paths, job.labels]
        warnings = tuple(
            f"{path} has no last line break, so it may be half written. It is taken once it has "
            f"one, or has not changed for {_OPEN_LINE_SECONDS // 60} minutes."
            for path in paths
        )
        return replace(found.without(moving | cut), warnings=warnings)

    def without(self, names: set[str]) -> Arrivals:
        stamps = {name: stamp for name, stamp in self.stamps.items() if name not in names}
        return replace(self, stamps=stamps, deferred=(*self.deferred, *names))

    def without_table(self, ledger: Ledger) -> Arrivals:
        return replace(self, labels_stamp=ledger.labels_stamp, table_deferred=True)

    @property
    def touched(self) -> set[str]:
        """The files that are not as the ledger has them."""
        return {*self.stamps, *self.gone, *self.deferred}

    def bring_news(self, ledger: Ledger) -> bool:
        return bool(self.stamps or self.gone) or self.labels_stamp != ledger.labels_stamp


def require_collection(job: Job) -> None:
    if not is_collection(job.input):
        raise InputError(
            f"A served job takes a folder, a glob or an s3:// prefix, and {job.input} is none. End "
            "a prefix that is still empty with a slash."
        )
    if job.metric == "precomputed":
        raise InputError("A served job needs objects and a measure, to compute their new pairs.")


def path_of(job: Job, name: str) -> str:
    return f"{collection_root(job.input)}/{name}"


def read_files(
    job: Job, arrivals: Arrivals, labels_optional: bool = False
) -> tuple[Arrivals, dict[str, ObjectFile]]:
    """Less those whose writer has gone on. A table of labels is left for `entered` to read."""
    options = with_label_name(_options(job))
    files = {
        name: _read_file(job, path_of(job, name), options, labels_optional)
        for name in arrivals.stamps
    }
    now = zip(files, collection_root(job.input).stamps(list(files)) if files else [], strict=True)
    arrivals = arrivals.without({name for name, stamp in now if stamp != arrivals.stamps[name]})
    return arrivals, {name: files[name] for name in arrivals.stamps}


def joined(job: Job, files: dict[str, ObjectFile]) -> ObjectFile:
    return join_files({path_of(job, name): file for name, file in files.items()})


def _read_file(job: Job, path: str, options: Options, labels_optional: bool) -> ObjectFile:
    try:
        return read_one(path, options, job.input)
    except InputError as error:
        bare = replace(options, label_column=None, label_pattern=None)
        if not labels_optional or job.labels is not None or bare == options:
            raise
        try:
            file = read_one(path, bare, job.input)
        except InputError:
            raise error from None
        notify(f"{path} lacks the labels that the job names, so its objects are unlabelled.")
        return replace(file, labels=None)


def entered(
    job: Job, ledger: Ledger, arrivals: Arrivals, files: list[ObjectFile], stored_ids: np.ndarray
) -> tuple[Ledger, list[str]]:
    """The ledger as it will be once these files are appended, and warnings of what is gone."""
    offered = np.concatenate([stored_ids[:0], *(file.ids for file in files)])
    ids = np.concatenate([stored_ids, offered[locate(offered, stored_ids) < 0]])
    before, earlier = ledger.entries_of(ids)
    withdrawn = {*arrivals.gone, *arrivals.stamps}
    sources = np.array([None if name in withdrawn else name for name in before], object)
    labels, places = earlier.copy(), locate(offered, ids)
    for name, file in zip(arrivals.stamps, files, strict=True):
        own, places = np.split(places, [len(file.ids)])
        sources[own] = name
        if file.labels is not None:
            labels[own] = file.labels.tolist()
    if job.labels is not None and not arrivals.table_deferred:
        labels = joined_labels(ids, True, _options(job)).astype(object)
    labels = _merged(ids, earlier, labels)
    stamps = {name: stamp for name, stamp in ledger.stamps.items() if name not in withdrawn}
    changes: dict[str, Any] = {
        "stamps": stamps | arrivals.stamps,
        "labels_stamp": arrivals.labels_stamp,
    }
    grown = replace(ledger, ids=ids, files=sources, labels=labels, **changes)
    # The ledger's objects come first. Those of them that had no file were reported earlier.
    lost = isna(sources) & (~isna(before) | (np.arange(len(ids)) >= len(ledger.ids)))
    if not lost.any():
        return grown, []
    origin = quote(sorted({name for name in before[lost] if name})) or "the input"
    return grown, [
        f"The objects {quote(ids[lost])} were removed from {origin}. The store and the model keep "
        "them. After `krein run --overwrite` they are not used, but stay in earlier versions; to "
        f"erase them, first delete matrix.zarr, embedding.zarr and model.zarr in {job.out}."
    ]


def _look(job: Job, ledger: Ledger) -> Arrivals:
    stamps, labels_stamp = file_stamps(job.input), None
    if job.labels is not None:
        folder, name = split_location(job.labels)
        labels_stamp = folder.stamps([name])[0]
        stamps.pop(str(location_of(job.labels)).removeprefix(f"{collection_root(job.input)}/"), "")
    differing = {name: stamp for name, stamp in stamps.items() if ledger.stamps.get(name) != stamp}
    return Arrivals(differing, [name for name in ledger.stamps if name not in stamps], labels_stamp)


def _may_be_cut(path: str) -> bool:
    """Only text can be cut off and still be read, and on S3 a file appears whole."""
    location = location_of(path)
    if not isinstance(location, Folder):
        return False
    with reading(path), location.root.open("rb") as file:
        state = location.root.stat()
        # Writing sets both times, and a rename, which brings a file in whole, only the first.
        moved_in = state.st_ctime_ns > state.st_mtime_ns
        recent = not moved_in and abs(time.time() - state.st_mtime) < _OPEN_LINE_SECONDS
        start = file.read(_BYTES_TO_TELL_TEXT)
        is_text = b"\0" not in start and not start.startswith(_GZIP)
        return recent and is_text and not (start and ends_in_line_break(location.root))


def _options(job: Job) -> Options:
    # The order in which files arrive is not that of a table's rows.
    return Options.of(job.reading | {"labels_by_id": True}, matrix=False)


def relabelled(earlier: np.ndarray, now: np.ndarray) -> list[int]:
    differing = np.flatnonzero(~isna(earlier) & ~isna(now) & (earlier != now))
    pairs = ([earlier[at], now[at]] for at in differing)
    changed = [len(set(spelled_like(pair, pair))) > 1 for pair in pairs]
    return differing[changed].tolist()


def _merged(ids: np.ndarray, earlier: np.ndarray, now: np.ndarray) -> np.ndarray:
    """A label may arrive late, but one that the model may have learned from must not change."""
    if changed := ids[relabelled(earlier, now)].tolist():
        raise ChangedLabelsError(f"The labels of {quote(changed)} have changed.", changed)
    now = np.where(isna(now), earlier, now)
    tidy = tidy_labels(now.tolist())
    return now if tidy is None else tidy.astype(object)
