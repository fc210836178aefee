"""Edit distances between strings, computed by RapidFuzz on code points."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure
from krein.measures.objects import Objects

# RapidFuzz mirrors its triangle entry by entry, which is slow for many cheap pairs.
_MOST_TO_MIRROR = 256
_SECONDS_TO_MIRROR = 2e-8
_LENGTH_SAMPLE = 1000
_HEAVIEST = 10**9
_FEWEST_TO_ORIENT = 64
_LENGTH_BANDS = 3
_BITS_PER_WORD = 64


def require_strings(name: str, objects: Objects, id_of: IdOf) -> None:
    """Name the first object that is not a string."""
    if not (isinstance(objects, np.ndarray) and objects.ndim == 1 and objects.dtype.kind in "OU"):
        raise InputError(f"Metric {name!r} needs a list or one column of strings.")
    if not all(issubclass(kind, str) for kind in set(map(type, objects))):
        position = next(i for i, item in enumerate(objects) if not isinstance(item, str))
        raise InputError(
            f"Metric {name!r} needs strings, but object {id_of(position)!r} is "
            f"{objects[position]!r:.40}. Convert it to text or drop it."
        )


def require_flag(name: str, value: Any) -> None:
    if type(value) is not bool:
        raise InputError(f"{name} must be true or false, not {value!r}.")


def typical_length(strings: Objects) -> float:
    sample = strings[:: max(1, len(strings) // _LENGTH_SAMPLE)]
    return sum(map(len, sample)) / max(1, len(sample))


@dataclass(frozen=True, kw_only=True)
class StringMeasure(Measure):
    """One of the distances in `rapidfuzz.distance`."""

    efficient_edge = 512
    _module: ClassVar[str]
    _seconds_per_cell: ClassVar[float] = 1.5e-11

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        require_strings(self.name, objects, id_of)
        return objects

    def seconds_per_pair(self, objects: Objects) -> float:
        return 4e-9 + self._cell_seconds() * typical_length(objects) ** 2

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        if min(len(rows), len(columns)) >= _FEWEST_TO_ORIENT and self._prefers_long_rows(rows):
            return self._longer_as_row(rows, columns)
        return self._cdist(rows.tolist(), columns.tolist())

    def _prefers_long_rows(self, sample: Objects) -> bool:
        return False

    def _longer_as_row(self, rows: Objects, columns: Objects) -> np.ndarray:
        """The block, in parts that are turned so that their rows are the longer strings."""
        lengths = [np.fromiter(map(len, side), int) for side in (rows, columns)]
        limits = np.quantile(np.concatenate(lengths), np.arange(1, _LENGTH_BANDS) / _LENGTH_BANDS)
        down, across = (np.searchsorted(limits, side) for side in lengths)
        values = np.empty((len(rows), len(columns)), self.dtype)
        for band in range(_LENGTH_BANDS):
            i, j = down == band, across <= band
            values[np.ix_(i, j)] = self._cdist(rows[i].tolist(), columns[j].tolist())
            i, j = down < band, across == band
            values[np.ix_(i, j)] = self._cdist(columns[j].tolist(), rows[i].tolist()).T
        return values

    def square(self, objects: Objects) -> np.ndarray:
        if len(objects) > _MOST_TO_MIRROR and self.seconds_per_pair(objects) < _SECONDS_TO_MIRROR:
            return super().square(objects)
        strings = objects.tolist()
        return self._cdist(strings, strings)  # the same list twice gets the symmetric path

    def _cdist(self, rows: list[str], columns: list[str], cutoff: int | None = None) -> np.ndarray:
        from rapidfuzz import distance, process

        return process.cdist(
            rows,
            columns,
            scorer=self._scorer(getattr(distance, self._module)),
            scorer_kwargs=self._options(),
            score_cutoff=cutoff,
            dtype=np.dtype(self.dtype),
            workers=1,
        )

    def _scorer(self, module: Any) -> Any:
        return module.distance

    def _options(self) -> dict[str, Any]:
        return {}

    def _cell_seconds(self) -> float:
        return self._seconds_per_cell


@dataclass(frozen=True, kw_only=True)
class EditCount(StringMeasure):
    """A count of edits, or if `normalized`, its share of the most that the lengths allow."""

    normalized: bool = False

    def __post_init__(self) -> None:
        require_flag("normalized", self.normalized)

    def _scorer(self, module: Any) -> Any:
        return module.normalized_distance if self.normalized else module.distance

    @property
    def can_give_up(self) -> bool:
        return not self.normalized

    def up_to(self, limit: float) -> Measure:
        # RapidFuzz answers limit + 1, which float32 must be able to tell from the limit.
        exact = self.can_give_up and limit < 2**24
        return _CutOff(inner=self, limit=int(limit), dtype=self.dtype) if exact else self


@dataclass(frozen=True, kw_only=True)
class _CutOff(StringMeasure):
    """Stops counting a pair's edits once they must exceed `limit`."""

    name = "cut_off"

    inner: EditCount
    limit: int

    @property
    def symmetric(self) -> bool:
        return self.inner.symmetric

    def _cdist(self, rows: list[str], columns: list[str], cutoff: int | None = None) -> np.ndarray:
        return self.inner._cdist(rows, columns, self.limit)

    def _cell_seconds(self) -> float:
        return self.inner._cell_seconds()


