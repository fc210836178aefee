"""The store: appends, memory, worker processes, neighbours and the dry run."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from uuid import uuid4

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
    peer,
    race,
    scratch,
    within,
)


def _write(matrix: krein.Dissimilarity, folder: Path) -> None:
    krein.write_matrix(matrix, folder / uuid4().hex)


def _full_pass(path: object) -> None:
    np.asarray(krein.open_matrix(path))


def appends() -> Iterator[Figure]:
    crop, dtw = data.objects("ucr_Crop")["X"], partial(krein.pairwise, metric="dtw", window=5)
    for work, first, columns in [
        ("10 objects", 10, slice(None)),
        ("4,000 objects", 4000, slice(None)),
        ("20,000 objects x 500 landmarks", 20_000, slice(500)),
    ]:
        objects = crop[: first + 2000]
        with scratch() as folder:
            krein.write_matrix(dtw(objects)[:, columns], folder / "once")
            krein.write_matrix(dtw(objects[:first])[:, columns], folder / "grown")
            for batch in np.split(objects[first:], 200):
                krein.append_objects(folder / "grown", batch)
            seconds = best_seconds({n: partial(_full_pass, folder / n) for n in ("once", "grown")})
        work = f"Opening and reading a store of {work} after 200 appends of 10"
        yield within(work, seconds["grown"], "written at once", seconds["once"], 2)


def memory() -> Iterator[Figure]:
    images = data.objects("fashion_mnist")["X"]
    for work, objects, metric, budget in [
        ("Crop", data.objects("ucr_Crop")["X"], ["dtw", "--param", "window=5"], 250),
        ("Fashion-MNIST", images[:14_200], ["euclidean"], 100),
    ]:
        peaks = []
        for some in objects[:300], objects[:300], objects:  # the first run may compile
            with scratch() as folder:
                np.save(folder / "X.npy", some)
                options = "--out", folder / "D", "--memory", f"{budget}MB", "--metric", *metric
                peaks.append(measured_krein("matrix", folder / "X.npy", *options)[2] / 1e6)
        work = f"Peak memory, writing {2 * len(objects) ** 2 / 1e6:,.0f} MB of {work}, {metric[0]}"
        own = f"the interpreter's own, with 300 objects, is {peaks[1]:.0f} MB more"
        yield at_most(f"{work}, --memory {budget}MB", peaks[2] - peaks[1], budget, "MB", own)


def _gap_in_python(a: np.ndarray, b: np.ndarray) -> float:
    return sum(abs(x - y) ** 0.5 for x, y in zip(a.tolist(), b.tolist(), strict=True))


def python_function() -> Iterator[Figure]:
    faces = data.objects("ucr_FacesUCR")["X"][:900]
    matrix, seconds = krein.pairwise(faces, metric=_gap_in_python, symmetric=True), []
    for workers in (1, 2):
        with scratch() as folder, local_cluster(workers):
            krein.write_matrix(matrix[:100, :100], folder / "warm")
            write = partial(_write, matrix, folder)
            seconds.append(best_seconds({"": write})[""])
    ratio = seconds[0] / seconds[1]
    work = "A Python function on 900 objects, two worker processes"
    beside = f"one: {duration(seconds[0])}"
    yield Figure(work, duration(seconds[1]), beside, f"{ratio:.3g}x faster", "1.7x", ratio >= 1.7)


def neighbours() -> Iterator[Figure]:
    from sklearn.neighbors import NearestNeighbors

    def theirs(objects: np.ndarray, queries: np.ndarray | None, metric: str) -> object:
        return NearestNeighbors(metric=metric, n_jobs=-1).fit(objects).kneighbors(queries, 5)

    images = data.objects("fashion_mnist")["X"][:22_000].astype(np.float32)
    crop = data.objects("ucr_Crop")["X"]
    for work, objects, queries, metric in [
        ("24,000 of Crop", crop, None, "euclidean"),
        ("10,000 of Fashion-MNIST", images[:10_000], None, "euclidean"),
        ("20,000 of Fashion-MNIST for 2,000 queries", images[2000:], images[:2000], "euclidean"),
        ("3,000 of Fashion-MNIST", images[:3000], None, "cityblock"),
    ]:
        ours = partial(krein.nearest, objects, 5, queries=queries, metric=metric)
        peers = {peer("scikit-learn"): partial(theirs, objects, queries, metric)}
        yield race(f"5 nearest among {work}, {metric}", ours, peers)


def dry_run() -> Iterator[Figure]:
    for name, size, metric in [
        ("ucr_FacesUCR", 2250, "dtw"),
        ("fashion_mnist", 10_000, "cityblock"),
        ("pendigits", 10_992, "euclidean"),
    ]:
        with scratch() as folder:
            np.save(folder / "X.npy", data.objects(name)["X"][:size])
            options = "--metric", metric, "--out", folder / "D", "--json", "--dry-run"
            predicted = json.loads(measured_krein("matrix", folder / "X.npy", *options)[0])
            matrix = krein.pairwise(np.load(folder / "X.npy"), metric=metric)
            taken = best_seconds({"": partial(_write, matrix, folder)})[""]
        beside = f"the real run: {duration(taken)}"
        work = f"Time that --dry-run predicts for {size:,} of {name}, {metric}"
        ratio = predicted["seconds"] / taken
        yield Figure(
            work,
            duration(predicted["seconds"]),
            beside,
            f"{ratio:.2f}x",
            "0.5x to 2x",
            0.5 <= ratio <= 2,
        )


CASES = [appends, memory, python_function, neighbours, dry_run]
