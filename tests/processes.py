"""Starts and stops the real processes that tests need."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

_PATIENCE_SECONDS = 240


@contextmanager
def running(command, log, *, cwd=None, **environment):
    """In a process group of its own, which is killed at the end. None unsets a variable."""
    merged = {**os.environ, **environment}
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env={name: str(value) for name, value in merged.items() if value is not None},
            start_new_session=True,
        )
    process.log = log
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    if process.returncode is None:  # afterwards its id may be another's
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process, every=0.05):
    """The first true value of `condition()`, which must come while the process lives."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        ended = process.poll() is not None
        if found := condition():
            return found
        if ended:
            break
        time.sleep(every)
    raise AssertionError(f"{process.args} did not get that far:\n{process.log.read_text()[-3000:]}")


def finish(process):
    """Its exit code and its output."""
    return process.wait(_PATIENCE_SECONDS), process.log.read_text()


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]
