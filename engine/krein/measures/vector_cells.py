"""What one coordinate of two vectors adds to their total.

Kernels are compiled for the class of a cell, which Numba can cache where it could not cache a
function. Every term is symmetric, never negative, and exactly 0 where its arguments are equal.
"""

from typing import Any, NamedTuple

from numba.extending import overload

from krein.measures.lane_math import (
    INLINED_OVERLOAD,
    at_least_normal,
    exp,
    lane_max,
    lane_sum,
    log,
    power_series,
)
from krein.measures.lanes import Lanes, absolute, if_less, maximum

# For t^2 below this, the two logarithms of the Jensen-Shannon term cancel, and a series is used.
_NEARLY_EQUAL = 0.125
_divergence_series = power_series(lambda k: 1 / ((2 * k + 1) * (2 * k + 2)), _NEARLY_EQUAL)


class Gap(NamedTuple):
    def term(self, x: Any, y: Any) -> Any:
        return absolute(y - x)


class LargestGap(NamedTuple):
    """The one cell whose total is the largest term, not the sum."""

    def term(self, x: Any, y: Any) -> Any:
        return absolute(y - x)


class SquaredGap(NamedTuple):
    def term(self, x: Any, y: Any) -> Any:
        gap = y - x
        return gap * gap


class PowerOfGap(NamedTuple):
    """(gain |x - y|)^p in float64, for a gain that keeps the base at most 1."""

    p: float
    gain: float

    def term(self, x: Any, y: Any) -> Any:
        gap = absolute(y - x) * self.gain
        return if_less(0.0, gap, exp(log(gap) * self.p), 0.0)


class RelativeGap(NamedTuple):
    def term(self, x: Any, y: Any) -> Any:
        size = absolute(x) + absolute(y)
        return if_less(0.0, size, absolute(y - x) / size, 0.0)


class Mismatch(NamedTuple):
    def term(self, x: Any, y: Any) -> Any:
        return if_less(0.0, absolute(y - x), 1.0, 0.0)


class Divergence(NamedTuple):
    """x log(x / m) + y log(y / m), where m is the mean of x and y."""

    def term(self, x: Any, y: Any) -> Any:
        both = x + y
        inverse = 2.0 / at_least_normal(both)
        t = (y - x) * inverse * 0.5
        square = t * t
        near = both * square * _divergence_series(square)
        far = x * log(x * inverse) + y * log(y * inverse)
        return if_less(square, _NEARLY_EQUAL, near, maximum(far, 0.0))


type Cell = Gap | LargestGap | SquaredGap | PowerOfGap | RelativeGap | Mismatch | Divergence


def term(cell: Cell, x: Any, y: Any) -> Any:
    """The term of two `Lanes`. Like the functions below, it exists only inside kernels."""


def merge(cell: Cell, total: Any, more: Any) -> Any:
    """Two partial totals as one: numbers, or lane by lane."""


def across_lanes(cell: Cell, totals: Any) -> Any:
    """The partial totals in all lanes as one number."""


def shared_term(cell: Cell, x: Any, y: Any) -> Any:
    """The term of an axis that two sparse vectors share; in a sum, less their terms against 0."""


@overload(term, **INLINED_OVERLOAD)
def _term(self: Any, x: Any, y: Any) -> Any:
    return self.instance_class.term


@overload(merge, **INLINED_OVERLOAD)
def _merge(cell: Any, total: Any, more: Any) -> Any:
    if cell.instance_class is LargestGap:
        larger = maximum if isinstance(total, Lanes) else max
        return lambda cell, total, more: larger(total, more)
    return lambda cell, total, more: total + more


@overload(across_lanes, **INLINED_OVERLOAD)
def _across_lanes(cell: Any, totals: Any) -> Any:
    reduce = lane_max if cell.instance_class is LargestGap else lane_sum
    return lambda cell, totals: reduce(totals)


@overload(shared_term, **INLINED_OVERLOAD)
def _shared_term(cell: Any, x: Any, y: Any) -> Any:
    def summed(cell: Any, x: Any, y: Any) -> Any:
        zero = x - x
        return term(cell, x, y) - (term(cell, x, zero) + term(cell, zero, y))

    return (lambda cell, x, y: term(cell, x, y)) if cell.instance_class is LargestGap else summed
