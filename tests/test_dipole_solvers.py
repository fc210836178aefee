"""Each form of the criterion against an outside oracle, or against its own definition."""

import cvxpy as cp
import dask
import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

import krein
from krein import DipoleClassifier, DipoleRegressor
from krein.learning import thin_products
from support import along_the_negative_axis, centred_gram, dtw_problem, waves

RNG = np.random.default_rng(0)
POINTS, PROBES = RNG.normal(size=(90, 4)), RNG.normal(size=(25, 4))
NUMBERS = POINTS @ [1, -2, 0.5, 0] + RNG.normal(size=90)
WEIGHTS = RNG.uniform(0.2, 3, 90)


def classes(count):
    return np.digitize(NUMBERS, np.quantile(NUMBERS, np.arange(1, count) / count))


def losses(loss, scores, labels):
    signs = np.where(labels[:, None] == np.arange(labels.max() + 1)[-scores.shape[1] :], 1, -1)
    if loss == "logistic" and scores.shape[1] > 1:
        return logsumexp(scores, axis=1) - scores[signs > 0]
    margins = signs * scores
    each = {"squared": (1 - margins) ** 2, "hinge": (1 - margins).clip(0)}
    return each.get(loss, np.logaddexp(0, -margins)).sum(axis=1)


def objective(model, values, labels):
    """The criterion as it is defined, from the fitted attributes alone."""
    prototypes, a = model.prototype_indices_, model.coef_
    squared = values[:, prototypes] ** 2
    squared = -np.expm1(-model.beta_ * squared) / model.beta_ if model.beta_ else squared
    spectrum, vectors = np.linalg.eigh(centred_gram(np.sqrt(squared[prototypes])))
    signed = 2 * ((a @ vectors) ** 2 @ np.abs(spectrum)).sum()
    penalty = {"dissimilarity": (a**2).sum(), "sparse": np.abs(a).sum()}.get(
        model.regularizer_, signed
    )
    return penalty + model.C_ * losses(model.loss, model.intercept_ - squared @ a.T, labels).sum()


@pytest.fixture(params=["dual", "descent"])
def either_method(request, monkeypatch):
    if request.param == "descent":
        monkeypatch.setattr("krein.learning.solver._DUAL_STEPS_PER_OBJECT", 0.01)


