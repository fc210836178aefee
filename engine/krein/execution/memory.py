"""The memory budget of a process."""

from krein.errors import InputError

_DEFAULT_BYTES = 2 * 10**9
_LEAST_BYTES = 32 * 10**6
# A process holds several blocks at once: one or more per thread, and their working copies.
_BLOCKS_PER_BUDGET = 16
_LARGEST_BLOCK_BYTES = 64 * 2**20


def memory_budget() -> int:
    """Bytes of working memory, from the `dask.config` key `krein.memory`."""
    import dask

    return parse_memory(dask.config.get("krein.memory", _DEFAULT_BYTES))


def parse_memory(setting: str | float) -> int:
    from dask.utils import parse_bytes

    try:
        budget = parse_bytes(setting)
    except ValueError, TypeError:
        raise InputError(f"Memory must be a size such as '2GB', not {setting!r}.") from None
    if budget < _LEAST_BYTES:
        raise InputError(f"Memory must be at least 32MB, not {setting!r}.")
    return budget


def fits_in_memory(n_bytes: int) -> bool:
    """Whether an array of this size may be held while other work goes on."""
    return n_bytes <= _LEAST_BYTES // 2 or n_bytes <= memory_budget() // 2


def block_budget(wanted_bytes: int) -> int:
    """How many of these bytes one block may take."""
    if wanted_bytes <= _LEAST_BYTES // _BLOCKS_PER_BUDGET:
        return wanted_bytes  # any budget allows it, so small work need not import Dask
    return min(wanted_bytes, memory_budget() // _BLOCKS_PER_BUDGET, _LARGEST_BLOCK_BYTES)
