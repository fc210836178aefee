"""The training objects that a fitted model compares new objects with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.matrix.axis import Axis, as_text, locate
from krein.matrix.construct import between, from_array, object_axis
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.sources import Source
from krein.measures.base import Measure
from krein.measures.custom import Custom
from krein.measures.objects import Objects
from krein.measures.repaired import Repair


@dataclass(frozen=True, eq=False)
class Anchors:
    """Prototypes or landmarks, with all that is needed to find them again."""

    ids: np.ndarray
    named: bool
    # Their indices among the `n_training` training objects.
    indices: np.ndarray
    n_training: int
    # Their positions in the source that has this token.
    positions: np.ndarray
    token: str
    measure: Measure | None
    objects: Objects
    # Whether a plain array holds dissimilarities to the training objects, and not objects.
    takes_rows: bool
    # Those of a precomputed matrix. A measure has its own within it.
    repairs: tuple[Repair, ...] = ()

    @classmethod
    def of(cls, training: Dissimilarity, indices: np.ndarray, takes_rows: bool) -> Anchors:
        source, positions = training.source, training.rows[indices]
        objects = None
        if source.rows.has_objects:
            # Indexing by an array copies, so that later changes to the input leave the model alone.
            objects = source.rows.objects_at(positions)[np.arange(len(positions))]
        return cls(
            ids=source.rows.ids_at(positions),
            named=source.rows.named,
            indices=indices,
            n_training=len(training),
            positions=positions,
            token=source.token,
            measure=source.measure,
            objects=objects,
            takes_rows=takes_rows or source.measure is None,
            repairs=source.repairs if source.measure is None else (),
        )

    @cached_property
    def axis(self) -> Axis:
        axis = Axis(len(self.ids), self.ids, self.objects)
        axis.private = True
        return axis

    def dissimilarities(self, data: Any, user: str = "the model") -> Dissimilarity:
        """From each new object in `data` to each anchor."""
        if not isinstance(data, Dissimilarity):
            if self.takes_rows or self.measure is None:
                given = self._repaired(from_array(data, new_rows=True))
                return self._among_columns(given, user)
            return self._computed(self.measure, object_axis(self.measure, data))
        data = self._repaired(data)
        source = data.source
        if source.token == self.token or self._stored_in(source):
            return Dissimilarity(source, data.rows, self.positions)
        if self.measure is None or source.measure is None or not source.rows.has_objects:
            return self._among_columns(data, user)
        if not self.measure.matches(source.measure):
            raise InputError(
                f"The model was fitted under {self.measure}, but this matrix is {source.measure}."
            )
        return self._computed(self.measure, source.rows)[data.rows]

    def _repaired(self, matrix: Dissimilarity) -> Dissimilarity:
        """With the repairs of the training matrix. Values alone do not show if they have them."""
        if not self.repairs:
            return matrix
        changes = [repair for repair in self.repairs if not repair.symmetrizes]
        done = any(not repair.symmetrizes for repair in matrix.source.repairs)
        for repair in self.repairs:
            # New rows alone lack the reverse values.
            if matrix.source.square if repair.symmetrizes else not done:
                matrix = matrix.repaired(repair)
        if changes and not done and matrix.source.token != self.token:
            calls = "".join(f".{repair.kind}({repair.argument:g})" for repair in changes)
            raise InputError(
                f"The model was fitted on a precomputed matrix after {calls}. Pass "
                f"pairwise(rows, metric='precomputed'){calls}, or .rescale(1) in its place if the "
                "rows have had that already."
            )
        return matrix

    def _stored_in(self, source: Source) -> bool:
        """As in a store that has grown since the fit. Objects prove that, and ids would not."""
        own, other = self.measure, source.measure
        if own is None or other is None or self.objects is None:
            return False
        if own.describe() != other.describe():
            return False
        # Two custom functions may share a name.
        if isinstance(own.base, Custom) and (
            own.base.function is None
            or own.base.function is not getattr(other.base, "function", None)
        ):
            return False
        return source.stores_columns(self.positions, self.objects)

    def _computed(self, measure: Measure, rows: Axis) -> Dissimilarity:
        if self.objects is None:
            raise InputError(
                "The model does not have its prototypes' objects, which were of a kind that "
                "cannot be stored. Pass a precomputed Dissimilarity against the training objects."
            )
        return between(measure, rows, self.axis)

    def _among_columns(self, matrix: Dissimilarity, user: str) -> Dissimilarity:
        width = matrix.shape[1]
        if matrix.source.columns.named:
            found = locate(self.ids, matrix.column_ids)
            if (found >= 0).all() and (self.named or width == len(self.ids)):
                return matrix[:, found]
            if self.named:
                raise InputError(
                    f"The matrix has no column for training objects {quote(self.ids[found < 0])}."
                )
            moved = (found != self.indices).any()
            if moved and set(matrix.column_ids) == set(as_text(range(self.n_training))):
                raise InputError(
                    "The columns have the numbers of the training objects, but in another order. "
                    "Pass them, or a plain array, in the order of training."
                )
        if width != self.n_training:
            raise InputError(
                f"X has {width} features, but {user} is expecting {self.n_training} features "
                "as input: one dissimilarity to each training object, or columns named by the "
                "ids of its prototypes."
            )
        return matrix[:, self.indices]
