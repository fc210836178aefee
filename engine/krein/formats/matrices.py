"""Opens a matrix, wherever it is kept."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.formats.chunked import is_zarr_array, read_zarr
from krein.formats.labels import chosen_labels, labels_by_pattern
from krein.formats.options import Contents, Options, notify, spell
from krein.formats.paths import is_collection, reading
from krein.formats.readers import read_file
from krein.matrix.axis import as_text
from krein.matrix.construct import from_array
from krein.matrix.dissimilarity import Dissimilarity
from krein.storage.commits import kind_of
from krein.storage.location import PathLike, location_of
from krein.storage.source import open_store


@dataclass(frozen=True, eq=False)
class MatrixFile:
    matrix: Dissimilarity
    # One per row, None for an object without one; or None if there are no labels.
    labels: np.ndarray | None


def open_matrix(path: Any, *, metric: Any = None, **options: Any) -> Dissimilarity:
    """The matrix in a store, a file or an array. See `read_matrix`, which gives its labels too."""
    return read_matrix(path, metric=metric, **options).matrix


def read_matrix(path: Any, *, metric: Any = None, **options: Any) -> MatrixFile:
    """A checked matrix and its labels. One that exceeds the memory budget is not loaded.

    Parameters
    ----------
    path
        A Krein store or a plain Zarr array; a table, a list of pairs, or a PHYLIP, .npy, .npz,
        MATLAB, HDF5 or Parquet file, gzipped or not; local or at an s3:// URL. Or a NumPy, Dask,
        Zarr or HDF5 array, a DataFrame, or scikit-bio's `DistanceMatrix`.
    metric
        The function of a store's custom measure, which only computing new values needs.
    values
        "dissimilarities", or "squared" or "similarities" to have them converted.
    new_rows
        Whether the rows are other objects than the columns, even if they are as many.
    labels, label_pattern, id_column, label_column, data_column, format, header, decimal
        As for `read_objects`.
    """
    chosen = Options.of(options, matrix=True)
    own = None
    if isinstance(path, Dissimilarity) or is_store(path):
        if chosen.values != Options.values:
            raise InputError(f"{spell('values', chosen.values)} does not apply to a store.")
        matrix = path if isinstance(path, Dissimilarity) else open_store(path, metric)
    elif isinstance(path, str | os.PathLike):
        with reading(path):
            matrix, own = _from_file(path, chosen)
    else:
        matrix = _checked(path, None, None, chosen)
    if chosen.labels is None and (own is not None or chosen.label_pattern is None):
        return MatrixFile(matrix, own)  # without reading a store's ids
    named = matrix.source.rows.named
    if chosen.label_pattern is not None:
        own = labels_by_pattern(matrix.ids if named else None, chosen.label_pattern)
    return MatrixFile(matrix, chosen_labels(own, matrix.ids, named, chosen))


def is_store(path: Any, strictly: bool = False) -> bool:
    """Any folder could only be one, unless `strictly`: then it may hold files of objects."""
    if not isinstance(path, str | os.PathLike):
        return False
    location, named_so = location_of(path), Path(path).suffix == ".zarr"
    if not (named_so or is_collection(path)) or is_zarr_array(location):
        return False
    return named_so or not strictly or kind_of(location) is not None


def _from_file(path: PathLike, options: Options) -> tuple[Dissimilarity, np.ndarray | None]:
    found = (
        read_zarr(location_of(path), options) if is_collection(path) else read_file(path, options)
    )
    ids, column_ids = _sides(found, options)
    return _checked(found.data, ids, column_ids, options), found.labels


def _checked(data: Any, ids: Any, column_ids: Any, options: Options) -> Dissimilarity:
    return from_array(data, ids, column_ids, new_rows=options.new_rows, values=options.values)


def _sides(found: Contents, options: Options) -> tuple[Any, Any]:
    """The ids of rows and columns, where the file's writer has spelled them in two ways."""
    ids = None if found.ids is None else as_text(found.ids)
    columns = found.columns
    if options.new_rows:
        return ids, None if _merely_count(columns, "V") else columns
    _check_whole(found, ids)
    if ids is None or columns is None or np.array_equal(ids, columns):
        only = columns if ids is None else ids
        if len(set(found.data.shape)) > 1 or only is None:
            return ids, columns
        return _kept_apart(only), None
    if len(ids) != len(columns) or set(ids) == set(columns):
        return ids, columns
    if _merely_count(columns, "V?") or list(map(_as_r_spells, ids)) == list(
        map(_as_r_spells, columns)
    ):
        return ids, None
    if _merely_count(ids, ""):
        return columns, None
    if not set(ids).isdisjoint(columns):
        raise InputError(
            f"Only its rows have the ids {quote(sorted(set(ids) - set(columns))) or 'of others'}, "
            f"and only its columns {quote(sorted(set(columns) - set(ids))) or 'of others'}. Make "
            f"them agree, or if the rows are other objects, pass {spell('new_rows', True)}."
        )
    return ids, columns


def _merely_count(names: np.ndarray | None, prefix: str) -> bool:
    """Whether these are the numbers that pandas or R puts where it has no names."""
    if names is None:
        return False
    pattern = re.compile(rf"{prefix}(\d+)")
    numbers = [(match := pattern.fullmatch(name)) and int(match[1]) for name in names]
    return any(numbers == list(range(start, start + len(names))) for start in (0, 1))


def _as_r_spells(name: str) -> str:
    """R's data frames turn a column "1 a" into "X1.a"."""
    return re.sub(r"^x+|[\W_]", "", name.casefold())


def _check_whole(found: Contents, ids: np.ndarray | None) -> None:
    """Refuse the top of a square matrix, which would otherwise pass for a rectangular one."""
    height, width = found.data.shape[0], found.data.shape[-1]
    if not 0 < height < width:
        return
    if ids is not None and found.columns is not None:
        is_top = np.array_equal(ids, found.columns[:height])
    else:
        edge = slice(0, min(height, 64))
        corner = found.data[edge, edge]
        is_top = isinstance(corner, np.ndarray) and not corner.diagonal().any()
    if is_top:
        raise InputError(
            f"It looks cut off: it has {width:,} columns, but only the first {height:,} rows. "
            f"If that is meant, pass {spell('new_rows', True)}."
        )


def _kept_apart(ids: np.ndarray) -> np.ndarray:
    """Some tools cut names short, so that they repeat. Rows and columns still agree by position."""
    repeated = {name: None for name, times in Counter(ids).items() if times > 1}
    if not repeated:
        return ids
    apart = as_text(f"{name}#{at}" if name in repeated else name for at, name in enumerate(ids))
    notify(
        f"The names {quote(list(repeated))} repeat, perhaps because they were cut short. They are "
        f"kept apart by their positions, as in {apart[apart != ids][0]!r}."
    )
    return apart
