"""`krein matrix`: writes, resumes or appends, as the store requires."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from krein.embedding.landmark_store import write_landmarks
from krein.errors import InputError, StoreError
from krein.formats.objects import ObjectFile
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.pilot import predict_seconds
from krein.storage import commits
from krein.storage.fill import Change
from krein.storage.grow import append_objects, plan_append
from krein.storage.location import Location, location_of
from krein.storage.offers import ChangedObjectsError
from krein.storage.record import Record
from krein.storage.source import source_at
from krein.storage.write import holds, plan_write, write_matrix
from krein_flows.commands import Outcome
from krein_flows.inputs import open_input


@dataclass
class MatrixRequest:
    input: str
    out: str
    reading: dict[str, Any]
    landmarks: int | None
    seed: int
    append: bool
    overwrite: bool
    metric: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    symmetrize: str | None = None

    def carry_out(self) -> Outcome:
        file, matrix = self._input
        if self._appends:
            features = matrix.source.feature_names
            stored = append_objects(self.out, file.data, ids=self._ids, features=features)
        elif self._held is not None:
            stored = write_matrix(self._held, self.out)
        elif self.landmarks:
            rng = np.random.default_rng(self.seed)
            stored = write_landmarks(
                matrix, self.out, matrix.rows, self.landmarks, rng, self.overwrite
            )
        else:
            stored = write_matrix(matrix, self.out, overwrite=self.overwrite)
        before = self._record.shape[0] if self._record and not self.overwrite else 0
        result = {"shape": stored.shape, "new_objects": len(stored) - before}
        words = "{} holds {:,} x {:,}; {:,} objects are new."
        return Outcome(result, words.format(self.out, *stored.shape, result["new_objects"]))

    def estimate(self) -> Outcome:
        matrix = self._input[1]
        if self._appends:
            pairs, size = self._planned_append.remaining()
        elif self._held is not None:
            pairs, size = plan_write(self._held, self._location, False).remaining()
        elif self.landmarks:
            stored = self._record.shape[1] if self._record and not self.overwrite else 0
            pairs = len(matrix) * max(0, min(self.landmarks, len(matrix)) - stored)
            size = pairs * matrix.dtype.itemsize
        else:
            pairs, size = plan_write(matrix, self._location, self.overwrite).remaining()
        seconds = predict_seconds(matrix, pairs) if pairs else 0.0
        seconds += size * self._location.seconds_per_byte()  # threads share one disk
        words = f"{pairs:,} pairs to compute, {size:,} bytes to write, about {seconds:,.1f} s."
        if size > (free := self._location.free_bytes()):
            words += f" Only {int(free):,} bytes are free: consider --landmarks."
        return Outcome({"pairs": pairs, "bytes": size, "seconds": seconds}, words)

    @cached_property
    def _location(self) -> Location:
        return location_of(self.out)

    @cached_property
    def _head(self) -> commits.Commit | None:
        return commits.head(self._location, "matrix")

    @cached_property
    def _record(self) -> Record | None:
        return None if self._head is None else Record.from_json(self._head.content)

    @cached_property
    def _input(self) -> tuple[ObjectFile, Dissimilarity]:
        metric, params = self.metric, self.params
        if metric is None and self._record is not None:
            stored = self._record.measure or {"name": "precomputed", "params": {}}
            metric, params = stored["name"], stored["params"] | params
            if stored.get("custom") and self._record.layout == "triangle":
                params.setdefault("symmetric", True)
        options = self.reading, metric, params, self.symmetrize
        return open_input(self.input, *options, objects_first=True)

    @property
    def _ids(self) -> np.ndarray | None:
        file = self._input[0]
        return file.ids if file.named or not self.append else None

    @cached_property
    def _continues(self) -> bool:
        """Whether the store is under the measure and in the mode that are asked for."""
        record, measure = self._record, self._input[1].source.measure
        if record is None or measure is None or self.overwrite:
            return False
        n_stored, n_columns = record.shape
        if self.landmarks and (record.full or n_columns < min(self.landmarks, n_stored)):
            return False
        return record.measure == measure.describe() and n_columns <= (self.landmarks or n_columns)

    @cached_property
    def _held(self) -> Dissimilarity | None:
        """The input's matrix as the store has it, if that is all it has. Writing it mends it."""
        head, record, matrix = self._head, self._record, self._input[1]
        if not (head and record and self._continues) or record.shape[0] != len(matrix):
            return None
        if record.layout == "landmarks":
            matrix = matrix[:, source_at(self._location, head).stored_columns]
        return matrix if holds(head, matrix) else None

    @cached_property
    def _appends(self) -> bool:
        """Whether to add to the store. If not, writing mends it, or says why it may not."""
        if self.append and self.overwrite:
            raise InputError("Choose one of --append and --overwrite.")
        if self.append or not self._continues:
            return self._continues
        if self._held is None and not (self._input[0].named or self._starts_like_store()):
            raise StoreError(
                f"{self.out} holds other objects, and {self.input} has no ids to tell new ones by. "
                "Nothing was changed. Add them all with --append, or start anew with --overwrite."
            )
        return self._held is None

    @cached_property
    def _planned_append(self) -> Change:
        assert self._head is not None
        (file, matrix), source = self._input, source_at(self._location, self._head)
        return plan_append(source, self._head, file.data, self._ids, matrix.source.feature_names)

    def _starts_like_store(self) -> bool:
        """Whether the input, numbered by position, agrees with what is stored under those ids."""
        try:
            new = sum(part.segment.size for part in self._planned_append.segments)
        except ChangedObjectsError:
            return False
        return new < len(self._input[1])
