import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import PCA

import krein
from krein import PseudoEuclideanEmbedding
from support import STAR, centred_gram, dtw_problem, signed_squares

SOLVERS = ["exact", "randomized", "nystrom"]
VALUES, _ = dtw_problem(60)


def embed(values, n_components=None, **options):
    return PseudoEuclideanEmbedding(n_components, metric="precomputed", **options).fit(values)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1, 1e-5, 1e12])
def test_the_star_has_one_negative_axis_at_any_scale(solver, scale):
    model = embed(STAR * scale, solver=solver)
    assert model.signature_ == (2, 1)
    assert model.eigenvalues_ / scale**2 == pytest.approx([2, 2, -1 / 4])
    np.testing.assert_allclose(model.squared_distances() / scale**2, STAR**2, atol=1e-12)


@pytest.mark.parametrize(("dtype", "step"), [("uint8", 10), ("int32", 25_000), ("float32", 1e19)])
def test_squaring_does_not_overflow(dtype, step):
    values = (squareform([1, 2, 1]) * step).astype(dtype)
    assert np.sort(embed(values).embedding_[:, 0]) / step == pytest.approx([-1, 0, 1], abs=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rounding_is_no_negative_axis(dtype):
    points = np.random.default_rng(0).normal(size=(50, 20))
    model = embed(cdist(points, points).astype(dtype))
    assert model.signature_ == (20, 0)
    np.testing.assert_allclose(
        np.abs(model.embedding_), np.abs(PCA().fit_transform(points)), atol=1e-3
    )


def test_an_axis_has_the_same_share_however_many_are_kept():
    few, many = embed(VALUES, 2), embed(VALUES, 10)
    assert few.trace_ == pytest.approx(np.trace(centred_gram(VALUES)))
    assert few.explained_ratio_[0] == pytest.approx(many.explained_ratio_[0])
    assert embed(VALUES).explained_ratio_.sum() == pytest.approx(1)


def test_asymmetry_from_rounding_is_accepted():
    last_bit, last_digit = VALUES.copy(), VALUES.round(3)
    last_bit[0, 1] = np.nextafter(last_bit[0, 1], 9)
    last_digit[0, 1] += 0.001
    for values in (last_bit, last_digit):
        assert embed(values, 3).eigenvalues_ == pytest.approx(embed(VALUES, 3).eigenvalues_, 1e-3)


def test_real_asymmetry_is_refused_with_the_pair_and_the_rules():
    values = np.array([[0, 0.42, 1], [0.57, 0, 1], [1, 1, 0]])
    matrix = krein.pairwise(values, metric="precomputed", ids=list("abc"))
    with pytest.raises(krein.InputError, match=r"d\('a', 'b'\) = 0.42.*0.57.*mean, min or max"):
        embed(matrix)
    assert embed(matrix.symmetrize("max")).squared_distances()[0, 1] == pytest.approx(0.57**2)
    assert (krein.PrototypeSelector(3).fit_transform(matrix) == values).all()


@settings(max_examples=25)
@given(st.integers(3, 12), st.integers(0, 10**6), st.booleans())
def test_any_symmetric_matrix_is_embedded_isometrically_about_any_centre(count, seed, at_object):
    rng = np.random.default_rng(seed)
    values = squareform(rng.uniform(0.1, 5, count * (count - 1) // 2))
    center = int(rng.integers(count)) if at_object else None
    model = embed(values, center=center)
    signs = np.sign(model.eigenvalues_)
    assert model.signature_ == embed(values).signature_
    np.testing.assert_allclose(signed_squares(*[model.embedding_] * 2, signs), values**2, atol=1e-9)
    np.testing.assert_allclose(model.inner_products(), krein.commonality(values, center), atol=1e-9)
    np.testing.assert_allclose(model.transform(values), model.embedding_, atol=1e-7)


def test_commonality_follows_its_definition():
    matrix = krein.pairwise(VALUES, metric="precomputed", ids=[f"s{at}" for at in range(60)])
    squared = VALUES**2
    expected = (squared[7][:, None] + squared[7] - squared) / 2
    np.testing.assert_allclose(krein.commonality(matrix, "s7"), expected, atol=1e-10)
    np.testing.assert_allclose(krein.commonality(matrix), centred_gram(VALUES), atol=1e-10)
    with pytest.raises(krein.InputError, match="center"):
        krein.commonality(matrix, "s60")


def test_the_spaces_are_sums_and_differences_of_the_two_parts():
    values, vectors = np.linalg.eigh(centred_gram(VALUES))
    points = vectors * np.sqrt(np.abs(values))
    plus, minus = (squareform(pdist(points[:, s * values > 1e-9], "sqeuclidean")) for s in (1, -1))
    expected = {
        "pseudo": plus - minus,
        "associated": plus + minus,
        "positive": plus,
        "negative": minus,
        "corrected": VALUES**2 - 2 * values[0] * (1 - np.eye(60)),
    }
    for space, squares in expected.items():
        model = embed(VALUES, space=space)
        np.testing.assert_allclose(model.squared_distances(), squares, atol=1e-8)
        np.testing.assert_allclose(np.asarray(model.to_dissimilarity()) ** 2, squares, atol=1e-8)
    assert model.additive_constant_ == pytest.approx(-2 * values[0])


def test_a_new_object_in_the_corrected_space_has_the_constant_added():
    train, new = VALUES[:50, :50], VALUES[50:, :50]
    model = embed(train, 5, space="corrected")
    lifted = (np.sqrt(part**2 + model.additive_constant_ * (part > 0)) for part in (train, new))
    np.testing.assert_allclose(model.transform(new), embed(next(lifted), 5).transform(next(lifted)))


def test_new_objects_are_placed_by_the_formula_alone_or_together():
    values, _ = dtw_problem(120)
    train, new = values[:20, :20], values[20:, :20]
    model = embed(train)
    weights = model.embedding_ / model.eigenvalues_
    np.testing.assert_allclose(model.transform(new), (new**2 - (train**2).mean(0)) @ weights / -2)
    np.testing.assert_allclose(model.transform(new[37:38]), model.transform(new)[37:38])


def test_a_negative_square_is_kept_as_a_square_and_is_zero_as_a_dissimilarity():
    model = embed(STAR)
    origin, along_negative = np.zeros((1, 3)), np.array([[0.0, 0, 2]])
    assert model.squared_distances(origin, along_negative) == -4
    assert model.to_dissimilarity(origin, along_negative)[0, 0] == 0


def test_misfit_is_how_far_an_object_is_out_of_the_space():
    plane = np.column_stack([np.random.default_rng(0).normal(size=(30, 2)), np.zeros(30)])
    model, new = PseudoEuclideanEmbedding(2).fit(plane), np.array([[0.3, 0.1, 0], [0.3, 0.1, 2]])
    expected = 4 * np.sqrt(30) / np.linalg.norm(cdist(new[1:], plane, "sqeuclidean"))
    assert model.misfit(new) == pytest.approx([0, expected], abs=1e-9)


def test_a_pair_asks_for_each_sign():
    spectrum = np.linalg.eigvalsh(centred_gram(VALUES))
    assert embed(VALUES, (1, 3)).eigenvalues_ == pytest.approx([spectrum[-1], *spectrum[:3]])
    assert embed(VALUES, (1, 3), space="negative").eigenvalues_ == pytest.approx(spectrum[:3])


def test_pandas_output_keeps_ids():
    matrix = krein.pairwise(STAR, metric="precomputed", ids=["hub", "001", "NA", "=1"])
    model = PseudoEuclideanEmbedding(None).set_output(transform="pandas")
    frame = model.fit_transform(matrix)
    assert list(frame.columns) == ["positive_1", "positive_2", "negative_1"]
    assert list(frame.index) == ["hub", "001", "NA", "=1"]
    assert list(model.transform(matrix[["NA"]]).index) == ["NA"]
    assert list(model.to_dissimilarity().ids) == list(frame.index)


@pytest.mark.parametrize("solver", SOLVERS)
def test_tiny_input_gives_a_result_or_its_cause(solver):
    assert np.ptp(embed([[0, 3], [3, 0]], solver=solver).embedding_) == pytest.approx(3)
    with pytest.raises(krein.InputError, match="at least 2 objects"):
        embed([[0]], solver=solver)
    with pytest.raises(krein.InputError, match="coincide"):
        embed(np.zeros((300, 300)), 2, solver=solver, n_landmarks=50)
    with pytest.warns(krein.KreinWarning, match="only 2 positive and 1 negative"):
        assert embed(STAR, 10, solver=solver).embedding_.shape == (4, 3)
    with pytest.raises(krein.InputError, match="no axis has that sign"):
        embed(squareform([1, 2, 1]), solver=solver, space="negative")


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"n_components": (0, 0)},
        {"n_components": (2, 0), "space": "negative"},
        {"solver": "arpack"},
        {"space": "flat"},
        {"tol": -1},
        {"center": 60},
        {"solver": "nystrom", "n_landmarks": 2},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(krein.InputError, match=list(options)[-1].removeprefix("n_")):
        embed(VALUES, **options)
