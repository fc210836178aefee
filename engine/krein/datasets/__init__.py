"""Artificial problems whose dissimilarities are not Euclidean."""

from krein.datasets.balls import make_balls
from krein.datasets.polygons import make_polygons

__all__ = ["make_balls", "make_polygons"]