@pytest.mark.parametrize("regularizer", ["flip", "indefinite"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_on_euclidean_data_it_is_the_usual_linear_model(loss, n_classes, regularizer):
    labels, C = classes(n_classes), 0.7
    model = DipoleClassifier(loss, regularizer, C, 0).fit(POINTS, labels)
    if loss == "squared":
        signs = np.where(labels[:, None] == np.arange(n_classes), 1, -1)
        expected = (
            Ridge(1 / (2 * C)).fit(POINTS, signs[:, 1] if n_classes == 2 else signs).predict(PROBES)
        )
    elif loss == "logistic":
        oracle = LogisticRegression(tol=1e-10).fit(POINTS, labels, np.full(len(labels), C))
        expected = oracle.decision_function(PROBES)
        np.testing.assert_allclose(
            model.predict_proba(PROBES), oracle.predict_proba(PROBES), atol=1e-3
        )
    else:
        oracle = OneVsRestClassifier(SVC(kernel="linear", C=C, tol=1e-5))
        expected = oracle.fit(POINTS, labels).decision_function(PROBES)
    np.testing.assert_allclose(model.decision_function(PROBES), expected, atol=1e-3)
    np.testing.assert_allclose(model.coef_.sum(axis=1), 0, atol=1e-9)


@pytest.mark.usefixtures("either_method")
def test_saturated_hinge_is_the_gaussian_svm_with_weights():
    labels, weighing = classes(2), {0: 2.0, 1: 0.5}
    model = DipoleClassifier("hinge", "flip", 3.0, 0.4, class_weight=weighing, tol=1e-7)
    oracle = SVC(gamma=0.4, C=3.0 / (2 * 0.4), tol=1e-8, class_weight=weighing)
    scores = (
        each.fit(POINTS, labels, WEIGHTS).decision_function(PROBES) for each in (model, oracle)
    )
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_regression_of_several_weighted_targets_is_ridge():
    targets = np.column_stack([NUMBERS, 1e6 + POINTS[:, 3]])
    model = DipoleRegressor(regularizer="flip", C=0.2, beta=0).fit(POINTS, targets, WEIGHTS)
    expected = Ridge(2.5).fit(POINTS, targets, WEIGHTS).predict(PROBES)
    np.testing.assert_allclose(model.predict(PROBES), expected, rtol=0, atol=1e-6)


@pytest.mark.usefixtures("either_method")
@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_hinge_regression_is_support_vector_regression(solver):
    model = DipoleRegressor("hinge", "flip", 2.0, 0, epsilon=0.3, solver=solver, tol=1e-7)
    expected = (
        SVR(kernel="linear", C=2.0, epsilon=0.3, tol=1e-8).fit(POINTS, NUMBERS).predict(PROBES)
    )
    np.testing.assert_allclose(model.fit(POINTS, NUMBERS).predict(PROBES), expected, atol=1e-3)


@pytest.mark.parametrize(("n_classes", "beta", "n_prototypes"), [(2, 0, "auto"), (3, 0.05, 25)])
@pytest.mark.parametrize("regularizer", ["flip", "clip", "dissimilarity"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_each_convex_solver_reaches_the_exact_optimum(
    loss, regularizer, n_classes, beta, n_prototypes
):
    values, labels = dtw_problem(60, n_classes)
    labels[::7] = 0
    options = loss, regularizer, 0.5, beta, n_prototypes
    ours, exact = (
        objective(
            DipoleClassifier(*options, solver=solver, metric="precomputed").fit(values, labels),
            values,
            labels,
        )
        for solver in ("auto", "cvxpy")
    )
    assert ours == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_from_a_store_in_little_memory_the_optimum_is_the_same(loss, tmp_path, monkeypatch):
    series, labels = waves(20_000)
    labels[::9] = 1
    lazy = krein.pairwise(series, metric="dtw", window=2)[:, :120]
    stored = krein.write_matrix(lazy, tmp_path / "m.zarr")
    values = np.asarray(stored, float)
    exact = DipoleClassifier(loss, "flip", 0.01, 0.05, tol=1e-5).fit(stored, labels)
    monkeypatch.setattr("krein.learning.reduced._ALWAYS_WIDE", 0)
    monkeypatch.setattr("krein.learning.solver._SMALL", 0)
    with dask.config.set({"krein.memory": "32MB"}):
        streamed = DipoleClassifier(loss, "flip", 0.01, 0.05).fit(stored, labels)
    assert objective(streamed, values, labels) == pytest.approx(
        objective(exact, values, labels), 1e-3
    )


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_sparse_is_its_programme_and_keeps_only_the_prototypes_that_it_uses(loss):
    values, labels = dtw_problem(60, 2)
    model = DipoleClassifier(loss, "sparse", 0.1, 0, metric="precomputed").fit(values, labels)
    a, b = cp.Variable(60), cp.Variable()
    margins = cp.multiply(2 * labels - 1, b - values**2 @ a)
    each = {
        "squared": cp.square(1 - margins),
        "hinge": cp.pos(1 - margins),
        "logistic": cp.logistic(-margins),
    }
    optimum = cp.Problem(
        cp.Minimize(cp.norm1(a) + 0.1 * cp.sum(each[loss])), [cp.sum(a) == 0]
    ).solve("CLARABEL")
    assert objective(model, values, labels) == pytest.approx(optimum, rel=1e-4)
    assert 2 <= len(model.prototype_indices_) < 25
    assert model.score(values, labels) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_indefinite_is_a_stationary_point_of_positive_length(loss, n_classes):
    values, labels = dtw_problem(45, n_classes)
    model = DipoleClassifier(loss, "indefinite", 0.02, 0, metric="precomputed").fit(values, labels)
    squared = values**2

    def criterion(a, b):
        return -((a @ squared) * a).sum() + 0.02 * losses(loss, b - squared @ a.T, labels).sum()

    for seed in range(3):
        step = 1e-6 * np.random.default_rng(seed).normal(size=(len(model.coef_), 46))
        along, up = step[:, 1:] - step[:, 1:].mean(axis=1, keepdims=True), step[:, 0]
        ends = [criterion(model.coef_ + s * along, model.intercept_ + s * up) for s in (1, -1)]
        assert abs(ends[0] - ends[1]) < 1e-10
    assert (model.squared_length_ > 0).all()


def test_indefinite_hinge_is_the_plain_dual_while_the_length_is_positive():
    values, labels = dtw_problem(60, 2)
    model = DipoleClassifier("hinge", "indefinite", 0.01, 0, metric="precomputed").fit(
        values, labels
    )
    oracle = SVC(kernel="precomputed", C=0.01, tol=1e-8).fit(values**2 / -2, labels)
    np.testing.assert_allclose(
        model.decision_function(values), oracle.decision_function(values**2 / -2), atol=1e-3
    )


@pytest.mark.parametrize("delta", ["auto", 0.5])
def test_indefinite_hinge_enforces_a_positive_length_where_the_plain_dual_does_not(delta):
    values, labels = dtw_problem(40)[0], np.random.default_rng(0).integers(2, size=40)
    plain = SVC(kernel="precomputed", C=5).fit(values**2 / -2, labels)
    pulls, support = plain.dual_coef_[0], np.ix_(plain.support_, plain.support_)
    assert pulls @ -(values[support] ** 2) @ pulls < 0
    model = DipoleClassifier("hinge", "indefinite", 5, 0, delta=delta, metric="precomputed")
    a = model.fit(values, labels).coef_[0]
    assert a @ -(values**2) @ a / 2 == pytest.approx(model.squared_length_[0])
    assert model.squared_length_[0] >= (1e-9 if delta == "auto" else delta)
    multipliers = 2 * a * (2 * labels - 1)
    assert -1e-5 < multipliers.min() < multipliers.max() < 5 + 1e-5
    with pytest.raises(krein.InputError, match="delta demands"):
        model.set_params(delta=1e9).fit(values, labels)


def test_indefinite_says_why_it_has_no_solution():
    values, labels = along_the_negative_axis()
    with pytest.raises(krein.InputError, match="squared length is not positive"):
        DipoleClassifier("squared", "indefinite", 1e6, 0, 12, metric="precomputed").fit(
            values, labels
        )


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_capped_solver_says_so(loss, monkeypatch):
    monkeypatch.setattr("krein.learning.solver._DUAL_STEPS_PER_OBJECT", 0.01)
    with pytest.warns(ConvergenceWarning, match="short of the optimum"):
        model = DipoleClassifier(loss, "flip", 1e3, 0.5, max_iter=2).fit(POINTS, classes(3))
    assert not model.converged_


def test_small_axes_survive_the_path_for_many_objects(monkeypatch):
    gaps, labels = krein.datasets.make_balls(600)
    narrow = krein.pairwise(np.asarray(gaps, "float32"), metric="precomputed")
    monkeypatch.setattr("krein.learning.reduced._ALWAYS_WIDE", 0)
    model = DipoleClassifier(n_prototypes=200).fit(narrow[:500, :500], labels[:500])
    assert model.score(narrow[500:], labels[500:]) >= 0.98


@pytest.mark.parametrize("shape", [(8, 33, 2), (64, 5, 16), (7, 9, 3), (8, 9, 17)])
def test_thin_products_are_plain_products(shape):
    rng, (rows, columns, scores) = np.random.default_rng(0), shape
    strip, across, down = (
        rng.random(size, np.float32)
        for size in ((rows, columns), (columns, scores), (rows, scores))
    )
    np.testing.assert_allclose(thin_products.times(strip, across), strip @ across, rtol=1e-5)
    np.testing.assert_allclose(
        thin_products.transposed_times(strip, down), strip.T @ down, rtol=1e-5
    )
