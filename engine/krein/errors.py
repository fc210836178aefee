"""The exceptions and the warning that users see."""

from collections.abc import Callable
from typing import Any


class KreinError(Exception):
    """A failure that Krein can explain. The message gives the cause and the way out."""


class InputError(KreinError, ValueError):
    """Objects, labels, a matrix or a parameter that cannot be used."""


class StoreError(KreinError):
    """A store that is absent, unfinished, unreachable, or holds something else."""


class DamagedStoreError(StoreError):
    """Committed data that is missing or fails its checksum."""


class KreinWarning(UserWarning):
    """The result is valid, but is not all that was asked for."""


def quote(items: Any, most: int = 5, name_of: Callable[[Any], str] = str) -> str:
    """The names of the first few, for a message."""
    shown = ", ".join(repr(name_of(item)) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
