"""Reads objects from NumPy's .npy and .npz files. Nothing is ever unpickled."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from krein.errors import InputError
from krein.formats.options import Column, Contents, Options, means_none, spell
from krein.matrix.axis import as_text, quote
from krein.measures.objects import NUMERIC_KINDS, Objects, Ragged, is_numeric


def read_npy(path: Path, options: Options) -> Contents:
    for keyword in ("id_column", "label_column"):
        column = getattr(options, keyword)
        if column is not None and not means_none(column):
            raise InputError(
                f"{spell(keyword, column)} does not apply to a .npy file. "
                "Save an .npz file with the arrays X, y and ids."
            )
    with path.open("rb") as file:
        return Contents(_whole_objects(_load(file, "The array")))


def read_npz(path: Path, options: Options) -> Contents:
    try:
        with zipfile.ZipFile(path) as archive:
            data = _objects_in(archive)
            ids = _per_object(archive, options.id_column, ("ids",), len(data))
            labels = _per_object(archive, options.label_column, ("y", "labels"), len(data))
    # zipfile raises RuntimeError for flags that it does not support.
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"It is cut off, damaged or not an .npz file ({error}).") from error
    return Contents(data, ids, None if labels is None else _mark_unlabelled(labels))


def _load(file: IO[bytes], subject: str) -> np.ndarray:
    try:
        array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, TokenError) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{subject} holds pickled Python objects, which are unsafe to load. Save text "
                "with .astype(str), and arrays of unequal length as X and offsets in an .npz file."
            ) from error
        raise InputError(f"{subject} is cut off or not in NumPy's format ({error}).") from error
    if array.dtype.kind in "SU":
        text = np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array
        return as_text(text.flat).reshape(array.shape)
    if array.dtype.kind not in NUMERIC_KINDS:
        raise InputError(f"{subject} must hold real numbers or text, but has dtype {array.dtype}.")
    # Compiled measures take only this machine's byte order.
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _keys(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _first(archive: zipfile.ZipFile, *wanted: str) -> np.ndarray | None:
    """The first of these arrays that the archive has."""
    for key in wanted:
        if key in _keys(archive):
            with archive.open(f"{key}.npy") as file:
                return _load(file, f"Array {key!r}")
    return None


def _objects_in(archive: zipfile.ZipFile) -> Objects:
    values = _first(archive, "X", "D")
    if values is None:
        raise InputError(f"It has no array 'X' or 'D', only: {quote(_keys(archive), 10)}.")
    offsets, lengths = _counts(archive, "offsets"), _counts(archive, "lengths")
    if (offsets is not None or lengths is not None) and not (is_numeric(values) and values.ndim):
        raise InputError("With offsets or lengths, X must be an array of numbers.")
    if offsets is None:
        return _whole_objects(values) if lengths is None else _cut(values, lengths)
    if offsets[0] != 0 or offsets[-1] != len(values) or (np.diff(offsets) < 0).any():
        raise InputError(
            f"The offsets must rise from 0 to {len(values)}, the length of X, and never fall. "
            f"They run from {offsets[0]} to {offsets[-1]}."
        )
    if lengths is not None and not np.array_equal(lengths, np.diff(offsets)):
        raise InputError("The offsets and the lengths disagree. Keep one of them.")
    return Ragged(values, offsets)


def _counts(archive: zipfile.ZipFile, key: str) -> np.ndarray | None:
    counts = _first(archive, key)
    if counts is None:
        return None
    if counts.dtype.kind not in "iu" or counts.ndim != 1 or not counts.size or counts.min() < 0:
        raise InputError(f"Array {key!r} must be a list of integers, none of them negative.")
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


def _whole_objects(array: np.ndarray) -> np.ndarray:
    if array.ndim not in ((2, 3) if is_numeric(array) else (1,)) or not array.size:
        raise InputError(
            "Objects must be a 2-D or 3-D array of numbers or a 1-D array of text, and not "
            f"empty, but these are {'numbers' if is_numeric(array) else 'text'} "
            f"of shape {array.shape}."
        )
    return array


def _per_object(
    archive: zipfile.ZipFile, chosen: Column, usual: tuple[str, ...], count: int
) -> np.ndarray | None:
    """The ids or the labels: the array that users chose, or else one with a usual name."""
    if means_none(chosen):
        return None
    if chosen is not None and chosen not in _keys(archive):
        raise InputError(f"It has no array {chosen!r}, only: {quote(_keys(archive), 10)}.")
    array = _first(archive, *(usual if chosen is None else [str(chosen)]))
    if array is None:
        return None
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"There are {count} objects, but {usual[-1]} of shape {array.shape}.")
    return array.ravel()


def _mark_unlabelled(labels: np.ndarray) -> np.ndarray | None:
    missing = np.isnan(labels) if is_numeric(labels) else labels == ""
    if missing.all():
        return None
    return np.where(missing, np.array(None), labels) if missing.any() else labels
