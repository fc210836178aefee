"""Distance between coordinates of which some count negatively."""

from dataclasses import dataclass

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure
from krein.measures.objects import Objects
from krein.measures.vectors import SquaredEuclidean

_SQUARES = SquaredEuclidean(dtype="float64")


def signed_squares(rows: Objects, columns: Objects, negative: int) -> np.ndarray:
    """Squared distances over the first axes, less those over the last `negative` ones."""
    _SQUARES.check_comparable(rows, columns)
    split = rows.shape[1] - negative
    squares = np.zeros((rows.shape[0], columns.shape[0]))
    if split:
        squares += _SQUARES.block(rows[:, :split], columns[:, :split])
    if negative:
        squares -= _SQUARES.block(rows[:, split:], columns[:, split:])
    return squares


@dataclass(frozen=True, kw_only=True)
class PseudoEuclidean(Measure):
    """The root of `signed_squares`, and 0 where that is negative."""

    name = "pseudo_euclidean"
    takes_vectors = True

    negative: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.negative, int) or self.negative < 0:
            raise InputError(f"negative is a number of axes, not {self.negative!r}.")

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        objects = _SQUARES.prepare(objects, id_of)
        if self.negative > objects.shape[1]:
            raise InputError(f"{self.negative} of {objects.shape[1]} axes cannot be negative.")
        return objects

    def check_comparable(self, first: Objects, second: Objects) -> None:
        _SQUARES.check_comparable(first, second)

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        return np.sqrt(signed_squares(rows, columns, self.negative).clip(0)).astype(self.dtype)

    def seconds_per_pair(self, objects: Objects) -> float:
        return 3 * _SQUARES.seconds_per_pair(objects)


class SignedRoots(PseudoEuclidean):
    """Keeps the sign of a negative square. No dissimilarity, but it ranks as the squares do."""

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        squares = signed_squares(rows, columns, self.negative)
        return np.copysign(np.sqrt(np.abs(squares)), squares).astype(self.dtype)


class SignedSquares(PseudoEuclidean):
    """No dissimilarity either, for callers that would only square the roots again."""

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        return signed_squares(rows, columns, self.negative).astype(self.dtype, copy=False)


MEASURES: tuple[type[Measure], ...] = (PseudoEuclidean,)
