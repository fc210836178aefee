"""Checks of the parameters that estimators share."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from krein.errors import InputError, KreinWarning


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_number(name: str, value: Any, *, zero: bool = False, auto: bool = False) -> None:
    """Demand a finite number above 0; or 0 itself, or "auto", where those are allowed."""
    if auto and isinstance(value, str) and value == "auto":
        return
    if not (isinstance(value, Real) and (0 < float(value) < np.inf or (zero and value == 0))):
        allowed = ("'auto' or " if auto else "") + ("0 or " if zero else "")
        raise InputError(f"{name} must be {allowed}a positive number, not {value!r}.")


def is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def resolve_count(name: str, value: Any, automatic: int, available: int) -> int:
    """A parameter that is "auto" or a count, as a count of at most what is available."""
    if isinstance(value, str) and value == "auto":
        return min(automatic, available)
    if not is_count(value):
        raise InputError(f"{name} must be 'auto' or a whole number of 1 or more, not {value!r}.")
    if value > available:
        message = f"{name}={value}, but there are only {available} objects to choose from."
        warnings.warn(message, KreinWarning, stacklevel=3)
    return min(int(value), available)
