"""A measure that is symmetrised, rescaled or saturated."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure, PairError
from krein.measures.objects import Objects

_RULES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": lambda forth, back: forth / 2 + back / 2,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True)
class Repair:
    """One of "symmetrize" with a rule, "rescale" with a factor, or "saturate" with a beta."""

    kind: str
    argument: Any

    def __post_init__(self) -> None:
        if self.symmetrizes:
            if self.argument not in _RULES:
                raise InputError(f"The rule must be 'mean', 'min' or 'max', not {self.argument!r}.")
        elif isinstance(self.argument, Real) and 0 < float(self.argument) < np.inf:
            object.__setattr__(self, "argument", float(self.argument))
        else:
            raise InputError(f"{self.kind} takes a positive number, not {self.argument!r}.")

    @property
    def symmetrizes(self) -> bool:
        return self.kind == "symmetrize"

    def apply(self, values: np.ndarray, reverse: Callable[[], np.ndarray]) -> np.ndarray:
        """`reverse()` gives the block from the columns to the rows."""
        if self.symmetrizes:
            return _RULES[self.argument](values, reverse().T)
        if self.kind == "rescale":
            wide = np.multiply(values, self.argument, dtype=float)
        else:
            squares = np.square(values, dtype=float)
            wide = np.sqrt(np.expm1(-self.argument * squares) / -self.argument)
        if wide.max(initial=0) > np.finfo(values.dtype).max:
            raise InputError(f"Rescaled by {self.argument:g}, values overflow {values.dtype}.")
        return wide.astype(values.dtype, copy=False)


@dataclass(frozen=True, kw_only=True)
class Repaired(Measure):
    name = "repaired"

    inner: Measure
    repair: Repair

    @classmethod
    def of(cls, inner: Measure, repair: Repair) -> Repaired:
        return cls(inner=inner, repair=repair, dtype=inner.dtype)

    @property
    def base(self) -> Measure:
        return self.inner.base

    @property
    def symmetric(self) -> bool:
        return self.repair.symmetrizes or self.inner.symmetric

    def may_clash(self, objects: Objects) -> bool:
        return self.inner.may_clash(objects)

    def is_symmetric_on(self, objects: Objects) -> bool:
        return self.repair.symmetrizes or self.inner.is_symmetric_on(objects)

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        return self.inner.prepare(objects, id_of)

    def check_comparable(self, first: Objects, second: Objects) -> None:
        self.inner.check_comparable(first, second)

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        def reverse() -> np.ndarray:
            try:
                return self.inner.block(columns, rows)
            except PairError as failure:
                raise PairError(failure.column, failure.row, failure.cause) from failure.__cause__

        return self.repair.apply(self.inner.block(rows, columns), reverse)

    def seconds_per_pair(self, objects: Objects) -> float:
        return self.inner.seconds_per_pair(objects) * (2 if self.repair.symmetrizes else 1)

    def describe(self) -> dict[str, Any]:
        inner = self.inner.describe()
        repairs = [*inner.get("repairs", []), [self.repair.kind, self.repair.argument]]
        return {**inner, "repairs": repairs}

    def matches(self, other: Measure) -> bool:
        same_repair = isinstance(other, Repaired) and other.repair == self.repair
        return same_repair and self.inner.matches(other.inner)  # type: ignore[attr-defined]
