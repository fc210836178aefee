"""Inner products about the mean of the objects, or about one of them."""

from typing import Any

import numpy as np

from krein.errors import InputError
from krein.matrix.axis import as_text, locate
from krein.matrix.construct import against_themselves, pairwise, require_symmetric
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.parameters import is_count


def commonality(matrix: Any, center: int | str | None = None) -> np.ndarray:
    """The inner products K(a, b) = (d(a, c)^2 + d(b, c)^2 - d(a, b)^2) / 2, in memory.

    The centre c is an object's index or id, or else the mean of all.

    >>> commonality([[0, 3, 4], [3, 0, 5], [4, 5, 0]], center=0).diagonal().tolist()
    [0.0, 9.0, 16.0]
    """
    matrix = pairwise(matrix, metric="precomputed")
    if matrix.source.square and np.array_equal(np.sort(matrix.rows), np.sort(matrix.columns)):
        matrix = against_themselves(matrix)[0]
    require_symmetric(matrix, "The commonality function")
    centre, squared = centre_index(center, matrix), np.asarray(matrix, float)
    np.square(squared, out=squared)
    if matrix.source.mirrors_exactly:
        return _about(np.divide(squared, -2, out=squared), centre)
    return inner_products(squared, centre)


def inner_products(squared: np.ndarray, centre: int | None = None) -> np.ndarray:
    return _about((squared + squared.T) / -4, centre)


def _about(gram: np.ndarray, centre: int | None) -> np.ndarray:
    about = slice(None) if centre is None else [centre]
    gram -= gram[about].mean(axis=0)
    gram -= gram[:, about].mean(axis=1, keepdims=True)
    gram += 0.0  # leaves no negative zeros
    return gram


def centre_index(center: Any, matrix: Dissimilarity) -> int | None:
    if center is None or (is_count(center, 0) and center < len(matrix)):
        return center
    if isinstance(center, str) and (at := locate(as_text([center]), matrix.ids)[0]) >= 0:
        return int(at)
    raise InputError(
        f"center must be None, or the index or id of one of the {len(matrix):,} objects, not "
        f"{center!r}."
    )
