"""The one driver: a function of a block, run inline, on threads or on a cluster."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from krein.execution.memory import memory_budget
from krein.execution.progress import report_progress

B = TypeVar("B")
_Call: TypeAlias = Callable[[], Any]
_Results: TypeAlias = Generator[Any, None, None]

# A cluster task costs milliseconds, so quick blocks travel together.
_TASK_SECONDS = 0.5
_QUEUED_PER_THREAD = 3

_state = threading.local()


def run_blocks(
    function: Callable[..., Any],
    blocks: Sequence[B],
    combine: Callable[[B, Any], object] | None = None,
    *,
    label: str,
    inputs: Callable[[B], tuple[Any, ...]] = lambda block: (),
    block_bytes: int = 0,
) -> None:
    """Call `function(block, *inputs(block))` for each block, then `combine(block, result)`.

    `function` runs on the workers. `inputs` and `combine` run here, `combine` in block order, so
    that the answer does not depend on the workers. `block_bytes` is the most memory that one call
    needs, and limits how many are under way.
    """
    calls = (partial(function, block, *inputs(block)) for block in blocks)
    report_progress(label, 0, len(blocks))
    with closing(_results(calls, len(blocks), block_bytes)) as results:
        for done, (block, result) in enumerate(zip(blocks, results, strict=True), start=1):
            if combine is not None:
                combine(block, result)
            report_progress(label, done, len(blocks))


def thread_count() -> int:
    """How many blocks can run at once."""
    client = _active_client()
    if client is not None:
        return max(1, sum(client.nthreads().values()))
    import dask
    from dask.system import CPU_COUNT

    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def on_cluster() -> bool:
    return _active_client() is not None


def _results(calls: Iterator[_Call], count: int, block_bytes: int) -> _Results:
    if count <= 1 or getattr(_state, "in_block", False):
        return (call() for call in calls)
    affordable = max(1, memory_budget() // max(block_bytes, 1))
    client = _active_client()
    if client is None:
        return _on_threads(calls, affordable)
    return _on_workers(client, calls, count, affordable)


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client
    from distributed.worker import thread_state

    if hasattr(thread_state, "key"):
        return None  # a task that waited for tasks of its own could starve the cluster
    try:
        return default_client()
    except ValueError:
        return None


def _run_batch(calls: list[_Call]) -> tuple[list[Any], float]:
    started = time.perf_counter()
    _state.in_block = True
    try:
        return [call() for call in calls], time.perf_counter() - started
    finally:
        _state.in_block = False


def _in_order(submit_next: Callable[[], Any], window: Callable[[], int]) -> _Results:
    """Results of the futures that `submit_next` gives until it gives None, `window` at a time."""
    pending: deque[Any] = deque()
    try:
        while True:
            while len(pending) < window() and (future := submit_next()) is not None:
                pending.append(future)
            if not pending:
                return
            yield pending[0].result()
            pending.popleft()
    finally:
        for future in pending:
            future.cancel()


def _on_threads(calls: Iterator[_Call], affordable: int) -> _Results:
    from dask.threaded import ContextAwareThreadPoolExecutor

    threads = min(thread_count(), affordable)
    window = min(threads * _QUEUED_PER_THREAD, affordable)

    def submit_next() -> Any:
        call = next(calls, None)
        return None if call is None else pool.submit(_run_batch, [call])

    with (
        single_threaded_blas(),
        ContextAwareThreadPoolExecutor(threads) as pool,
        closing(_in_order(submit_next, lambda: window)) as batches,
    ):
        for results, _ in batches:
            yield from results


def _on_workers(client: Any, calls: Iterator[_Call], count: int, affordable: int) -> _Results:
    import dask

    threads = thread_count()
    window = threads * _QUEUED_PER_THREAD
    batch_size, unsent = 1, count

    def submit_next() -> Any:
        nonlocal unsent
        batch = list(islice(calls, max(1, min(batch_size, unsent // window, affordable // window))))
        if not batch:
            return None
        unsent -= len(batch)
        # A block of an array in memory travels with its task: scattered data dies with a worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return client.submit(partial(_run_batch, batch), pure=False)

    with closing(_in_order(submit_next, lambda: window)) as batches:
        for results, seconds in batches:
            batch_size = int(_TASK_SECONDS * len(results) / max(seconds, 1e-4))
            yield from results


@cache
def _blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Also for what comes between passes: BLAS threads spin on after a call, and would slow them.

    The limit is process-wide, so of overlapping runs the last to end lifts it.
    """
    with _blas_lock:
        _blas_limits.append(_blas_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()
