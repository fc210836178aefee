"""MATLAB files, and the datasets of PRTools in them."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.formats.arrays import data_name, from_arrays, mark_unlabelled
from krein.formats.chunked import check_written, open_hdf5
from krein.formats.options import Contents, Options
from krein.formats.raw import Transposed, loaded
from krein.matrix.axis import as_text
from krein.measures.objects import is_sparse

# The fields for the data, each object's class number and the classes' names: since PRTools 4, and
# before it.
_PRTOOLS_FIELDS = (("data", "nlab", "lablist"), ("d", "l", "ll"))


def read_mat(path: Path, options: Options) -> Contents:
    arrays: dict[str, Any] = {}
    datasets: list[tuple[Any, np.ndarray | None]] = []

    def gather(name: str, value: Any) -> None:
        if not isinstance(value, dict):
            arrays[name] = _plain(value)
        elif fields := next((keys for keys in _PRTOOLS_FIELDS if set(keys) <= set(value)), None):
            arrays[name] = value[fields[0]]
            datasets.append((arrays[name], _prtools_labels(value, *fields[1:])))
        else:
            for field, part in value.items():
                gather(f"{name}.{field}", part)

    for name, value in _variables(path).items():
        gather(name, value)
    found = from_arrays(arrays, options)
    check_written(getattr(found.data, "stored", None))
    if options.label_column is None and found.labels is None:
        chosen = arrays[data_name(arrays, options)]
        return found._replace(labels=next((own for data, own in datasets if data is chosen), None))
    return found


def _variables(path: Path) -> dict[str, Any]:
    """Structs and objects as dictionaries, characters as rows of text, cells as object arrays."""
    from scipy.io import matlab

    try:
        with path.open("rb") as file:
            if matlab.matfile_version(file)[0] < 2:
                variables = matlab.loadmat(file, spmatrix=False).items()
                return {name: _from_v5(value) for name, value in variables if name[:2] != "__"}
    except (matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise InputError(f"It is cut off, damaged or not a MATLAB file ({error}).") from error
    with open_hdf5(path) as file:
        return _from_v7_3(file)


def _from_v5(value: Any) -> Any:
    if getattr(value, "dtype", None) is not None and value.dtype.names and value.size == 1:
        return {name: _from_v5(value[name].flat[0]) for name in value.dtype.names}
    return value


def _from_v7_3(node: Any) -> Any:
    kind = node.attrs.get("MATLAB_class", b"")
    if "MATLAB_sparse" in node.attrs:
        from scipy.sparse import csc_array

        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        parts = [np.asarray(node.get(key, ()), int) for key in ("ir", "jc")]
        return csc_array((np.asarray(node.get("data", ())), *parts), shape=shape)
    if hasattr(node, "keys"):
        return {name: _from_v7_3(node[name]) for name in node if not name.startswith("#")}
    if node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    if kind == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in node[()].T])
    if kind == b"cell":
        cells = np.empty(node.shape[::-1], object)
        for index, reference in np.ndenumerate(node[()].T):
            cells[index] = _from_v7_3(node.file[reference])
        return cells
    return Transposed(node)


def _plain(value: Any) -> Any:
    """MATLAB has no vectors, only matrices of one row or column, and holds integers as floats."""
    if is_sparse(value) or (len(value.shape) > 1 and sum(size > 1 for size in value.shape) > 1):
        return value
    vector = loaded(value).ravel()
    if vector.dtype.kind == "U":
        return as_text(row.strip() for row in vector)
    if vector.dtype == object and all(_is_scalar(cell) for cell in vector):
        words = [_plain(cell) for cell in vector]
        return as_text(word[0] if word.size else "" for word in words)
    whole = vector.dtype.kind == "f" and (np.abs(vector) < 2**53).all() and not (vector % 1).any()
    return vector.astype(np.int64) if whole else vector


def _is_scalar(cell: Any) -> bool:
    return hasattr(cell, "shape") and np.prod(cell.shape) <= 1


def _prtools_labels(dataset: dict[str, Any], number_key: str, name_key: str) -> np.ndarray | None:
    numbers, names, current = loaded(dataset[number_key]), dataset[name_key], 0
    if "labtype" in dataset and _plain(dataset["labtype"]).tolist() != ["crisp"]:
        return None
    # Since version 4.1, a row for each list of labels, and a last one that says which is in use.
    if names.dtype == object and min(names.shape) > 1:
        current = int(_plain(names[-1, 1])[0]) - 1
        names = names[current, 0]
    elif names.dtype == object and names.size == 1:
        names = names.flat[0]
    names = _plain(names)
    if not (numbers.size and names.size):
        return None
    numbers = (numbers[:, current] if len(numbers) > 1 else numbers[0]).astype(np.int64)
    if numbers.max() > len(names):
        raise InputError(f"Its dataset has class {numbers.max()}, but {len(names)} class names.")
    labels = names[np.maximum(numbers, 1) - 1]
    return (
        labels
        if numbers.min() > 0
        else mark_unlabelled(np.where(numbers > 0, labels.astype(object), ""))
    )
