"""Files of objects, as the matrices that commands work on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.formats import matrices
from krein.formats.objects import ObjectFile, read_objects
from krein.matrix.axis import locate, quote
from krein.matrix.construct import between, object_axis, pairwise
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.base import Measure
from krein.measures.registry import get_measure


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Say which file a complaint about objects concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_input(
    path: str, precomputed: bool, reading: dict[str, Any], *, new_rows: bool = True
) -> ObjectFile:
    """With `precomputed`, the data is a `Dissimilarity`."""
    if not precomputed:
        return read_objects(path, **reading)
    file = matrices.read_matrix(path, new_rows=new_rows, **reading)
    matrix = file.matrix
    return ObjectFile(matrix, matrix.ids, matrix.source.rows.named, file.labels, None)


def read_matrix(
    path: str, metric: str, params: dict[str, Any], reading: dict[str, Any]
) -> tuple[ObjectFile, Dissimilarity]:
    """A file, and the lazy matrix of its objects against themselves."""
    if metric != "precomputed":
        get_measure(metric, params)  # a mistake here is not the file's
    elif params:
        raise InputError("A precomputed matrix takes no --param.")
    file = read_input(path, metric == "precomputed", reading, new_rows=False)
    with naming(path):
        if metric != "precomputed":
            ids = file.ids if file.named else None
            return file, pairwise(file.data, metric=metric, ids=ids, **params)
        matrix = file.data
        if not matrix.square:
            raise InputError(
                "A precomputed matrix must have the same objects as rows and as columns, but this "
                "one is {:,} x {:,}.".format(*matrix.shape)
            )
        return file, matrix


def new_objects(file: ObjectFile, measure: Measure | None, columns: Any) -> Dissimilarity:
    """A file in the form that a model takes, given its measure and its input's column names."""
    if measure is None:
        return file.data
    if columns is not None and file.columns is not None:
        file = _with_columns(file, np.asarray(columns, object), measure)
    axis = object_axis(measure, file.data, file.ids if file.named else None)
    return between(measure, axis, axis)


def _with_columns(file: ObjectFile, expected: np.ndarray, measure: Measure) -> ObjectFile:
    assert file.columns is not None
    if np.array_equal(expected, file.columns):
        return file
    found = locate(expected, file.columns)
    if len(set(_folded(expected))) == len(expected):
        found = np.where(found < 0, locate(_folded(expected), _folded(file.columns)), found)
    if (found >= 0).all() and (measure.takes_vectors or len(found) == len(file.columns)):
        return replace(file, data=file.data[:, found])
    if measure.takes_vectors:
        raise InputError(f"It lacks the columns {quote(expected[found < 0])} of the training data.")
    # A series may be longer or shorter, so its columns need only be named in the same way.
    patterns = {_pattern(name) for name in expected}
    strange = [name for name in file.columns if _pattern(name) not in patterns]
    if strange:
        raise InputError(
            f"The training data had no columns like {quote(strange)}. If one holds labels or ids, "
            "say so with --label-column or --id-column."
        )
    return file


def _folded(names: np.ndarray) -> np.ndarray:
    return np.array([name.casefold() for name in names], object)


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "", name.casefold())
