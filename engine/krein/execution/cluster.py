"""Finds the Dask cluster, makes sure that it runs this Krein, and explains its failures."""

import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from krein.errors import KreinError
from krein.version import build

_checked: WeakSet[Any] = WeakSet()


def active_client() -> Any:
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


def require_build(wanted: str, found: str, who: str) -> None:
    if found != wanted:
        raise KreinError(
            f"{who} has {found}, but the client has {wanted}. Install the same one everywhere."
        )


def check_cluster(client: Any) -> None:
    """Once for each client. Workers that join later are checked by their tasks."""

    def installed() -> str:  # nested, so that it travels as code to a process without Krein
        try:
            from krein.version import build
        except ImportError:
            return "no usable Krein"
        return build()

    if client in _checked:
        return
    for address, found in client.run(installed, on_error="ignore").items():
        require_build(build(), found, f"The worker at {address}")
    require_build(build(), client.run_on_scheduler(installed), "The scheduler")
    _checked.add(client)


@contextmanager
def explaining_losses(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise KreinError(
            "The same block has killed several workers, most likely for lack of memory. Lower the "
            "budget (--memory) or enlarge the workers, and run again to resume."
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise KreinError(
            "The connection to the Dask scheduler was lost. What is stored is kept: run again to "
            "resume."
        ) from error