@dataclass(frozen=True, kw_only=True)
class Levenshtein(EditCount):
    """The cheapest edits from a row to a column; `weights` are (insert, delete, substitute)."""

    name = "levenshtein"
    _module = "Levenshtein"

    weights: list[int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is None:
            return
        three = isinstance(self.weights, list | tuple) and len(self.weights) == 3
        if not (three and all(type(w) is int and 0 <= w <= _HEAVIEST for w in self.weights)):
            raise InputError(
                f"weights must be three whole numbers from 0 to {_HEAVIEST:,}, for insertion, "
                f"deletion and substitution, not {self.weights!r}. Scale fractions up: "
                "[2, 2, 3] for [1, 1, 1.5]."
            )
        object.__setattr__(self, "weights", list(self.weights))  # as JSON gives them back

    @property
    def symmetric(self) -> bool:
        return self.weights is None or self.weights[0] == self.weights[1]

    def _options(self) -> dict[str, Any]:
        return {} if self.weights is None else {"weights": tuple(self.weights)}

    def _prefers_long_rows(self, sample: Objects) -> bool:
        # RapidFuzz packs the row into words, and takes one step for each letter of the column.
        return self.weights is None and typical_length(sample) > _BITS_PER_WORD

    def _cell_seconds(self) -> float:
        insert, delete, substitute = self.weights or (1, 1, 1)
        bit_parallel = insert == delete and (substitute == insert or substitute >= 2 * insert)
        return self._seconds_per_cell if bit_parallel else 1e-9


@dataclass(frozen=True, kw_only=True)
class DamerauLevenshtein(EditCount):
    """Levenshtein with swaps of neighbours."""

    name = "damerau_levenshtein"
    _module = "DamerauLevenshtein"
    _seconds_per_cell = 2e-9


@dataclass(frozen=True, kw_only=True)
class Osa(EditCount):
    """Optimal string alignment: swaps of neighbours count, but nothing is edited twice."""

    name = "osa"
    _module = "OSA"


@dataclass(frozen=True, kw_only=True)
class Indel(EditCount):
    """Insertions and deletions only."""

    name = "indel"
    _module = "Indel"


@dataclass(frozen=True, kw_only=True)
class LcsSeq(EditCount):
    """The greater length less that of the longest common subsequence."""

    name = "lcs_seq"
    _module = "LCSseq"


@dataclass(frozen=True, kw_only=True)
class StringHamming(EditCount):
    """Positions that differ, or that only the longer string has."""

    name = "string_hamming"
    _module = "Hamming"
    _seconds_per_cell = 1e-12


@dataclass(frozen=True, kw_only=True)
class Prefix(EditCount):
    """The greater length less that of the common start."""

    name = "prefix"
    _module = "Prefix"
    _seconds_per_cell = 0.0


@dataclass(frozen=True, kw_only=True)
class Postfix(EditCount):
    """The greater length less that of the common end."""

    name = "postfix"
    _module = "Postfix"
    _seconds_per_cell = 0.0


@dataclass(frozen=True, kw_only=True)
class Jaro(StringMeasure):
    """One less the Jaro similarity."""

    name = "jaro"
    _module = "Jaro"


@dataclass(frozen=True, kw_only=True)
class JaroWinkler(StringMeasure):
    """Jaro, lowered by `prefix_weight` for each of up to four common first characters."""

    name = "jaro_winkler"
    _module = "JaroWinkler"

    prefix_weight: float = 0.1

    def __post_init__(self) -> None:
        if type(self.prefix_weight) not in (int, float) or not 0 <= self.prefix_weight <= 0.25:
            raise InputError(
                f"prefix_weight must be a number from 0 to 0.25, not {self.prefix_weight!r}."
            )

    def _options(self) -> dict[str, Any]:
        return {"prefix_weight": self.prefix_weight}


MEASURES: tuple[type[Measure], ...] = (
    Levenshtein,
    DamerauLevenshtein,
    Osa,
    Indel,
    LcsSeq,
    StringHamming,
    Prefix,
    Postfix,
    Jaro,
    JaroWinkler,
)
