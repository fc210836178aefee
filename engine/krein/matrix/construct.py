"""Makes a `Dissimilarity` from users' objects or arrays."""

from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.execution.memory import fits_in_memory
from krein.matrix.axis import Axis, as_ids, compact, index_ids, is_pandas, locate
from krein.matrix.checks import Asymmetry, check_values
from krein.matrix.conversions import as_dissimilarities
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.lazy import from_lazy, is_lazy, matched_axes, unwrap
from krein.matrix.sources import ArraySource, ComputedSource
from krein.matrix.survey import survey
from krein.measures.base import Measure
from krein.measures.objects import as_objects, feature_names, is_numeric, is_sparse
from krein.measures.registry import get_measure

# Where values would have to be computed, proof of asymmetry is sought among so many objects.
_PROOF_EDGE = 64


def pairwise(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    ids: Any = None,
    column_ids: Any = None,
    **params: Any,
) -> Dissimilarity:
    """The lazy matrix of dissimilarities among the objects `X`, or from `X` to `Y`.

    The objects are checked now; values are computed when they are read. `params` go to the
    measure, `dtype="float64"` among them. With `metric="precomputed"`, `X` is the matrix itself,
    and `values="squared"` or `values="similarities"` converts it.
    Ids come from `ids` and `column_ids`, or from the index of a pandas object.

    >>> D = pairwise([[0, 0], [3, 4]], ids=["a", "b"])
    >>> float(D["a", "b"])
    5.0
    """
    if isinstance(metric, str) and metric == "precomputed":
        ready = isinstance(X, Dissimilarity)
        if Y is not None or params.keys() - (set() if ready else {"values"}):
            raise InputError("A precomputed matrix takes neither Y nor parameters of a measure.")
        return X if ready else from_array(X, ids, column_ids, **params)
    measure = get_measure(metric, params)
    rows = object_axis(measure, X, ids)
    matrix = between(measure, rows, rows if Y is None else object_axis(measure, Y, column_ids))
    matrix.source.feature_names = feature_names(X)
    return matrix


def object_axis(measure: Measure, data: Any, ids: Any = None) -> Axis:
    """Users' objects, checked for this measure."""
    if isinstance(data, Dissimilarity):
        raise InputError("Expected objects, but got a Dissimilarity, which has its own measure.")
    objects = as_objects(data)
    count = objects.shape[0]
    if not count:
        raise InputError("There are no objects.")
    ids = index_ids(data) if ids is None else as_ids(ids, count)
    return Axis(count, ids, measure.prepare(objects, Axis(count, ids).id_of))


def require_same_columns(measure: Measure | None, known: Any, given: Any, owner: str) -> None:
    """Vectors are compared by position, so their names must agree where both sides have them."""
    named = (
        measure is not None and measure.takes_vectors and known is not None and given is not None
    )
    if named and list(known) != list(given):
        raise InputError(
            f"The columns of these objects differ in name or order from those of {owner}: "
            f"{quote(given)} against {quote(known)}."
        )


def between(measure: Measure, rows: Axis, columns: Axis) -> Dissimilarity:
    first = np.zeros(1, np.int64)
    measure.check_comparable(rows.objects_at(first), columns.objects_at(first))
    return Dissimilarity(ComputedSource(measure, rows, columns))


def from_array(
    data: Any,
    ids: Any = None,
    column_ids: Any = None,
    *,
    new_rows: bool = False,
    values: str = "dissimilarities",
) -> Dissimilarity:
    """A checked matrix. A square one is among one set of objects, unless it has `new_rows`."""
    if is_sparse(data):
        raise InputError("A sparse matrix leaves pairs out, and they cannot be taken as zero.")
    data, ids = unwrap(data, ids, new_rows=new_rows)
    if is_lazy(data):
        return from_lazy(data, ids, column_ids, new_rows=new_rows, values=values)
    array = as_objects(data)
    if not is_numeric(array) or array.ndim != 2 or not array.size:
        raise InputError("A precomputed matrix must be a two-dimensional array of numbers.")
    if ids is None and column_ids is None and is_pandas(data, "DataFrame"):
        ids, column_ids = index_ids(data), index_ids(data, "columns")
    rows, columns, order = matched_axes(array.shape, ids, column_ids, new_rows)
    array = array[:, compact(order)]
    array = as_dissimilarities(array, values, rows, columns)
    check_values(array, rows, columns)
    return Dissimilarity(ArraySource(array, rows, columns))


def hold(matrix: Dissimilarity) -> Dissimilarity:
    """For work of several passes: the same values, computed once if they fit in memory."""
    if not (matrix.computed and fits_in_memory(matrix.nbytes)):
        return matrix
    certain = matrix.square and matrix.source.mirrors_exactly
    held = held_array(np.asarray(matrix), symmetric=certain)
    if matrix.square:
        held.source.rows = held.source.columns = Axis(len(matrix), matrix.ids)
    return held


def held_array(values: np.ndarray, symmetric: bool = False) -> Dissimilarity:
    """Values that Krein itself has read or computed, and so need no checks."""
    rows = Axis(len(values))
    source = ArraySource(values, rows, rows if symmetric else Axis(values.shape[1]))
    if symmetric:
        source.asymmetry = Asymmetry(0.0, 0, 0, is_rounding=True)
    return Dissimilarity(source)


def against_themselves(matrix: Dissimilarity) -> tuple[Dissimilarity, np.ndarray]:
    """The rows are the training objects; those that are also columns are the candidates."""
    source, everyone = matrix.source, np.arange(len(matrix))
    if not len(matrix):
        raise InputError("There are no training objects.")
    if source.square:
        places = locate(matrix.rows, matrix.columns)
        shared = np.flatnonzero(places >= 0)
        # A store reads its landmarks fastest in their own order.
        shared = shared[np.argsort(places[shared], kind="stable")]
        some = 0 < len(shared) < len(matrix)
        return Dissimilarity(source, matrix.rows, matrix.rows), shared if some else everyone
    if source.measure is None or not source.rows.has_objects:
        raise InputError(
            f"Fitting needs a square matrix of the training objects against themselves, but this "
            f"one has {matrix.shape[0]} rows against {matrix.shape[1]} other objects."
        )
    return between(source.measure, source.rows, source.rows)[matrix.rows, matrix.rows], everyone


def require_symmetric(matrix: Dissimilarity, user: str, otherwise: str = "") -> None:
    """Refuse a view that is not square, or is asymmetric: then with a pair that proves it."""
    if not matrix.square:
        shape = "{:,} x {:,}".format(*matrix.shape)
        raise InputError(f"{user} needs the same objects as rows and as columns, not {shape}.")
    source = matrix.source
    if source.symmetric:
        return
    whole = matrix[:_PROOF_EDGE, :_PROOF_EDGE] if matrix.computed else matrix
    worst = survey(whole)
    i, j = sorted(worst.widest_pair)
    pair = f"d({whole.ids[i]!r}, {whole.ids[j]!r})"
    proof = (
        f"{pair} = {whole[i, j]:g} and the reverse is {whole[j, i]:g}"
        if worst.gap
        else f"{source.measure or 'this one'} is not"
    )
    raise InputError(
        f"{user} needs a symmetric matrix, but {proof}. Give each pair its mean, min or max with "
        f"D.symmetrize(rule) (--symmetrize){otherwise and ', or '}{otherwise}."
    )
