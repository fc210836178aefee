"""Reads a file of objects."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from krein.errors import InputError
from krein.formats.arrays import read_npy, read_npz
from krein.formats.options import Column, Contents, Options, spell
from krein.formats.tables import read_table
from krein.matrix.axis import as_ids, as_text
from krein.measures.objects import Objects

READERS: dict[str, Callable[[Path, Options], Contents]] = {
    ".csv": partial(read_table, ucr=False),
    ".tsv": partial(read_table, ucr=True),
    ".npy": read_npy,
    ".npz": read_npz,
}


@dataclass(frozen=True, eq=False)
class ObjectFile:
    """Objects as read from a file."""

    data: Objects
    # Unique text. Where the file has none they count from "0", and `named` is false.
    ids: np.ndarray
    named: bool
    # One per object, None for an object without one; or None if the file has no labels.
    labels: np.ndarray | None
    # The names of the columns of `data`, where the file has a header.
    columns: np.ndarray | None


def read_objects(
    path: str | os.PathLike[str],
    *,
    id_column: Column = None,
    label_column: Column = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> ObjectFile:
    """Read objects, with their ids and labels, from a .csv, .tsv, .npy or .npz file.

    The options are needed only where the file leaves a doubt, and the error then names them.

    Parameters
    ----------
    id_column, label_column
        A column's name or its number from 0, or an array's name in an .npz file. False says that
        there is none. By default they are found by their usual names, and a .tsv file without a
        header has its labels first, as in the UCR archive.
    header
        Whether a table starts with the names of its columns.
    decimal
        A table's decimal mark: "." or ",".
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"{spell('decimal', str(decimal))} must be '.' or ','.")
    try:
        found = _read(Path(path).expanduser(), Options(id_column, label_column, header, decimal))
        count = found.data.shape[0]
        ids = as_ids(found.ids, count)
    except (InputError, OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}. {_explain(error)}") from error
    named = ids is not None
    ids = as_text(range(count)) if ids is None else ids
    return ObjectFile(found.data, ids, named, found.labels, found.columns)


def _read(path: Path, options: Options) -> Contents:
    if path.is_dir():
        raise InputError("It is a folder; name a file in it.")
    if not path.stat().st_size:
        raise InputError("The file is empty.")
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Its name must end in one of {', '.join(READERS)}.")
    return reader(path, options)


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return 'Its text is not UTF-8. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
    return f"{error.strerror or error}." if isinstance(error, OSError) else str(error)
