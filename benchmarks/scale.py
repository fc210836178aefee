"""The whole job at a million objects, and worker processes beside threads."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import dask
import numpy as np

import krein
from benchmarks import data
from benchmarks.harness import (
    Figure,
    at_most,
    best_seconds,
    duration,
    local_cluster,
    measured_krein,
    prefect_environment,
    scratch,
    within,
)
from krein.execution.driver import run_blocks
from krein.matrix.pilot import discard

_DTW = {"metric": "dtw", "window": 5}


def _job(folder: Path, size: int, environment: dict[str, str]) -> tuple[dict, float, int, float]:
    """Its summary, seconds and peak bytes, and the seconds of its DTW evaluations alone."""
    series, labels = data.synthetic_crop(size)
    np.savez(folder / "series.npz", X=series, y=labels)
    tiles = krein.pairwise(series, series[:1000], **_DTW).tiles()
    bare = best_seconds({"": lambda: run_blocks(discard, tiles, label="")})[""]
    options = "--metric", "dtw", "--param", "window=5", "--landmarks", 1000, "--json"
    output, seconds, peak = measured_krein(
        "run", folder / "series.npz", *options, "--out", folder / "out", env=environment
    )
    return json.loads(output), seconds, peak, bare


def million() -> Iterator[Figure]:
    with prefect_environment() as environment:
        with scratch() as folder:
            tenth = _job(folder, 100_000, environment)[1]
        with scratch() as folder:
            summary, seconds, peak, bare = _job(folder, 1_000_000, environment)
            stored = sum(path.stat().st_size for path in (folder / "out").rglob("*"))
            report = (folder / "out" / "report.html").stat().st_size
    work = "`krein run` on 1,000,000 synthetic series, 1,000 landmarks, from file to model"
    yield within(work, seconds, "its DTW evaluations alone", bare, 2.5)
    yield within("The same", seconds, "100,000", tenth, 11)
    yield at_most("The same: peak memory", round(peak / 1e9, 2), 4, "GB")
    yield at_most("The same: report.html", round(report / 1e6, 2), 5, "MB")
    yield Figure("The same: all files written", f"{stored / 1e9:.2f} GB")
    for stage, taken in summary["seconds"].items():
        yield Figure(f"The same: {stage} stage", duration(taken))


def workers() -> Iterator[Figure]:
    series, labels = data.synthetic_crop(400_000)
    with scratch() as folder:
        stored = krein.write_matrix(krein.pairwise(series, **_DTW)[:, :1000], folder / "m.zarr")
        names, few = count(), krein.pairwise(series[:20_000], **_DTW)
        model = krein.DipoleClassifier(regularizer="flip", C=10.0, beta=1.0)
        works: dict[str, Callable[[], object]] = {
            "Matrix of 20,000 series": lambda: krein.write_matrix(few, folder / f"{next(names)}"),
            "Training on 400,000 x 1,000 from a store": lambda: model.fit(stored, labels),
        }
        seconds = {}
        for n_workers in (0, 1, 2):
            with _working_on(n_workers):
                krein.write_matrix(few[:3000, :3000], folder / f"{next(names)}")
                model.fit(stored[:30_000], labels[:30_000])
                seconds[n_workers] = best_seconds(works)
    for work in works:
        threads, one, two = (seconds[n_workers][work] for n_workers in (0, 1, 2))
        ratio, beside = one / two, f"one worker: {duration(one)}"
        work += ", two worker processes"
        yield Figure(work, duration(two), beside, f"{ratio:.3g}x faster", "1.7x", ratio >= 1.7)
        yield within("The same", two, "two threads", threads, 1.25)


@contextmanager
def _working_on(n_workers: int) -> Iterator[None]:
    with local_cluster(n_workers) if n_workers else dask.config.set(num_workers=2):
        yield


def crop() -> Iterator[Figure]:
    options = "--metric", "dtw", "--param", "window=5", "--json"
    with prefect_environment() as environment, scratch() as folder:
        for mode in ("full", "landmark"):
            source = data.data_path("objects/ucr_Crop.npz")
            output, seconds, _ = measured_krein(
                "run", source, *options, "--mode", mode, "--out", folder / mode, env=environment
            )
            errors = "test error {test_error:.4f}; {baseline}: {baseline_error:.4f}"
            work = f"`krein run` on Crop's 24,000 series, {mode} mode"
            yield Figure(work, duration(seconds), errors.format(**json.loads(output)))


CASES = [crop, million, workers]
