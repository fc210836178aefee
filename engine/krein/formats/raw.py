"""Arrays that lie uncompressed in a file.

They are read with plain calls: the pages of a memory map would count against the memory budget.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from krein.errors import InputError
from krein.matrix.lazy import can_hold


class RawArray:
    """A vector or a matrix in C order, which takes slices. It owns its file."""

    def __init__(self, file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: Any) -> None:
        weakref.finalize(self, file.close)
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._file: Any = file
        self._offset, self._lock = offset, threading.Lock()

    def __getitem__(self, key: Any) -> np.ndarray:
        down, across = key if isinstance(key, tuple) else (slice(0, 1), key)
        values = np.empty((down.stop - down.start, across.stop - across.start), self.dtype)
        with self._lock:
            for row, target in enumerate(values, down.start):
                first = row * self.shape[-1] + across.start
                self._file.seek(self._offset + first * self.dtype.itemsize)
                if self._file.readinto(target.view(np.uint8)) < target.nbytes:
                    raise InputError(f"The file is cut off: it lacks some of {self.shape} values.")
        return values if isinstance(key, tuple) else values[0]


class Transposed:
    """An array that is stored by columns, as by Fortran and MATLAB."""

    def __init__(self, stored: Any) -> None:
        self.stored, self.shape, self.dtype = stored, stored.shape[::-1], stored.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        return np.asarray(self.stored[key[::-1] if isinstance(key, tuple) else key]).T


def loaded(array: Any) -> np.ndarray:
    """All of an array that may be lazy."""
    key = tuple(slice(0, size) for size in array.shape)
    return np.asarray(array[key[0] if len(key) == 1 else key])


def spool(batches: Iterable[np.ndarray], width: int) -> Any:
    """Rows of float64 as one matrix: in memory if it fits, and otherwise in a temporary file."""
    batches = iter(batches)
    held = bytearray()
    for batch in batches:
        held += batch.tobytes()
        if not can_hold(len(held) // 8):
            break
    else:
        return np.frombuffer(held).reshape(-1, width)
    stored = RawArray(file := tempfile.TemporaryFile(), 0, (0, width), float)  # noqa: SIM115
    try:
        file.write(held)
        del held
        file.writelines(batch.tobytes() for batch in batches)
        file.flush()
    except OSError as error:
        raise InputError(
            f"A matrix this large is unpacked in {tempfile.gettempdir()}, at 8 bytes a value, and "
            f"that failed ({error.strerror}). Set TMPDIR to a folder with more room."
        ) from error
    stored.shape = (file.tell() // (8 * width), width)
    return stored
