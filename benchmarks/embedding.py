"""The embedding's solvers and the diagnosis: speed, memory, and accuracy against dense results."""

import json
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import eigsh

import krein
from benchmarks import data
from benchmarks.harness import (
    Figure,
    at_most,
    best_seconds,
    duration,
    measured_krein,
    peer,
    race,
    scratch,
    within,
)
from krein import PseudoEuclideanEmbedding


def _sample(objects, count: int) -> np.ndarray:
    objects = np.asarray(objects, object if isinstance(objects, list) else None)
    return objects[np.sort(np.random.default_rng(0).permutation(len(objects))[:count])]


def _crop(count: int) -> krein.Dissimilarity:
    return krein.pairwise(_sample(data.objects("ucr_Crop")["X"], count), metric="dtw", window=5)


def _kinds() -> Iterator[tuple[str, krein.Dissimilarity]]:
    yield "6,000 Crop series, DTW", _crop(6000)
    yield (
        "HMP, Bray-Curtis",
        krein.pairwise(data.objects("hmp_microbiome")["X"], metric="braycurtis"),
    )
    for name, strings in (("surnames", data.surnames()), ("proteins", data.proteins())):
        yield (
            f"6,000 {name}, edit distance",
            krein.pairwise(_sample(strings, 6000), metric="levenshtein"),
        )


def _centred(values: np.ndarray) -> np.ndarray:
    gram = np.square(values)
    means = gram.mean(axis=0)
    gram -= means
    gram -= (means - means.mean())[:, None]
    gram *= -0.5
    return gram


def _worst_error(found: np.ndarray, spectrum: np.ndarray) -> float:
    """Of each eigenvalue found, against the one of the same sign and rank."""
    rising, negative = np.sort(spectrum), int((found < 0).sum())
    expected = np.concatenate([rising[::-1][: len(found) - negative], rising[:negative]])
    return float(np.abs(found / expected - 1).max())


def _worst_of_seeds(name: str, matrix: krein.Dissimilarity, spectrum: np.ndarray) -> Figure:
    models = (
        PseudoEuclideanEmbedding(20, "nystrom", n_landmarks=1000, random_state=seed)
        for seed in range(20)
    )
    with warnings.catch_warnings(action="ignore", category=krein.KreinWarning):
        errors = [100 * _worst_error(model.fit(matrix).eigenvalues_, spectrum) for model in models]
    work = f"Nystrom, 1,000 landmarks, worst of 20 eigenvalues and 20 seeds: {name}"
    return at_most(work, round(max(errors), 2), 3, "%", f"median seed {np.median(errors):.2f} %")


def in_memory() -> Iterator[Figure]:
    from skbio import DistanceMatrix
    from skbio.stats.ordination import pcoa

    lazy = _crop(12_000)
    values, work = np.asarray(lazy), "20 signed eigenpairs of 12,000 series to 1e-4"
    model = PseudoEuclideanEmbedding(20, "randomized", tol=1e-4, metric="precomputed")
    arpack = {peer("scipy", "eigsh, with centring"): lambda: eigsh(_centred(values), 20, tol=1e-4)}
    yield race(work, lambda: model.fit(values), arpack, 2)

    def fsvd():
        with warnings.catch_warnings(action="ignore"):
            pcoa(DistanceMatrix(values, validate=False), method="fsvd", dimensions=20)

    yield race(
        "The same", lambda: model.fit(values), {peer("scikit-bio", "fsvd, unsigned"): fsvd}, 1
    )
    with scratch() as folder:
        stored = krein.write_matrix(lazy, folder / "m.zarr")
        seconds = best_seconds(
            {"store": lambda: model.fit(stored), "array": lambda: model.fit(values)}
        )
    yield within("The same, from a store", seconds["store"], "in memory", seconds["array"], 2)


def beyond_memory() -> Iterator[Figure]:
    with scratch() as folder:
        lazy = krein.pairwise(data.synthetic_crop(60_000)[0], metric="dtw", window=5)
        krein.write_matrix(lazy, folder / "m.zarr")
        options = "--components", 20, "--memory", "2GB", "--json"
        output, seconds, peak = measured_krein(
            "embed", folder / "m.zarr", "--out", folder / "e.parquet", *options
        )
    work = "`krein embed` on a store of 60,000 synthetic series (7.2 GB), 20 axes"
    yield at_most(f"{work}, in {duration(seconds)}", json.loads(output)["n_passes"], 8, "passes")
    yield at_most("The same: peak memory, with the interpreter's", round(peak / 1e9, 2), 2, "GB")


def accuracy() -> Iterator[Figure]:
    for name, lazy in _kinds():
        matrix = krein.open_matrix(np.asarray(lazy))
        spectrum = np.linalg.eigvalsh(_centred(np.asarray(matrix, float)))
        found = PseudoEuclideanEmbedding(20, "randomized").fit(matrix).eigenvalues_
        yield at_most(
            f"Randomized, worst of 20 eigenvalues: {name}", _worst_error(found, spectrum), 1e-4
        )
        yield _worst_of_seeds(name, matrix, spectrum)
        nef, estimate = (
            -spectrum[spectrum < 0].sum() / np.abs(spectrum).sum(),
            krein.diagnose(matrix),
        )
        ours, met = (
            f"{estimate.nef:.4f} +/- {estimate.nef_error:.4f}",
            abs(estimate.nef - nef) <= min(estimate.nef_error, 0.01),
        )
        yield Figure(
            f"Estimated NEF: {name}", ours, f"dense: {nef:.4f}", "", "within 0.01 and its bar", met
        )


def all_proteins() -> Iterator[Figure]:
    matrix = krein.open_matrix(np.asarray(krein.pairwise(data.proteins(), metric="levenshtein")))
    spectrum = PseudoEuclideanEmbedding((20, 5), "randomized").fit(matrix).eigenvalues_
    yield _worst_of_seeds("all 11,206 proteins", matrix, spectrum)


def nystrom_growth() -> Iterator[Figure]:
    series = data.synthetic_crop(1_000_000)[0]
    model = PseudoEuclideanEmbedding(
        20, "nystrom", n_landmarks=1000, metric="dtw", metric_params={"window": 5}
    )
    seconds = best_seconds(
        {"few": lambda: model.fit(series[:100_000]), "all": lambda: model.fit(series)}
    )
    work = "Nystrom on 1,000,000 synthetic series, 1,000 landmarks, DTW included"
    yield within(work, seconds["all"], "100,000", seconds["few"], 11)


CASES = [in_memory, beyond_memory, accuracy, all_proteins, nystrom_growth]
