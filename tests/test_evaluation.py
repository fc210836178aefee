import numpy as np
import pytest
from scipy.spatial import ConvexHull
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import krein
from krein.datasets import make_balls, make_polygons
from support import delft, dtw_problem

QUICK = ("1-NN", "nearest mean")


def test_a_cell_is_the_cross_validated_error_with_its_standard_error():
    values, labels = dtw_problem(60)
    labels[::5] = 0
    table = krein.compare(values, labels, classifiers=QUICK)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    error = (
        1
        - cross_val_score(
            KNeighborsClassifier(1, metric="precomputed"), values, labels, cv=folds
        ).mean()
    )
    assert table.shape == (12, 4)
    assert table.loc["given", "1-NN"] == pytest.approx(error)
    assert table.loc["given", "1-NN se"] == pytest.approx(np.sqrt(error * (1 - error) / 59))
    by_rows = [
        KNeighborsClassifier(1)
        .fit(values[np.ix_(a, a)], labels[a])
        .score(values[np.ix_(b, a)], labels[b])
        for a, b in folds.split(values, labels)
    ]
    assert table.loc["given dissimilarity space", "1-NN"] == pytest.approx(1 - np.mean(by_rows))


def test_the_negative_part_of_the_balls_is_informative():
    table = krein.compare(*make_balls(100), cv=3)
    assert table.attrs["informative"]
    assert table.attrs["verdict"].startswith("The non-Euclidean part is informative")
    assert table.notna().all(axis=None)


def test_euclidean_data_has_no_negative_rows():
    points = np.random.default_rng(0).normal(size=(40, 3))
    table = krein.compare(
        krein.pairwise(points), points[:, 0] > 0, classifiers=QUICK, max_objects=30
    )
    assert table.loc["negative"].isna().all()
    assert not table.attrs["informative"]
    assert "Euclidean, so" in table.attrs["verdict"]
    assert "sample of 30" in table.attrs["verdict"]


def test_a_group_stays_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 3)
    points, labels = rng.normal(size=(30, 2))[groups] + rng.normal(0, 1e-3, (90, 2)), groups % 2
    matrix = krein.pairwise(points, metric="cityblock")
    leaky, grouped = (
        krein.compare(matrix, labels, groups=each, classifiers=QUICK).loc["given"]
        for each in (None, groups)
    )
    assert leaky["1-NN"] < 0.1 < 0.3 < grouped["1-NN"]
    assert grouped["1-NN se"] > 1.5 * np.sqrt(grouped["1-NN"] * (1 - grouped["1-NN"]) / 90)
    with pytest.raises(krein.InputError, match="both sides"):
        krein.compare(matrix, labels, groups=groups, cv=list(KFold(4).split(points)))


def test_the_published_balls_result_needs_the_test_objects_in_the_embedding():
    within, transductive = (
        krein.compare(*delft("balls3d"), classifiers=("1-NN",), transductive=each)["1-NN"]
        for each in (False, True)
    )
    assert transductive["negative dissimilarity space"] < 0.06 < 0.3 < transductive["given"]
    assert within["negative dissimilarity space"] > 0.1


def test_error_falls_with_more_objects_and_more_prototypes():
    matrix, labels = make_polygons(240)
    by_size = krein.learning_curve(matrix, labels, [10, 160], cv=3)
    by_count = krein.prototype_curve(matrix, labels, [2, 100], cv=3)
    for curve in (by_size, by_count):
        (first, last), error = curve["error"], curve["se"].max()
        assert first > last + 2 * error
    with pytest.raises(krein.InputError, match="from 2 to 160"):
        krein.learning_curve(matrix, labels, [161], cv=3)


def test_a_curve_of_a_regressor_has_steps_of_its_own():
    points = np.random.default_rng(0).normal(size=(100, 2))
    curve = krein.learning_curve(
        krein.pairwise(points), points[:, 0] ** 2, estimator=krein.DipoleRegressor()
    )
    assert curve.index[-1] == 80
    assert curve["error"].iloc[-1] < curve["error"].iloc[0] / 10


def test_balls_lie_apart_and_are_nearly_euclidean():
    gaps, labels = make_balls()
    assert (np.asarray(gaps) + np.eye(200) > 0).all()
    assert np.bincount(labels).tolist() == [100, 100]
    assert 0.0003 < krein.diagnose(gaps).nef < 0.002
    assert (np.asarray(make_balls(40, radii=(4, 8))[0]) + np.eye(40) > 0).all()
    with pytest.raises(krein.InputError, match="no room"):
        make_balls(50, radii=(40,))


def test_polygons_are_convex_with_as_many_corners_as_their_label():
    matrix, labels = make_polygons(20)
    polygons = matrix.source.rows.objects_at(np.arange(20))
    assert [len(ConvexHull(polygons[at]).vertices) for at in range(20)] == labels.tolist()
