"""Lets one run at a time work in a folder of results, and frees it when that run dies."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from krein.errors import StoreError
from krein.storage.location import Location

_FOLDER = ".lease"
_RENEWAL_SECONDS = 2.0
_EXPIRY_SECONDS = 30.0


class BusyError(StoreError):
    """Another run holds the lease."""


@contextmanager
def lease(out: Location) -> Iterator[None]:
    """Leases are numbered, and creating the next one is how an abandoned one is taken over."""
    me, ended = psutil.Process(), threading.Event()
    holder = {"host": socket.gethostname(), "pid": me.pid, "started": me.create_time()}

    def signed() -> bytes:
        return json.dumps(holder | {"renewed": time.time()}).encode()

    def renew() -> None:
        while not ended.wait(_RENEWAL_SECONDS):
            with suppress(StoreError):  # the work itself will meet the same fault, and tell
                out.write(key, signed())

    while True:
        latest = max((name for name in out.keys(_FOLDER) if name[-8:].isdecimal()), default=None)
        if latest is not None:
            _await_expiry(out, latest)
        key = f"{_FOLDER}/{int(latest[-8:]) + 1 if latest else 1:08}"
        if out.create(key, signed()):
            break
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ended.set()
        renewer.join()
        with suppress(StoreError):
            if max(out.keys(_FOLDER), default=key) == key:
                out.delete(_FOLDER)


def _await_expiry(out: Location, key: str) -> None:
    """Clocks differ between hosts, so a lease is alive if it is seen to change."""
    first, deadline = _holder(out, key), time.monotonic() + _EXPIRY_SECONDS
    if first is None or (first["host"] == socket.gethostname() and not _is_running(first)):
        return
    while (now := _holder(out, key)) == first and time.monotonic() < deadline:
        time.sleep(_RENEWAL_SECONDS / 4)
    if now not in (None, first):
        raise BusyError(
            f"Another run (process {first['pid']} on {first['host']}) is working in {out}."
        )


def _holder(out: Location, key: str) -> dict[str, Any] | None:
    stored = out.read(key)
    return json.loads(stored.tobytes()) if stored is not None and stored.size else None


def _is_running(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        same = abs(process.create_time() - holder["started"]) < 2
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
