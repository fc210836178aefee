"""A dissimilarity from the best alignment of two DNA or protein sequences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krein.errors import InputError
from krein.measures.alignment_kernels import score_block
from krein.measures.alignment_scoring import UNKNOWN, Scoring
from krein.measures.base import IdOf, Measure
from krein.measures.lanes import NARROW_BYTES, aligned_zeros, rows_fill_lanes_better
from krein.measures.objects import Objects, Ragged
from krein.measures.strings import require_flag, require_strings, typical_length

_DEFAULT_MATRIX = "BLOSUM62"
_CHECKED_AT_ONCE = 4096
# These letters make up about a quarter of a protein.
_NUCLEOTIDES, _SHARE_IN_DNA = "ACGTUN", 0.9


@dataclass(frozen=True, kw_only=True)
class Alignment(Measure):
    """max(0, (own(a) + own(b)) / 2 - score(a, b)), where own sums the matrix's diagonal.

    `score` is that of the best global or `local` alignment, in which a gap of k letters costs
    `gap_open + (k - 1) * gap_extend`. `matrix` is a name, or rows in the order of `alphabet`.
    Without one, BLOSUM62 is used and sequences that look like DNA are refused.
    """

    name = "alignment"

    matrix: str | list[list[float]] | None = None
    alphabet: str | None = None
    gap_open: float = 11
    gap_extend: float = 1
    local: bool = False

    def __post_init__(self) -> None:
        require_flag("local", self.local)
        _ = self._scoring  # refuses unfit parameters now
        if not isinstance(self.matrix, str | None):
            object.__setattr__(self, "matrix", np.array(self.matrix, float).tolist())

    @cached_property
    def _scoring(self) -> Scoring:
        matrix = _DEFAULT_MATRIX if self.matrix is None else self.matrix
        return Scoring.of(matrix, self.alphabet, self.gap_open, self.gap_extend)

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        require_strings(self.name, objects, id_of)
        if self.matrix is None:
            _refuse_nucleotides(objects)
        for start in range(0, len(objects), _CHECKED_AT_ONCE):
            some = objects[start : start + _CHECKED_AT_ONCE].tolist()
            if not all(some) or UNKNOWN in self._scoring.translate("".join(some)):
                for position, sequence in enumerate(some, start):
                    self._check_letters(sequence, id_of(position))
        return objects

    def _check_letters(self, sequence: str, name: str) -> None:
        if not sequence:
            raise InputError(f"Sequence {name!r} is empty.")
        position = self._scoring.translate(sequence).find(UNKNOWN)
        if position >= 0:
            raise InputError(
                f"Sequence {name!r} has {sequence[position]!r} at position {position + 1}, but "
                f"the matrix scores only {self._scoring.alphabet}. Remove gap marks, replace rare "
                "letters with X (protein) or N (DNA), or choose another matrix."
            )

    def seconds_per_pair(self, objects: Objects) -> float:
        return 1e-8 + 4e-11 * typical_length(objects) ** 2

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        if not (len(rows) and len(columns)):
            return np.empty((len(rows), len(columns)), self.dtype)
        if rows_fill_lanes_better(len(rows), len(columns), NARROW_BYTES // 2):
            return np.ascontiguousarray(self.block(columns, rows).T)
        scoring = self._scoring
        rows, columns = scoring.encode(rows), scoring.encode(columns)
        twice = -2 * self._best_scores(rows, columns)
        twice += scoring.own_scores(rows)[:, None]
        twice += scoring.own_scores(columns)
        return (np.maximum(twice, 0, out=twice) / (2 * scoring.scale)).astype(self.dtype)

    def _best_scores(self, rows: Ragged, columns: Ragged) -> np.ndarray:
        scoring = self._scoring
        # The kernel tabulates each letter of the rows against the columns, so drop unused ones.
        used = np.bincount(rows.values, minlength=len(scoring.alphabet)) > 0
        letters = (np.cumsum(used) - 1).astype(np.uint8)[rows.values]
        gains = scoring.scores[used] + 2 * scoring.gap_extend
        height, width = int(rows.lengths.max()), int(columns.lengths.max())
        dtype = self._narrowest_type(gains, height, width)
        lanes = NARROW_BYTES // dtype.itemsize
        shapes = (len(gains), width), (width, 2), (height, 2), (1, 1)
        scores = np.empty((len(rows), len(columns)), np.int64)
        score_block(
            gains,
            scoring.gap_open - scoring.gap_extend,
            scoring.gap_extend,
            self.local,
            letters,
            rows.offsets,
            columns.values,
            columns.offsets,
            np.argsort(-columns.lengths, kind="stable"),
            tuple(aligned_zeros((*shape, lanes), dtype) for shape in shapes),
            scores,
        )
        return scores

    def _narrowest_type(self, gains: np.ndarray, height: int, width: int) -> np.dtype:
        """The smallest integers that hold every cell of a table of this size."""
        scoring = self._scoring
        highest = max(0, int(gains.max())) * min(height, width)
        if self.local:
            highest += scoring.gap_extend * (height + width + 1)
        lowest = min(0, int(gains.min())) - 3 * scoring.gap_open
        fitting = (
            name for name in ("int16", "int32") if max(highest, -lowest) <= np.iinfo(name).max
        )
        return np.dtype(next(fitting, "int64"))


def _refuse_nucleotides(sequences: Objects) -> None:
    text = "".join(sequences[:: max(1, len(sequences) // _CHECKED_AT_ONCE)]).upper()
    if sum(map(text.count, _NUCLEOTIDES)) > _SHARE_IN_DNA * len(text):
        raise InputError(
            f"These sequences look like DNA or RNA, but the default matrix, {_DEFAULT_MATRIX}, is "
            f"for proteins. Pass matrix='EDNAFULL', or matrix={_DEFAULT_MATRIX!r} if they are "
            "proteins."
        )


MEASURES: tuple[type[Measure], ...] = (Alignment,)
