import tracemalloc
from unittest import mock

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline

import krein
from krein import NearestMeanClassifier, NearestNeighborClassifier, ParzenClassifier
from support import dtw_problem, signed_squares

RNG = np.random.default_rng(0)
POINTS, PROBES, LABELS = (
    RNG.normal(size=(80, 4)),
    RNG.normal(size=(200, 4)),
    RNG.integers(3, size=80),
)
SIGNS = np.array([1, 1, -1, -1])


def test_votes_are_those_of_scikit_learn():
    ours = NearestNeighborClassifier(5, metric="cityblock").fit(POINTS, LABELS)
    oracle = KNeighborsClassifier(5, metric="cityblock").fit(POINTS, LABELS)
    np.testing.assert_allclose(ours.predict_proba(PROBES), oracle.predict_proba(PROBES), atol=1e-8)


def test_a_tied_vote_goes_to_the_nearer_class():
    model = NearestNeighborClassifier(2).fit([[0], [3]], ["a", "b"])
    assert model.predict([[1], [2]]).tolist() == ["a", "b"]


def test_a_training_object_is_its_own_neighbour():
    matrix = krein.pairwise(POINTS)
    assert NearestNeighborClassifier().fit(matrix, LABELS).score(matrix, LABELS) == 1


def test_the_nearest_mean_needs_only_the_dissimilarities():
    model = NearestMeanClassifier(metric="precomputed").fit(cdist(POINTS, POINTS), LABELS)
    means = NearestCentroid().fit(POINTS, LABELS).centroids_
    np.testing.assert_allclose(
        model.squared_distances(cdist(PROBES, POINTS)), cdist(PROBES, means) ** 2
    )


@pytest.mark.parametrize("shift", [0, 1e7])
def test_the_means_of_euclidean_objects_stand_for_their_members(shift):
    model = NearestMeanClassifier().fit(POINTS + shift, LABELS)
    means = NearestCentroid().fit(POINTS, LABELS).centroids_
    expected = cdist(PROBES, means) ** 2
    np.testing.assert_allclose(model.squared_distances(PROBES + shift), expected, rtol=1e-6)
    given = NearestMeanClassifier(metric="precomputed").fit(cdist(POINTS, POINTS), LABELS)
    np.testing.assert_allclose(model.spreads_, given.spreads_, rtol=1e-6)


def test_a_model_of_many_points_builds_one_tree_for_all_its_queries():
    X = np.random.default_rng(0).normal(size=(20_000, 2)).round(2)
    y, queries = np.arange(len(X)) % 7, X[:30] + 0.004
    model = NearestNeighborClassifier().fit(X, y)
    expected = y[cdist(queries, X).astype(np.float32).argmin(axis=1)]
    X[:] = 0
    with mock.patch("scipy.spatial.KDTree", wraps=KDTree) as built:
        assert [model.predict([query])[0] for query in queries] == expected.tolist()
    assert built.call_count == 1


@pytest.mark.parametrize(
    "kind", [NearestNeighborClassifier, ParzenClassifier, NearestMeanClassifier]
)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_no_rows_get_no_predictions(kind, metric):
    matrix = krein.pairwise(POINTS, metric=metric)
    assert kind().fit(matrix, LABELS).predict(matrix[:0]).shape == (0,)


def test_class_means_take_no_copy_of_the_objects_beyond_the_models_own():
    X = np.random.default_rng(0).normal(size=(2000, 4000)).astype(np.float32)
    matrix, y = krein.pairwise(X), np.arange(2000) % 2
    NearestMeanClassifier().fit(matrix[:9], y[:9]).predict(X[:1])  # compiles
    tracemalloc.start()
    NearestMeanClassifier().fit(matrix, y).predict(X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * X.nbytes


def test_a_class_without_a_reference_object_has_no_mean():
    matrix = krein.pairwise(POINTS)[:, np.flatnonzero(LABELS != 1)]
    model = NearestMeanClassifier().fit(matrix, LABELS)
    assert set(model.predict(np.vstack([PROBES, np.zeros(4)]))) == {0, 2}


def test_signed_coordinates_rank_by_their_negative_squares():
    squares = signed_squares(PROBES, POINTS, SIGNS)
    assert (squares < 0).mean() > 0.3
    nearest = NearestNeighborClassifier(signature=(2, 2)).fit(POINTS, LABELS)
    assert (nearest.predict(PROBES) == LABELS[squares.argmin(axis=1)]).all()

    votes = np.exp(-squares / (2 * 1.5**2)) @ np.eye(3)[LABELS]
    parzen = ParzenClassifier(1.5, signature=(2, 2)).fit(POINTS, LABELS)
    np.testing.assert_allclose(
        parzen.predict_proba(PROBES), votes / votes.sum(axis=1, keepdims=True)
    )

    means = NearestCentroid().fit(POINTS, LABELS).centroids_
    by_mean = NearestMeanClassifier(signature=(2, 2)).fit(POINTS, LABELS).squared_distances(PROBES)
    np.testing.assert_allclose(by_mean, signed_squares(PROBES, means, SIGNS), atol=1e-10)


def test_a_signature_must_fit_the_coordinates():
    with pytest.raises(krein.InputError, match="needs 5 coordinates"):
        ParzenClassifier(signature=(3, 2)).fit(POINTS, LABELS)


@pytest.mark.parametrize(
    "kind", [NearestNeighborClassifier, ParzenClassifier, NearestMeanClassifier]
)
def test_after_an_embedding_and_at_any_scale(kind):
    values, labels = dtw_problem(150)
    embedding = krein.PseudoEuclideanEmbedding((6, 2), metric="precomputed")
    predictions = [
        make_pipeline(embedding, kind(signature=(6, 2)))
        .fit(scale * values[:100, :100], labels[:100])
        .predict(scale * values[100:, :100])
        for scale in (1, 1e-5, 1e12)
    ]
    assert (predictions[0] == labels[100:]).mean() > 0.8
    assert (predictions[0] == predictions).all()
