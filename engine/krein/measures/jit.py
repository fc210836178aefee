"""The Numba options of every kernel."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from krein.measures.lanes import LANE_BYTES


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial kernel that releases the GIL, cached on disk where that is possible."""
    # Numba files its cache under this name, and misses changes to what a kernel calls elsewhere.
    function.__qualname__ += f"_{_shared_source_digest()}_{LANE_BYTES}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the package nor the home folder is writable
        return numba.njit(function, **options)


@cache
def _shared_source_digest() -> str:
    """All code that kernels call across files is in this folder."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
