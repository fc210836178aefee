"""Each public call on 200 objects or one query, beside what users would otherwise call."""

import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator
from itertools import count

import numpy as np
import pandas
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.manifold import ClassicalMDS
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import krein
from benchmarks import data
from benchmarks.harness import (
    Figure,
    best_seconds,
    duration,
    keeps_up,
    local_cluster,
    peer,
    prefect_environment,
    scratch,
)

_SKLEARN = peer("scikit-learn")
_SERIES = {"metric": "dtw", "metric_params": {"window": 3}}


def _pendigits(size: int = 200) -> tuple[np.ndarray, np.ndarray]:
    found = data.objects("pendigits")
    return found["X"][:size].reshape(size, -1).astype(float), found["y"][:size]


def _whole(objects, **measure) -> np.ndarray:
    return np.asarray(krein.pairwise(objects, **measure))


def matrices() -> Iterator[Figure]:
    import zarr
    from aeon.distances import dtw_pairwise_distance
    from rapidfuzz import distance, process

    X, names, stores = _pendigits()[0], data.surnames()[:200], count()
    for metric in ("euclidean", "braycurtis"):
        scipy = {peer("scipy"): lambda metric=metric: squareform(pdist(X, metric))}
        yield keeps_up(
            f"All pairs, {metric}", lambda metric=metric: _whole(X, metric=metric), scipy
        )
    aeon = {peer("aeon"): lambda: dtw_pairwise_distance(X)}
    yield keeps_up("All pairs, dtw", lambda: _whole(X, metric="dtw"), aeon)
    fuzz = {
        peer("rapidfuzz"): lambda: process.cdist(names, names, scorer=distance.Levenshtein.distance)
    }
    yield keeps_up("All pairs, levenshtein", lambda: _whole(names, metric="levenshtein"), fuzz)
    index = NearestNeighbors().fit(X)
    query = {_SKLEARN: lambda: index.kneighbors(X[:1])}
    yield keeps_up("`nearest`, one query", lambda: krein.nearest(X, 5, queries=X[:1]), query)
    with scratch() as folder:
        plain = {peer("zarr"): lambda: zarr.save(folder / f"{next(stores)}", cdist(X, X))}
        lazy, path = krein.pairwise(X), folder / "m.zarr"
        yield keeps_up(
            "`write_matrix`", lambda: krein.write_matrix(lazy, folder / f"{next(stores)}"), plain
        )
        yield keeps_up("`append_objects`, one", _appending(lazy, folder / "grown", X[:1]), plain)
        krein.write_matrix(lazy, path)
        loading = {peer("zarr"): lambda: zarr.load(folder / "plain")}
        zarr.save(folder / "plain", cdist(X, X))
        yield keeps_up(
            "`open_matrix`, and reading it", lambda: np.asarray(krein.open_matrix(path)), loading
        )
        yield keeps_up("`verify_store`", lambda: krein.verify_store(path), loading)
        table = lazy.to_pandas()
        writing = {peer("pandas"): lambda: table.to_csv(folder / "m.csv")}
        yield keeps_up(
            "`export_matrix`",
            lambda: krein.export_matrix(lazy, folder / "m.csv", overwrite=True),
            writing,
        )
        reading = {peer("pandas"): lambda: pandas.read_csv(folder / "m.csv", index_col=0)}
        yield keeps_up(
            "`open_matrix` of a CSV file", lambda: krein.open_matrix(folder / "m.csv"), reading
        )
        yield keeps_up("`read_objects`", lambda: krein.read_objects(folder / "m.csv"), reading)


def _appending(matrix, path, objects):
    krein.write_matrix(matrix, path)
    return lambda: krein.append_objects(path, objects)


