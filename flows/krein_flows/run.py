"""A run's checked input and its plan, and the records by which it skips finished stages."""

import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from krein.errors import InputError, KreinError
from krein.formats.objects import ObjectFile
from krein.matrix.anchors import Anchors
from krein.matrix.axis import as_text
from krein.matrix.construct import require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.storage import commits
from krein.storage.arrays import fingerprint
from krein.storage.location import Folder, location_of
from krein.storage.source import open_store
from krein_flows.inputs import naming, new_objects, read_input, read_matrix
from krein_flows.job import Job
from krein_flows.plan import make_plan

Result = dict[str, Any]


class Run:
    """Making one reads and checks all input, and writes nothing."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.out = location_of(job.out)
        if isinstance(self.out, Folder) and self.out.root.is_file():
            raise InputError(f"--out must be a folder, but {job.out} is a file.")
        self.file, self.matrix = read_matrix(job.input, job.metric, job.params, job.reading)
        with naming(job.input):
            if len(self.matrix) < 3:
                raise InputError(f"A run needs at least 3 objects, but got {len(self.matrix)}.")
            require_symmetric(self.matrix, "A run", "use the estimators from Python")
            self.labelled, self.labels = _labelled(self.file)
            classes = np.full(len(self.matrix), -1)
            names, classes[self.labelled] = np.unique(self.labels, return_inverse=True)
            if len(names) == 1:
                raise InputError(f"All labels are {names[0]!s}; a classifier needs 2 classes.")
        self.test = None if job.test is None else self._read_test(job.test)
        self.plan = make_plan(job, self.out, self.matrix, classes)
        self.held_out = np.array(self.plan.held_out, np.int64)
        self.training = np.setdiff1d(self.labelled, self.held_out)
        self.results: dict[str, Result] = {}
        self.seconds: dict[str, float] = {}
        self.skipped: list[str] = []

    def path(self, name: str) -> str:
        return f"{self.out}/{name}"

    def labels_at(self, positions: np.ndarray) -> np.ndarray:
        return self.labels[np.searchsorted(self.labelled, positions)]

    def stored(self) -> Dissimilarity:
        """The stored matrix: all objects against all, or against the landmarks."""
        source = open_store(self.path("matrix.zarr")).source
        landmarks = self.results["matrix"].get("landmarks")
        return Dissimilarity(source, columns=None if landmarks is None else np.array(landmarks))

    def stage(
        self, name: str, inputs: list[Any], outputs: list[str], work: Callable[[], Result]
    ) -> None:
        """Do the work, unless it was done on these inputs and its outputs are as it left them."""
        key, wanted = f"stages/{name}.json", fingerprint(self.plan.objects, *inputs)
        stored = self.out.read(key)
        try:
            record = json.loads(b"" if stored is None else stored.tobytes())
            done = record["input"] == wanted and record["outputs"] == self._states(outputs)
        except (ValueError, KeyError, TypeError, KreinError):
            done = False
        if done:
            self.skipped.append(name)
        else:
            started = time.perf_counter()
            record = {"result": work(), "seconds": round(time.perf_counter() - started, 3)}
            record |= {"input": wanted, "outputs": self._states(outputs)}
            self.out.write(key, json.dumps(record).encode())
        self.results[name], self.seconds[name] = record["result"], record["seconds"]

    def _states(self, outputs: list[str]) -> list[str | None]:
        states = []
        for name in outputs:
            if name.endswith(".zarr"):
                kind = "matrix" if name == "matrix.zarr" else "model"
                commit = commits.head(location_of(self.path(name)), kind)
                states.append(None if commit is None else fingerprint(commit.content))
            else:
                states.append(fingerprint(self.out.read(name)))
        return states

    def _read_test(self, path: str) -> tuple[Dissimilarity, np.ndarray]:
        """The labelled test objects against all input objects, and their labels."""
        measure = self.matrix.source.measure
        file = read_input(path, measure is None, self.job.reading)
        with naming(path):
            labelled, labels = _labelled(file)
            if not (len(labelled) and len(self.labelled)):
                raise InputError("--test needs labels, both there and in the input.")
            if not np.isin(as_text(labels), as_text(np.unique(self.labels))).any():
                raise InputError("None of its labels occurs in the input.")
            everyone = Anchors.of(self.matrix, np.arange(len(self.matrix)), takes_rows=False)
            tests = everyone.dissimilarities(new_objects(file, measure, self.file.columns))
        return tests[labelled], labels


def _labelled(file: ObjectFile) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the objects that have a label, and those labels."""
    if file.labels is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    positions = np.flatnonzero(np.not_equal(file.labels, np.array(None)))
    labels = np.array(file.labels[positions].tolist())
    if labels.dtype.kind == "f":
        positions, labels = positions[~np.isnan(labels)], labels[~np.isnan(labels)]
        whole = np.isfinite(labels) & (labels == labels.round())
        if not whole.all():
            raise InputError(
                f"Labels such as {labels[~whole][0]:g} are measurements, not classes. To run "
                "without them, pass --label-column none."
            )
        labels = labels.astype(np.int64)
    return positions, labels
