"""Turns a matrix of squares or of similarities into plain dissimilarities, when told to."""

import numpy as np

from krein.errors import InputError
from krein.matrix.axis import Axis

KINDS = ("dissimilarities", "squared", "similarities")

# Of the largest value: how far below zero rounding can push a square.
_ROUNDING = 1e-6


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"values must be one of {', '.join(map(repr, KINDS))}, not {kind!r}.")


def as_dissimilarities(values: np.ndarray, kind: str, rows: Axis, columns: Axis) -> np.ndarray:
    """Similarities s become sqrt(s_ii + s_jj - 2 s_ij), which keeps their signed geometry."""
    check_kind(kind)
    if kind == "dissimilarities" or not np.isfinite([values.min(), values.max()]).all():
        return values  # the checks that follow name what is not finite
    squares = values.astype(
        np.result_type(values, np.float32) if values.dtype.kind == "f" else float
    )
    allowed = _ROUNDING * float(np.abs(squares).max())
    if kind == "similarities":
        if rows is not columns:
            raise InputError("Only a square matrix of similarities has the diagonal to convert by.")
        own = squares.diagonal().copy()
        squares *= -2
        squares += own[:, None] + own
    if squares.min() < -allowed:
        row, column = divmod(int(squares.argmin()), squares.shape[1])
        pair = f"{rows.id_of(row)!r} and {columns.id_of(column)!r}"
        raise InputError(
            f"The squared dissimilarity of {pair} is {squares[row, column]:g}, below zero."
            if kind == "squared"
            else f"Objects {pair} are more similar to each other ({values[row, column]:g}) than to "
            "themselves, so sqrt(s_ii + s_jj - 2 s_ij) has no value."
        )
    return np.sqrt(squares.clip(0, out=squares), out=squares)
