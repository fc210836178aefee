"""Reads a file of objects."""

from dataclasses import dataclass

import numpy as np

from krein.measures.objects import Objects


@dataclass(frozen=True, eq=False)
class ObjectFile:
    """Objects as read from a file."""

    data: Objects
    # Unique text. Where the file has none they count from "0", and `named` is false.
    ids: np.ndarray
    named: bool
    # One per object, None for an object without one; or None if the file has no labels.
    labels: np.ndarray | None
    # The names of the columns of `data`, where the file has a header.
    columns: np.ndarray | None
