import threading
import time

import dask
import pytest

import krein
from krein.execution.driver import run_blocks
from krein.execution.progress import watch_progress


def collect(function, blocks, **options):
    results = []
    run_blocks(function, blocks, lambda block, result: results.append(result), label="x", **options)
    return results


def test_results_combine_in_block_order_whichever_ends_first():
    second_done = threading.Event()

    def work(block):
        assert second_done.wait(30) if block == 0 else second_done.set() is None
        return block

    with dask.config.set(num_workers=2):
        assert collect(work, range(6)) == list(range(6))


def test_one_block_runs_inline_and_many_on_threads():
    here = threading.get_ident()
    assert collect(lambda block: threading.get_ident(), [0]) == [here]
    assert here not in collect(lambda block: threading.get_ident(), [0, 1])


def test_the_budget_limits_the_blocks_under_way():
    running = []

    def work(block):
        running.append(block)
        time.sleep(0.005)
        together = len(running)
        running.remove(block)
        return together

    with dask.config.set({"krein.memory": "100MB", "num_workers": 4}):
        assert max(collect(work, range(12), block_bytes=60 * 10**6)) == 1


def test_a_failure_stops_the_rest():
    started = []

    def work(block):
        started.append(block)
        raise ValueError(block)

    with pytest.raises(ValueError, match="0"):
        collect(work, range(1000))
    assert len(started) < 1000


def test_progress_is_reported():
    seen = []
    with watch_progress(lambda *event: seen.append(event)):
        collect(abs, range(2))
    assert seen == [("x", 0, 2), ("x", 1, 2), ("x", 2, 2)]


def test_a_bad_budget_is_explained():
    with dask.config.set({"krein.memory": "plenty"}), pytest.raises(krein.InputError, match="2GB"):
        collect(abs, range(2))
