"""A Prefect server for the length of one command, unless one is configured.

Prefect's own temporary server outlives a client that is killed, and takes any local request. This
one ends when its parent's pipe closes, and has a password. It keeps Prefect's usual database, so
that past runs show in `prefect flow-run ls`.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from krein.errors import KreinError


@contextmanager
def starting_server(
    scheduling: bool = False,
) -> Iterator[Callable[[], AbstractContextManager[Any]]]:
    """Start one in the background. The callable waits for it, and points Prefect at it."""
    from prefect import settings

    if settings.get_current_settings().api.url:
        yield _configured_server
        return
    password = f"krein:{secrets.token_urlsafe()}"
    environment = {
        **os.environ,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    with tempfile.TemporaryFile() as log:
        # A session of its own: a signal to ours must not cut a database migration short.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *["--scheduling"] * scheduling],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
        assert process.stdin is not None
        assert process.stdout is not None
        announcements = process.stdout

        def connect() -> AbstractContextManager[Any]:
            url = announcements.readline().decode().strip()
            if not url:
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise KreinError(f"The local Prefect server did not start: {cause}")
            return _connected(url, password)

        try:
            yield connect
        finally:
            process.stdin.close()
            process.stdout.close()
            threading.Thread(target=process.wait, daemon=True).start()


@contextmanager
def _connected(url: str, password: str) -> Iterator[None]:
    from prefect import settings
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    chosen: dict[Any, str] = {
        settings.PREFECT_API_URL: url,
        settings.PREFECT_API_AUTH_STRING: password,
    }
    with settings.temporary_settings(chosen):
        try:
            yield
        finally:
            # They send in the background, and would otherwise find the server gone.
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _configured_server() -> AbstractContextManager[Any]:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if (error := client.api_healthcheck()) is not None:
            raise KreinError(
                f"The Prefect server in PREFECT_API_URL does not answer ({error}). Start it, or "
                "unset that setting to let Krein run one of its own."
            )
    return nullcontext()


def _serve_until_parent_ends() -> None:
    import asyncio

    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    listener = socket.create_server(("127.0.0.1", 0))
    app = create_app(ephemeral="--scheduling" not in sys.argv, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))

    async def serve() -> None:
        with _alone_in(get_current_settings().home):  # two first runs must not both migrate
            serving = asyncio.create_task(server.serve([listener]))
            while not (server.started or serving.done()):
                await asyncio.sleep(0.02)
        if server.started:
            with suppress(BrokenPipeError):
                os.write(1, f"http://127.0.0.1:{listener.getsockname()[1]}/api\n".encode())
            await asyncio.to_thread(sys.stdin.buffer.read)
            server.should_exit = True
        await serving

    asyncio.run(serve())


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    home.mkdir(parents=True, exist_ok=True)
    with (home / "krein-server.lock").open("w") as lock:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    _serve_until_parent_ends()
