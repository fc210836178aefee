"""Real processes that are killed, starved of disk or run against each other, locally and on S3.

After each fault, what was committed reads back whole, nothing reads back wrong, and a rerun ends.
"""

import multiprocessing
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

import numpy as np
import pytest

import krein
from benchmarks.harness import local_cluster, measured_krein
from krein import DamagedStoreError, StoreError
from krein.storage.location import location_of
from stores import cityblock, points, small_tiles, tile_files
from support import krein_command

pytestmark = pytest.mark.slow

X = points(304)
EXPECTED = cityblock(X)
FIRST, BATCH = 160, 12
_SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture(params=["local", "s3"])
def store(request, tmp_path):
    if request.param == "local":
        return str(tmp_path / "store")
    return request.getfixturevalue("s3").url(uuid4().hex)


def write(store, count=None, edge=16):
    with small_tiles(edge):
        krein.write_matrix(krein.pairwise(X[:count], metric="cityblock"), store)


def append(store, turn=0, writers=1):
    for start in range(FIRST, len(X), BATCH)[turn::writers]:
        with small_tiles(64):
            krein.append_objects(store, X[start : start + BATCH], ids=range(start, start + BATCH))


def _when_told(warm, ready, work, arguments):
    write(warm, 40)  # so that the fault falls into the work, not into the imports
    ready.wait(120)
    work(*arguments)


@contextmanager
def processes(tmp_path, *jobs):
    """Each (function, *arguments) in a process. All begin together, as the block is entered."""
    ready = _SPAWN.Barrier(len(jobs) + 1)
    children = [
        _SPAWN.Process(target=_when_told, args=(tmp_path / uuid4().hex, ready, work, arguments))
        for work, *arguments in jobs
    ]
    for child in children:
        child.start()
    try:
        ready.wait(120)
        yield children
    finally:
        for child in children:
            child.kill()
            child.join()


def finished(child):
    child.join(120)
    return child.exitcode == 0


def checked_size(store):
    """How many objects are committed, having checked all their values."""
    stored = krein.open_matrix(store)
    objects = stored.ids.astype(int)
    assert np.array_equal(np.asarray(stored), EXPECTED[np.ix_(objects, objects)])
    return len(stored)


def count_files(store):
    return sum(1 for _ in location_of(store).keys("panels"))


def wait_for_files(store, count, child):
    while child.is_alive() and count_files(store) < count:
        time.sleep(0.001)


def assert_complete(store):
    assert checked_size(store) == len(X)
    assert krein.verify_store(store).ok


def test_a_write_killed_again_and_again(store, tmp_path):
    rng, unfinished = np.random.default_rng(0), 0
    for _ in range(3):
        with processes(tmp_path, (write, store)) as (child,):
            wait_for_files(store, count_files(store) + rng.integers(1, 60), child)
        try:
            assert checked_size(store) == len(X)
        except StoreError as error:
            unfinished += 1
            assert "unfinished" in str(error)  # noqa: PT017
    assert unfinished
    write(store)
    assert_complete(store)


def test_appends_killed_again_and_again(store, tmp_path):
    write(store, FIRST, 64)
    rng, sizes = np.random.default_rng(0), [FIRST]
    for _ in range(4):
        with processes(tmp_path, (append, store)) as (child,):
            wait_for_files(store, count_files(store) + rng.integers(1, 30), child)
            time.sleep(rng.uniform(0, 0.01))
        sizes.append(checked_size(store))
        assert krein.verify_store(store).ok
    assert sizes == sorted(sizes)
    assert sizes[1] < len(X)
    append(store)
    assert_complete(store)


def test_two_writers_of_one_matrix(store, tmp_path):
    with processes(tmp_path, (write, store), (write, store)) as children:
        assert all(map(finished, children))
    assert_complete(store)


def test_two_appenders_and_a_reader(store, tmp_path):
    write(store, FIRST, 64)
    early, sizes = krein.open_matrix(store), []
    with processes(tmp_path, (append, store, 0, 2), (append, store, 1, 2)) as children:
        while any(child.is_alive() for child in children):
            sizes.append(checked_size(store))
        assert all(map(finished, children))
    assert sizes == sorted(sizes)
    assert len(set(sizes)) > 1
    assert np.array_equal(early, EXPECTED[:FIRST, :FIRST])
    assert krein.prune_store(store)
    assert_complete(store)


def test_one_of_many_racing_creators_wins(store):
    location = location_of(store)
    with ThreadPoolExecutor(8) as pool:
        for key in "ab":
            won = list(pool.map(location.create, key * 8, [bytes([at]) for at in range(8)]))
            assert won.count(True) == 1
            assert location.read(key).tolist() == [won.index(True)]


