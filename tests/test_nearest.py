"""Exact neighbours against a full sort, scikit-learn and published errors."""

import tracemalloc
from unittest import mock

import dask
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

import krein
from krein import InputError
from krein.matrix.tree import nearest_by_tree
from stores import LAYOUTS, cityblock, in_layout, points, small_tiles
from support import real_data


def assert_sorted_start(found, values, own=False):
    values = np.where(own, np.inf, values)
    order = np.argsort(values, axis=1, kind="stable")[:, : found[0].shape[1]]
    assert np.array_equal(found[0], order)
    assert np.array_equal(found[1], np.take_along_axis(values, order, axis=1))


@pytest.fixture(params=["tiles", "whole rows"])
def either_way(request):
    with mock.patch("krein.matrix.nearest._whole_rows_pay", return_value=request.param != "tiles"):
        yield


@pytest.mark.usefixtures("either_way")
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(count=st.integers(2, 50), seed=st.integers(0, 99), data=st.data())
def test_any_view_with_ties_and_duplicates_equals_a_sort(count, seed, data):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (count, 2))
    rows = rng.permutation(count)[: data.draw(st.integers(1, count))]
    columns = rows if len(rows) > 1 and seed % 2 else rng.permutation(count)
    k = data.draw(st.integers(1, len(columns) - 1))
    for matrix in (
        krein.pairwise(X, metric="cityblock"),
        krein.pairwise(cityblock(X), None, "precomputed"),
    ):
        with small_tiles(8):
            found = krein.nearest(matrix[rows, columns], k)
        assert_sorted_start(found, cityblock(X[rows], X[columns]), rows[:, None] == columns)


@pytest.mark.usefixtures("either_way")
def test_many_neighbours_among_repeated_columns_equal_a_sort():
    rng = np.random.default_rng(0)
    X, columns = rng.integers(0, 9, (300, 3)), rng.integers(0, 300, 400)
    with small_tiles(32):
        found = krein.nearest(krein.pairwise(X, metric="cityblock")[:, columns], 150)
    assert_sorted_start(found, cityblock(X, X[columns]), np.arange(300)[:, None] == columns)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_stored_and_new_objects_against_a_store(tmp_path, layout):
    X = points(50)
    matrix, metric, expected = in_layout(layout, X[:37])
    with small_tiles():
        krein.write_matrix(matrix, tmp_path)
    stored = krein.append_objects(tmp_path, X[37:45], metric=metric)
    own = layout != "rectangle" and stored.rows[:, None] == stored.columns
    k = min(4, stored.shape[1] - 1)
    assert_sorted_start(krein.nearest(stored, k), expected(X[:45]), own)
    assert_sorted_start(krein.nearest(stored, k, queries=X[40:]), expected(X)[40:, :45])


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name} for name in ("levenshtein", "damerau_levenshtein", "osa", "indel")),
        *({"metric": name} for name in ("lcs_seq", "prefix", "postfix", "jaro")),
        {"metric": "levenshtein", "weights": [1, 3, 2]},
        {"metric": "levenshtein", "normalized": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("longest", [6, 150])
def test_a_few_strings_among_many_equal_a_sort_though_far_pairs_are_cut_off(options, longest):
    rng = np.random.default_rng(longest)
    words = ["".join(rng.choice(list("abc"), rng.integers(longest))) for _ in range(1500)]
    matrix = krein.pairwise(words, **options)
    for rows in [0], [61, 7, 122], range(8):
        view = matrix[list(rows)]
        own = view.rows[:, None] == view.columns
        for k in 1, 4:
            assert_sorted_start(krein.nearest(view, k), np.asarray(view), own)
            queries = [words[row] for row in rows]
            assert_sorted_start(krein.nearest(matrix, k, queries=queries), np.asarray(view))


def test_objects_give_what_scikit_learn_gives():
    X, queries = np.split(np.random.default_rng(0).normal(size=(700, 9)), [600])
    for new in None, queries:
        values, indices = NearestNeighbors(p=3).fit(X).kneighbors(new, 3)
        found = krein.nearest(X, 3, queries=new, metric="minkowski", p=3)
        assert np.array_equal(found[0], indices)
        assert np.allclose(found[1], values, rtol=1e-5)


def test_memory_is_bounded_by_the_budget_not_the_matrix():
    X = np.random.default_rng(0).normal(size=(8000, 3))
    with dask.config.set({"krein.memory": "32MB"}):
        krein.nearest(X[:1000], 5)  # compiles
        tracemalloc.start()
        krein.nearest(X, 5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 32e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "from 1 to 4"),
        ({"k": 5}, "from 1 to 4"),
        ({"k": 1.0}, "from 1 to 4"),
        ({"metric": "cosine"}, "its own measure"),
        ({"queries": points(1)}, "no objects"),
    ],
)
def test_what_cannot_be_answered_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        krein.nearest(krein.pairwise(cityblock(points(5)), metric="precomputed"), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "measure", "error"),
    [
        ("ucr_Crop", {}, 0.2883),
        ("ucr_Crop", {"metric": "dtw"}, 0.3348),
        ("ucr_FacesUCR", {}, 0.2307),
        ("ucr_FacesUCR", {"metric": "dtw", "window": 16}, 0.0878),
        ("ucr_GunPoint", {}, 0.0867),
        ("ucr_GunPoint", {"metric": "dtw"}, 0.0933),
        ("ucr_ItalyPowerDemand", {}, 0.0447),
        ("ucr_ItalyPowerDemand", {"metric": "dtw"}, 0.0496),
        ("pendigits", {}, 0.0226),
    ],
)
def test_published_errors_through_a_store(tmp_path, name, measure, error):
    with np.load(real_data(f"objects/{name}.npz")) as data:
        X, y, train = data["X"], data["y"], data["is_train"]
    if name == "ucr_Crop":
        X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    stored = krein.write_matrix(krein.pairwise(X[~train], X[train], **measure), tmp_path)
    guessed = y[train][krein.nearest(stored)[0][:, 0]]
    for tile in tmp_path.glob("panels/*/c/*/*"):
        tile.unlink()  # pytest keeps the folders of its last runs
    assert np.mean(guessed != y[~train]) == pytest.approx(error, abs=5e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("steps", [8, 60, 2**20])
def test_a_tree_finds_the_same_neighbours_with_the_same_ties(metric, steps):
    points = np.random.default_rng(steps).integers(steps, size=(1300, 3))
    matrix = krein.pairwise(points, metric=metric, dtype="float64")[::-1, 100:]
    assert nearest_by_tree(matrix, 4, True) is not None
    values = np.where(matrix.rows[:, None] == matrix.columns, np.inf, np.asarray(matrix))
    expected = values.argsort(axis=1, kind="stable")[:, :4]
    indices, found = krein.nearest(matrix, 4)
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(found, np.take_along_axis(values, expected, axis=1))
