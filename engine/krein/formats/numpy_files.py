"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from krein.errors import InputError
from krein.formats.arrays import as_matrix_values, from_arrays, load, whole_objects
from krein.formats.options import Contents, Options
from krein.formats.paths import check_expansion
from krein.formats.raw import RawArray, Transposed
from krein.matrix.lazy import can_hold


def read_npy(path: Path, options: Options) -> Contents:
    options.refuse("a .npy file, which holds one array")
    if not options.matrix:
        return Contents(whole_objects(load_npy(path)))
    with path.open("rb") as file:
        shape, by_columns, dtype = _header(file, path.stat().st_size, "The array")
        array = _in_place(path.open("rb", buffering=0), file.tell(), shape, by_columns, dtype)
    return Contents(as_matrix_values(array, "The array"))


def load_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        _header(file, path.stat().st_size, "The array")
    return load(np.load(path, allow_pickle=False), "The array")


def read_npz(path: Path, options: Options) -> Contents:
    try:
        with zipfile.ZipFile(path) as archive:
            members = _Members(archive, lazy=options.matrix)
            if not {"data", "format", "shape"} <= members.keys():
                return from_arrays(members, options)
            members.check()
        from scipy.sparse import load_npz

        return from_arrays({"X": load_npz(path)}, options)
    # zipfile raises RuntimeError for flags that it does not support.
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"It is cut off, damaged or not an .npz file ({error}).") from error


class _Members(Mapping[str, Any]):
    """An archive's arrays, each read when it is first asked for."""

    def __init__(self, archive: zipfile.ZipFile, lazy: bool) -> None:
        self._archive, self._lazy = archive, lazy
        entries = (entry for entry in archive.infolist() if entry.filename.endswith(".npy"))
        self._entries = {entry.filename.removesuffix(".npy"): entry for entry in entries}
        self._read: dict[str, Any] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self._unpack(name)
        return self._read[name]

    def check(self) -> None:
        for entry in self._entries.values():
            check_expansion(entry.compress_size, entry.file_size)

    def _unpack(self, name: str) -> Any:
        entry = self._entries[name]
        check_expansion(entry.compress_size, entry.file_size)
        with self._archive.open(entry) as file:
            shape, by_columns, dtype = _header(file, entry.file_size, f"Array {name!r}")
            if self._lazy and len(shape) <= 2 and not can_hold(prod(shape)):
                array = _in_place(copy := TemporaryFile(), 0, shape, by_columns, dtype)  # noqa: SIM115
                copyfileobj(file, copy)
                return array
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)


def _header(file: IO[bytes], size: int, subject: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, Fortran order and dtype. A file must be as long as it claims."""
    try:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read(file)
    except (ValueError, EOFError, TokenError, struct.error) as error:
        raise InputError(f"{subject} is cut off or not in NumPy's format ({error}).") from error
    if dtype.hasobject:
        raise InputError(
            f"{subject} holds pickled Python objects, which are unsafe to load. Save text "
            "with .astype(str), and arrays of unequal length as X and offsets in an .npz file."
        )
    if size - file.tell() < prod(shape) * dtype.itemsize:
        raise InputError(f"{subject} is cut off: {size:,} bytes cannot hold the shape {shape}.")
    return shape, by_columns, dtype


def _in_place(
    file: IO[bytes], offset: int, shape: tuple[int, ...], by_columns: bool, dtype: np.dtype
) -> Any:
    if by_columns:
        return Transposed(RawArray(file, offset, shape[::-1], dtype))
    return RawArray(file, offset, shape, dtype)
