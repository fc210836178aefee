import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import krein
from krein import DipoleClassifier, DipoleRegressor, PrototypeSelector, PseudoEuclideanEmbedding
from krein.learning import reduced
from krein.learning.regularizers import PrototypeSpace
from krein.learning.ridge import RidgePath
from krein.matrix.targets import Targets
from support import STAR, Counting, along_the_negative_axis, delft, dtw_problem, real_data, waves

VALUES, LABELS = dtw_problem(90)
IDS = np.array([f"s{at}" for at in range(90)])
NAMED = krein.pairwise(VALUES, metric="precomputed", ids=IDS)
FIXED = {"regularizer": "flip", "C": 1.0, "beta": 0.05}

seeds = st.integers(0, 10**6)


def random_metric(count, seed):
    """Any values from 1 to 2 obey the triangle inequality."""
    return squareform(np.random.default_rng(seed).uniform(1, 2, count * (count - 1) // 2))


@settings(max_examples=15)
@given(seeds, st.integers(0, 9))
def test_the_score_from_distances_is_that_of_a_dipole_in_the_space_about_any_centre(seed, center):
    values, labels = random_metric(10, seed) ** 2, np.arange(10) % 2
    model = DipoleClassifier("squared", "flip", 1.0, 0, metric="precomputed").fit(values, labels)
    space = PseudoEuclideanEmbedding(None, center=center, metric="precomputed").fit(values)
    first = np.random.default_rng(seed).dirichlet(np.ones(10))
    nodes = np.array([first, first + model.coef_[0]]) @ space.embedding_
    assert space.squared_distances(nodes)[0, 1] == pytest.approx(model.squared_length_[0], abs=1e-9)
    to_nodes = space.squared_distances(space.embedding_, nodes)
    assert np.ptp(to_nodes[:, 0] - to_nodes[:, 1] - model.decision_function(values)) < 1e-8


@settings(max_examples=15)
@given(seeds, st.floats(1e-3, 50))
def test_saturation_keeps_a_metric(seed, beta):
    points = np.random.default_rng(seed).normal(size=(15, 2))
    saturated = krein.pairwise(points, metric="cityblock", dtype="float64").saturate(beta)
    assert krein.diagnose(saturated).non_metric_fraction == 0


@settings(max_examples=15)
@given(seeds)
def test_enough_saturation_separates_any_labels(seed):
    labels = np.random.default_rng(seed).permutation(20) % 2
    model = DipoleClassifier("hinge", "flip", 1e4, 20.0, metric="precomputed")
    assert model.fit(random_metric(20, seed), labels).score(random_metric(20, seed), labels) == 1


def test_signed_distance_is_the_distance_to_the_hyperplane():
    points, labels = np.array([[0.0, 0], [0, 1], [4, 0], [4, 1]]), [0, 0, 1, 1]
    model = DipoleClassifier("hinge", "flip", 100.0, 0).fit(points, labels)
    assert model.signed_distance([[5, 9], [1.5, -3]]) == pytest.approx([3, -0.5], abs=1e-5)


def test_a_negative_length_is_reported_and_only_the_distance_refused():
    gaps, labels = along_the_negative_axis()
    model = DipoleClassifier(regularizer="flip", beta=0, metric="precomputed").fit(gaps, labels)
    assert model.squared_length_[0] < 0
    assert model.score(gaps, labels) > 0.9
    with pytest.raises(krein.InputError, match="squared length -"):
        model.signed_distance(gaps)


def test_leave_one_out_scores_are_those_of_refits():
    weights, C = np.random.default_rng(0).uniform(0.5, 2, 90), 0.3
    targets, squared = Targets(LABELS, weights, np.arange(3)), VALUES**2
    centred = squared - np.average(squared, axis=0, weights=weights)
    path = RidgePath(
        centred, centred.T * weights @ centred, PrototypeSpace(squared, 1e-16).basis("flip")
    )
    (scores,) = path.left_out_scores(targets, np.array([C]))
    for at in (0, 41):
        model = DipoleClassifier("squared", "flip", C, 0, semi_supervised=True)
        model.fit(NAMED, LABELS, weights * (np.arange(90) != at))
        np.testing.assert_allclose(scores[at], model.decision_function(NAMED[[at]])[0], atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@pytest.mark.parametrize("scale", [1e-5, 1e12])
def test_what_is_chosen_does_not_depend_on_the_units(scale, loss):
    plain, scaled = (
        DipoleClassifier(loss, metric="precomputed").fit(VALUES[:60, :60] * each, LABELS[:60])
        for each in (1, scale)
    )
    expected = plain.decision_function(VALUES[60:, :60])
    np.testing.assert_allclose(
        scaled.decision_function(VALUES[60:, :60] * scale), expected, atol=0.02
    )
    assert plain.score(VALUES[60:, :60], LABELS[60:]) > 0.8


@pytest.mark.parametrize("loss", ["squared", "hinge"])
def test_regression_does_not_depend_on_the_units_of_the_target(loss):
    points = np.random.default_rng(0).uniform(-3, 3, (250, 2))
    truth = np.sin(points[:, 0]) * points[:, 1]
    for scale in (1e-6, 1, 1e9):
        model = DipoleRegressor(loss).fit(points[:200], scale * truth[:200])
        assert model.score(points[200:], scale * truth[200:]) > 0.99


def test_chosen_values_can_be_given_back():
    tuned = DipoleClassifier().fit(NAMED.rescale(7), LABELS)
    again = DipoleClassifier("squared", tuned.regularizer_, tuned.C_, tuned.beta_)
    np.testing.assert_allclose(again.fit(NAMED.rescale(7), LABELS).coef_, tuned.coef_, atol=1e-10)


def test_copies_do_not_make_the_tuning_overfit():
    values, labels = dtw_problem(60)
    labels[::4] = 0
    thrice = np.tile(np.arange(60), 3)
    copied = DipoleClassifier(metric="precomputed").fit(
        values[np.ix_(thrice, thrice)], labels[thrice]
    )
    weighted = DipoleClassifier(metric="precomputed").fit(values, labels, np.full(60, 3))
    np.testing.assert_allclose(copied.coef_, weighted.coef_, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_probabilities_come_near_the_true_ones(loss, n_classes):
    rng = np.random.default_rng(0)
    means, labels = 1.5 * np.eye(4)[:n_classes], rng.integers(n_classes, size=3000)
    points = means[labels] + rng.normal(size=(3000, 4))
    truth = np.exp(-cdist(points[1500:], means, "sqeuclidean") / 2)
    model = DipoleClassifier(loss, n_prototypes=30).fit(points[:1500], labels[:1500])
    found = model.predict_proba(points[1500:])
    assert np.abs(found - truth / truth.sum(axis=1, keepdims=True)).mean() < 0.04
    assert (found.argmax(axis=1) == model.predict(points[1500:])).all()


def test_labels_are_joined_by_id():
    labels, model = pd.Series(LABELS, IDS), DipoleClassifier(**FIXED)
    expected = model.fit(NAMED, LABELS).coef_
    np.testing.assert_array_equal(model.fit(NAMED, labels[::-1]).coef_, expected)
    with pytest.raises(krein.InputError, match="lack ids 's3', and name unknown ids 'x'"):
        model.fit(NAMED, labels.rename({"s3": "x"}))
    with pytest.raises(krein.InputError, match="repeat ids 's4'"):
        model.fit(NAMED, labels.rename({"s3": "s4"}))


@pytest.mark.parametrize("form", ["array", "lazy", "objects"])
@pytest.mark.parametrize(
    "last", [None, LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, SVC]
)
def test_cross_validation_fits_everything_within_the_fold(form, last):
    series, folds = waves(90)[0], StratifiedKFold(3, shuffle=True, random_state=0)

    def build(**options):
        if last is None:
            return DipoleClassifier(**options)
        first = (
            PrototypeSelector(5, **options)
            if last is SVC
            else PseudoEuclideanEmbedding((3, 1), **options)
        )
        return make_pipeline(first, last())

    expected = [
        build(metric="precomputed")
        .fit(VALUES[np.ix_(a, a)], LABELS[a])
        .score(VALUES[np.ix_(b, a)], LABELS[b])
        for a, b in folds.split(VALUES, LABELS)
    ]
    X, options = {
        "array": (VALUES, {"metric": "precomputed"}),
        "lazy": (NAMED, {}),
        "objects": (series, {"metric": "dtw", "metric_params": {"dtype": "float64"}}),
    }[form]
    assert cross_val_score(build(**options), X, LABELS, cv=folds).tolist() == expected
    assert min(expected) > 0.6


def test_prediction_takes_one_call_for_each_prototype_in_bounded_memory():
    points, measure = np.random.default_rng(0).normal(size=(3060, 2)), Counting()
    model = DipoleClassifier(n_prototypes=12, metric=measure).fit(points[:60], points[:60, 0] > 0)
    measure.calls.clear()
    with dask.config.set({"krein.memory": "32MB"}):
        assert (model.predict(points[60:]) == (points[60:, 0] > 0)).mean() > 0.9
    assert len(measure.calls) == 3000 * 12


def test_prototypes_come_from_a_selector_or_as_given():
    selector = PrototypeSelector(6, "forward")
    model = DipoleClassifier(prototypes=selector, **FIXED).fit(NAMED, LABELS)
    assert model.prototype_indices_.tolist() == selector.fit(NAMED, LABELS).indices_.tolist()
    for given_as in ([9, 2, 40], ["s9", "s2", "s40"]):
        model = DipoleClassifier(prototypes=given_as, **FIXED).fit(NAMED, LABELS)
        assert model.prototype_indices_.tolist() == [9, 2, 40]
    own_columns = NAMED.to_pandas()[["s40", "s9", "s2"]]
    np.testing.assert_array_equal(
        model.decision_function(own_columns), model.decision_function(NAMED)
    )


def test_unlabelled_objects_serve_as_prototypes_and_add_no_loss():
    labels = np.where(np.arange(90) < 30, LABELS.astype(object), None)
    with pytest.raises(krein.InputError, match="'s30' has no label.*semi_supervised"):
        DipoleClassifier().fit(NAMED, labels)
    model = DipoleClassifier(semi_supervised=True, **FIXED).fit(NAMED, labels)
    assert (len(model.prototype_indices_), model.classes_.tolist()) == (90, [0, 1, 2])
    weightless = DipoleClassifier(semi_supervised=True, **FIXED).fit(
        NAMED, LABELS, np.arange(90) < 30
    )
    np.testing.assert_allclose(model.coef_, weightless.coef_)


def test_an_asymmetric_matrix_takes_the_regularizers_that_need_no_embedding():
    lopsided = VALUES * np.where(np.tri(90, dtype=bool), 1.0, 1.3)
    model = DipoleClassifier(metric="precomputed")
    assert model.fit(lopsided, LABELS).regularizer_ == "dissimilarity"
    with pytest.raises(krein.InputError, match="symmetric matrix"):
        model.set_params(regularizer="flip").fit(lopsided, LABELS)


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_tiny_input_gives_a_result_or_its_cause(loss):
    model, pair = DipoleClassifier(loss, metric="precomputed"), [[0, 1], [1, 0]]
    assert model.fit(pair, ["a", "b"]).predict(pair).tolist() == ["a", "b"]
    assert model.fit(STAR, [0, 1, 1, 1]).predict_proba(STAR).sum(axis=1) == pytest.approx(1)
    with pytest.raises(krein.InputError, match="1 class: a"):
        model.fit(pair, ["a", "a"])
    with pytest.raises(krein.InputError, match="all coincide"):
        model.fit(np.zeros((4, 4)), [0, 1, 0, 1])
    with pytest.warns(krein.KreinWarning, match="only 4 objects"):
        model.set_params(n_prototypes=9).fit(STAR, [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (DipoleRegressor("logistic"), "needs classes"),
        (DipoleRegressor("hinge", "indefinite"), "only squared"),
        (DipoleClassifier(regularizer="indefinite", solver="cvxpy"), "not convex"),
        (DipoleClassifier("hinge", "indefinite"), "at most 5,000"),
        (DipoleClassifier("hinge", "sparse", n_prototypes=500), "can take 125 prototypes"),
        (DipoleClassifier(n_prototypes=5, prototypes=[1, 2]), "not both"),
        (DipoleClassifier(prototypes=[1, 10**6]), "indices or ids"),
        (DipoleClassifier(C=0), "C must"),
    ],
)
def test_what_has_no_meaning_or_is_too_large_is_refused_before_any_work(model, words):
    measure = Counting()
    matrix = krein.pairwise(np.arange(8000.0)[:, None], metric=measure)
    assert matrix.symmetric
    measure.calls.clear()
    with pytest.raises(krein.InputError, match=words):
        model.fit(matrix, np.arange(8000) % 2)
    assert not measure.calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "most"),
    {
        "balls3d": 0.01,
        "catcortex": 0.062,
        "protein": 0.01,
        "newsgroups": 0.2,
        "woodyplants50": 0.062,
    }.items(),
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_default_errors_on_the_delft_matrices(name, most):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    assert (
        1 - cross_val_score(DipoleClassifier(metric="precomputed"), *delft(name), cv=folds).mean()
        <= most + 1e-9
    )


@pytest.mark.slow
def test_default_error_on_crop():
    crop = np.load(real_data("objects/ucr_Crop.npz"))
    series, labels, train = crop["X"], crop["y"], crop["is_train"]
    model = DipoleClassifier(metric="dtw", metric_params={"window": 5})
    assert 1 - model.fit(series[train], labels[train]).score(series[~train], labels[~train]) <= 0.27


@pytest.mark.parametrize("kind", [DipoleClassifier, DipoleRegressor])
@pytest.mark.parametrize("change", ["none", "beta", "labels", "weights"])
def test_a_growing_fit_sums_only_the_added_objects_and_equals_a_fresh_one(
    kind, change, monkeypatch
):
    values, y = dtw_problem(90)
    columns, summed, original = krein.open_matrix(values)[:, :20], [], reduced.column_moments
    monkeypatch.setattr(
        reduced,
        "column_moments",
        lambda part, *rest: summed.append(len(part)) or original(part, *rest),
    )
    model = kind(regularizer="flip", C=1.0, beta=0.1)
    with model.growing():
        model.fit(columns[:60], y[:60])
        model.set_params(beta=0.2 if change == "beta" else 0.1)
        y = np.roll(y, change == "labels")
        weights = np.linspace(1, 2, 90) if change == "weights" else None
        model.fit(columns, y, weights)
    assert summed == [60, 30 if change == "none" else 90]
    fresh = clone(model).fit(columns, y, weights)
    np.testing.assert_allclose(model.coef_, fresh.coef_, atol=1e-9)
    np.testing.assert_allclose(model.intercept_, fresh.intercept_, atol=1e-9)


def test_a_small_fit_loads_neither_dask_nor_zarr():
    script = (
        "import sys, numpy, krein; X = numpy.random.default_rng(0).random((200, 16));"
        "krein.DipoleClassifier().fit(X, numpy.arange(200) % 3).predict(X);"
        "krein.PseudoEuclideanEmbedding().fit(X).transform(X); krein.PrototypeSelector().fit(X);"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert {"krein", "dask", "zarr"} & set(loaded.split()) == {"krein"}


def test_tuning_on_some_of_many_classes_does_as_well_as_on_all(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(2400) % 200
    points = rng.normal(size=(200, 6))[y] + rng.normal(0, 0.35, (2400, 6))

    def error():
        model = DipoleClassifier(n_prototypes=100).fit(points[:1200], y[:1200])
        return 1 - model.score(points[1200:], y[1200:])

    monkeypatch.setattr("krein.learning.classifier._MOST_SCORES_AT_ONCE", 100_000)
    on_some = error()
    monkeypatch.undo()
    monkeypatch.setattr("krein.learning.tuning._MOST_CLASSES", 200)
    assert on_some == pytest.approx(error(), abs=0.02)
