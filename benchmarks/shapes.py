"""Unusual shapes of data, and how time and memory grow with ten times the objects."""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import pdist
from sklearn.decomposition import KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline

import krein
from benchmarks import data
from benchmarks.harness import Figure, best_seconds, duration, keeps_up, peer

_SKLEARN = peer("scikit-learn")


def _tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, rows, width in (("2 dimensions", 8000, 2), ("5,000 dimensions", 3000, 5000)):
        X = rng.normal(size=(rows, width)).astype(np.float32)
        yield f"{rows:,} in {name}", X, (X[:, 0] * X[:, 1] > 0).astype(int)
    y = np.arange(8000) % 500
    yield "8,000 in 500 classes", rng.normal(size=(500, 30))[y] + rng.normal(size=(8000, 30)), y
    yield "8,000 copies of 500", rng.normal(size=(500, 30))[y], y % 5


def _on_table(name: str, X: np.ndarray, y: np.ndarray) -> Iterator[Figure]:
    beta = 1 / (X.shape[1] * float(X.var()))
    dipole = krein.DipoleClassifier("squared", "flip", beta, beta, 1000)
    ridge = make_pipeline(Nystroem(gamma=beta, n_components=1000), RidgeClassifier())
    contests = {
        "all pairs": (
            lambda: np.asarray(krein.pairwise(X)),
            "pairwise_distances",
            lambda: pairwise_distances(X),
        ),
        "5 neighbours": (
            lambda: krein.nearest(X, 5),
            "NearestNeighbors",
            lambda: NearestNeighbors().fit(X).kneighbors(),
        ),
        "1-NN": (
            lambda: krein.NearestNeighborClassifier().fit(X, y).predict(X),
            "KNeighborsClassifier",
            lambda: KNeighborsClassifier(1).fit(X, y).predict(X),
        ),
        "embedding": (
            lambda: krein.PseudoEuclideanEmbedding(2).fit(X),
            "KernelPCA",
            lambda: KernelPCA(2, eigen_solver="arpack").fit(X),
        ),
        "dipole": (
            lambda: dipole.fit(X, y).predict(X),
            "Nystroem + ridge",
            lambda: ridge.fit(X, y).predict(X),
        ),
    }
    for work, (ours, rival, theirs) in contests.items():
        with warnings.catch_warnings(action="ignore"):
            figure = keeps_up(f"{name}: {work}", ours, {f"{_SKLEARN} {rival}": theirs}, rounds=2)
        yield figure


def tables() -> Iterator[Figure]:
    for table in _tables():
        yield from _on_table(*table)


def _whole(objects, metric: str) -> Callable[[], np.ndarray]:
    return lambda: np.asarray(krein.pairwise(objects, metric=metric))


def sparse_and_ragged() -> Iterator[Figure]:
    from aeon.distances import dtw_pairwise_distance

    rng = np.random.default_rng(0)
    counts = csr_array(random_array((3000, 20_000), density=0.005, rng=rng) * 20).ceil()
    name = "3,000 sparse counts in 20,000 columns"
    for metric in ("cosine", "cityblock"):
        theirs = {_SKLEARN: lambda metric=metric: pairwise_distances(counts, metric=metric)}
        yield keeps_up(f"{name}, {metric}", _whole(counts, metric), theirs, rounds=2)
    theirs = {peer("scipy", "on a dense copy"): lambda: pdist(counts[:500].toarray(), "braycurtis")}
    yield keeps_up("500 of them, braycurtis", _whole(counts[:500], "braycurtis"), theirs, rounds=2)
    words = rng.zipf(1.15, (3000, 200)) % 50_000
    texts = csr_array((np.ones(words.size), (np.arange(3000).repeat(200), words.ravel())))
    theirs = {_SKLEARN: lambda: pairwise_distances(texts, metric="cosine")}
    yield keeps_up(
        "3,000 texts of common and rare words, cosine", _whole(texts, "cosine"), theirs, rounds=2
    )
    series = [rng.normal(size=int(length)).cumsum() for length in np.geomspace(5, 2000, 120)]
    theirs = {peer("aeon"): lambda: dtw_pairwise_distance(series, n_jobs=-1)}
    yield keeps_up("120 series of length 5 to 2,000, dtw", _whole(series, "dtw"), theirs, rounds=2)


def _cost(call: Callable[[], object]) -> tuple[float, int]:
    seconds = best_seconds({"": call}, rounds=2)[""]
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def growth() -> Iterator[Figure]:
    """The method's own power of n bounds the time. Beyond the budget, memory is linear."""
    X, y = data.synthetic_crop(200_000)
    calls = {
        "Self-tuned dipole, 500 prototypes": (
            20_000,
            1,
            lambda n: krein.DipoleClassifier(n_prototypes=500).fit(X[:n], y[:n]),
        ),
        "100 prototypes by kmedoids": (
            20_000,
            1,
            lambda n: krein.PrototypeSelector(100).fit(X[:n]),
        ),
        "100 prototypes by kcenters": (
            20_000,
            1,
            lambda n: krein.PrototypeSelector(100, "kcenters").fit(X[:n]),
        ),
        "100 prototypes by modeseek": (
            20_000,
            1,
            lambda n: krein.PrototypeSelector(100, "modeseek").fit(X[:n]),
        ),
        "Nystrom embedding": (
            20_000,
            1,
            lambda n: krein.PseudoEuclideanEmbedding(5, "nystrom", n_landmarks=500).fit(X[:n]),
        ),
        "`diagnose`": (
            2500,
            2,
            lambda n: krein.diagnose(krein.pairwise(X[:n], metric="cityblock")),
        ),
        "`nearest`": (5000, 2, lambda n: krein.nearest(X[:n], 5)),
    }
    for work, (size, power, call) in calls.items():
        (few, _), (many, peak) = (_cost(lambda n=n, call=call: call(n)) for n in (size, 10 * size))
        most = 1.1 * 10**power
        yield Figure(
            f"{work}, {10 * size:,} objects",
            f"{duration(many)}, {peak / 1e6:,.0f} MB",
            f"{size:,}: {duration(few)}",
            f"{many / few:.3g}x as long",
            f"at most {most:.0f}x, 2 GB",
            many <= most * few and peak <= 2e9,
        )


CASES = [tables, sparse_and_ragged, growth]
