"""Which work a cluster is given, and how much travels with it."""

import os
import pickle
import time

import dask
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import krein
from benchmarks.harness import local_cluster
from krein.execution.driver import run_blocks
from krein.matrix import products
from krein.matrix.blocks import patience_with
from krein.matrix.squares import Squares

POINTS = np.random.default_rng(0).normal(size=(1300, 3))


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def by_default():
    with dask.config.set({"krein.workers-only": False}):
        yield


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """In many tiles, and in two panels that are cut differently."""
    path = tmp_path_factory.mktemp("store") / "D.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("krein.matrix.tiling._MOST_PAIRS", 128**2)
        patch.setattr("krein.matrix.tiling._LONGEST_EDGE", 128)
        patch.setattr("krein.matrix.tiling._LONGEST_UNSTORED_EDGE", 128)
        krein.write_matrix(krein.pairwise(POINTS[:1100], metric="cityblock"), path)
        krein.append_objects(path, POINTS[1100:])
    return krein.open_matrix(path)


def ran_here(count, seconds, patience):
    def process(block):
        time.sleep(seconds)
        return block, os.getpid()

    found = []
    run_blocks(process, range(count), lambda _, one: found.append(one), label="", patience=patience)
    assert [block for block, _ in found] == list(range(count))
    return [pid == os.getpid() for _, pid in found]


def test_a_brief_pass_stays_here_and_a_long_one_moves_to_the_workers(client, by_default):
    assert all(ran_here(30, 0.01, patience=1000))
    assert not any(ran_here(30, 0, patience=0))
    with dask.config.set(num_workers=2):
        here = ran_here(60, 0.02, patience=0.01)
    assert here == sorted(here, reverse=True)
    assert 0 < sum(here) < 30


def test_users_can_keep_all_passes_on_the_workers(client):
    with dask.config.set({"krein.workers-only": True}):
        assert not any(ran_here(30, 0, patience=1000))


def test_only_cheap_work_on_near_values_is_tried_here(stored, client, monkeypatch):
    def patience(matrix):
        tiles = matrix.tiles()
        assert len(tiles) > 1
        return patience_with(tiles)

    in_memory = krein.pairwise(np.asarray(stored), metric="precomputed")
    assert patience(in_memory) == patience(in_memory.rescale(2)) > patience(stored) > 0
    assert patience(krein.pairwise(POINTS)) > 0
    assert patience(krein.pairwise(np.zeros((1000, 2000)), metric="dtw")) == 0
    assert patience(krein.pairwise(POINTS[:20], metric=lambda a, b: 0.0)) == 0
    assert patience(krein.pairwise(POINTS[:3], POINTS, metric=lambda a, b: 0.0).rescale(2)) == 0
    monkeypatch.setattr("krein.storage.location.Folder.remote", True)
    assert patience(krein.open_matrix(str(stored.source.location)).rescale(2)) == 0


@pytest.mark.parametrize("repair", ["rescale", "saturate"])
def test_a_repaired_block_of_a_store_travels_without_its_values(stored, repair):
    block = getattr(stored, repair)(0.5).tiles()[1]
    sent = pickle.dumps(block)
    assert len(sent) < block.read().nbytes / 10
    np.testing.assert_array_equal(pickle.loads(sent).read(), block.read())


@pytest.mark.parametrize("on_workers", [False, True])
@pytest.mark.parametrize("view", ["whole", "shuffled", "oblong"])
def test_patches_of_tiles_multiply_like_the_dense_matrix(stored, client, view, on_workers):
    rng, everyone = np.random.default_rng(1), np.arange(len(POINTS))
    some = rng.permutation(everyone)[:1000]
    rows, columns = {"whole": [everyone] * 2, "shuffled": [some] * 2, "oblong": (some, some[:700])}[
        view
    ]
    matrix, thin = stored[rows, columns], rng.normal(size=(len(columns), 32)).astype("float32")
    assert len(products._patches(matrix.tiles())) < len(matrix.tiles()) / 2
    with dask.config.set({"krein.workers-only": on_workers}):
        found = products.multiply(matrix, Squares(2), thin, "")
    expected = (cdist(POINTS[rows], POINTS[columns], "cityblock") / 2) ** 2 @ thin
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


def test_a_matrix_without_rows_has_an_empty_product():
    empty = krein.pairwise(POINTS)[:0]
    assert products.multiply(empty, Squares(1), POINTS, "").shape == (0, 3)
