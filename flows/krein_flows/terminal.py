"""What a command shows on standard error: its progress and its notes."""

import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from krein.errors import KreinWarning
from krein.execution.progress import watch_progress

_SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    """Tell the person at the terminal. Results go to standard output; this does not."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def showing_work() -> Iterator[None]:
    progress = _progress_bars() if sys.stderr.isatty() else _progress_lines()
    with warnings.catch_warnings(), progress:
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
    say(f"{'note' if issubclass(category, KreinWarning) else category.__name__}: {message}")


@contextmanager
def _progress_bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    bars: dict[str, TaskID] = {}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()

    def update(label: str, done: int, total: int) -> None:
        if total <= 1:
            return
        step = _step(label)
        if step not in bars:
            bars[step] = progress.add_task(label, total=total)
        if not done:
            progress.reset(bars[step], total=total)
        progress.update(bars[step], description=label, completed=done, total=total)

    console = Console(stderr=True)
    with (
        Progress(*columns, console=console, redirect_stdout=False) as progress,
        watch_progress(update),
    ):
        yield


@contextmanager
def _progress_lines() -> Iterator[None]:
    """For logs: a line when a step first appears, and now and then while it lasts."""
    seen: set[str] = set()
    last = time.monotonic()

    def update(label: str, done: int, total: int) -> None:
        nonlocal last
        if total > 1 and (
            _step(label) not in seen or time.monotonic() > last + _SECONDS_BETWEEN_LINES
        ):
            seen.add(_step(label))
            last = time.monotonic()
            say(f"{label}: {done:,} of {total:,}" if done else f"{label}: {total:,} blocks")

    with watch_progress(update):
        yield


def _step(label: str) -> str:
    """The passes of one step share a bar."""
    return re.sub(r", pass \d+$", "", label)
