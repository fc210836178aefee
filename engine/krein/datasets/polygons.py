"""Convex polygons whose class is their number of corners."""

from collections.abc import Sequence

import numpy as np

from krein.errors import InputError
from krein.matrix.construct import pairwise
from krein.matrix.dissimilarity import Dissimilarity


def make_polygons(
    n_objects: int = 200, *, corners: Sequence[int] = (5, 7), random_state: int = 0
) -> tuple[Dissimilarity, np.ndarray]:
    """The modified Hausdorff distances between polygons' corners, and the numbers of corners.

    The corners lie on a circle at uneven steps, and each polygon is centred on their mean.
    """
    if n_objects < 1 or min(corners, default=0) < 3:
        raise InputError("make_polygons needs at least 1 object, and at least 3 corners on each.")
    rng = np.random.default_rng(random_state)
    labels = np.resize(np.asarray(corners), n_objects)
    polygons = []
    for count in labels:
        steps = rng.uniform(0.25, 1, count)
        angles = 2 * np.pi * (np.cumsum(steps) / steps.sum() + rng.random())
        points = np.column_stack([np.cos(angles), np.sin(angles)])
        polygons.append(points - points.mean(axis=0))
    return pairwise(polygons, metric="modified_hausdorff"), labels
