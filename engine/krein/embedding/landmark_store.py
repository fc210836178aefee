"""Draws landmarks straight into a store."""

import numpy as np

from krein.embedding.landmarks import Drawing
from krein.matrix.dissimilarity import Dissimilarity
from krein.storage import commits
from krein.storage.grow import add_landmarks
from krein.storage.location import PathLike, location_of
from krein.storage.source import source_at
from krein.storage.write import holds, write_matrix


def write_landmarks(
    matrix: Dissimilarity,
    path: PathLike,
    eligible: np.ndarray,
    count: int,
    rng: np.random.Generator,
    overwrite: bool = False,
) -> Dissimilarity:
    """Draw landmarks of a square matrix into a landmark store. Each round is a commit.

    The same generator draws the same rounds, which is how an interrupted run resumes.
    """
    drawing = Drawing(eligible, rng)
    if not matrix.computed or count >= len(eligible):
        drawing.grow(count, lambda indices: matrix[:, indices])
        return write_matrix(matrix[:, drawing.indices], path, overwrite=overwrite)
    stored: Dissimilarity | None = None

    def store(indices: np.ndarray) -> Dissimilarity:
        nonlocal stored
        if stored is None:
            begun = _begun_landmarks(matrix, path, indices, count)
            stored = write_matrix(matrix[:, begun], path, overwrite=overwrite)
        stored = add_landmarks(stored, indices)
        return Dissimilarity(stored.source, columns=indices)

    drawing.grow(count, store)
    assert stored is not None
    return Dissimilarity(stored.source, columns=drawing.indices)


def _begun_landmarks(
    matrix: Dissimilarity, path: PathLike, first_round: np.ndarray, count: int
) -> np.ndarray:
    """The landmarks that an earlier attempt at this drawing has stored, or else the first round."""
    location = location_of(path)
    commit = commits.head(location, "matrix")
    if commit is not None:
        stored = source_at(location, commit).stored_columns
        fits = len(stored) <= count and stored.max() < len(matrix)
        same_start = fits and np.array_equal(stored[: len(first_round)], first_round)
        if same_start and holds(commit, matrix[:, stored]):
            return stored
    return first_round
