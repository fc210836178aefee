"""The spaces of a fold's training objects, with all objects placed in each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.embedding.estimator import PseudoEuclideanEmbedding
from krein.embedding.spectrum import SPACES
from krein.errors import InputError
from krein.matrix.construct import held_array
from krein.measures.signed import signed_squares

REPRESENTATIONS = ("given", *SPACES)


@dataclass(frozen=True)
class Representation:
    """Signed squares from each object (rows) to each training object."""

    squares: np.ndarray
    # Inner products in a Euclidean space that stands for it, for classifiers that need one.
    kernel: np.ndarray

    @classmethod
    def of_points(cls, points: np.ndarray, train: np.ndarray, negative: int = 0) -> Representation:
        squares = signed_squares(points, points[train], negative)
        centred = points - points[train].mean(axis=0)
        return cls(squares, centred @ centred[train].T)

    def dissimilarity_space(self, train: np.ndarray) -> Representation:
        """Each object as the vector of its dissimilarities to the training objects."""
        return self.of_points(np.sqrt(self.squares.clip(0)), train)


def representations(
    values: np.ndarray, train: np.ndarray, embedded: np.ndarray, n_components: Any
) -> dict[str, Representation]:
    """The spaces are fitted to the objects `embedded`. One that has no axes is left out."""
    found = {}
    for space in SPACES:
        embedding = PseudoEuclideanEmbedding(n_components, "exact", space, metric="precomputed")
        try:
            embedding.fit(held_array(values[np.ix_(embedded, embedded)], symmetric=True))
        except InputError:
            if space == "pseudo":
                raise
            continue
        points = embedding.transform(values[:, embedded])
        points[embedded] = embedding.embedding_
        negative = embedding.signature_[1] if space == "pseudo" else 0
        found[space] = Representation.of_points(points, train, negative)
    given = Representation(values[:, train].astype(float) ** 2, found["pseudo"].kernel)
    return {"given": given, **found}
