"""What users may say about a file, and what a reader finds in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from krein.measures.objects import Objects

# A name, a number from 0, False for no such column, or None to look for one.
Column: TypeAlias = str | int | None


@dataclass(frozen=True)
class Options:
    id_column: Column
    label_column: Column
    header: bool | None
    decimal: str | None


class Contents(NamedTuple):
    """The parts of a file, before its ids are checked."""

    data: Objects
    ids: Any = None
    labels: np.ndarray | None = None
    columns: np.ndarray | None = None


def means_none(column: Column) -> bool:
    """Whether users said that there is no such column. A command line can only pass text."""
    return column is False or column == "none"


def spell(keyword: str, value: str | int) -> str:
    """An option as Python and the command line write it, for a message."""
    if keyword == "header":
        return f"header={value} (--{'' if value else 'no-'}header)"
    return f"{keyword}={value!r} (--{keyword.replace('_', '-')} {_as_argument(value)})"


def _as_argument(value: str | int) -> str:
    if value is False:
        return "none"
    return repr(value) if " " in str(value) else str(value)
