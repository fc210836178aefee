"""Cross-validation folds, and the standard error of what is measured on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.learning.copies import split_units
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.parameters import is_count
from krein.matrix.targets import as_labels, in_order

Fold = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Folds:
    splits: list[Fold]
    # The number of each object's group, or of the object that it is a copy of.
    units: np.ndarray

    @classmethod
    def of(
        cls,
        matrix: Dissimilarity,
        cv: Any,
        labels: np.ndarray,
        groups: np.ndarray | None,
        seed: int,
    ) -> Folds:
        """`cv` is a number of stratified folds, or a scikit-learn splitter.

        Unless users define the split, by groups or a splitter, copies of an object share a fold.
        """
        if groups is not None or not is_count(cv, 0):
            return cls._as_given(cv, labels, groups, seed)
        originals, units = np.unique(split_units(matrix, labels), return_inverse=True)
        splits = [
            (np.flatnonzero(np.isin(units, train)), np.flatnonzero(np.isin(units, test)))
            for train, test in cls._as_given(cv, labels[originals], None, seed).splits
        ]
        return cls(splits, units)

    @classmethod
    def _as_given(cls, cv: Any, labels: np.ndarray, groups: np.ndarray | None, seed: int) -> Folds:
        from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

        units = (
            np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        if is_count(cv, 0):
            most = min(units.max() + 1, np.unique(labels, return_counts=True)[1].max())
            if most < 2:
                raise InputError("Cross-validation needs 2 objects of a class, in 2 groups.")
            if not 2 <= cv <= most:
                raise InputError(f"cv must be from 2 to {most} for these objects, not {cv}.")
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
            cv = kind(cv, shuffle=True, random_state=seed)
        splits = [split for split in check_cv(cv).split(labels, labels, groups) if len(split[1])]
        for train, test in splits:
            if np.isin(units[test], units[train]).any():
                raise InputError("The splitter puts one object or group on both sides of a fold.")
        return cls(splits, units)

    def mean_and_error(self, losses: np.ndarray) -> tuple[float, float]:
        """Of one loss for each test object of each fold in turn. A group counts as one draw."""
        units = self.units[np.concatenate([test for _, test in self.splits])]
        totals, count = np.bincount(units, losses - losses.mean()), len(np.unique(units))
        error = np.sqrt(totals @ totals * count / max(count - 1, 1)) / len(units)
        return float(losses.mean()), float(error)


def checked_groups(groups: Any, matrix: Dissimilarity) -> np.ndarray | None:
    if groups is None:
        return None
    from pandas import factorize

    groups = as_labels(in_order(groups, matrix, "groups"))
    if groups.shape != (len(matrix),):
        raise InputError(f"There are {groups.size} groups for {len(matrix)} objects.")
    numbers = factorize(groups)[0]
    if (numbers < 0).any():
        raise InputError(f"Object {matrix.ids[numbers.argmin()]!r} has no group.")
    return numbers
