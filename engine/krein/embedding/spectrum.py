"""Signed eigenpairs of the inner products B: finding them, and choosing among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.embedding.commonality import inner_products
from krein.errors import InputError
from krein.execution.memory import fits_in_memory
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.parameters import is_count

SPACES = ("pseudo", "associated", "positive", "negative", "corrected")
# The squares, the centred matrix, its eigenvectors and LAPACK's workspace, in float64.
DENSE_BYTES_PER_VALUE = 48


@dataclass(frozen=True)
class Wanted:
    """The `total` axes of largest magnitude, or the ends of a `signature`. None means all."""

    total: int | None = None
    signature: tuple[int | None, int | None] | None = None
    # Whether all eigenvalues are raised until the most negative one is zero.
    corrected: bool = False

    @classmethod
    def parse(cls, n_components: Any, space: str = "pseudo") -> Wanted:
        pair = isinstance(n_components, tuple | list) and len(n_components) == 2
        if n_components is None or is_count(n_components):
            total, ends = n_components, (n_components, n_components)
        elif pair and all(is_count(count, 0) for count in n_components) and sum(n_components):
            total, ends = sum(n_components), tuple(n_components)
        else:
            raise InputError(
                "n_components must be a count, a pair (positive axes, negative axes) or None, not "
                f"{n_components!r}."
            )
        if space in ("positive", "negative"):
            count = ends[space == "negative"]
            if count == 0:
                raise InputError(f"n_components={n_components} has no axis of the {space} space.")
            return cls(count, (count, 0) if space == "positive" else (0, count))
        if space == "corrected":
            return cls(total, (total, 0), corrected=True)
        return cls(total, ends if pair else None)

    def extremes(self, values: np.ndarray) -> np.ndarray:
        """Indices of the eigenvalues on which the choice rests, were none of them noise."""
        if self.signature is None:
            return np.argsort(-np.abs(values), kind="stable")[: self.total]
        rising = np.argsort(values, kind="stable")
        negative = 1 if self.corrected else self.signature[1]
        return np.concatenate([rising[::-1][: self.signature[0]], rising[:negative]])

    def shift(self, values: np.ndarray, floor: float) -> float:
        """What the space adds to every eigenvalue."""
        least = float(values.min(initial=0))
        return -least if self.corrected and least < -floor else 0.0

    def choose(self, values: np.ndarray, floor: float) -> np.ndarray:
        """Indices of the chosen ones above the floor: positive first, each by falling magnitude."""
        values = values + self.shift(values, floor)
        by_size = self.extremes(values) if self.signature is None else np.argsort(-np.abs(values))
        most_positive, most_negative = self.signature or (None, None)
        positive = by_size[values[by_size] > floor][:most_positive]
        return np.concatenate([positive, by_size[values[by_size] < -floor][:most_negative]])


@dataclass(frozen=True)
class Problem:
    """What every solver is asked."""

    wanted: Wanted
    # The relative rounding of the dissimilarities.
    precision: float


@dataclass(frozen=True)
class Axes:
    """What a solver finds, in the unit of its `Squares`.

    An object whose squares to the anchors are s, with `lift` added to all but its own zero,
    lies at `(s - means) @ weights`.
    """

    eigenvalues: np.ndarray
    coordinates: np.ndarray
    means: np.ndarray
    weights: np.ndarray
    # The sum of all eigenvalues before any shift, and the shift.
    trace: float
    shift: float
    lift: float
    # |B x - value x| / |value x| for each axis.
    residuals: np.ndarray
    entry_error: float | None = None
    passes: int = 1

    @classmethod
    def of_eigenpairs(
        cls,
        values: np.ndarray,
        vectors: np.ndarray,
        images: np.ndarray,
        means: np.ndarray,
        shift: float,
    ) -> Axes:
        """From eigenpairs of the whole of B. `images` is B @ vectors."""
        shifted = values + shift
        scale = np.sign(shifted) / np.sqrt(np.abs(shifted))
        return cls(
            eigenvalues=shifted,
            # Placing the training objects as new ones would be placed keeps the two in agreement.
            coordinates=(images + shift * vectors) * scale,
            means=means,
            weights=(vectors - vectors.mean(axis=0)) * (-scale / 2),
            trace=float(means.sum() / 2),
            shift=shift,
            lift=2 * shift,
            residuals=np.linalg.norm(images - vectors * values, axis=0) / np.abs(shifted),
        )


def precision_of(matrix: Dissimilarity) -> float:
    """The relative rounding of its values. A measure rounds more than once."""
    return float(np.finfo(matrix.dtype).eps) * (1 if matrix.source.measure is None else 2)


def noise_floor(largest_row_norm: float, values: np.ndarray, size: int, precision: float) -> float:
    """What rounding in S, or in the eigensolver, can pass off as an eigenvalue."""
    solver = size * np.finfo(float).eps * np.abs(values).max(initial=0)
    return float(max(2 * precision * largest_row_norm, solver))


def fits_densely(count: int) -> bool:
    return fits_in_memory(DENSE_BYTES_PER_VALUE * count**2 // 2)


def dense_floor(squared: np.ndarray, values: np.ndarray, precision: float) -> float:
    return noise_floor(np.linalg.norm(squared, axis=1).max(), values, len(squared), precision)


def dense_eigenpairs(
    squared: np.ndarray, problem: Problem
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The chosen eigenvalues and eigenvectors for squares in memory, the floor and the shift."""
    gram = inner_products(squared)
    # The constant vector is no axis. Raised above all others, it cannot mix with those near zero.
    gram += (2 * np.linalg.norm(gram) or 1) / len(gram)
    values, vectors = np.linalg.eigh(gram)
    values, floor = values[:-1], dense_floor(squared, values, problem.precision)
    chosen = problem.wanted.choose(values, floor)
    return values[chosen], vectors[:, chosen], floor, problem.wanted.shift(values, floor)


def exact_axes(squared: np.ndarray, problem: Problem) -> Axes:
    values, vectors, _, shift = dense_eigenpairs(squared, problem)
    return Axes.of_eigenpairs(values, vectors, vectors * values, squared.mean(axis=0), shift)