def test_a_flipped_bit_and_a_deleted_tile_on_s3(s3):
    store, client = s3.url("harmed"), s3.client()
    write(store, edge=64)
    flipped, deleted, *_ = (key for key in location_of(store).keys("panels") if "/c/" in key)
    content = bytearray(client.get(f"harmed/{flipped}").bytes())
    content[9] ^= 4
    client.put(f"harmed/{flipped}", bytes(content))
    client.delete(f"harmed/{deleted}")
    with pytest.raises(DamagedStoreError, match=flipped):
        checked_size(store)
    assert krein.verify_store(store, repair=True).repaired == [flipped, deleted]
    assert_complete(store)


def test_s3_goes_away_and_comes_back(s3, tmp_path):
    fresh, grown = s3.url("fresh"), s3.url("grown")
    write(grown, FIRST, 64)
    opened = krein.open_matrix(grown)
    with processes(tmp_path, (write, fresh), (append, grown)) as children:
        wait_for_files(fresh, 20, children[0])
        s3.kill()
        try:
            with pytest.raises(StoreError, match="Could not read") as failure:
                opened[0, 1]
        finally:
            s3.start()
        for child in children:
            child.join(120)  # whether it outlasted the gap or gave up
    assert failure.type is StoreError  # an outage is not damage
    assert checked_size(grown) >= FIRST
    write(fresh)
    append(grown)
    assert_complete(fresh)
    assert_complete(grown)


def test_wrong_keys_and_absent_stores_on_s3_are_explained(s3, monkeypatch):
    with pytest.raises(StoreError, match="There is no matrix"):
        krein.open_matrix(s3.url("absent.zarr"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(StoreError, match="Could not .*403") as failure:
        write(s3.url("denied"))
    assert "not-the-secret" not in str(failure.value)


def test_workers_write_append_repair_and_search_through_s3(s3, tmp_path):
    def gap(a, b):
        if a[0] < 0:
            raise ValueError("negative")
        return np.abs(a - b).sum()

    store = s3.url("cluster")
    with local_cluster() as client:
        krein.write_matrix(krein.pairwise(X[:FIRST], metric=gap), store)
        for batch in np.split(X[FIRST:], 9):
            stored = krein.append_objects(store, batch, metric=gap)
        assert stored.symmetric
        location_of(store).delete(stored.source.record.panels[0].array.path)
        assert krein.verify_store(store, repair=True, metric=gap).repaired
        assert_complete(store)
        neighbours = krein.nearest(stored, 2)[1]
        with pytest.raises(krein.InputError, match="'bad' and '0': ValueError: negative"):
            krein.append_objects(store, -X[1:201], ids=["bad", *range(500, 699)], metric=gap)
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(counts.values()) > 0
    assert np.array_equal(neighbours, np.sort(EXPECTED)[:, 1:3])


def test_files_that_cannot_grow(tmp_path):
    def run(count, most_bytes):
        np.save(tmp_path / "X.npy", X[:count])
        options = "--metric", "cityblock", "--out", tmp_path / "store"
        return subprocess.run(
            krein_command("matrix", tmp_path / "X.npy", *options),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
            capture_output=True,
            text=True,
        )

    write(tmp_path / "warm", edge=512)  # the kernels' cache is a file too
    for count, before in (FIRST, None), (len(X), FIRST):
        failed = run(count, 50_000)
        assert failed.returncode == 1
        assert failed.stderr.splitlines()[-1].startswith("error: Could not write panels/")
        assert not list(tmp_path.rglob("*.partial"))
        assert before is None or checked_size(tmp_path / "store") == before
        assert run(count, 10**9).returncode == 0
    assert_complete(tmp_path / "store")


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system is not allowed here")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_a_disk_that_fills_up_at_any_point_of_an_append(small_disk, monkeypatch):
    def fill_up(leaving):
        (small_disk / "ballast").unlink(missing_ok=True)
        (small_disk / "ballast").write_bytes(
            bytes(max(0, shutil.disk_usage(small_disk).free - leaving))
        )

    store = small_disk / "store"
    write(store, FIRST, 64)
    fill_up(0)
    with pytest.raises(StoreError, match="more bytes, but .* has 0 free"):
        append(store)
    # As when another program takes the room after it was checked.
    monkeypatch.setattr(type(location_of(store)), "free_bytes", lambda self: np.inf)
    for leaving in range(0, 80_000, 4096):
        fill_up(leaving)
        with pytest.raises(StoreError, match="No space left"):
            append(store)
        assert checked_size(store) >= FIRST
    (small_disk / "ballast").unlink()
    append(store)
    assert_complete(store)


def test_peak_memory_stays_within_the_budget(tmp_path):
    def peak(count):
        np.save(tmp_path / "X.npy", points(count))
        options = "--out", tmp_path / "store", "--memory", "64MB", "--overwrite"
        return measured_krein("matrix", tmp_path / "X.npy", *options)[2]

    own = min(peak(300), peak(301))  # the first run may compile
    assert peak(11_400) < own + 64e6
    assert sum(file.stat().st_size for file in tile_files(tmp_path / "store")) > 4 * 64e6
    shutil.rmtree(tmp_path / "store")
