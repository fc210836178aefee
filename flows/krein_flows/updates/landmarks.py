"""Adds landmarks to a served store where its new objects call for them."""

import numpy as np

from krein.embedding.landmarks import Drawing, row_minima
from krein.matrix.dissimilarity import Dissimilarity
from krein.storage.grow import add_landmarks
from krein_flows.labels import Labels

_REFERENCE_OBJECTS = 5000
# An object is far if it is farther from every landmark than all but this share of the old ones.
_FAR_SHARE = 0.01
# So many times the expected number is no chance. Nor is one at twice the farthest old one.
_FAR_BY_CHANCE = 5
_LEAST_PER_GROUP = 10


def grow_landmarks(
    stored: Dissimilarity,
    labels: Labels,
    n_old: int,
    planned: int,
    most: int,
    rng: np.random.Generator,
) -> tuple[Dissimilarity, list[str]]:
    """The grown matrix, and what there is to warn of. Objects from `n_old` on are new."""
    n, m = stored.shape
    groups = {**_new_classes(stored, labels), "objects far from all landmarks": _far(stored, n_old)}
    warnings = []
    for cause, group in groups.items():
        group = np.setdiff1d(group, stored.columns)
        # Half of a small group stays free to judge the next model by.
        wanted = max(round(len(group) * m / n / 2), min(_LEAST_PER_GROUP, -(-len(group) // 2)))
        count = min(wanted, most - stored.shape[1])
        if count < wanted:
            warnings.append(f"The cap of {most:,} landmarks leaves too few for {cause}.")
        stored = _draw(stored, group, count, rng)
    # A first run may have had fewer training objects than the landmarks that were planned.
    spare = np.setdiff1d(labels.positions if labels.task else stored.rows, stored.columns)
    spare = spare[spare < n_old]
    return _draw(
        stored, spare, min(min(planned, most) - stored.shape[1], len(spare)), rng
    ), warnings


def _new_classes(stored: Dissimilarity, labels: Labels) -> dict[str, np.ndarray]:
    if not labels.classifies:
        return {}
    represented = labels.values[np.isin(labels.positions, stored.columns)]
    return {
        f"the class {str(name)!r}": labels.positions[labels.values == name]
        for name in np.setdiff1d(labels.values, represented)
    }


def _far(stored: Dissimilarity, n_old: int) -> np.ndarray:
    reference = np.setdiff1d(stored.rows[:n_old], stored.columns)
    reference = reference[:: max(1, len(reference) // _REFERENCE_OBJECTS)]
    new = stored.rows[n_old:]
    if not (len(new) and len(reference)):
        return new[:0]
    usual, gaps = (row_minima(stored[rows], "Judging the landmarks") for rows in (reference, new))
    far = gaps > np.quantile(usual, 1 - _FAR_SHARE)
    expected = max(_FAR_SHARE, 1 / len(usual)) * len(new)
    return new[far if far.sum() >= _FAR_BY_CHANCE * max(1, expected) else gaps > 2 * usual.max()]


def _draw(
    stored: Dissimilarity, pool: np.ndarray, count: int, rng: np.random.Generator
) -> Dissimilarity:
    def store(positions: np.ndarray) -> Dissimilarity:
        nonlocal stored
        stored = add_landmarks(stored, positions)
        return Dissimilarity(stored.source, columns=positions)

    if count > 0:
        Drawing(pool, rng).grow(count, store)
    return stored
