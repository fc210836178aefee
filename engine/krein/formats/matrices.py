"""Opens a matrix, wherever it is kept."""

from pathlib import Path
from typing import Any

from krein.errors import InputError
from krein.formats.objects import ObjectFile, read_objects
from krein.matrix.construct import from_array
from krein.matrix.dissimilarity import Dissimilarity
from krein.storage.location import PathLike
from krein.storage.source import open_store


def open_matrix(path: PathLike, *, metric: Any = None) -> Dissimilarity:
    """The matrix in a store (a folder or an s3:// URL), or in a .npy, .npz or CSV file.

    `metric` supplies the function of a custom measure, which only computing new values needs.
    """
    if not Path(path).expanduser().is_file():
        return open_store(path, metric)
    table = read_matrix_file(path)
    try:
        return as_matrix(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_matrix_file(path: PathLike, **options: Any) -> ObjectFile:
    """Like `read_objects`, but a .tsv file of nothing but numbers has no column of labels."""
    table = read_objects(path, **options)
    as_in_ucr = Path(path).suffix.lower() == ".tsv" and table.columns is None
    if as_in_ucr and options.get("label_column") is None:
        return read_objects(path, **{**options, "label_column": False})
    return table


def as_matrix(table: ObjectFile, *, new_rows: bool = False) -> Dissimilarity:
    """A file's rows as dissimilarities; `new_rows` if they are not its columns' own objects."""
    ids = table.ids if table.named else None
    return from_array(table.data, ids, table.columns, new_rows=new_rows)
