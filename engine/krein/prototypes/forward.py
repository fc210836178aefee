"""Supervised forward selection: a pivoted Cholesky factorisation of the candidates' Gram matrix."""

import numpy as np

from krein.embedding.landmarks import Landmarks
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import Moments, Squares, column_moments, typical_value
from krein.matrix.targets import Targets

_LEAST_POOL = 2000
_POOL_PER_PROTOTYPE = 4
_ROWS_PER_CANDIDATE = 10
# Saturations to try, over the mean square. Under stronger ones a column fits little but its own
# neighbours, which looks good on the training objects and serves new ones badly.
_BETAS = (0.0, 1.0)
# A column of which less than this share is new repeats the earlier ones.
_LEAST_NOVELTY = 1e-9


def forward(
    matrix: Dissimilarity,
    candidates: np.ndarray,
    count: int,
    targets: Targets,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """In the order of picking, with the share of the targets' variance left after each.

    The pool and the saturation do not depend on `count` up to a quarter of the least pool, so
    that such selections are nested.
    """
    reference = max(_LEAST_POOL // _POOL_PER_PROTOTYPE, count)
    size = min(len(candidates), _POOL_PER_PROTOTYPE * reference)
    pool, columns = Landmarks(matrix, candidates, rng).grow(size)
    rows = np.sort(rng.permutation(np.flatnonzero(targets.weights))[: _ROWS_PER_CANDIDATE * size])
    columns, targets = columns[rows], targets[rows]
    weights, wanted = targets.weights, targets.dense()
    wanted = wanted - np.average(wanted, axis=0, weights=weights)
    total, unit = (weights @ wanted**2).sum() or 1.0, typical_value(columns)
    judged_at = min(_LEAST_POOL // _POOL_PER_PROTOTYPE, len(rows) // 10 + 1, size)
    outcomes = []
    for beta in _BETAS:
        squares = Squares(unit, beta)
        near_means = squares(np.asarray(columns[:64])).mean(axis=0)
        moments = column_moments(columns, squares, near_means, wanted, weights)
        outcomes.append(_pick(moments, max(count, judged_at)))
    picked, gains = max(outcomes, key=lambda outcome: outcome[1][:judged_at].sum())
    return pool[picked[:count]], 1 - np.cumsum(gains[:count]) / total


def _pick(moments: Moments, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step takes the column that lowers the squared error most, and by how much."""
    gram, cross = moments.gram, moments.cross.copy()
    novel = gram.diagonal().copy()
    least = _LEAST_NOVELTY * novel + np.finfo(float).tiny
    factor, picked, gains = np.empty((count, len(gram))), [], []
    for step in range(count):
        gain = np.where(novel > least, np.square(cross).sum(axis=1) / novel.clip(least), -1)
        if gain[best := gain.argmax()] < 0:
            break
        root = np.sqrt(novel[best])
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / root
        cross -= np.outer(factor[step], cross[best] / root)
        novel -= factor[step] ** 2
        novel[best] = 0
        picked.append(best)
        gains.append(gain[best])
    return np.array(picked, np.int64), np.array(gains)
