"""Measures by name."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.measures import (
    alignment,
    binary_vectors,
    point_sets,
    scaled_vectors,
    series,
    signed,
    strings,
    vectors,
)
from krein.measures.base import Measure
from krein.measures.custom import Custom
from krein.measures.repaired import Repair, Repaired

_FAMILIES = vectors, binary_vectors, scaled_vectors, signed, series, strings, alignment, point_sets
MEASURES: dict[str, type[Measure]] = {
    measure.name: measure for family in _FAMILIES for measure in family.MEASURES
}


def get_measure(metric: Any, params: dict[str, Any] | None = None) -> Measure:
    """The measure that users mean by `metric=` and its parameters."""
    params = {name: _plain(value) for name, value in (params or {}).items()}
    dtype = float_name(params.pop("dtype", "float32"))
    if isinstance(metric, str) and metric in MEASURES:
        known = [field.name for field in fields(MEASURES[metric])]
        for name in params.keys() - known:
            raise InputError(f"Metric {metric!r} has no parameter {name!r}. {_offer(name, known)}")
        listed = {name: _as_list(value) for name, value in params.items()}
        return MEASURES[metric](**listed, dtype=dtype)
    function = metric if callable(metric) else _installed(metric)
    if function is None:
        raise InputError(f"Unknown metric {metric!r}. {_offer(metric, [*MEASURES, 'precomputed'])}")
    symmetric = params.pop("symmetric", None)
    if symmetric not in (None, True, False):
        raise InputError(f"symmetric must be True or False, not {symmetric!r}.")
    title = metric if isinstance(metric, str) else _title(metric)
    return Custom(
        function=function, title=title, arguments=params, declared_symmetric=symmetric, dtype=dtype
    )


def measure_from(description: dict[str, Any], metric: Any = None) -> Measure:
    """The inverse of `Measure.describe`. `metric` supplies the function of a custom measure."""
    if description.get("repairs"):
        *earlier, last = description["repairs"]
        return Repaired.of(measure_from({**description, "repairs": earlier}, metric), Repair(*last))
    name, params = description["name"], dict(description["params"])
    if not description.get("custom"):
        if metric not in (None, name):
            raise InputError(f"The stored measure is {name!r}, not {metric!r}.")
        return get_measure(name, params)
    function = metric if callable(metric) else _installed(metric or name)
    dtype = params.pop("dtype")
    return Custom(function=function, title=name, arguments=params, dtype=dtype)


def _installed(name: Any) -> Any:
    from importlib.metadata import entry_points

    found = entry_points(group="krein.measures", name=name)
    return next((entry.load() for entry in found), None)


def _title(function: Any) -> str:
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def float_name(dtype: Any) -> str:
    for name in ("float32", "float64"):
        try:
            if np.dtype(dtype) == name:
                return name
        except TypeError:
            break
    raise InputError(f"dtype must be float32 or float64, not {dtype!r}.")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_list(value: Any) -> Any:
    """Arrays, tables and tuples as the lists that a store gives back."""
    if isinstance(value, list | tuple):
        return [_as_list(item) for item in value]
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _offer(given: Any, known: list[str]) -> str:
    close = get_close_matches(str(given).lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(sorted(known))}."
