"""Lets a caller watch the driver's work. In a notebook that has no watcher, it shows a bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from krein.execution.notebook_bar import NotebookBar

# Called with a label, the blocks done and the blocks in all.
type Listener = Callable[[str, int, int], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("krein_progress", default=())
_in_notebooks = (NotebookBar(),)


@contextmanager
def watch_progress(listener: Listener) -> Iterator[None]:
    """Call `listener(label, done, total)` as the blocks of each step are finished."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def report_progress(label: str, done: int, total: int) -> None:
    for listener in _listeners.get() or (_in_notebooks if "ipykernel" in sys.modules else ()):
        listener(label, done, total)
