"""SciPy's measures on presence and absence. Every non-zero value counts as present."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from krein.measures.base import IdOf, Measure
from krein.measures.objects import Objects
from krein.measures.vector_base import VectorMeasure, all_zero, refuse_two_zero_vectors
from krein.measures.vector_batch import Batch
from krein.measures.vector_cells import Gap
from krein.measures.vector_totals import totals


class _Counts(NamedTuple):
    """Numbers of positions: where a pair differs, present in its row, in its column, and all."""

    differ: np.ndarray
    row: np.ndarray
    column: np.ndarray
    width: int

    @property
    def both(self) -> np.ndarray:
        return (self.row + self.column - self.differ) / 2


@dataclass(frozen=True, kw_only=True)
class _Binary(VectorMeasure):
    def _values(self, rows: Batch, columns: Batch) -> np.ndarray:
        for side in rows, columns:
            side.values[:] = side.values != 0
        differ = totals(Gap(), rows, columns, self.dtype)
        row, column = (side.summary().sums.astype(differ.dtype) for side in (rows, columns))
        above, below = self._fraction(_Counts(differ, row[:, None], column, rows.width))
        return above / np.maximum(below, 1)  # where below is 0, so is above

    @abstractmethod
    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray | int]:
        """The numerator and the denominator, which are whole numbers."""


@dataclass(frozen=True, kw_only=True)
class Jaccard(_Binary):
    name = "jaccard"

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
        return counts.differ, counts.both + counts.differ


@dataclass(frozen=True, kw_only=True)
class Dice(_Binary):
    name = "dice"

    def _check(self, objects: Objects, id_of: IdOf) -> None:
        refuse_two_zero_vectors(self.name, objects, id_of)

    def may_clash(self, objects: Objects) -> bool:
        return bool(all_zero(objects).any())

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
        return counts.differ, counts.row + counts.column


@dataclass(frozen=True, kw_only=True)
class SokalSneath(Dice):
    name = "sokalsneath"

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
        return 2 * counts.differ, counts.both + 2 * counts.differ


@dataclass(frozen=True, kw_only=True)
class RogersTanimoto(_Binary):
    name = "rogerstanimoto"

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
        return 2 * counts.differ, counts.width + counts.differ


@dataclass(frozen=True, kw_only=True)
class RussellRao(_Binary):
    """0 for equal patterns, where SciPy's is not, so that no value depends on the tiling."""

    name = "russellrao"

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, int]:
        return (counts.width - counts.both) * (counts.differ > 0), counts.width


@dataclass(frozen=True, kw_only=True)
class Yule(_Binary):
    name = "yule"

    def _fraction(self, counts: _Counts) -> tuple[np.ndarray, np.ndarray]:
        both = counts.both
        discordant = (counts.row - both) * (counts.column - both)
        return 2 * discordant, both * (counts.width - both - counts.differ) + discordant


MEASURES: tuple[type[Measure], ...] = (Jaccard, Dice, SokalSneath, RogersTanimoto, RussellRao, Yule)
