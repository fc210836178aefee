"""Recognises a custom measure by its values on a few pairs, since its code is never stored."""

from typing import Any

import numpy as np

from krein.errors import InputError
from krein.matrix.axis import Axis
from krein.matrix.sources import ComputedSource
from krein.measures.base import Measure
from krein.measures.custom import Custom, beyond_rounding, some_pairs

# Each is [position, position, value].
type Probes = list[list[Any]]

PROBE_COUNT = 12


def take_probes(measure: Measure | None, axis: Axis) -> Probes:
    """Empty for a built-in measure, which its name and parameters pin down."""
    if measure is None or not (isinstance(measure.base, Custom) and axis.has_objects):
        return []
    pairs = zip(*some_pairs(axis.size, PROBE_COUNT), strict=True)
    return [[int(i), int(j), _value(measure, axis, i, j)] for i, j in pairs]


def probes_agree(measure: Measure | None, probes: Probes, axis: Axis) -> bool:
    if measure is None or not axis.has_objects or getattr(measure.base, "function", None) is None:
        return True
    values = [_value(measure, axis, i, j) for i, j, _ in probes]
    return not beyond_rounding(np.array([value for _, _, value in probes]), np.array(values)).any()


def check_probes(measure: Measure | None, probes: Probes, axis: Axis, home: object) -> None:
    if not probes_agree(measure, probes, axis):
        raise InputError(
            f"The function given for {measure} is not the one that {home} was made with: it gives "
            "other values on stored pairs."
        )


def _value(measure: Measure, axis: Axis, i: int, j: int) -> float:
    both = np.array([i, j])
    pair = Axis(2, axis.ids_at(both), axis.objects_at(both))
    return float(ComputedSource(measure, pair, pair, False).read(*np.arange(2)[:, None])[0, 0])
