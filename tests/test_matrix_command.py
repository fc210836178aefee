"""`krein matrix` writes, resumes, appends and estimates."""

import json

import numpy as np
import pandas as pd
import pytest

import krein
from stores import cityblock, contents, flip_bit, points, tile_files
from support import invoke

X = points(60)


@pytest.fixture
def matrix(tmp_path):
    """Runs the command on an array without ids, or on a table with them."""

    def run(objects, *options):
        if isinstance(objects, pd.DataFrame):
            objects.to_csv(file := tmp_path / "objects.csv", index_label="id")
        else:
            np.save(file := tmp_path / "objects.npy", objects)
        outcome = invoke("matrix", file, "--out", tmp_path / "store", "--json", *options)
        return outcome.err if outcome.code else json.loads(outcome.out)

    run.store = tmp_path / "store"
    return run


def table(start, stop):
    return pd.DataFrame(X[start:stop], [f"p{at}" for at in range(start, stop)], list("abcd"))


def test_a_file_with_ids_adds_its_new_objects_under_the_stored_measure(matrix):
    assert matrix(table(0, 40), "--metric", "minkowski", "--param", "p=1")["new_objects"] == 40
    assert matrix(table(30, 60)) == {"shape": [60, 60], "new_objects": 20}
    assert matrix(table(0, 60))["new_objects"] == 0
    assert np.array_equal(krein.open_matrix(matrix.store), cityblock(X))


def test_a_file_without_ids_must_start_like_the_store_or_be_declared_new(matrix):
    matrix(X[:20], "--metric", "cityblock")
    assert matrix(X[:40])["new_objects"] == 20
    assert "--append" in matrix(X[40:])
    assert matrix(X[40:], "--append")["new_objects"] == 20
    assert np.array_equal(krein.open_matrix(matrix.store), cityblock(X))


@pytest.mark.parametrize(
    ("objects", "options", "message"),
    [
        (table(0, 9) + 1, (), "other objects under the ids 'p0'"),
        (table(9, 12)[list("bacd")], (), "differ in name or order"),
        (table(0, 9), ("--metric", "cosine"), "under euclidean, not cosine"),
        (table(0, 9), ("--landmarks", 3), "already holds"),
        (table(0, 9), ("--append", "--overwrite"), "Choose one"),
        (X[:9], (), "no ids"),
        (X[:12, :3], (), "3 values cannot be compared"),
    ],
)
def test_what_does_not_fit_the_store_leaves_it_alone(matrix, objects, options, message):
    matrix(table(0, 9))
    before = contents(matrix.store)
    assert message in matrix(objects, *options)
    assert contents(matrix.store) == before


def test_overwrite_replaces_the_matrix(matrix):
    matrix(X[:9])
    assert matrix(X[9:], "--metric", "cityblock", "--overwrite")["new_objects"] == 51
    assert np.array_equal(krein.open_matrix(matrix.store), cityblock(X[9:]))


@pytest.mark.parametrize("options", [(), ("--landmarks", 5)])
def test_a_rerun_mends_tiles_and_objects(matrix, options):
    matrix(X, *options)
    whole = contents(matrix.store)
    for file in tile_files(matrix.store)[0], *matrix.store.glob("objects/*/values/c/0/0"):
        flip_bit(file)
    assert matrix(X, *options)["new_objects"] == 0
    assert contents(matrix.store) == whole


def test_a_landmark_store_takes_new_rows(matrix):
    assert matrix(X[:40], "--metric", "cityblock", "--landmarks", 12)["shape"] == [40, 12]
    assert matrix(X[:50], "--landmarks", 12)["shape"] == [50, 12]
    assert matrix(X)["shape"] == [60, 12]
    stored = krein.open_matrix(matrix.store)
    assert np.array_equal(stored, cityblock(X)[:, stored.columns])


def test_a_precomputed_matrix_is_copied(matrix):
    matrix(cityblock(X), "--metric", "precomputed")
    assert matrix(cityblock(X))["new_objects"] == 0
    assert np.array_equal(krein.open_matrix(matrix.store), cityblock(X))


def test_a_dry_run_counts_what_is_left_and_writes_nothing(matrix):
    plan = matrix(X[:50], "--dry-run")
    assert matrix(X[:50], "--dry-run", "--landmarks", 7)["pairs"] == 50 * 7
    assert not matrix.store.exists()
    matrix(X[:50])
    chunks = [file for file in contents(matrix.store) if file.name != "zarr.json"]
    assert plan["pairs"] == 50 * 49 // 2
    assert plan["bytes"] == pytest.approx(sum(file.stat().st_size for file in chunks), rel=0.02)
    assert plan["seconds"] > 0
    before = contents(matrix.store)
    assert matrix(X[:50], "--dry-run") == {"pairs": 0, "bytes": 0, "seconds": 0}
    assert matrix(X, "--dry-run")["pairs"] == 10 * 50 + 45
    assert contents(matrix.store) == before
