"""Saturated squares in one vectorised sweep. NumPy's expm1 is ten times slower without AVX-512."""

from functools import cache
from math import factorial

import numpy as np

from krein.measures.jit import kernel

# expm1(x) comes from its series at x / 2^7, by expm1(2 x) = expm1(x) (expm1(x) + 2).
_DOUBLINGS = 7


def saturate_squares(roots: np.ndarray, beta: float) -> None:
    """In a contiguous array, replace each d by -expm1(-beta d^2) / beta."""
    number = roots.dtype.type
    _sweep(
        roots.ravel("K"), number(-beta / 2**_DOUBLINGS), number(-1 / beta), *_constants(roots.dtype)
    )


@cache
def _constants(dtype: np.dtype) -> tuple[object, ...]:
    """Where expm1 has reached -1, and the coefficients that the precision sees, the last first."""
    number, eps = dtype.type, float(np.finfo(dtype).eps)
    least = np.log(eps / 4) / 2**_DOUBLINGS
    count = next(k for k in range(1, 30) if abs(least) ** k / factorial(k + 1) < eps / 4)
    return number(least), number(2), tuple(number(1 / factorial(k)) for k in range(count, 0, -1))


@kernel
def _sweep(
    values: np.ndarray, rate: float, scale: float, least: float, two: float, series: tuple[float]
) -> None:
    for at in range(values.size):
        x = rate * values[at] * values[at]
        x = x if x > least else least
        y = series[0] * x
        for term in range(1, len(series)):
            y = (y + series[term]) * x
        for _ in range(_DOUBLINGS):
            y *= y + two
        values[at] = y * scale
