"""The dipole beside scikit-learn's kernel approximations, its default errors, and prototypes."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import krein
from benchmarks import data
from benchmarks.harness import Figure, at_most, best_seconds, data_path, peer, race, within

_DELFT = {
    "balls3d": 0.01,
    "catcortex": 0.062,
    "protein": 0.01,
    "newsgroups": 0.2,
    "woodyplants50": 0.062,
}
_CROP = {"metric": "dtw", "metric_params": {"window": 5}}


def _split(name: str, scale: float = 1.0) -> tuple[tuple, tuple]:
    found = data.objects(name)
    X, y, train = found["X"].astype(np.float32) / scale, found["y"], found["is_train"]
    return (X[train], y[train]), (X[~train], y[~train])


def _on_fashion(loss: str, C: float, last) -> Iterator[Figure]:
    """`C` is scikit-learn's, for the Gaussian kernel that saturation amounts to."""
    train, test = _split("fashion_mnist", 255)
    beta = 1 / (784 * float(train[0].var()))
    ours = krein.DipoleClassifier(loss, "flip", 2 * beta * C, beta, 2000)
    theirs = make_pipeline(Nystroem(gamma=beta, n_components=2000, random_state=0), last)
    ours.fit(train[0][:3000], train[1][:3000])
    name = peer("scikit-learn", f"Nystroem + {type(last).__name__}")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        work = f"Fashion-MNIST, 2,000 prototypes, {loss} loss: fit"
        yield race(work, lambda: ours.fit(*train), {name: lambda: theirs.fit(*train)}, 3)
    error = 1 - theirs.score(*test)
    yield at_most(
        "The same: test error",
        1 - ours.score(*test),
        round(error + 0.003, 4),
        beside=f"{error:.4f}",
    )


def fashion_squared() -> Iterator[Figure]:
    yield from _on_fashion("squared", 5, RidgeClassifier(alpha=0.1))


def fashion_logistic() -> Iterator[Figure]:
    yield from _on_fashion("logistic", 10, LogisticRegression(C=10, max_iter=1000))


def fashion_hinge() -> Iterator[Figure]:
    yield from _on_fashion("hinge", 10, LinearSVC(C=10, loss="hinge", random_state=0))


def self_tuning() -> Iterator[Figure]:
    train, test = _split("fashion_mnist", 255)
    tuned = krein.DipoleClassifier()
    seconds = best_seconds({"": lambda: tuned.fit(*train)})[""]
    fixed = krein.DipoleClassifier("squared", tuned.regularizer_, tuned.C_, tuned.beta_)
    floor = best_seconds({"": lambda: fixed.fit(*train)})[""]
    work = f"Fashion-MNIST, self-tuned (test error {1 - tuned.score(*test):.4f})"
    yield within(work, seconds, "one fixed fit", floor, 10)


def default_errors() -> Iterator[Figure]:
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    for name, limit in _DELFT.items():
        with np.load(data_path(f"matrices/{name}.npz")) as file:
            matrix, labels = krein.open_matrix(file["D"]), file["labels"]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            ours, nearest = (
                round(1 - cross_val_score(model, matrix, labels, cv=folds).mean(), 4)
                for model in (krein.DipoleClassifier(), krein.NearestNeighborClassifier())
            )
        yield at_most(
            f"Default error, {name}, 10 folds", ours, limit, beside=f"1-NN: {nearest:.4f}"
        )


def losses_on_crop() -> Iterator[Figure]:
    train, test = _split("ucr_Crop")
    nearest = f"1-NN: {1 - krein.NearestNeighborClassifier(**_CROP).fit(*train).score(*test):.4f}"
    for loss in ("squared", "logistic", "hinge"):
        model = krein.DipoleClassifier(loss, **_CROP)
        seconds = best_seconds({"": lambda model=model: model.fit(*train)})[""]
        work = f"Test error on Crop, {loss} loss, self-tuned in {seconds:.0f} s"
        yield at_most(work, 1 - model.score(*test), 0.27, beside=nearest)


def medoids() -> Iterator[Figure]:
    import kmedoids

    series = data.objects("ucr_Crop")["X"][np.random.default_rng(0).permutation(24_000)[:10_000]]
    matrix, found = krein.pairwise(series, metric="dtw", window=5), {}
    krein.PrototypeSelector(5).fit(matrix[:300, :300])
    for count in (10, 100):

        def ours(count=count):
            found["ours"] = krein.PrototypeSelector(count).fit(matrix).indices_

        def theirs(count=count):
            found["theirs"] = kmedoids.fasterpam(np.asarray(matrix), count, random_state=0).medoids

        work = f"{count} medoids of 10,000 series, with our DTW for both"
        yield race(work, ours, {peer("kmedoids", "FasterPAM"): theirs}, 2)
        loss = {
            name: np.asarray(matrix[:, at]).min(axis=1).sum(dtype=float)
            for name, at in found.items()
        }
        yield at_most("The same: loss over FasterPAM's", loss["ours"] / loss["theirs"], 1.02)


def forward_selection() -> Iterator[Figure]:
    train, test = _split("ucr_Crop")

    def error(count: int, method: str, seed: int) -> float:
        selector = krein.PrototypeSelector(count, method, random_state=seed)
        return 1 - krein.DipoleClassifier(prototypes=selector, **_CROP).fit(*train).score(*test)

    forward, random = (
        np.mean([error(*each, seed) for seed in range(3)])
        for each in ((400, "forward"), (600, "random"))
    )
    work = "Test error on Crop, 400 forward prototypes, mean of 3 seeds"
    yield at_most(work, forward, round(random + 0.003, 4), beside=f"600 random: {random:.4f}")


CASES = [
    fashion_squared,
    fashion_logistic,
    fashion_hinge,
    self_tuning,
    default_errors,
    losses_on_crop,
    medoids,
    forward_selection,
]
