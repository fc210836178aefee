"""HDF5 files and plain Zarr arrays. Both read a chunk that was never written as zeros."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.formats.arrays import as_matrix_values, from_arrays
from krein.formats.options import Contents, Options, library
from krein.matrix.axis import as_text
from krein.storage.location import Bucket, Location


def read_hdf5(path: Path, options: Options) -> Contents:
    """The layout of scikit-bio and UniFrac, or any other datasets by name."""
    datasets = {}

    def note(name: str, node: Any) -> None:
        if getattr(node, "shape", None):
            datasets[name] = node

    with open_hdf5(path) as file:
        file.visititems(note)
        found = from_arrays(datasets, options)
        check_written(found.data)
        return found


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """The file stays open for as long as one of its datasets is in use."""
    try:
        yield library("h5py", "hdf5").File(path, "r")
    except OSError as error:
        raise InputError(f"It is cut off, damaged or not an HDF5 file ({error}).") from error


def check_written(dataset: Any) -> None:
    """Refuse an HDF5 dataset with holes."""
    if not hasattr(dataset, "fillvalue") or dataset.is_virtual:
        return
    chunks = dataset.chunks or dataset.shape
    written = dataset.id.get_num_chunks() if dataset.chunks else bool(dataset.id.get_storage_size())
    _check_chunks(dataset.shape, chunks, written, dataset.fillvalue, "")


def is_zarr_array(location: Location) -> bool:
    try:
        stored = location.read("zarr.json")
        if stored is None:
            return location.read(".zarray") is not None
        return json.loads(stored.tobytes())["node_type"] == "array"
    except ValueError, KeyError, TypeError:
        return False


def read_zarr(location: Location, options: Options) -> Contents:
    import zarr

    options.refuse("a Zarr array")
    store: Any = str(location)
    if isinstance(location, Bucket):
        with location.connected("open") as client:
            store = zarr.storage.ObjectStore(client, read_only=True)
    try:
        array = zarr.open_array(store, mode="r")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Zarr cannot open it ({error}).") from error
    if "pickle" in repr((array.filters, array.compressors, array.serializer)).lower():
        raise InputError("Its chunks are pickled, which is unsafe to load.")
    as_matrix_values(array, "The array")
    unit = array.shards or array.chunks
    written = array.nchunks_initialized * prod(array.chunks) // prod(unit)
    advice = (
        " If they are all zero, write it with write_empty_chunks=True, or pass "
        "zarr.open_array(path) in place of the path."
    )
    _check_chunks(array.shape, unit, written, array.fill_value, advice)
    ids, column_ids = (array.attrs.get(key) for key in ("ids", "column_ids"))
    columns = as_text(column_ids) if isinstance(column_ids, list) else None
    return Contents(array, ids if isinstance(ids, list) else None, columns=columns)


def _check_chunks(shape: Any, chunks: Any, written: int, fill: Any, advice: str) -> None:
    total = prod(ceil(size / edge) for size, edge in zip(shape, chunks, strict=True))
    # A last chunk of one cell lies on the diagonal, and Zarr leaves it out for being zero.
    corner = len(shape) == 2 and shape[0] == shape[1] and {shape[0] % e for e in chunks} == {1}
    if written < total - corner and not np.isnan(fill or 0):
        raise InputError(
            f"{total - written:,} of its {total:,} chunks were never written, and pairs that are "
            f"left out cannot be taken as {fill or 0:g}.{advice}"
        )
