"""The source behind a symmetrised, rescaled or saturated view."""

import numpy as np

from krein.errors import InputError
from krein.matrix.sources import ComputedSource, Cut, Portable, Source
from krein.measures.repaired import Repair, Repaired


def repaired(source: Source, repair: Repair) -> Source:
    if repair.symmetrizes and source.mirrors_exactly:
        return source
    result: Source
    if isinstance(source, ComputedSource):
        result = ComputedSource(Repaired.of(source.measure, repair), source.rows, source.columns)
    elif repair.symmetrizes and not source.square:
        raise InputError("Only a matrix of objects against themselves can be symmetrised.")
    else:
        result = _RepairedSource(source, repair)
    result.feature_names = source.feature_names
    result.token = f"{source.token} {repair.kind} {repair.argument}"
    return result


class _RepairedSource(Source):
    def __init__(self, inner: Source, repair: Repair) -> None:
        super().__init__(inner.rows, inner.columns, inner.dtype)
        self._inner, self._repair, self.travels = inner, repair, inner.travels
        self.measure = None if inner.measure is None else Repaired.of(inner.measure, repair)

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return *self._inner.repairs, self._repair

    @property
    def symmetric(self) -> bool:
        return self._repair.symmetrizes or self._inner.symmetric

    @property
    def mirrors_exactly(self) -> bool:
        return self._repair.symmetrizes or self._inner.mirrors_exactly

    def read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        read = self._inner.read
        return self._repair.apply(read(rows, columns), lambda: read(columns, rows))

    def for_worker(self, rows: np.ndarray, columns: np.ndarray) -> Portable:
        if self._repair.symmetrizes:
            return super().for_worker(rows, columns)
        part, rows, columns = self._inner.for_worker(rows, columns)
        return _RepairedSource(part, self._repair), rows, columns

    def seconds_per_pair(self, columns: np.ndarray) -> float:
        return self._inner.seconds_per_pair(columns)

    def scratch_bytes(self, n_rows: int, n_columns: int) -> int:
        return self._inner.scratch_bytes(n_rows, n_columns)

    def cut(self, rows: np.ndarray, columns: np.ndarray, half: bool) -> list[Cut]:
        if half and not self._inner.mirrors_exactly:
            return super().cut(rows, columns, half)
        return self._inner.cut(rows, columns, half)

    def cut_rows(self, rows: np.ndarray, height: int) -> list[np.ndarray]:
        return self._inner.cut_rows(rows, height)
