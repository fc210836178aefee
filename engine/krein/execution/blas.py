"""Keeps BLAS to one thread while Krein's own threads share the cores."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Also for what comes between passes: BLAS threads spin on after a call, and would slow them.

    The limit is process-wide, so of overlapping runs the last to end lifts it.
    """
    with _lock:
        _limits.append(_controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@cache
def _controller(with_scipy: bool) -> Any:
    """It knows the libraries that are loaded when it is made, and SciPy brings its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