def estimators() -> Iterator[Figure]:
    import kmedoids

    X, y = _pendigits()
    values, beta = cdist(X, X, "cityblock"), 1 / (16 * X.var())
    embedding = krein.PseudoEuclideanEmbedding(5, metric="precomputed")
    scaling = {
        f"{_SKLEARN} ClassicalMDS": lambda: ClassicalMDS(5, metric="precomputed").fit(values)
    }
    yield keeps_up("Embedding: fit", lambda: embedding.fit(values), scaling)
    yield keeps_up("`diagnose`", lambda: krein.diagnose(values), scaling)
    pam = {peer("kmedoids"): lambda: kmedoids.fasterpam(values, 10, n_cpu=1)}
    for method in ("kmedoids", "kcenters", "modeseek", "forward"):
        selector = krein.PrototypeSelector(10, method, metric="precomputed")
        yield keeps_up(f"10 prototypes, {method}", lambda it=selector: it.fit(values, y), pam)
    kernel = Nystroem(gamma=beta, n_components=200)
    grid = {"C": np.logspace(-1, 3, 5), "gamma": beta * np.logspace(-2, 1, 5)}
    pairs = {
        "Dipole, squared loss": (("squared", "flip", 2 * beta, beta), RidgeClassifier()),
        "Dipole, logistic loss": (("logistic", "flip", 2 * beta, beta), LogisticRegression()),
        "Dipole, hinge loss": (
            ("hinge", "flip", 2 * beta, beta),
            SVC(kernel="linear", probability=True),
        ),
    }
    rivals = {
        name: (krein.DipoleClassifier(*setting), make_pipeline(kernel, last))
        for name, (setting, last) in pairs.items()
    }
    rivals |= {
        "Dipole, self-tuned": (krein.DipoleClassifier(), GridSearchCV(SVC(), grid)),
        "Dipole regressor": (
            krein.DipoleRegressor("squared", "flip", beta, beta),
            make_pipeline(kernel, Ridge()),
        ),
        "1-NN": (krein.NearestNeighborClassifier(), KNeighborsClassifier(1)),
        "Parzen": (krein.ParzenClassifier(), KNeighborsClassifier(200, weights="distance")),
        "Nearest mean": (krein.NearestMeanClassifier(), NearestCentroid()),
    }
    for name, (ours, theirs) in rivals.items():
        last = type(theirs[-1] if hasattr(theirs, "steps") else theirs).__name__
        with warnings.catch_warnings(action="ignore"):
            both = (lambda model=model: model.fit(X, y).predict(X) for model in (ours, theirs))
            figure = keeps_up(
                f"{name}: fit and predict", next(both), {f"{_SKLEARN} {last}": next(both)}
            )
        yield figure
    with scratch() as folder:
        model, stores = krein.DipoleClassifier().fit(X, y), count()

        def round_trip():
            krein.save_model(model, path := folder / f"{next(stores)}")
            krein.load_model(path)

        floor = {"pickle, in memory": lambda: pickle.loads(pickle.dumps(model))}
        yield keeps_up("`save_model` and `load_model`", round_trip, floor)


def one_object() -> Iterator[Figure]:
    found = data.objects("ucr_ItalyPowerDemand")
    X, y = found["X"], found["y"]
    for name, measure in (("dtw", _SERIES), ("euclidean", {})):
        dipole = krein.DipoleClassifier(regularizer="flip", C=1.0, beta=0.1, **measure).fit(X, y)
        embedding = krein.PseudoEuclideanEmbedding(5, **measure).fit(X)
        for work, model, call in (
            ("predict", dipole, dipole.predict),
            ("transform", embedding, embedding.transform),
        ):
            anchors = model.anchors_
            calls = {
                "ours": lambda call=call: call(X[:1]),
                "bare": lambda a=anchors: a.measure.block(X[:1], a.objects),
            }
            seconds = best_seconds(calls, rounds=200)
            beside = f"its {len(anchors.ids):,} dissimilarities: {duration(seconds['bare'])}"
            met = seconds["ours"] <= 3 * seconds["bare"] + 1e-3
            yield Figure(
                f"`{work}` of one object, {name}",
                duration(seconds["ours"]),
                beside,
                "",
                "3x + 1 ms",
                met,
            )


def on_a_cluster() -> Iterator[Figure]:
    X, y = _pendigits()
    calls = {
        "All pairs, dtw": lambda: _whole(X, metric="dtw"),
        "Embedding": lambda: krein.PseudoEuclideanEmbedding(5, **_SERIES).fit(X),
        "Dipole, self-tuned: fit and predict": lambda: (
            krein.DipoleClassifier(**_SERIES).fit(X, y).predict(X)
        ),
    }
    alone = best_seconds(calls)
    with local_cluster():
        connected = best_seconds(calls)
    for work, seconds in connected.items():
        beside, met = f"without: {duration(alone[work])}", seconds <= 1.1 * alone[work] + 0.02
        yield Figure(
            f"With a cluster connected: {work}", duration(seconds), beside, "", "keeps up", met
        )


def _process(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True, **options)


def commands() -> Iterator[Figure]:
    X, y = _pendigits()
    script = (
        "import pandas, sklearn.svm; t = pandas.read_csv('objects.csv'); "
        "sklearn.svm.SVC().fit(t.iloc[:, :-1], t.label)"
    )
    with scratch() as folder:
        pandas.DataFrame(X).add_prefix("x").assign(label=y).to_csv(
            folder / "objects.csv", index=False
        )
        floor = {"a script that reads it and fits an SVC": _process("-c", script, cwd=folder)}
        source = "objects.csv --metric cityblock"
        for command in (
            "--help",
            f"matrix {source} --out m.zarr --overwrite",
            "verify m.zarr",
            "export m.zarr --out m.tsv --overwrite",
            "neighbors m.zarr --id 7",
            "diagnose m.zarr",
            "embed m.zarr",
            "prototypes m.zarr",
            f"train {source} --out model.zarr",
            "predict model.zarr objects.csv",
        ):
            ours = _process("-m", "krein_flows", *command.split(), cwd=folder)
            yield keeps_up(f"`krein {command.split()[0]}`", ours, floor, rounds=2)
        with prefect_environment() as environment:
            where, outs = {"cwd": folder, "env": environment}, count()
            as_flow = f"import prefect\n@prefect.flow\ndef fit(): {script}\nfit()"
            floor = {"that script as a Prefect flow": _process("-c", as_flow, **where)}

            def run():
                _process(
                    "-m", "krein_flows", "run", *source.split(), "--out", next(outs), **where
                )()

            yield keeps_up("`krein run`, with a Prefect server", run, floor, rounds=2)


CASES = [matrices, estimators, one_object, on_a_cluster, commands]
