"""Measures by name."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.measures import series, vectors
from krein.measures.base import Measure

MEASURES: dict[str, type[Measure]] = {
    measure.name: measure for family in (series, vectors) for measure in family.MEASURES
}


def get_measure(metric: Any, params: dict[str, Any] | None = None) -> Measure:
    """The measure that users mean by `metric=` and its parameters."""
    if not isinstance(metric, str) or metric not in MEASURES:
        raise InputError(f"Unknown metric {metric!r}. {_offer(metric, [*MEASURES, 'precomputed'])}")
    params = {name: _plain(value) for name, value in (params or {}).items()}
    known = [field.name for field in fields(MEASURES[metric])]
    for name in params.keys() - known:
        raise InputError(f"Metric {metric!r} has no parameter {name!r}. {_offer(name, known)}")
    return MEASURES[metric](**{**params, "dtype": float_name(params.get("dtype", "float32"))})


def measure_from(description: dict[str, Any]) -> Measure:
    """The inverse of `Measure.describe`."""
    return get_measure(description["name"], description["params"])


def float_name(dtype: Any) -> str:
    for name in ("float32", "float64"):
        try:
            if np.dtype(dtype) == name:
                return name
        except TypeError:
            break
    raise InputError(f"dtype must be float32 or float64, not {dtype!r}.")


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _offer(given: Any, known: list[str]) -> str:
    close = get_close_matches(str(given).lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(sorted(known))}."
