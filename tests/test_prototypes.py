from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import krein
from krein import PrototypeSelector
from krein.prototypes.selector import METHODS
from support import dtw_problem

VALUES, LABELS = dtw_problem(90)


def select(values, count, method, labels=None, **options):
    return PrototypeSelector(count, method, metric="precomputed", **options).fit(values, labels)


@pytest.mark.parametrize("count", [1, 5])
def test_no_single_swap_improves_the_medoids(count):
    medoids = select(VALUES, count, "kmedoids").indices_

    def loss(chosen):
        return VALUES[:, chosen].min(axis=1).sum()

    swaps = ([*np.delete(medoids, out), new] for out, new in product(range(count), range(90)))
    assert min(map(loss, swaps)) >= loss(medoids) * (1 - 1e-6)


def test_kcenters_is_farthest_first(monkeypatch):
    monkeypatch.setattr("krein.prototypes.kcenters._SHORTLIST", 7)
    found = select(VALUES, 25, "kcenters")
    picked = [found.indices_[0]]
    while len(picked) < 25:
        picked.append(VALUES[:, picked].min(axis=1).argmax())
    assert found.indices_.tolist() == picked
    assert found.errors_ == pytest.approx(
        [VALUES[:, picked[: at + 1]].min(axis=1).max() for at in range(25)]
    )


def test_forward_takes_the_column_that_most_lowers_the_squared_error(monkeypatch):
    monkeypatch.setattr("krein.prototypes.forward._BETAS", (0.0,))
    signs = np.where(LABELS[:, None] == np.arange(3), 1.0, -1.0)

    def left(columns):
        design = np.column_stack([np.ones(90), VALUES[:, columns] ** 2])
        return np.square(signs - design @ np.linalg.lstsq(design, signs)[0]).sum()

    picked = []
    while len(picked) < 6:
        picked.append(min(set(range(90)) - set(picked), key=lambda new: left([*picked, new])))
    found = select(VALUES, 6, "forward", LABELS)
    assert found.indices_.tolist() == picked
    assert found.errors_ == pytest.approx([left(picked[: at + 1]) / left([]) for at in range(6)])


@pytest.mark.parametrize("method", ["kcenters", "forward"])
def test_greedy_selections_are_nested(method):
    few, many = (select(VALUES, count, method, LABELS) for count in (4, 15))
    assert few.indices_.tolist() == many.indices_[:4].tolist()
    assert (np.diff(many.errors_) <= 0).all()


def test_modeseek_finds_the_peak_of_each_cluster():
    centres = np.array([[0, 0], [10, 0], [0, 10], [10, 10]])
    points = np.repeat(centres, 150, axis=0) + np.random.default_rng(0).normal(size=(600, 2))
    modes = points[PrototypeSelector(4, "modeseek").fit(points).indices_]
    assert cdist(centres, modes).min(axis=1).max() < 0.6


@pytest.mark.parametrize("method", METHODS)
def test_per_class_shares_the_count_and_passes_on_what_a_class_cannot_use(method):
    labels = np.where(np.arange(90) < 2, 3, LABELS)
    chosen = select(VALUES, 14, method, labels, per_class=True).indices_
    assert np.bincount(labels[chosen]).tolist() == [4, 4, 4, 2]


@pytest.mark.parametrize("method", METHODS)
def test_no_prototype_is_repeated(method):
    points = np.array([[0.0], [0], [0], [1]])
    with pytest.warns(krein.KreinWarning, match="only 2 distinct objects"):
        chosen = PrototypeSelector(3, method).fit(points, [0, 0, 0, 1]).indices_
    assert sorted(points[chosen, 0]) == [0, 1]
    assert PrototypeSelector(1, method).fit(points[2:], [0, 1]).transform(points).shape == (4, 1)


@pytest.mark.parametrize("method", METHODS)
def test_only_the_columns_of_a_landmark_matrix_are_candidates(method):
    columns = np.arange(0, 90, 4)
    matrix = krein.pairwise(VALUES, metric="precomputed")[:, columns]
    assert set(PrototypeSelector(7, method).fit(matrix, LABELS).indices_) <= set(columns)


@pytest.mark.parametrize("method", METHODS)
def test_the_full_matrix_is_never_computed(method, monkeypatch):
    points, pairs = np.random.default_rng(0).normal(size=(30_000, 3)), []
    block = krein.measures.vectors.Euclidean.block
    monkeypatch.setattr(
        "krein.measures.vectors.Euclidean.block",
        lambda self, rows, columns: (
            pairs.append(len(rows) * len(columns)) or block(self, rows, columns)
        ),
    )
    assert len(PrototypeSelector(20, method).fit(points, points[:, 0]).indices_) == 20
    assert 0 < sum(pairs) < 30_000**2 / 5
