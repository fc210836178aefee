"""Labels, columns and repairs reach the objects that they belong to, or are refused."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.utils import resample

import krein
from krein import DipoleClassifier, InputError, NearestNeighborClassifier, PseudoEuclideanEmbedding

RNG = np.random.default_rng(0)
LABELS = np.array(["a", "b"])[np.arange(60) % 2]
POINTS = RNG.normal(size=(60, 4)) + 3 * (LABELS == "b")[:, None]
IDS, ORDER = [f"o{at}" for at in range(60)], RNG.permutation(60)
MATRIX = krein.pairwise(POINTS, metric="cityblock", ids=IDS)
VALUES = np.asarray(MATRIX, float)
SHUFFLED = pd.Series(LABELS, IDS).iloc[ORDER]


def precomputed(values):
    return krein.pairwise(values, metric="precomputed")


@pytest.mark.parametrize(
    "repair", [lambda D: D.rescale(0.1), lambda D: D.rescale(3).saturate(0.01)]
)
def test_new_rows_of_a_precomputed_matrix_are_repaired_once_or_refused(tmp_path, repair):
    whole = precomputed(VALUES)
    model = krein.PrototypeSelector(5).fit(repair(whole[:40, :40]))
    expected = np.asarray(repair(whole))[40:, model.indices_]
    krein.save_model(model, tmp_path / "model")
    rows, copy = VALUES[40:, :40], krein.write_matrix(repair(whole)[40:, :40], tmp_path / "copy")
    for each in model, krein.load_model(tmp_path / "model"):
        for given in whole[40:], repair(whole)[40:], repair(precomputed(rows)), copy.rescale(1):
            np.testing.assert_allclose(each.transform(given), expected)
        for unknown in rows, precomputed(rows), copy:
            with pytest.raises(InputError, match=r"precomputed matrix after \.rescale"):
                each.transform(unknown)


def test_a_model_symmetrises_where_the_reverse_values_are_at_hand():
    skewed = precomputed(VALUES + np.triu(VALUES))
    model = krein.PrototypeSelector(5).fit(skewed.symmetrize()[:40, :40])
    np.testing.assert_allclose(model.transform(skewed[40:]), 1.5 * VALUES[40:, model.indices_])


@pytest.mark.parametrize("objects", [MATRIX, pd.DataFrame(POINTS, IDS)], ids=["matrix", "frame"])
@pytest.mark.parametrize(
    "kind", [DipoleClassifier, NearestNeighborClassifier, krein.DipoleRegressor]
)
def test_a_score_joins_labels_and_weights_as_the_fit_does(kind, objects):
    y = pd.Series(POINTS[:, 0] if kind is krein.DipoleRegressor else np.roll(LABELS, 30), IDS)
    weights, model = pd.Series(np.arange(60.0), IDS), kind().fit(objects, y)
    expected = model.score(objects, y.to_numpy(), weights.to_numpy())
    assert model.score(objects, y.iloc[ORDER], weights[::-1]) == expected > 0.9


@pytest.mark.parametrize("first", [PseudoEuclideanEmbedding, krein.PrototypeSelector])
def test_a_pipeline_never_pairs_shuffled_labels_with_bare_coordinates(first):
    pipeline = make_pipeline(first(2), NearestNeighborClassifier())
    with pytest.raises(InputError, match="another order than the objects"):
        pipeline.fit(MATRIX, SHUFFLED)
    assert pipeline.fit(MATRIX, SHUFFLED[IDS]).score(MATRIX, LABELS) == 1
    assert pipeline.set_output(transform="pandas").fit(MATRIX, SHUFFLED).score(MATRIX, LABELS) == 1


def test_labels_go_by_position_if_numbered_from_zero_or_resampled_with_their_objects():
    frame = pd.DataFrame(POINTS).iloc[ORDER]
    for y in pd.Series(LABELS[ORDER]), pd.Series(LABELS).rename(str), pd.Series(LABELS)[::-1]:
        assert NearestNeighborClassifier().fit(frame, y).score(POINTS, LABELS) == 1
    model = NearestNeighborClassifier().fit(MATRIX, SHUFFLED)
    assert model.score(*resample(MATRIX, SHUFFLED[IDS], random_state=0)) == 1


def test_numbered_columns_in_another_order_are_refused():
    table, model = pd.DataFrame(VALUES), DipoleClassifier(n_prototypes=10, metric="precomputed")
    with pytest.raises(InputError, match="in another order"):
        model.fit(table, LABELS).predict(table.iloc[:, ORDER])
    for index in ORDER, np.arange(1, 61):
        assert model.fit(pd.DataFrame(VALUES, index), LABELS).score(table, LABELS) > 0.9


def test_a_curve_weighs_classes_by_their_own_names():
    rare = (np.arange(60) % 6 == 1) * 1
    matrix = krein.pairwise(POINTS[:, :1])

    def error(y, heavy):
        model = DipoleClassifier(C=1, beta=0, class_weight={heavy: 100})
        return krein.learning_curve(matrix, y, [20], estimator=model, cv=2)["error"].item()

    assert error(rare + 1, 1) == error(np.array(["x", "y"])[rare], "x") == pytest.approx(1 / 6)


def test_an_object_is_not_its_own_neighbour_in_a_stored_part(tmp_path):
    stored = krein.write_matrix(MATRIX[:20], tmp_path)
    assert np.array_equal(krein.nearest(stored, 3), krein.nearest(MATRIX[:20], 3))
    assert krein.nearest(stored, include_self=True)[0].ravel().tolist() == list(range(20))
    with pytest.raises(InputError, match="from 1 to 59"):
        krein.nearest(stored, 60)
    namesakes = krein.pairwise(POINTS + 1e-3, POINTS, ids=IDS, column_ids=IDS)
    assert krein.nearest(namesakes)[0].ravel().tolist() == list(range(60))


def test_plots_and_inner_products_follow_the_ids():
    model = PseudoEuclideanEmbedding((3, 2)).set_output(transform="pandas").fit(MATRIX)

    def drawn(plot, *arguments, **options):
        dots = plot(model, *arguments, **options, ax=Figure().subplots()).collections[0]
        return dots.get_offsets().tolist(), dots.get_facecolors().tolist()

    assert drawn(krein.plotting.plot_fit, MATRIX[ORDER]) == drawn(krein.plotting.plot_fit, MATRIX)
    placed = {"coordinates": model.transform(MATRIX)}
    by_id, by_position = (
        drawn(krein.plotting.plot_embedding, y, **placed) for y in (SHUFFLED, LABELS)
    )
    assert by_id == by_position
    placed = {"coordinates": placed["coordinates"].set_axis(ORDER)}
    assert drawn(krein.plotting.plot_embedding, pd.Series(LABELS), **placed) == by_position
    expected = krein.commonality(MATRIX)[np.ix_(ORDER, ORDER)]
    np.testing.assert_allclose(krein.commonality(MATRIX[ORDER]), expected, atol=1e-4)


def test_a_missing_label_in_a_list_is_missing():
    model = DipoleClassifier(semi_supervised=True).fit(MATRIX, [np.nan, *LABELS[1:]])
    assert model.classes_.tolist() == ["a", "b"]
    assert model.predict_proba(MATRIX[:0]).shape == (0, 2)
    selector = krein.PrototypeSelector(3, "forward")
    first, second = (
        selector.fit(MATRIX, [gap, *POINTS[1:, 0]]).indices_.tolist() for gap in (None, np.nan)
    )
    assert first == second
