"""A labelled matrix with its split, and the estimators that a job's options fit to it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from krein.embedding.estimator import PseudoEuclideanEmbedding
from krein.embedding.spectrum import Wanted
from krein.errors import InputError, KreinWarning
from krein.learning.classifier import DipoleClassifier
from krein.learning.dipole import AUTO_PROTOTYPES, affordable_count
from krein.learning.regressor import DipoleRegressor
from krein.learning.solver import check_prototypes, most_prototypes
from krein.matrix.dissimilarity import Dissimilarity
from krein.prototypes.selector import PrototypeSelector
from krein_flows.inputs import estimator_measure
from krein_flows.job import Job
from krein_flows.labels import Labels


def check_job(job: Job, labels: Labels) -> None:
    """Refuse now what the estimators would refuse only once the matrix has been computed."""
    Wanted.parse(job.components, job.space)
    if labels.doubtful:
        raise InputError(
            f"The task is in doubt: {labels.reason}, and each of them recurs. Pass --task "
            "classification if they name classes, or --task regression."
        )
    if job.per_class and not labels.classifies:
        raise InputError("--per-class needs classes as labels.")
    if labels.task is None:
        if job.method == "forward" or job.task != "auto":
            raise InputError("The input has no labels, which --task and --method forward need.")
        return
    if job.class_weight and not labels.classifies:
        raise InputError("--class-weight needs classes as labels.")
    most = most_prototypes(job.loss, job.regularizer, "auto", labels.targets())
    check_prototypes(job.prototypes or affordable_count(len(labels.values), most), most)


@dataclass(frozen=True)
class Study:
    """`matrix` is a whole source: all objects against all, or against the landmarks."""

    job: Job
    seed: int
    matrix: Dissimilarity
    labels: Labels
    held_out: np.ndarray

    @cached_property
    def training(self) -> np.ndarray:
        return np.setdiff1d(self.labels.positions, self.held_out, assume_unique=True)

    def embedding(self) -> PseudoEuclideanEmbedding:
        model = PseudoEuclideanEmbedding(self.job.components, space=self.job.space, **self._shared)
        with warnings.catch_warnings():
            # The summary gives the signature, and so shows where there were fewer axes.
            warnings.filterwarnings("ignore", "n_components=", KreinWarning)
            return model.fit(self.matrix)

    def prototypes(self) -> np.ndarray:
        """Their positions: training objects whose columns the matrix has."""
        job, labelled = self.job, self.labels.task is not None
        among = self.training if labelled else self.matrix.rows
        available = int(np.isin(among, self.matrix.columns).sum())
        automatic = round(len(among) ** 0.5)
        if labelled:
            most = most_prototypes(job.loss, job.regularizer, "auto", self.labels.targets())
            automatic = affordable_count(AUTO_PROTOTYPES if self.matrix.square else available, most)
        count = job.prototypes or min(automatic, available)
        selector = PrototypeSelector(
            count, job.method, per_class=job.per_class, random_state=self.seed
        )
        with warnings.catch_warnings():
            if job.prototypes is None:
                warnings.simplefilter("ignore", KreinWarning)
            selector.fit(self.matrix[among], self.labels.at(among) if labelled else None)
        chosen, stored = among[selector.indices_], self.matrix.columns
        return chosen if self.matrix.square else stored[np.isin(stored, chosen)]

    def dipole(self, **changes: Any) -> Any:
        """Unfitted."""
        job = self.job
        params = (
            job.model_dump(include={"loss", "regularizer", "C", "beta"}) | self._shared | changes
        )
        if self.labels.classifies:
            return DipoleClassifier(class_weight=job.class_weight, **params)
        return DipoleRegressor(**params)

    def fit(self, model: Any, columns: Dissimilarity, rows: np.ndarray) -> Any:
        """New rows of a precomputed matrix are then against all objects, and not just `rows`."""
        anchors = model.fit(columns[rows], self.labels.at(rows)).anchors_
        model.anchors_ = replace(anchors, indices=anchors.positions, n_training=len(self.matrix))
        return model

    @property
    def _shared(self) -> dict[str, Any]:
        return {**estimator_measure(self.matrix), "random_state": self.seed}


def setting_of(model: Any) -> dict[str, Any]:
    return {"regularizer": model.regularizer_, "C": model.C_, "beta": model.beta_}
