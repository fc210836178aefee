"""Lets a Dask worker reuse the memory of its blocks."""

import ctypes
import os
from functools import cache

# The options of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
# The most that glibc would raise the latter to by itself, with twice that for the former.
_LARGEST_REUSED_BYTES = 32 * 2**20


@cache
def reuse_block_memory() -> None:
    """Under this default of Dask's nanny, every block gets fresh pages, which are slow to touch."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") != "65536" or os.name != "posix":
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None:
        mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_REUSED_BYTES)
