"""Growing a store by objects and by landmarks."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import krein
from krein import InputError, StoreError
from krein.storage import commits
from krein.storage.fill import Change
from krein.storage.grow import add_landmarks
from krein.storage.write import copy_columns
from stores import (
    LAYOUTS,
    Counting,
    cityblock,
    contents,
    in_layout,
    points,
    record_of,
    small_tiles,
)
from support import assert_within_contract


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=4)
@given(sizes=st.lists(st.sampled_from([1, 2, 7, 9, 20]), min_size=9, max_size=12))
def test_any_appends_equal_one_write(tmp_path_factory, layout, sizes):
    path, X = tmp_path_factory.mktemp("store"), points(3 + sum(sizes))
    matrix, metric, expected = in_layout(layout, X[:3])
    with small_tiles():
        krein.write_matrix(matrix, path)
        for batch in np.split(X[3:], np.cumsum(sizes)[:-1]):
            stored = krein.append_objects(path, batch, metric=metric)
    assert krein.prune_store(path)
    assert krein.verify_store(path).ok
    assert np.array_equal(stored, expected(X))
    assert stored.ids.tolist() == list(map(str, range(len(X))))
    krein.write_matrix(in_layout(layout, X)[0], path)  # recognised as the same matrix


@pytest.mark.parametrize(("declared", "directions"), [({"symmetric": True}, 1), ({}, 2)])
def test_ten_appended_to_a_hundred_compute_only_the_new_pairs(tmp_path, declared, directions):
    X, measure = points(110), Counting()
    krein.write_matrix(krein.pairwise(X[:100], metric=Counting(), **declared), tmp_path)
    stored = krein.append_objects(tmp_path, X[100:], metric=measure)
    checks = {(max(i, j), min(i, j)) for i, j, _ in record_of(tmp_path).probes}
    assert measure.pairs() - checks == {(i, j) for i in range(100, 110) for j in range(i)}
    assert 0 <= len(measure.calls) - 1045 * directions <= len(checks) + 10
    assert np.array_equal(stored, cityblock(X))


def test_a_landmark_store_grows_both_ways_computing_nothing_twice(tmp_path):
    X, measure = points(60), Counting()
    stored = krein.write_matrix(krein.pairwise(X[:30], metric=measure)[:, [4, 1]], tmp_path)
    measure.calls.clear()
    for start in range(30, 60, 3):
        stored = krein.append_objects(tmp_path, X[start : start + 3], metric=measure)
        if start == 39:
            stored = add_landmarks(stored, np.array([1, 33]))
    checks = {(i, j) for i, j, _ in record_of(tmp_path).probes}
    wanted = {(i, j) for i in range(60) for j in (4, 1, 33) if i >= 30 or j == 33}
    assert sorted(call for call in measure.calls if call not in checks) == sorted(wanted - checks)
    assert np.array_equal(stored, cityblock(X)[:, [4, 1, 33]])
    assert stored.column_ids.tolist() == ["4", "1", "33"]


def test_many_appends_leave_few_panels_and_copy_each_row_seldom(tmp_path):
    X = points(80)
    krein.write_matrix(krein.pairwise(X[:1], metric="cityblock"), tmp_path)
    for row in X[1:]:
        stored = krein.append_objects(tmp_path, [row])
        assert len(stored.source.record.rows) <= 8
    assert np.array_equal(stored, cityblock(X))
    written = sum(file.stat().st_size for file in tmp_path.glob("panels/*/c/*/*"))
    assert written < 3 * 4 * 80**2


rng = np.random.default_rng(0)
KINDS = {
    "levenshtein": ["".join(rng.choice(list("abé"), size)) for size in rng.integers(0, 9, 20)],
    "dtw": [rng.normal(size=(size, 2)) for size in (4, 4, *rng.integers(3, 9, 18))],
    "hausdorff": [rng.normal(size=(size, 3)) for size in rng.integers(1, 9, 20)],
    "cosine": sparse.csr_array(rng.poisson(0.2, (20, 60))),
}


@pytest.mark.parametrize("metric", KINDS)
def test_each_kind_of_object_is_appended_merged_and_recognised(tmp_path, metric):
    X, ids = KINDS[metric], list("abcdefghijklmnopqrst")
    krein.write_matrix(krein.pairwise(X[:2], metric=metric, ids=ids[:2]), tmp_path)
    for stop in range(4, 21, 2):
        stored = krein.append_objects(tmp_path, X[:stop], ids=ids[:stop])
    assert_within_contract(np.asarray(stored), np.asarray(krein.pairwise(X, metric=metric)))
    with pytest.raises(InputError, match="other objects under the ids 'a', 'b'"):
        krein.append_objects(tmp_path, X[2:5], ids=["a", "b", "new"])


def test_dense_and_sparse_vectors_mix(tmp_path):
    X = points(12)
    krein.write_matrix(krein.pairwise(X[:2].astype(np.uint8), metric="cityblock"), tmp_path)
    for stop in range(3, 13):
        form = sparse.csr_array if stop % 2 else np.asarray
        stored = krein.append_objects(tmp_path, form(X[:stop]), ids=range(stop))
    assert np.array_equal(stored, cityblock(X))


_ROWS = points(8)
_SERIES = [np.arange(size) / 2 for size in (3, 4, 5, 6, 7, 4, 4, 4)]


@pytest.mark.parametrize("landmarks", [slice(None), [0, 2]])
@pytest.mark.parametrize(
    ("metric", "first", "second", "whole"),
    [
        ("dtw", _SERIES[:5], _SERIES[5:], _SERIES),
        ("dtw", _SERIES[5:], _SERIES[:2], _SERIES[5:] + _SERIES[:2]),
        ("cityblock", _ROWS[:5].astype(int), _ROWS[5:] / 2, np.r_[_ROWS[:5], _ROWS[5:] / 2]),
        ("cityblock", sparse.csr_array(_ROWS[:5]), _ROWS[5:].astype("f2"), _ROWS),
        ("cityblock", sparse.csr_array(_ROWS[:5]), _ROWS[5:], sparse.csr_array(_ROWS)),
    ],
)
def test_all_objects_mend_a_store_whose_batches_differed_in_form(
    tmp_path, metric, first, second, whole, landmarks
):
    krein.write_matrix(krein.pairwise(first, metric=metric)[:, landmarks], tmp_path)
    krein.append_objects(tmp_path, second)
    before = contents(tmp_path)
    for chunk in [*tmp_path.glob("objects/*/values/c/**/*")]:
        if chunk.is_file():
            chunk.unlink()
    krein.write_matrix(krein.pairwise(whole, metric=metric)[:, landmarks], tmp_path)
    assert contents(tmp_path) == before


def test_other_values_are_not_rounded_into_those_of_a_store(tmp_path):
    krein.write_matrix(krein.pairwise(_ROWS[:5].astype(int)), tmp_path)
    krein.append_objects(tmp_path, _ROWS[5:].astype(int))
    with pytest.raises(krein.StoreError, match="other objects"):
        krein.write_matrix(krein.pairwise(_ROWS + 0.25), tmp_path)


def test_hashes_keep_all_their_bits(tmp_path):
    def differing_bits(a, b):
        return (int(a[0]) ^ int(b[0])).bit_count()

    hashes = [[2**63 + 1], [2**63 + 6], [2**62 + 1], [3]]
    krein.write_matrix(krein.pairwise(hashes[:3], metric=differing_bits), tmp_path)
    stored = krein.append_objects(tmp_path, hashes[3:], metric=differing_bits)
    assert np.array_equal(stored, [[differing_bits(a, b) for b in hashes] for a in hashes])


def test_known_objects_change_nothing_and_numbering_continues(tmp_path):
    X = points(4)
    krein.write_matrix(krein.pairwise(X[:3], ids=["a", "17", "b"]), tmp_path)
    before = contents(tmp_path)
    assert len(krein.append_objects(tmp_path, X[[2, 0]], ids=["b", "a"])) == 3
    assert contents(tmp_path) == before
    assert krein.append_objects(tmp_path, X[3:]).ids[-1] == "18"


@pytest.mark.parametrize(
    ("metric", "stored", "offered", "message"),
    [
        ("braycurtis", [[1, 2], [0, 0]], [[0, 0]], "all zeros: '1', 'new'"),
        ("dice", [[1, 2], [0, 0]], [[0, 0]], "all zeros: '1', 'new'"),
        ("braycurtis", [[1, 2], [3, 1]], [[-3, -1]], "its negative: '1', 'new'"),
        ("cosine", [[1, 2], [3, 1]], [[0, 0]], "zeros: 'new'"),
        ("euclidean", [[1, 2], [3, 1]], [[0, np.nan]], "'new' contains NaN"),
        ("euclidean", [[1, 2], [3, 1]], [[0, 1, 2]], "3 values cannot be compared"),
        (lambda a, b: 0, [[1, 2], [3, 1]], ["text"], "another kind"),
        (lambda a, b: 0, np.ones((2, 3, 4)), np.ones((1, 3, 5)), "another kind"),
    ],
)
def test_unfit_objects_leave_the_store_as_it_was(tmp_path, metric, stored, offered, message):
    krein.write_matrix(krein.pairwise(stored, metric=metric), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        krein.append_objects(tmp_path, offered, ids=["new"], metric=metric)
    assert contents(tmp_path) == before


def test_columns_in_another_order_are_refused(tmp_path):
    table = pd.DataFrame(points(3), columns=list("wxyz"))
    matrix = krein.pairwise(table)
    matrix.source.feature_names = list(table)
    krein.write_matrix(matrix, tmp_path)
    with pytest.raises(InputError, match="differ in name or order"):
        krein.append_objects(tmp_path, table[list("xwyz")])
    assert len(krein.append_objects(tmp_path, table)) == 6


def test_given_values_cannot_be_appended_to(tmp_path):
    krein.write_matrix(cityblock(points(3)), tmp_path)
    with pytest.raises(StoreError, match="not the objects"):
        krein.append_objects(tmp_path, points(1))


def rival_before(owner, name, rival):
    """Let another writer in, just before the first call of a function."""
    real, waiting = getattr(owner, name), [rival]

    def interrupted(*arguments):
        while waiting:
            waiting.pop()()
        return real(*arguments)

    return mock.patch.object(owner, name, interrupted)


def test_the_loser_of_a_race_appends_after_the_winner(tmp_path):
    X = points(9)
    krein.write_matrix(krein.pairwise(X[:3], metric="cityblock"), tmp_path)
    with rival_before(commits, "publish", lambda: krein.append_objects(tmp_path, X[3:6])):
        assert np.array_equal(krein.append_objects(tmp_path, X[6:]), cityblock(X))


def test_the_loser_of_a_race_for_a_new_store_is_told(tmp_path):
    winner = krein.pairwise(points(5, seed=1))
    with (
        rival_before(commits, "publish", lambda: krein.write_matrix(winner, tmp_path)),
        pytest.raises(StoreError, match="other objects"),
    ):
        krein.write_matrix(krein.pairwise(points(5)), tmp_path)
    assert np.array_equal(krein.open_matrix(tmp_path), winner)


def test_an_append_outlives_the_pruning_of_what_it_reads(tmp_path):
    X = points(12)
    krein.write_matrix(krein.pairwise(X[:2], metric="cityblock"), tmp_path)

    def grow_and_prune():
        for row in X[2:11]:
            krein.append_objects(tmp_path, [row])
        assert krein.prune_store(tmp_path)

    with rival_before(Change, "apply", grow_and_prune):
        assert np.array_equal(krein.append_objects(tmp_path, X[11:]), cityblock(X))


@pytest.mark.parametrize("columns", [slice(None), [7, 4, 1]], ids=["full", "landmarks"])
def test_a_model_reads_its_columns_from_the_grown_store(tmp_path, columns):
    path, X, measure = tmp_path / "store", points(30), Counting()
    stored = krein.write_matrix(krein.pairwise(X[:10], metric=measure)[:, columns], path)
    krein.save_model(krein.PrototypeSelector(2).fit(stored), tmp_path / "model")
    model = krein.load_model(tmp_path / "model", metric=measure)
    for batch in np.split(X[10:], 10):
        stored = krein.append_objects(path, batch, metric=measure)
    assert record_of(path).rows[0].size > 10  # a merge has left no segment that the model saw
    measure.calls.clear()
    assert np.array_equal(model.transform(stored[10:]), cityblock(X[10:], X[model.indices_]))
    assert not measure.calls


@pytest.mark.parametrize("other", ["objects", "function", "fewer objects", "landmarks"])
def test_a_model_does_not_take_other_columns_for_its_own(tmp_path, other):
    def scaled(factor):
        return lambda a, b: factor * np.abs(a - b).sum()

    X, measure = points(10), scaled(1)
    model = krein.PrototypeSelector(4).fit(krein.pairwise(X, metric=measure))
    Y = {"objects": points(10, seed=1), "fewer objects": X[:3]}.get(other, X)
    matrix = krein.pairwise(Y, metric=scaled(2) if other == "function" else measure)
    stored = krein.write_matrix(matrix[:, :3] if other == "landmarks" else matrix, tmp_path)
    assert np.array_equal(model.transform(stored), cityblock(Y, X[model.indices_]))


def test_a_model_of_copied_columns_reads_them_from_the_original(tmp_path):
    values = cityblock(points(12))
    original = krein.write_matrix(values, tmp_path / "all")
    copy = copy_columns(original.source, np.array([9, 2, 5]), tmp_path / "some")
    model = krein.PrototypeSelector(2).fit(copy)
    assert np.array_equal(model.transform(original[:, :1]), values[:, model.indices_])
