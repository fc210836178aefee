"""The functions and settings that the other suites leave out, on thousands of objects."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import learning_curve
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC, SVR

import krein
from benchmarks.harness import Figure, keeps_up, peer, scratch

# Our call, the peer's name, and its call.
type _Contests = dict[str, tuple[Callable[[], object], str, Callable[[], object]]]

_SKLEARN, _SCIPY, _NUMPY, _PANDAS = map(peer, ("scikit-learn", "scipy", "numpy", "pandas"))


def _problem(count: int = 5000, width: int = 40) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(1).normal(size=(count, width))
    return X, (X[:, 0] * X[:, 1] > 0) + 2 * (X[:, -1] > 0)


def _figures(contests: _Contests) -> Iterator[Figure]:
    for work, (ours, rival, theirs) in contests.items():
        with warnings.catch_warnings(action="ignore"):
            figure = keeps_up(work, ours, {rival: theirs}, rounds=3)
        yield figure


def matrices() -> Iterator[Figure]:
    X, _ = _problem()
    values = cdist(X, X, "cityblock")
    skewed = values + np.triu(values) / 10
    D, lopsided = (krein.pairwise(each, metric="precomputed") for each in (values, skewed))
    model, rival = (
        krein.PseudoEuclideanEmbedding(10).fit(X),
        KernelPCA(10, eigen_solver="arpack").fit(X),
    )
    points = model.embedding_
    yield from _figures(
        {
            "`symmetrize`": (
                lambda: np.asarray(lopsided.symmetrize()),
                _NUMPY,
                lambda: (skewed + skewed.T) / 2,
            ),
            "`rescale`": (lambda: np.asarray(D.rescale(2)), _NUMPY, lambda: 2 * values),
            "`saturate`": (
                lambda: np.asarray(D.saturate(0.01)),
                _NUMPY,
                lambda: np.sqrt(-100 * np.expm1(-0.01 * values**2)),
            ),
            "`commonality`": (
                lambda: krein.commonality(D),
                f"{_SKLEARN} KernelCenterer",
                lambda: KernelCenterer().fit_transform(values**2 / -2),
            ),
            "Embedding: `transform`": (
                lambda: model.transform(X),
                f"{_SKLEARN} KernelPCA",
                lambda: rival.transform(X),
            ),
            "`squared_distances`": (
                model.squared_distances,
                _SCIPY,
                lambda: cdist(points, points, "sqeuclidean"),
            ),
            "`inner_products`": (model.inner_products, _NUMPY, lambda: points @ points.T),
            "`misfit`": (
                lambda: model.misfit(X),
                _SCIPY,
                lambda: np.linalg.norm(
                    cdist(points, points, "sqeuclidean") - cdist(X, X, "sqeuclidean"), axis=1
                ),
            ),
        }
    )


def _fitting(ours, theirs, X: np.ndarray, y: np.ndarray) -> tuple:
    name = f"{_SKLEARN} {type(theirs).__name__}"
    return lambda: ours.fit(X, y).predict(X), name, lambda: theirs.fit(X, y).predict(X)


def classifiers() -> Iterator[Figure]:
    X, y = _problem()
    setting, few = ("hinge", "flip", 0.02, 0.02), slice(2000)
    D, one_nn = krein.pairwise(X), krein.NearestNeighborClassifier()
    sizes = [250, 1000, 3000]
    yield from _figures(
        {
            "200 neighbours": (
                lambda: krein.nearest(X, 200),
                f"{_SKLEARN} NearestNeighbors",
                lambda: NearestNeighbors(n_neighbors=200).fit(X).kneighbors(),
            ),
            "25-NN": _fitting(krein.NearestNeighborClassifier(25), KNeighborsClassifier(25), X, y),
            "Nearest mean": _fitting(krein.NearestMeanClassifier(), NearestCentroid(), X, y),
            "Hinge loss, 300 prototypes": _fitting(
                krein.DipoleClassifier(*setting, 300), SVC(), X, y
            ),
            "Hinge loss, 2,000 objects, all as prototypes": _fitting(
                krein.DipoleClassifier(*setting), SVC(), X[few], y[few]
            ),
            "Hinge loss in regression, 300 prototypes": _fitting(
                krein.DipoleRegressor(*setting, 300), SVR(), X, X[:, 0] * X[:, 1]
            ),
            "`learning_curve` of 1-NN": (
                lambda: krein.learning_curve(D, y, sizes, estimator=one_nn),
                _SKLEARN,
                lambda: learning_curve(KNeighborsClassifier(1), X, y, train_sizes=sizes),
            ),
        }
    )


def one_query() -> Iterator[Figure]:
    for width in 2, 20:
        X, y = _problem(500_000, width)
        ours, theirs = (
            krein.NearestNeighborClassifier().fit(X, y),
            KNeighborsClassifier(1).fit(X, y),
        )
        rival = {f"{_SKLEARN} KNeighborsClassifier": partial(theirs.predict, X[:1])}
        yield keeps_up(
            f"1-NN of one query among 500,000 in {width} dimensions",
            partial(ours.predict, X[:1]),
            rival,
        )


def tables() -> Iterator[Figure]:
    points, labels = _problem(200_000, 10)
    ids = np.array([f"s{at}" for at in range(len(points))], object)
    names, values = [f"axis_{at}" for at in range(10)], np.arange(10.0, 0, -1)
    frame = pd.DataFrame(points, pd.Index(ids, name="id"), names)
    with scratch() as folder:
        ours, theirs, table = (folder / name for name in ("a.parquet", "b.parquet", "labels.csv"))
        pd.DataFrame({"id": ids, "label": labels}).sample(frac=1, random_state=0).to_csv(
            table, index=False
        )
        options = {"names": names, "shares": values / values.sum(), "overwrite": True}
        yield from _figures(
            {
                "Write 200,000 coordinates as Parquet": (
                    lambda: krein.write_coordinates(ours, ids, points, values, **options),
                    _PANDAS,
                    lambda: frame.to_parquet(theirs),
                ),
                "Read them as objects": (
                    lambda: krein.read_objects(theirs),
                    _PANDAS,
                    lambda: pd.read_parquet(theirs).to_numpy(),
                ),
                "Join 200,000 labels by id": (
                    lambda: krein.read_labels(table, ids),
                    _PANDAS,
                    lambda: pd.read_csv(table, index_col=0).label.reindex(ids),
                ),
            }
        )


def stored() -> Iterator[Figure]:
    import skbio
    import zarr

    X, _ = _problem()
    values, name = cdist(X, X, "cityblock"), peer("zarr")
    with scratch() as folder:
        np.save(file := folder / "D.npy", values)
        store = krein.write_matrix(values, folder / "D.zarr")
        plain = zarr.create_array(
            folder / "plain", data=values, chunks=(1024, 1024), compressors=None
        )
        yield from _figures(
            {
                "One row of a store": (lambda: np.asarray(store[77]), name, lambda: plain[77]),
                "`to_pandas` of a store": (store.to_pandas, name, lambda: pd.DataFrame(plain[:])),
                "A store exported as .npy": (
                    lambda: krein.export_matrix(store, folder / "a.npy", overwrite=True),
                    name,
                    lambda: np.save(folder / "b.npy", plain[:]),
                ),
                "A .npy matrix, checked and read": (
                    lambda: np.asarray(krein.open_matrix(file)),
                    peer("scikit-bio"),
                    lambda: skbio.DistanceMatrix(np.load(file)),
                ),
            }
        )


def strings() -> Iterator[Figure]:
    from rapidfuzz import process
    from rapidfuzz.distance.Levenshtein import distance

    rng, name = np.random.default_rng(1), peer("rapidfuzz")
    words = ["".join(rng.choice(list("ACGT"), int(size))) for size in np.geomspace(3, 3000, 600)]
    many, query = 50 * words, "ACGTAC"
    yield from _figures(
        {
            "600 strings sorted by length, from 3 to 3,000, levenshtein": (
                lambda: np.asarray(krein.pairwise(words, metric="levenshtein")),
                name,
                lambda: process.cdist(words, words, scorer=distance, workers=-1),
            ),
            "The nearest of 30,000 such to one short string": (
                lambda: krein.nearest(many, queries=[query], metric="levenshtein"),
                f"{name} extractOne",
                lambda: process.extractOne(query, many, scorer=distance),
            ),
        }
    )


def many() -> Iterator[Figure]:
    from matplotlib.figure import Figure as Picture

    X, _ = _problem()
    y, model = np.arange(len(X)) % 500, krein.PseudoEuclideanEmbedding().fit(X)
    points, _ = _problem(500_000, 20)
    pipeline = make_pipeline(Nystroem("linear", n_components=500), PCA(2))

    def saved(draw) -> None:
        draw((picture := Picture(layout="constrained")).subplots())
        picture.savefig(io.BytesIO(), format="png")

    def scatter(ax) -> None:
        dots = ax.scatter(*model.embedding_.T, c=y)
        ax.legend(*dots.legend_elements(num=18), loc="center left", bbox_to_anchor=(1, 0.5))

    yield from _figures(
        {
            "Nearest mean, 500 classes": _fitting(
                krein.NearestMeanClassifier(), NearestCentroid(), X, y
            ),
            "`plot_embedding`, 500 classes": (
                lambda: saved(lambda ax: krein.plotting.plot_embedding(model, y, ax=ax)),
                peer("matplotlib", "with a legend"),
                lambda: saved(scatter),
            ),
            "Embedding of 500,000 points, 500 landmarks": (
                lambda: krein.PseudoEuclideanEmbedding(n_landmarks=500).fit(points),
                f"{_SKLEARN} Nystroem + PCA",
                lambda: pipeline.fit_transform(points),
            ),
        }
    )


CASES = [matrices, classifiers, one_query, tables, stored, strings, many]
