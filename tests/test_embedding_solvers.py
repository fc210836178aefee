from collections import Counter

import dask
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import krein
from krein import PseudoEuclideanEmbedding
from krein.embedding import krylov
from krein.embedding.spectrum import SPACES
from krein.measures.vectors import Euclidean
from support import Counting, centred_gram, dtw_problem, real_data, waves

WHOLE, _ = dtw_problem(1000)
VALUES, NEW = WHOLE[:900, :900], WHOLE[900:, :900]


def embed(values, n_components, **options):
    return PseudoEuclideanEmbedding(n_components, metric="precomputed", **options).fit(values)


def true_residuals(model, gram):
    points = model.embedding_
    missed = np.linalg.norm(gram @ points - points * model.eigenvalues_, axis=0)
    return missed / np.abs(model.eigenvalues_) / np.linalg.norm(points, axis=0)


def gap(first, second):
    return np.linalg.norm(first - second) / np.linalg.norm(second)


@pytest.mark.parametrize("center", [None, 5])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("solver", "allowed"), [("randomized", 1e-4), ("nystrom", 0.1)])
def test_every_space_agrees_with_the_dense_solver(solver, allowed, space, center):
    options = {"space": space, "center": center}
    exact = embed(VALUES, (4, 2), solver="exact", **options)
    tol = 1e-6 if solver == "randomized" else 1.0
    model = embed(VALUES, (4, 2), solver=solver, n_landmarks=400, tol=tol, **options)
    assert (model.solver_, model.signature_) == (solver, exact.signature_)
    assert model.eigenvalues_ == pytest.approx(exact.eigenvalues_, rel=allowed / 2)
    assert model.trace_ == pytest.approx(exact.trace_, rel=allowed / 2)
    np.testing.assert_allclose(model.transform(VALUES), model.embedding_, atol=1e-8)
    placed, expected = (
        each.inner_products(each.transform(NEW), each.embedding_) for each in (model, exact)
    )
    assert gap(placed, expected) < allowed * (2 if space == "negative" else 1)
    if center is not None:
        np.testing.assert_allclose(model.embedding_[center], 0, atol=1e-8)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_randomized_finds_both_signs_and_reports_its_true_residuals(dtype):
    gram = centred_gram(VALUES)
    spectrum = np.linalg.eigvalsh(gram)
    top = np.sort(spectrum[np.argsort(-np.abs(spectrum))[:20]])
    model = embed(VALUES.astype(dtype), 20, solver="randomized")
    assert model.signature_[1] > 0
    assert np.sort(model.eigenvalues_) == pytest.approx(top, rel=1e-5)
    assert true_residuals(model, gram).max() <= model.error_ + 1e-5 <= 1.1e-3


@pytest.mark.parametrize("solver", ["exact", "randomized"])
def test_copies_of_an_object_are_placed_where_the_corrected_space_has_them(solver):
    rows = np.r_[:300, 0, 1, 1]
    values = VALUES[np.ix_(rows, rows)]
    model = embed(values, 3, solver=solver, space="corrected", tol=1e-8)
    np.testing.assert_allclose(model.transform(values), model.embedding_, atol=1e-6)


def cloud(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)) * 0.8 ** np.arange(width)


@pytest.mark.parametrize(
    "points",
    [
        cloud(700, 40),
        cloud(700, 40) + 1e7,
        cloud(700, 40) * 1e25,
        cloud(700, 40).astype(np.float32) * np.float32(1e-25),
        (cloud(700, 40) * 30 + 128).astype(np.uint8),
        cloud(700, 12) > 0.2,
        np.asfortranarray(cloud(600, 4000)),
    ],
    ids=["plain", "shifted", "huge", "tiny", "bytes", "booleans", "wide"],
)
def test_euclidean_objects_are_embedded_without_their_matrix(points, monkeypatch):
    centred = points - points.mean(axis=0, dtype=float)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    monkeypatch.setattr(Euclidean, "block", None)
    model = PseudoEuclideanEmbedding(5, tol=1e-5).fit(points)
    monkeypatch.undo()
    assert (model.solver_, model.signature_) == ("randomized", (5, 0))
    assert model.eigenvalues_ == pytest.approx(spread[:5] ** 2, rel=1e-5, abs=0)
    assert model.trace_ == pytest.approx(np.square(centred).sum(), rel=1e-5, abs=0)
    assert gap(np.abs(model.embedding_), np.abs(left * spread)[:, :5]) < 1e-3
    assert gap(model.transform(points[:50]), model.embedding_[:50]) < 1e-4


