"""Shows a flow run's progress, metrics and spectrum in Prefect."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)

from krein.execution.progress import watch_progress

_SECONDS_BETWEEN_UPDATES = 2.0
_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>()#+!|~&]")


@contextmanager
def progress_artifact(stage: str) -> Iterator[None]:
    """The share that is done of the stage's current step."""
    artifact = create_progress_artifact(0.0, key=f"krein-{stage}-progress", description=stage)
    shown = time.monotonic()

    def update(label: str, done: int, total: int) -> None:
        nonlocal shown
        if total and time.monotonic() > shown + _SECONDS_BETWEEN_UPDATES:
            update_progress_artifact(artifact, 100 * done / total, f"{stage}: {label}")  # type: ignore[arg-type]
            shown = time.monotonic()

    with watch_progress(update):
        yield
    update_progress_artifact(artifact, 100.0, stage)  # type: ignore[arg-type]


def show_rows(name: str, rows: dict[str, str]) -> None:
    """Prefect renders a cell as Markdown, and users' ids must stay text."""
    table = [
        {"what": what, "value": _MARKDOWN.sub(r"\\\g<0>", text)} for what, text in rows.items()
    ]
    create_table_artifact(table, key=f"krein-{name}")


def show_spectrum(embedding: dict[str, Any]) -> None:
    eigenvalues = sorted(embedding["eigenvalues"], reverse=True)
    table = [{"axis": at, "eigenvalue": value} for at, value in enumerate(eigenvalues, start=1)]
    create_table_artifact(table, key="krein-spectrum")
