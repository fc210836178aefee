"""Balls whose class is their size, which only the non-Euclidean part of their gaps shows."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from krein.errors import InputError
from krein.execution.memory import fits_in_memory
from krein.matrix.construct import from_array
from krein.matrix.dissimilarity import Dissimilarity

_MOST_ROUNDS = 200


def make_balls(
    n_objects: int = 200,
    *,
    radii: Sequence[float] = (0.02, 0.04),
    n_dimensions: int = 3,
    side: float = 100.0,
    random_state: int = 0,
) -> tuple[Dissimilarity, np.ndarray]:
    """The gaps between balls that lie apart, uniformly in a cube, and their classes.

    There is a class for each radius. The defaults are the Balls3D problem of Duin and Pekalska.
    """
    if min(n_objects, n_dimensions, len(radii)) < 1 or min(radii) < 0 or side <= 0:
        raise InputError(
            "make_balls needs positive counts, a positive side and radii of 0 or more."
        )
    if not fits_in_memory(8 * n_objects**2):
        raise InputError(f"The gaps between {n_objects:,} balls do not fit in krein.memory.")
    rng = np.random.default_rng(random_state)
    labels = np.arange(n_objects) % len(radii)
    sizes = np.asarray(radii, float)[labels]
    centres, touching = np.empty((n_objects, n_dimensions)), np.arange(n_objects)
    for _ in range(_MOST_ROUNDS):
        centres[touching] = rng.uniform(0, side, (len(touching), n_dimensions))
        first, second = KDTree(centres).query_pairs(2 * sizes.max(), output_type="ndarray").T
        apart = np.linalg.norm(centres[first] - centres[second], axis=1)
        touching = np.unique(second[apart <= sizes[first] + sizes[second]])
        if not touching.size:
            return from_array((cdist(centres, centres) - (sizes + sizes[:, None])).clip(0)), labels
    raise InputError(f"{n_objects:,} such balls find no room in a cube of side {side:g}.")
