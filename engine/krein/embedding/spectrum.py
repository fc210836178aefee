"""Signed eigenpairs of B = -J S J / 2: finding them, and choosing among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.estimator import is_count


@dataclass(frozen=True)
class Axes:
    """What a solver finds, in the unit of its `Squares`.

    An object whose squares to the anchors are s lies at `(s - means) @ weights`.
    """

    eigenvalues: np.ndarray
    coordinates: np.ndarray
    means: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_eigenpairs(
        cls, values: np.ndarray, vectors: np.ndarray, images: np.ndarray, means: np.ndarray
    ) -> "Axes":
        """From eigenpairs of the whole of B. `images` is B @ vectors."""
        scale = np.sign(values) / np.sqrt(np.abs(values))
        # Placing the training objects as new ones would be placed keeps the two in agreement.
        return cls(values, images * scale, means, vectors * (-scale / 2))


@dataclass(frozen=True)
class Wanted:
    """The `total` axes of largest magnitude (None for all), or a `signature` (p, q)."""

    total: int | None = None
    signature: tuple[int, int] | None = None

    @classmethod
    def parse(cls, n_components: Any) -> "Wanted":
        if n_components is None or is_count(n_components):
            return cls(n_components)
        pair = isinstance(n_components, tuple | list) and len(n_components) == 2
        if pair and all(is_count(count, 0) for count in n_components) and sum(n_components):
            return cls(sum(n_components), tuple(n_components))
        raise InputError(
            "n_components must be a count, a pair (positive axes, negative axes) or None, not "
            f"{n_components!r}."
        )

    def extremes(self, values: np.ndarray) -> np.ndarray:
        """Indices of the eigenvalues that would be chosen, were none of them noise."""
        if self.signature is None:
            return np.argsort(-np.abs(values), kind="stable")[: self.total]
        rising = np.argsort(values, kind="stable")
        return np.concatenate([rising[::-1][: self.signature[0]], rising[: self.signature[1]]])

    def choose(self, values: np.ndarray, floor: float) -> np.ndarray:
        """Indices of the chosen ones above the floor: positive first, each by falling magnitude."""
        by_size = self.extremes(values) if self.signature is None else np.argsort(-np.abs(values))
        most_positive, most_negative = self.signature or (None, None)
        positive = by_size[values[by_size] > floor][:most_positive]
        return np.concatenate([positive, by_size[values[by_size] < -floor][:most_negative]])


def precision_of(matrix: Dissimilarity) -> float:
    """The relative rounding of its values. A measure rounds more than once."""
    return float(np.finfo(matrix.dtype).eps) * (1 if matrix.source.measure is None else 2)


def noise_floor(largest_row_norm: float, values: np.ndarray, size: int, precision: float) -> float:
    """What rounding in S, or in the eigensolver, can pass off as an eigenvalue."""
    solver = size * np.finfo(float).eps * np.abs(values).max(initial=0)
    return float(max(2 * precision * largest_row_norm, solver))


def dense_eigenpairs(
    squared: np.ndarray, wanted: Wanted, precision: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The chosen eigenvalues and eigenvectors for squares in memory, and the noise floor."""
    gram = (squared + squared.T) / -4
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(gram)
    floor = noise_floor(np.linalg.norm(squared, axis=1).max(), values, len(values), precision)
    chosen = wanted.choose(values, floor)
    vectors = vectors[:, chosen]
    # Axes near the floor can lean towards the constant vector, which is no axis.
    return values[chosen], vectors - vectors.mean(axis=0), floor


def exact_axes(squared: np.ndarray, wanted: Wanted, precision: float) -> Axes:
    values, vectors, _ = dense_eigenpairs(squared, wanted, precision)
    return Axes.of_eigenpairs(values, vectors, vectors * values, squared.mean(axis=0))
