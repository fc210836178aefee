"""Finds the data, ids and labels among the named arrays of an .npz, MATLAB or HDF5 file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.formats.options import Column, Contents, Options, means_none, spell
from krein.formats.raw import loaded
from krein.matrix.axis import as_text
from krein.matrix.lazy import UpperTriangle
from krein.measures.objects import NUMERIC_KINDS, Objects, Ragged, is_numeric, is_sparse

# Each has a shape and a dtype, and is read by slicing.
type Arrays = Mapping[str, Any]

_DATA = ("X", "D", "matrix", "matrix:0")
_IDS = ("ids", "order")
_LABELS = ("y", "labels")


def from_arrays(arrays: Arrays, options: Options) -> Contents:
    name = data_name(arrays, options)
    if options.matrix:
        data = as_matrix_values(arrays[name], f"Array {name!r}")
        count = (UpperTriangle(data) if len(data.shape) == 1 else data).shape[0]
    else:
        data = _objects(arrays, name)
        count = data.shape[0]
    ids = _per_object(arrays, options.id_column, _IDS, count)
    labels = _per_object(arrays, options.label_column, _LABELS, count)
    return Contents(data, ids, None if labels is None else mark_unlabelled(labels))


def data_name(arrays: Arrays, options: Options) -> str:
    usual = [*_DATA[1:], "X"] if options.matrix else _DATA
    if (name := _named(arrays, options.data_column, usual)) is not None:
        return name
    others = [name for name in arrays if name not in (*_IDS, *_LABELS)]
    tables = [name for name in others if len(arrays[name].shape) > 1]
    if options.matrix and not options.new_rows:
        tables = [name for name in tables if len(set(arrays[name].shape)) == 1]
    if len(tables or others) == 1:
        return (tables or others)[0]
    if not others:
        raise InputError("It holds no array of values.")
    raise InputError(
        f"It has no array 'X' or 'D', only: {quote(list(arrays), 10)}. "
        f"Choose one, as in {spell('data_column', (tables or others)[0])}."
    )


def _named(arrays: Arrays, chosen: Column, usual: Any) -> str | None:
    """The array that users chose, or else the first with a usual name."""
    if chosen is None:
        return next((name for name in usual if name in arrays), None)
    if chosen not in arrays:
        raise InputError(f"It has no array {chosen!r}, only: {quote(list(arrays), 10)}.")
    return str(chosen)


def load(array: Any, subject: str) -> Any:
    """Numbers in this machine's byte order, which compiled measures need, or text."""
    if is_sparse(array):
        return array.tocsr()
    array = loaded(array)
    if array.dtype.kind in "SUT" or all(isinstance(item, str | bytes) for item in array.flat):
        words = (item.decode() if isinstance(item, bytes) else item for item in array.flat)
        return as_text(words).reshape(array.shape)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{subject} must hold real numbers or text, but has dtype {array.dtype}.")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def as_matrix_values(array: Any, subject: str) -> Any:
    """A matrix or a condensed vector, still unread."""
    if array.dtype.kind not in NUMERIC_KINDS or len(array.shape) not in (1, 2):
        raise InputError(
            f"{subject} must be a matrix or a condensed vector of real numbers, but has shape "
            f"{array.shape} and dtype {array.dtype}."
        )
    return array


def _objects(arrays: Arrays, name: str) -> Objects:
    values = load(arrays[name], f"Array {name!r}")
    offsets, lengths = _counts(arrays, "offsets"), _counts(arrays, "lengths")
    if (offsets is not None or lengths is not None) and not (is_numeric(values) and values.ndim):
        raise InputError("With offsets or lengths, X must be an array of numbers.")
    if offsets is None:
        return whole_objects(values) if lengths is None else _cut(values, lengths)
    if offsets[0] != 0 or offsets[-1] != len(values) or (np.diff(offsets) < 0).any():
        raise InputError(
            f"The offsets must rise from 0 to {len(values)}, the length of X, and never fall. "
            f"They run from {offsets[0]} to {offsets[-1]}."
        )
    if lengths is not None and not np.array_equal(lengths, np.diff(offsets)):
        raise InputError("The offsets and the lengths disagree. Keep one of them.")
    return Ragged(values, offsets)


def _counts(arrays: Arrays, name: str) -> np.ndarray | None:
    if name not in arrays:
        return None
    counts = load(arrays[name], f"Array {name!r}")
    if counts.dtype.kind not in "iu" or counts.ndim != 1 or not counts.size or counts.min() < 0:
        raise InputError(f"Array {name!r} must be a list of integers, none of them negative.")
    return counts.astype(np.int64)


def _cut(values: np.ndarray, lengths: np.ndarray) -> Ragged:
    """Objects of these lengths, which lie in padded rows or end to end."""
    if values.ndim > 1 and len(values) == len(lengths) and lengths.max() <= values.shape[1]:
        return Ragged.from_lengths(values[np.arange(values.shape[1]) < lengths[:, None]], lengths)
    if lengths.sum() == len(values):
        return Ragged.from_lengths(values, lengths)
    raise InputError(
        f"The {len(lengths)} lengths, at most {lengths.max()} and {lengths.sum()} in all, "
        f"fit neither the rows nor the length of X, whose shape is {values.shape}."
    )


def whole_objects(array: Any) -> Objects:
    numbers = array.dtype.kind in NUMERIC_KINDS
    if array.ndim not in ((2, 3) if numbers else (1,)) or not all(array.shape):
        raise InputError(
            "Objects must be a 2-D or 3-D array of numbers or a 1-D array of text, and not "
            f"empty, but these are {'numbers' if numbers else 'text'} of shape {array.shape}."
        )
    return array


def _per_object(
    arrays: Arrays, chosen: Column, usual: tuple[str, ...], count: int
) -> np.ndarray | None:
    """The ids or the labels."""
    name = None if means_none(chosen) else _named(arrays, chosen, usual)
    if name is None:
        return None
    array = load(arrays[name], f"Array {name!r}")
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"There are {count} objects, but {name!r} has shape {array.shape}.")
    return array.ravel()


def mark_unlabelled(labels: np.ndarray) -> np.ndarray | None:
    """None for NaN and for empty text; None altogether if no object has a label."""
    missing = np.isnan(labels) if is_numeric(labels) else labels == ""
    if missing.all():
        return None
    return np.where(missing, np.array(None), labels) if missing.any() else labels