@pytest.mark.parametrize("count", [600, 20_000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_points_in_a_plane_have_no_third_axis(count, dtype):
    plane = cloud(count, 2) @ cloud(2, 30, seed=1) + 5
    model = PseudoEuclideanEmbedding((4, 2), "randomized", metric_params={"dtype": dtype})
    with pytest.warns(krein.KreinWarning, match="only 2 positive and 0 negative"):
        model.fit(plane)


@pytest.mark.parametrize("count", [700, 3000])
@pytest.mark.parametrize("given", ["objects", "matrix"])
@pytest.mark.parametrize(("levels", "width"), [(2, 1), (5, 2), (3, 4)])
def test_repeated_points_have_no_axes_beyond_their_rank(count, given, levels, width):
    points = np.random.default_rng(count).integers(levels, size=(count, width)) * 1.1
    matrix = krein.pairwise(points)
    if given == "matrix":
        matrix = krein.pairwise(np.asarray(matrix), metric="precomputed")
    for seed in range(3):
        with pytest.warns(krein.KreinWarning, match=f"only {width} positive and 0 negative"):
            PseudoEuclideanEmbedding(width + 2, random_state=seed).fit(matrix)


def test_many_points_that_coincide_have_nothing_to_embed():
    with pytest.raises(krein.InputError, match="all objects coincide"):
        PseudoEuclideanEmbedding().fit(np.full((700, 3), 0.1))


@pytest.mark.parametrize("repair", [lambda D: D, lambda D: D.rescale(3), lambda D: D.saturate(0.5)])
def test_a_view_of_euclidean_objects_is_embedded_as_its_values_are(repair):
    rows = np.random.default_rng(0).permutation(900)[:600]
    view = repair(krein.pairwise(cloud(900, 6)))[rows, rows]
    expected = embed(np.asarray(view), 3, solver="exact")
    assert gap(PseudoEuclideanEmbedding(3).fit(view).embedding_, expected.embedding_) < 1e-3


def test_randomized_restarts_without_losing_its_way():
    flat = np.random.default_rng(0).random((300, 300))
    flat = np.triu(flat, 1) + np.triu(flat, 1).T
    model = embed(flat, (3, 3), solver="randomized", tol=1e-9)
    assert model.n_passes_ > 12
    assert model.eigenvalues_ == pytest.approx(embed(flat, (3, 3), solver="exact").eigenvalues_)


@pytest.mark.parametrize("solver", ["randomized", "nystrom"])
def test_low_rank_data_is_exact_and_has_no_extra_axes(solver):
    points = np.random.default_rng(0).normal(size=(2000, 3)) * [30, 3, 1]
    with pytest.warns(krein.KreinWarning, match="only 3 positive and 0 negative"):
        model = PseudoEuclideanEmbedding(6, solver).fit(points)
    expected = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) ** 2
    assert model.eigenvalues_ == pytest.approx(expected, rel=1e-2)


def test_a_missed_tolerance_is_told_with_its_figure(monkeypatch):
    monkeypatch.setattr(krylov, "MOST_PASSES", 2)
    with pytest.warns(krein.KreinWarning, match=r"After 2 passes .* error of [\d.]+, above"):
        embed(VALUES, 20, solver="randomized")
    with pytest.warns(krein.KreinWarning, match=r"With 60 landmarks .* above tol=0.01"):
        embed(VALUES, 10, solver="nystrom", n_landmarks=60, tol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_nystrom_states_an_error_near_the_true_one(seed):
    gram = centred_gram(VALUES)
    model = embed(VALUES, 8, solver="nystrom", n_landmarks=300, tol=1, random_state=seed)
    assert 0.7 < model.error_ / true_residuals(model, gram).max() < 3
    everything = embed(VALUES, None, solver="nystrom", n_landmarks=300, tol=1, random_state=seed)
    assert 0.7 < everything.entry_error_ / gap(everything.inner_products(), gram) < 3


def test_auto_adds_landmarks_until_tol_and_computes_no_pair_twice(monkeypatch):
    monkeypatch.setattr("krein.embedding.solvers._FIRST_LANDMARKS", 20)
    points, measure = np.random.default_rng(0).normal(size=(400, 3)), Counting()
    matrix = krein.pairwise(points, metric=measure, symmetric=True)
    assert matrix.symmetric
    measure.calls.clear()
    model = PseudoEuclideanEmbedding(3, "nystrom", tol=0.01).fit(matrix)
    assert model.error_ <= 0.01
    assert 20 < model.n_landmarks_ < 400
    assert len(measure.calls) == 400 * model.n_landmarks_
    assert max(Counter(measure.calls).values()) == 1
    measure.calls.clear()
    model.transform(points[:7] + 1)
    assert len(measure.calls) == 7 * model.n_landmarks_


@pytest.mark.parametrize("layout", ["full", "landmarks"])
def test_a_store_embeds_like_its_array_under_a_small_budget(layout, tmp_path):
    series, _ = waves(2500)
    lazy = krein.pairwise(series, metric="dtw")
    columns = slice(None) if layout == "full" else np.arange(0, 2500, 8)
    in_memory = krein.pairwise(np.asarray(lazy), metric="precomputed")[:, columns]
    stored = krein.write_matrix(lazy[:, columns], tmp_path / "m.zarr")
    with dask.config.set({"krein.memory": "32MB"}):
        model = PseudoEuclideanEmbedding(6).fit(stored)
    assert model.solver_ == ("randomized" if layout == "full" else "nystrom")
    expected = PseudoEuclideanEmbedding(6).fit(in_memory).embedding_
    np.testing.assert_allclose(model.embedding_, expected, atol=2e-3)
    np.testing.assert_allclose(model.transform(series[:9]), expected[:9], atol=2e-3)


def test_the_dense_solver_refuses_what_does_not_fit():
    with pytest.raises(krein.InputError, match="needs 120,000,000,000 bytes.*nystrom"):
        PseudoEuclideanEmbedding(solver="exact").fit(np.arange(50_000.0)[:, None])


def test_far_objects_become_landmarks():
    points = np.random.default_rng(0).normal(size=(3000, 8))
    points[:8] += 300 * np.eye(8)
    values = cdist(points, points, "cityblock")
    for seed in range(3):
        model = embed(values, 4, solver="nystrom", n_landmarks=100, tol=9, random_state=seed)
        assert set(range(8)) <= set(model.anchors_.indices)


@pytest.mark.slow
def test_the_solvers_agree_on_six_thousand_real_series():
    series = np.load(real_data("objects/ucr_Crop.npz"))["X"][::4]
    values = np.asarray(krein.pairwise(series, metric="dtw", window=5))
    gram = values.astype(float) ** 2 / -2
    gram -= gram.mean(axis=0)
    spectrum = np.linalg.eigvalsh(gram - gram.mean(axis=1, keepdims=True))
    top = np.sort(spectrum[np.argsort(-np.abs(spectrum))[:20]])
    assert top[0] < 0 < top[-1]
    for solver, allowed in (("randomized", 1e-4), ("nystrom", 0.02)):
        found = embed(values, 20, solver=solver, n_landmarks=1000).eigenvalues_
        assert np.sort(found) == pytest.approx(top, rel=allowed)
