"""Files of objects, as the matrices that commands work on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from krein.errors import InputError, KreinError, quote
from krein.formats import matrices
from krein.formats.objects import ObjectFile, read_objects
from krein.formats.options import notify
from krein.matrix.axis import locate
from krein.matrix.construct import between, object_axis, pairwise, require_same_columns
from krein.matrix.dissimilarity import Dissimilarity
from krein.measures.base import Measure
from krein.measures.objects import is_numeric
from krein.measures.registry import get_measure

_IF_OBJECTS = "If it holds objects, name a measure with --metric."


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
    """With `precomputed`, and from a store, the data is a `Dissimilarity`."""
    if not (precomputed or matrices.is_store(path, strictly=True)):
        return read_objects(path, **reading)
    file = matrices.read_matrix(path, new_rows=new_rows, **reading)
    matrix = file.matrix
    return ObjectFile(matrix, matrix.ids, matrix.source.rows.named, file.labels, None)


def open_input(
    path: str,
    reading: dict[str, Any],
    metric: str | None = None,
    params: dict[str, Any] | None = None,
    symmetrize: str | None = None,
    *,
    objects_first: bool = False,
) -> tuple[ObjectFile, Dissimilarity]:
    """A file, and the lazy matrix of its objects against themselves or a store's landmarks.

    Without a `metric` it is a matrix; or with `objects_first`, vectors unless it is clearly one.
    """
    if metric not in (None, "precomputed"):
        get_measure(metric, params or {})  # a mistake here is not the file's
    if metric is None:
        file = (_objects_or_matrix if objects_first else _matrix)(path, reading)
    else:
        file = read_input(path, metric == "precomputed", reading, new_rows=False)
    with naming(path):
        return file, matrix_of(file, metric, params or {}, symmetrize)


def matrix_of(
    file: ObjectFile, metric: str | None, params: dict[str, Any], symmetrize: str | None
) -> Dissimilarity:
    if isinstance(file.data, Dissimilarity):
        matrix = file.data
        _check_given(matrix, metric, params)
    else:
        ids = file.ids if file.named else None
        matrix = pairwise(file.data, metric=metric or "euclidean", ids=ids, **params)
        matrix.source.feature_names = None if file.columns is None else list(map(str, file.columns))
    return matrix if symmetrize is None else matrix.symmetrize(symmetrize)


def estimator_measure(matrix: Dissimilarity) -> dict[str, Any]:
    """The parameters that make a saved estimator take objects, if this matrix had them."""
    measure = matrix.source.measure
    if measure is None or not matrix.source.rows.has_objects:
        return {"metric": "precomputed"}
    described = measure.describe()
    return {"metric": described["name"], "metric_params": described["params"]}


def _check_given(matrix: Dissimilarity, metric: str | None, params: dict[str, Any]) -> None:
    own = matrix.source.measure
    if metric not in (None, "precomputed") and own is not None:
        if not get_measure(metric, params).matches(own.base):
            raise InputError(f"It is a store under {own}, so it needs no --metric or --param.")
    elif params or metric not in (None, "precomputed"):
        raise InputError("It is a matrix, so it takes no --metric or --param.")
    if not matrix.source.square:
        shape = "{:,} x {:,}".format(*matrix.shape)
        raise InputError(
            f"A matrix must have the same objects as rows and as columns, but this one is {shape}. "
            + _IF_OBJECTS
        )


def _matrix(path: str, reading: dict[str, Any]) -> ObjectFile:
    try:
        return read_input(path, True, reading, new_rows=False)
    except InputError as error:
        if isinstance(error.__cause__, OSError):
            raise
        raise InputError(f"{error} {_IF_OBJECTS}") from error


def _objects_or_matrix(path: str, reading: dict[str, Any]) -> ObjectFile:
    try:
        file = read_input(path, False, reading, new_rows=False)
    except InputError as as_objects:
        try:
            return read_input(path, True, reading, new_rows=False)
        except KreinError:
            raise as_objects from None
    data = file.data
    if is_numeric(data) and data.shape == (len(data),) * 2 and not data.diagonal().any():
        notify(f"{path} is square with a zero diagonal, so it is read as a matrix. {_IF_OBJECTS}")
        return read_input(path, True, reading, new_rows=False)
    return file


def new_objects(file: ObjectFile, measure: Measure | None, columns: Any) -> Dissimilarity:
    """A file in the form that a model takes, given its measure and its input's column names."""
    if isinstance(file.data, Dissimilarity):
        require_same_columns(measure, columns, file.data.source.feature_names, "the training data")
    if measure is None or isinstance(file.data, Dissimilarity):
        return file.data
    file = with_columns(file, columns, measure)
    axis = object_axis(measure, file.data, file.ids if file.named else None)
    return between(measure, axis, axis)


def with_columns(file: ObjectFile, names: Any, measure: Measure) -> ObjectFile:
    """With its columns in the order of these `names`, where both are known."""
    expected = np.asarray(names, object)
    if names is None or file.columns is None or np.array_equal(expected, file.columns):
        return file
    found = locate(expected, file.columns)
    if len(set(_folded(expected))) == len(expected):
        found = np.where(found < 0, locate(_folded(expected), _folded(file.columns)), found)
    if (found >= 0).all() and (measure.takes_vectors or len(found) == len(file.columns)):
        return replace(file, data=file.data[:, found], columns=expected)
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
