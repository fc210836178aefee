"""Distances in the units of their objects, which may be out of the range of the dtype."""

import math

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure, first_owner, flat_values
from krein.measures.objects import Objects, is_sparse


def require_representable(measure: Measure, objects: Objects, id_of: IdOf, power: int = 1) -> None:
    """Refuse objects whose spread of values, to this power, is out of range of the dtype."""
    values = flat_values(objects)
    if values.dtype.kind != "f" or not values.size:
        return
    low, high = float(values.min()), float(values.max())
    spread = max(high, 0) - min(low, 0) if is_sparse(objects) else high - low
    limits = np.finfo(measure.dtype)
    if not spread or math.log(limits.tiny) < power * math.log(spread) < math.log(limits.max):
        return
    extreme = max(low, high, key=abs)
    owner = id_of(first_owner(objects, values == extreme))
    raise _out_of_range(measure, f"Object {owner!r} holds {extreme:.3g}, so values")


def in_units(measure: Measure, values: np.ndarray, unit: float, power: int = 1) -> np.ndarray:
    """Multiply by unit^power, in place if possible, and refuse a result that overflows."""
    if unit == 1:
        return values
    if not 1e-15 < unit < 1e15:
        values = values.astype(np.float64, copy=False)
    with np.errstate(over="ignore", under="ignore"):
        for _ in range(power):
            values *= unit
    require_no_overflow(measure, values)
    return values


def require_no_overflow(measure: Measure, values: np.ndarray) -> None:
    if not float(values.max()) <= float(np.finfo(measure.dtype).max):
        raise _out_of_range(measure, "Some values")


def _out_of_range(measure: Measure, subject: str) -> InputError:
    other = ", or pass dtype='float64'" if measure.dtype == "float32" else ""
    return InputError(
        f"{subject} of {measure} are out of the range of {measure.dtype}. Rescale the data{other}."
    )
