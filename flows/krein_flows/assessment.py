"""Tests a dipole on objects that it has not seen, beside 1-NN."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.evaluation.negative_axes import try_negative_axes
from krein.formats.labels import NoIdsError, spelled_like
from krein.formats.objects import ObjectFile
from krein.matrix.anchors import Anchors
from krein.matrix.axis import as_text, locate
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.nearest import nearest
from krein_flows.inputs import naming, new_objects, read_input
from krein_flows.job import Job
from krein_flows.labels import Labels, check_guessed_labels
from krein_flows.study import Study, setting_of

_MOST_CONFUSED_CLASSES = 30


@dataclass(frozen=True)
class Unseen:
    """Objects against all of a study's objects, in their order, and their true labels."""

    matrix: Dissimilarity
    truth: np.ndarray

    @classmethod
    def held_out(cls, study: Study) -> Unseen:
        rows = study.held_out
        return cls(Dissimilarity(study.matrix.source, rows), study.labels.at(rows))

    @classmethod
    def read(cls, job: Job, matrix: Dissimilarity, labels: Labels) -> Unseen:
        assert job.test is not None
        measure, features = matrix.source.measure, matrix.source.feature_names
        file = _read_tests(job, job.test, measure is None)
        with naming(job.test):
            own = Labels.of(file.labels, labels.task or "auto")
            if labels.values.dtype.kind == "U" and own.task is not None:
                assert file.labels is not None
                as_read, classes = file.labels[own.positions], np.unique(labels.values)
                spelled = spelled_like(as_read.tolist(), classes.tolist())
                own = replace(own, values=np.array(spelled))
            if own.task is None or labels.task is None:
                raise InputError("--test needs labels, both there and in the input.")
            if labels.classifies and not job.test_labels:
                check_guessed_labels(job.test, file, job.reading, np.unique(labels.values))
            known, given = (as_text(np.unique(side.values)) for side in (labels, own))
            if labels.classifies and set(known).isdisjoint(given):
                raise InputError("None of its labels occurs in the input.")
            everyone = Anchors.of(matrix, np.arange(len(matrix)), takes_rows=False)
            tests = everyone.dissimilarities(new_objects(file, measure, features))
        return cls(tests[own.positions], own.values)


def assess_then_refit(
    study: Study, model: Any, columns: Dissimilarity, tests: Unseen
) -> dict[str, Any]:
    """Tune and test without the held-out objects, then fit that setting to all labelled ones."""
    with model.growing():
        facts = assess(study, study.fit(model, columns, study.training), columns, tests)
        tested = Dissimilarity(columns.source, columns=model.anchors_.positions)
        # A sparse dipole may have found no use for any prototype.
        if len(study.held_out) and tested.shape[1] > 1:
            model.set_params(**setting_of(model), n_prototypes=tested.shape[1])
            study.fit(model, tested, study.labels.positions)
    return facts


def assess(study: Study, model: Any, columns: Dissimilarity, tests: Unseen) -> dict[str, Any]:
    """`model` was fitted to the training rows of `columns`."""
    labels, truth = study.labels, tests.truth
    facts = {
        "task": labels.task,
        "task_reason": labels.reason,
        "loss": model.loss,
        **setting_of(model),
        "n_prototypes": len(model.prototype_indices_),
        "n_train": len(study.training),
        "n_test": len(truth),
        "error": labels.error_name,
        "negative_axes": _negative_axes(study, model, columns),
    }
    if not len(truth):
        return facts | dict.fromkeys(("test_error", "baseline", "baseline_error", "confusion"))
    predicted = model.predict(tests.matrix)
    known = study.matrix.columns[np.isin(study.matrix.columns, study.training)]
    # Objects of a test file are new, whatever their ids.
    found, _ = nearest(tests.matrix[:, known], include_self=not tests.matrix.source.square)
    neighbours = known[found[:, 0]]
    return {
        **facts,
        "test_error": labels.error(labels.losses(predicted, truth)),
        "baseline": "1-NN" if study.matrix.square else "1-NN among the landmarks",
        "baseline_error": labels.error(labels.losses(labels.at(neighbours), truth)),
        "confusion": _confusion(truth, predicted) if labels.classifies else None,
    }


def _read_tests(job: Job, path: str, precomputed: bool) -> ObjectFile:
    """Labels that go by position are those of the input, even if the test objects are as many."""
    if job.test_labels:
        return read_input(path, precomputed, job.reading | {"labels": job.test_labels})
    try:
        return read_input(path, precomputed, job.reading | {"labels_by_id": True})
    except InputError as error:
        if not isinstance(error.__cause__, NoIdsError):
            raise
        raise InputError(f"{path}: Give its own labels with --test-labels. {error}") from None


def _negative_axes(study: Study, model: Any, columns: Dissimilarity) -> dict[str, Any] | None:
    training, prototypes = study.training, model.prototype_indices_
    if not columns.source.symmetric or len(prototypes) < 2:
        return None
    square, targets = Dissimilarity(columns.source, training, training), study.labels.only(training)
    rng = np.random.default_rng(study.seed)
    return asdict(try_negative_axes(square, prototypes, targets.targets(), rng))


def _confusion(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """True classes by predicted ones. Of many, those with the most mistakes; the rest as one."""
    if truth.dtype.kind != predicted.dtype.kind:
        truth, predicted = truth.astype(str), predicted.astype(str)
    classes, numbers = np.unique(np.stack([truth, predicted]), return_inverse=True)
    numbers = numbers.reshape(2, -1)
    mistakes = np.bincount(numbers[:, truth != predicted].ravel(), minlength=len(classes))
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MOST_CONFUSED_CLASSES])
    size = len(shown) + (len(shown) < len(classes))
    down, across = locate(np.arange(len(classes)), shown)[numbers] % size
    counts = np.bincount(down * size + across, minlength=size**2).reshape(size, size)
    names = [*as_text(classes[shown]), f"{len(classes) - len(shown):,} others"][:size]
    return {"classes": names, "counts": counts.tolist()}
