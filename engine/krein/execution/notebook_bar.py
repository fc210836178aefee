"""A progress bar for Jupyter, in plain HTML so that it needs no widgets."""

import time
from html import escape
from typing import Any

_SECONDS_BEFORE_SHOWING = 0.5
_SECONDS_BETWEEN_UPDATES = 0.1


class NotebookBar:
    """One for each cell, shared by its steps. It appears for slow work, and goes when that ends."""

    def __init__(self) -> None:
        self._cell: Any = None
        self._handle: Any = None
        self._due = 0.0
        self._visible = False

    def __call__(self, label: str, done: int, total: int) -> None:
        if total <= 1:
            return
        from IPython import get_ipython

        cell, now = getattr(get_ipython(), "execution_count", None), time.monotonic()
        if cell != self._cell:
            self._cell, self._handle, self._due = cell, None, now + _SECONDS_BEFORE_SHOWING
        if done == total:
            if self._visible:
                self._show("")
        elif cell is not None and now >= self._due:
            self._due = now + _SECONDS_BETWEEN_UPDATES
            bar = f'<progress value="{done}" max="{total}"></progress>'
            self._show(f"{bar} {escape(label)}: {done:,} of {total:,}")

    def _show(self, html: str) -> None:
        from IPython.display import display

        self._visible = bool(html)
        if self._handle is None:
            self._handle = display({"text/html": html}, raw=True, display_id=True)
        else:
            self._handle.update({"text/html": html}, raw=True)
