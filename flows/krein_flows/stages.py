"""The stages of a run, as plain functions."""

import json
import warnings
from typing import Any

import numpy as np

from krein.embedding.estimator import PseudoEuclideanEmbedding
from krein.embedding.landmark_store import write_landmarks
from krein.errors import KreinWarning
from krein.formats.export import csv_bytes, parquet_bytes
from krein.learning.classifier import DipoleClassifier
from krein.learning.dipole import AUTO_PROTOTYPES
from krein.matrix.axis import as_text
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.nearest import nearest
from krein.models.files import save_model
from krein.prototypes.selector import PrototypeSelector
from krein.storage.write import content_fingerprint, write_matrix
from krein_flows.run import Result, Run


def compute_matrix(run: Run) -> None:
    # The plan has already refused whatever may not be replaced.
    plan, path = run.plan, run.path("matrix.zarr")

    def full() -> Result:
        write_matrix(run.matrix, path, overwrite=True)
        return {}

    eligible = np.setdiff1d(np.arange(len(run.matrix)), run.held_out)

    def by_landmarks() -> Result:
        assert plan.landmarks is not None
        # Landmarks double as prototypes, which come from the training objects.
        pool = run.training if len(run.training) else eligible
        rng = np.random.default_rng(plan.seed)
        stored = write_landmarks(run.matrix, path, pool, plan.landmarks, rng, overwrite=True)
        return {"landmarks": stored.columns.tolist()}

    if plan.mode == "full":
        run.stage("matrix", [], ["matrix.zarr"], full)
    else:
        run.stage(
            "matrix", [plan.landmarks, plan.seed, run.training], ["matrix.zarr"], by_landmarks
        )


def embed(run: Run) -> None:
    def work() -> Result:
        stored = run.stored()
        embedding = PseudoEuclideanEmbedding(run.job.components, **_shared_params(run))
        with warnings.catch_warnings():
            # The summary gives the signature, and so shows where there were fewer axes.
            warnings.filterwarnings("ignore", "n_components=", KreinWarning)
            embedding.fit(stored)
        _save(run, embedding, "embedding.zarr")
        axes = dict(zip(embedding.get_feature_names_out(), embedding.embedding_.T, strict=True))
        run.out.write("embedding.parquet", parquet_bytes({"id": run.file.ids, **axes}))
        return {
            "solver": embedding.solver_,
            "signature": list(embedding.signature_),
            "eigenvalues": embedding.eigenvalues_.tolist(),
        }

    inputs = [run.results["matrix"], run.job.components, run.plan.seed, run.file.columns]
    run.stage("embedding", inputs, ["embedding.zarr", "embedding.parquet"], work)


def pick_prototypes(run: Run) -> None:
    job = run.job

    def work() -> Result:
        stored = run.stored()
        among = run.training if len(run.labelled) else stored.rows
        available = len(np.intersect1d(among, stored.columns))
        automatic = AUTO_PROTOTYPES if len(run.labelled) else round(len(among) ** 0.5)
        if len(run.labelled) and run.plan.mode == "landmark":
            automatic = available
        count = job.prototypes or min(automatic, available)
        selector = PrototypeSelector(count, method=job.method, random_state=run.plan.seed)
        with warnings.catch_warnings():
            if job.prototypes is None:
                warnings.simplefilter("ignore", KreinWarning)
            positions = among[selector.fit(stored[among]).indices_]
        table = {"id": run.file.ids[positions], "index": positions}
        if len(run.labelled):
            table["label"] = run.labels_at(positions)
        run.out.write("prototypes.csv", csv_bytes(table))
        return {"positions": positions.tolist()}

    inputs = [run.results["matrix"], job.prototypes, job.method, run.plan.seed, *_labels(run)]
    run.stage("prototypes", inputs, ["prototypes.csv"], work)


def train(run: Run) -> None:
    """Tune and test without the held-out objects, then fit that setting to all labelled input."""

    def work() -> Result:
        stored = run.stored()
        columns = Dissimilarity(stored.source, columns=np.array(prototypes["positions"]))
        model = DipoleClassifier(n_prototypes=columns.shape[1], **_shared_params(run))
        model.fit(columns[run.training], run.labels_at(run.training))
        setting = {"regularizer": model.regularizer_, "C": model.C_, "beta": model.beta_}
        result = {**setting, **_evaluate(run, stored, model)}
        if len(run.held_out):
            model.set_params(**setting).fit(columns[run.labelled], run.labels)
        _save(run, model, "model.zarr")
        return result

    prototypes = run.results["prototypes"]
    test = [] if run.test is None else [content_fingerprint(run.test[0]), as_text(run.test[1])]
    inputs = [run.results["matrix"], prototypes, run.plan.seed, run.file.columns, *_labels(run)]
    run.stage("training", inputs + test, ["model.zarr"], work)


def summarise(run: Run) -> Result:
    plan, results = run.plan, run.results
    summary = {
        "n_objects": len(run.matrix),
        "measure": str(run.matrix.source.measure or "precomputed"),
        "seed": plan.seed,
        "mode": plan.mode,
        "mode_reason": plan.mode_reason,
        "n_landmarks": len(results["matrix"].get("landmarks", [])) or None,
        "embedding": results["embedding"],
        "n_prototypes": len(results["prototypes"]["positions"]),
        "n_labelled": len(run.labelled),
        **results.get("training", {}),
        "seconds": run.seconds,
        "skipped_stages": run.skipped,
    }
    run.out.write("summary.json", (json.dumps(summary, indent=2) + "\n").encode())
    return summary


def _evaluate(run: Run, stored: Dissimilarity, model: DipoleClassifier) -> Result:
    known = np.intersect1d(run.training, stored.columns)
    if run.test is not None:
        tests, truth = run.test
    else:
        tests, truth = Dissimilarity(stored.source, run.held_out), run.labels_at(run.held_out)
    counts = {"n_train": len(run.training), "n_test": len(truth)}
    if not len(truth):
        return {**counts, "test_error": None, "baseline": None, "baseline_error": None}
    predicted = model.predict(tests[:, run.training])
    neighbours = known[nearest(tests[:, known])[0][:, 0]]

    def error(labels: np.ndarray) -> float:
        return float((as_text(labels) != as_text(truth)).mean())

    return {
        **counts,
        "test_error": error(predicted),
        "baseline": "1-NN" if run.plan.mode == "full" else "1-NN among the landmarks",
        "baseline_error": error(run.labels_at(neighbours)),
    }


def _labels(run: Run) -> list[Any]:
    return [run.labelled, run.labels, run.held_out]


def _shared_params(run: Run) -> dict[str, Any]:
    job = run.job
    return {
        "metric": job.metric,
        "metric_params": job.params or None,
        "random_state": run.plan.seed,
    }


def _save(run: Run, model: Any, name: str) -> None:
    if run.file.columns is not None and run.matrix.source.measure is not None:
        model.feature_names_in_ = run.file.columns
    save_model(model, run.path(name))
