"""Lets a caller watch the driver's work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with a label, the blocks done and the blocks in all.
Listener: TypeAlias = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("krein_progress", default=None)


@contextmanager
def watch_progress(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(label: str, done: int, total: int) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(label, done, total)
