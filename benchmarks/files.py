"""Reading users' files, and writing results."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

import krein
from benchmarks.harness import Figure, at_most, measured_krein, peer, race, scratch
from krein.formats.export import csv_bytes


def _matrix(n: int) -> krein.Dissimilarity:
    values = squareform(pdist(np.random.default_rng(0).random((n, 5))))
    return krein.pairwise(values, metric="precomputed", ids=[f"s{at}" for at in range(n)])


def matrix_text() -> Iterator[Figure]:
    import skbio

    with scratch() as folder:
        krein.export_matrix(_matrix(5000), path := folder / "matrix.tsv")
        theirs = {peer("scikit-bio"): lambda: skbio.DistanceMatrix.read(str(path), format="lsmat")}
        yield race("Load a 5,000 x 5,000 TSV", lambda: krein.open_matrix(path), theirs, at_least=2)


def streaming() -> Iterator[Figure]:
    """The budget is for working memory, so that of the interpreter and libraries is taken off."""
    with scratch() as folder:
        peaks = []
        for n in 500, 6000:
            krein.export_matrix(_matrix(n), path := folder / f"{n}.tsv")
            options = "--metric", "precomputed", "--memory", "128MB", "--out", folder / f"{n}.zarr"
            peaks.append(measured_krein("matrix", path, *options)[2] / 1e6)
    work = "6,000 x 6,000 TSV (288 MB of values) into a store with --memory 128MB: added memory"
    yield at_most(work, peaks[1] - peaks[0], 128, "MB", f"500 x 500: {peaks[0]:.0f} MB in all")


def tables() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for height, width in (24_000, 46), (500_000, 46), (2000, 5000):
        columns = {"id": np.arange(height), "label": np.arange(height) % 24}
        columns |= {f"v{at}": rng.random(height).round(6) for at in range(width)}
        with scratch() as folder:
            (path := folder / "objects.csv").write_bytes(csv_bytes(columns))
            yield race(
                f"Read {height:,} x {width:,} objects from CSV",
                partial(krein.read_objects, path),
                {peer("pandas"): partial(pd.read_csv, path)},
            )


def results() -> Iterator[Figure]:
    rng, count = np.random.default_rng(0), 1_000_000
    columns = {"id": np.array([f"s{at}" for at in range(count)], object)}
    columns |= {"prediction": rng.integers(0, 3, count)}
    columns |= {f"score_{at}": rng.normal(size=count) for at in range(3)}
    frame = pd.DataFrame(columns)
    theirs = {peer("pandas"): lambda: frame.to_csv(index=False).encode()}
    yield race("Write 1,000,000 predictions as CSV", lambda: csv_bytes(columns), theirs)


CASES = [matrix_text, streaming, tables, results]
