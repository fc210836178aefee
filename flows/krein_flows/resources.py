"""The memory budget and the cluster under which a command or a flow works."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from krein.errors import InputError, KreinError, KreinWarning
from krein.execution.cluster import check_cluster
from krein.execution.memory import parse_memory

_CONNECT_SECONDS = 10


@contextmanager
def resources(memory: str | int | None, scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if memory is not None:
            import dask

            stack.enter_context(dask.config.set({"krein.memory": parse_memory(memory)}))
        if scheduler is not None:
            client = stack.enter_context(_connected(scheduler))
            stack.enter_context(client.as_current())
            if not client.nthreads():
                message = f"{scheduler} has no workers yet. Waiting for the first."
                warnings.warn(message, KreinWarning, stacklevel=1)
                client.wait_for_workers(1)
            check_cluster(client)
        yield


def _connected(address: str) -> Any:
    from distributed import Client

    if "@" in address:
        raise InputError("A scheduler's address must hold no credentials. Use Dask's TLS.")
    try:
        # As the default, one that failed to connect would stay so.
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = " Are Dask's TLS certificates configured?" if address.startswith("tls") else ""
        cause = str(error).rstrip(".")
        raise KreinError(
            f"Could not reach a Dask scheduler at {address}: {cause}.{advice}"
        ) from error
