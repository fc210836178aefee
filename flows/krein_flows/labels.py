"""The labels of a job's objects: what task they pose, how to split them, and what a mistake is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.formats.objects import ObjectFile, read_objects
from krein.formats.options import spell
from krein.matrix.axis import as_text, locate
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.targets import Targets
from krein.matrix.tiling import group_by
from krein.measures.objects import values_per_object

# More whole numbers than this, with gaps between them, are counts or measurements.
_MOST_ODD_CLASSES = 20
_REGRESSION_STRATA = 10


@dataclass(frozen=True)
class Labels:
    """`values` belong to the objects at the rising `positions`; the others have none."""

    positions: np.ndarray
    values: np.ndarray
    # "classification" or "regression"; None if there are no labels.
    task: str | None
    reason: str
    # Whether numbers were only guessed to be a regression's, and may as well be codes of classes.
    doubtful: bool = False

    @classmethod
    def of(cls, given: np.ndarray | None, task: str = "auto") -> Labels:
        given = np.empty(0, np.int64) if given is None else given
        positions, values = np.arange(len(given)), given
        if given.dtype == object:
            positions = np.flatnonzero(np.not_equal(given, np.array(None)))
            values = np.array(given[positions].tolist())
        if values.dtype.kind == "f":
            positions, values = positions[~np.isnan(values)], values[~np.isnan(values)]
        if not len(values):
            return cls(positions, values, None, "the input has no labels")
        numeric = values.dtype.kind in "iuf"
        if numeric and np.isinf(values).any():
            raise InputError("A label is infinite.")
        whole = numeric and bool((values == values.round()).all())
        reason, doubtful = "as asked", False
        if task == "auto":
            task, reason = _task_of(values, numeric, whole)
            # Counts and measurements that leave gaps also have values that occur only once.
            doubtful = whole and bool(np.unique_counts(values).counts.min() > 1)
        if task == "regression" and not numeric:
            raise InputError(f"Regression needs numbers as labels, not {str(values[0])!r}.")
        if task == "regression":
            return cls(positions, values.astype(float), task, reason, doubtful)
        if numeric:
            values = values.astype(np.int64) if whole else _as_class_names(values)
        return cls(positions, values, task, reason)

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @property
    def error_name(self) -> str:
        return "error rate" if self.classifies else "root mean squared error"

    def at(self, positions: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.positions, positions)]

    def only(self, positions: np.ndarray) -> Labels:
        return replace(self, positions=positions, values=self.at(positions))

    def without(self, positions: np.ndarray, originals: np.ndarray) -> Labels:
        """Less these objects and their copies."""
        return self.only(self.positions[~np.isin(originals[self.positions], originals[positions])])

    def of_all(self, count: int) -> np.ndarray:
        """One for each object, None where it has none."""
        if len(self.values) == count:
            return self.values
        spread = np.full(count, None)
        spread[self.positions] = self.values
        return spread

    def table_of(self, positions: np.ndarray, ids: np.ndarray) -> dict[str, np.ndarray]:
        """Some objects by id, index and label. `ids` are those of all objects."""
        table = {"id": ids[positions], "index": positions}
        if self.task is None:
            return table
        gaps = not np.isin(positions, self.positions).all()
        return table | {"label": self.of_all(len(ids))[positions] if gaps else self.at(positions)}

    def targets(self) -> Targets:
        weights = np.ones(len(self.values))
        if not self.classifies:
            return Targets(self.values[:, None], weights)
        classes, numbers = np.unique(self.values, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"All labels are {classes[0]!s}; a classifier needs 2 classes.")
        return Targets(numbers, weights, classes)

    def losses(self, predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
        if not self.classifies:
            return np.square(predicted - truth)
        if predicted.dtype.kind != truth.dtype.kind:
            predicted, truth = as_text(predicted), as_text(truth)
        return (predicted != truth).astype(float)

    def error(self, losses: np.ndarray) -> float:
        return float(losses.mean() if self.classifies else np.sqrt(losses.mean()))

    def hold_out(self, share: float, seed: int, originals: np.ndarray) -> np.ndarray:
        """Objects to test on. Those with one original go together, or stay together."""
        groups = originals[self.positions]
        _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
        # So many copies of one object would be the whole test.
        first = np.sort(first[sizes <= max(1, share * len(groups))])
        held = np.isin(groups, originals[self.only(self.positions[first])._draw(share, seed)])
        if self.classifies:  # a copy under another label may be the last of its class
            held &= ~np.isin(groups, groups[~np.isin(self.values, np.unique(self.values[~held]))])
        return self.positions[held]

    def _draw(self, share: float, seed: int) -> np.ndarray:
        """The same share of each class or range of values, but never its last member."""
        order = np.random.default_rng(seed).permutation(len(self.positions))
        held, carried = [self.positions[:0]], 0.0
        for _, members in group_by(self._strata()[order]):
            # Carrying the remainder on keeps the total right when classes are small.
            carried += share * len(members)
            count = min(int(carried + 0.5), len(members) - 1)
            carried = min(carried - count, 0.5)
            held.append(self.positions[order[members[:count]]])
        return np.sort(np.concatenate(held))

    def _strata(self) -> np.ndarray:
        if self.classifies:
            return np.unique(self.values, return_inverse=True)[1]
        count = len(self.values)
        ranks = np.argsort(np.argsort(self.values, kind="stable"))
        return ranks * min(_REGRESSION_STRATA, count // 5) // max(count, 1)


def check_guessed_labels(
    path: str, file: ObjectFile, reading: dict[str, Any], classes: Any
) -> None:
    """Refuse a first column that was only taken for labels, if few of them are known `classes`."""
    told = reading.keys() & {"labels", "label_column", "label_pattern"}
    if classes is None or file.labels is None or told or reading.get("format") == "ucr":
        return
    if file.columns is not None or isinstance(file.data, Dissimilarity):
        return
    given = as_text(Labels.of(file.labels, "classification").values)
    unknown = given[locate(given, as_text(Labels.of(classes, "classification").values)) < 0]
    if 2 * len(unknown) <= len(given):
        return
    try:
        bare = read_objects(path, **reading, label_column=False)
    except InputError:  # they cannot be values
        return
    if values_per_object(bare.data) > values_per_object(file.data):
        column = 1 if reading.get("id_column") in (0, "0") else 0
        raise InputError(
            f"It has no header, so column {column} was taken for labels, but most are no known "
            f"class: {quote(sorted(set(unknown)))}. If they are labels, pass "
            f"{spell('label_column', column)}; if values, {spell('label_column', False)}, or save "
            "the file as .csv."
        )


def _as_class_names(numbers: np.ndarray) -> np.ndarray:
    """A whole one is spelled as it is where all are whole."""
    return np.array([str(number).removesuffix(".0") for number in numbers.tolist()])


def _task_of(values: np.ndarray, numeric: bool, whole: bool) -> tuple[str, str]:
    distinct = np.unique(values)
    if numeric and not whole:
        return "regression", "the labels are not whole numbers"
    if whole and _MOST_ODD_CLASSES < len(distinct) <= int(distinct[-1]) - int(distinct[0]):
        return "regression", f"the labels are {len(distinct):,} whole numbers with gaps between"
    return "classification", f"the labels are {len(distinct):,} classes"
