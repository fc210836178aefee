"""Checks of a matrix that users computed themselves."""

from dataclasses import dataclass

import numpy as np

from krein.errors import InputError
from krein.matrix.axis import Axis

# Of the largest value: what sums in float32, or six printed digits, can leave behind.
_ROUNDING = 1e-5
# A last printed digit is rounding only if it is at most this share of the largest value.
_COARSEST_DIGIT = 0.02
# Distances by the product form leave the root of their rounding error on the diagonal.
_DIAGONAL_ROUNDING = 1e-3
_EDGE = 256


@dataclass(frozen=True)
class Asymmetry:
    """The pair that differs most from its mirror image."""

    gap: float
    row: int
    column: int
    is_rounding: bool


def check_values(values: np.ndarray, rows: Axis, columns: Axis) -> None:
    """Refuse entries that no dissimilarity can have, by the ids of their objects."""

    def entry(flat_index: np.intp) -> str:
        row, column = divmod(int(flat_index), values.shape[1])
        return f"d({rows.id_of(row)!r}, {columns.id_of(column)!r}) = {float(values[row, column]):g}"

    least, most = float(values.min()), float(values.max())
    if np.isnan(least):
        raise InputError(
            f"The matrix has NaN (a missing value): {entry(np.isnan(values).argmax())}."
        )
    if np.isinf([least, most]).any():
        raise InputError(f"The matrix has an infinity: {entry(np.isinf(values).argmax())}.")
    diagonal = np.diagonal(values) if rows is columns else np.zeros(1)
    raised = diagonal.max() > _DIAGONAL_ROUNDING * most
    if raised and diagonal.min() > 0 and (diagonal >= values.max(axis=1)).mean() > 0.9:
        raise InputError(
            f"The matrix seems to hold similarities: {entry(np.intp(0))}, and the diagonal is the "
            "largest entry of its rows. Convert them with values='similarities' (--values)."
        )
    if least < -1e-7 * most:
        raise InputError(f"Negative values in data: the matrix has {entry(values.argmin())}.")
    if raised:
        worst = diagonal.argmax() * (len(diagonal) + 1)
        raise InputError(f"The diagonal of the matrix must be zero, but {entry(worst)}.")


def worst_asymmetry(values: np.ndarray) -> Asymmetry:
    gap, row, column = 0.0, 0, 0
    for top in range(0, len(values), _EDGE):
        for left in range(0, top + 1, _EDGE):
            tile = values[top : top + _EDGE, left : left + _EDGE]
            mirror = values[left : left + _EDGE, top : top + _EDGE].T
            if np.array_equal(tile, mirror):
                continue
            gaps = np.abs(tile.astype(float) - mirror)
            if gaps.max() > gap:
                i, j = np.unravel_index(gaps.argmax(), gaps.shape)
                gap, row, column = float(gaps[i, j]), top + int(i), left + int(j)
    return Asymmetry(gap, row, column, not gap or gap <= _rounding_unit(values, row))


def _rounding_unit(values: np.ndarray, row: int) -> float:
    """The most that rounding, in binary or in print, can set two entries apart."""
    largest = float(values.max())
    sample = np.concatenate([values[row], values[:, row]]).astype(float)
    for decimals in range(1, 9):
        unit = 10.0**-decimals
        printed = np.allclose(sample, sample.round(decimals), rtol=2e-7, atol=0)
        if printed and unit <= _COARSEST_DIGIT * largest and (sample % 1).any():
            return max(1.01 * unit, _ROUNDING * largest)
        if printed:
            break
    return _ROUNDING * largest
