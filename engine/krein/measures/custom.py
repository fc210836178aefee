"""The user's own function of two objects, in Python or Numba."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from krein.errors import InputError
from krein.measures.base import IdOf, Measure, PairError
from krein.measures.objects import Objects, Ragged, is_numeric, is_sparse, object_at

_SYMMETRY_TRIALS = 32


@dataclass(frozen=True, kw_only=True)
class Custom(Measure):
    """`function(a, b, **arguments)`. A store names it, but never holds or imports its code."""

    name: ClassVar[str] = "custom"
    # One call may take seconds, so even a few objects are worth sharing out.
    efficient_edge = 8

    function: Callable[..., Any] | None
    title: str
    arguments: dict[str, Any] = field(default_factory=dict)
    # No trial can prove symmetry, so both directions are computed unless this is True.
    declared_symmetric: bool | None = None

    def __post_init__(self) -> None:
        for name, value in self.arguments.items():
            if not _survives_json(value):
                raise InputError(
                    f"Parameter {name!r} of {self.title!r} is stored with the results, so it must "
                    "be numbers, text or lists of them. Bind other values with functools.partial."
                )

    @property
    def symmetric(self) -> bool:
        return bool(self.declared_symmetric)

    def is_symmetric_on(self, objects: Objects) -> bool:
        first, second = some_pairs(objects.shape[0], _SYMMETRY_TRIALS)
        forth = self._evaluate(objects, objects, first, second)
        itself = self._evaluate(objects, objects, [0], [0])[0]
        if itself > 1e-3 * forth.max(initial=1e-3):
            raise PairError(0, 0, f"an object is {itself:g} from itself. Is this a similarity?")
        if self.declared_symmetric is False:
            return False
        back = self._evaluate(objects, objects, second, first)
        unequal = np.flatnonzero(beyond_rounding(forth, back))
        for at in unequal[:1] if self.symmetric else ():
            cause = f"symmetric=True, but it gives {forth[at]:g} and the reverse is {back[at]:g}."
            raise PairError(first[at], second[at], cause)
        return not unequal.size

    def prepare(self, objects: Objects, id_of: IdOf) -> Objects:
        return objects

    def seconds_per_pair(self, objects: Objects) -> float:
        return 1e-6 if self._compiled(objects) else 1e-4

    def block(self, rows: Objects, columns: Objects) -> np.ndarray:
        shape = rows.shape[0], columns.shape[0]
        first, second = np.indices(shape, dtype=np.int32).reshape(2, -1)
        return self._evaluate(rows, columns, first, second).reshape(shape)

    def square(self, objects: Objects) -> np.ndarray:
        count = objects.shape[0]
        first, second = np.tril_indices(count, -1)
        values = np.zeros((count, count), self.dtype)
        values[first, second] = self._evaluate(objects, objects, first, second)
        return values + values.T

    def describe(self) -> dict[str, Any]:
        params = {**self.arguments, "dtype": self.dtype}
        return {"name": self.title, "custom": True, "params": params}

    def _compiled(self, objects: Objects) -> bool:
        numeric = isinstance(objects, Ragged) or (is_numeric(objects) and objects.ndim > 1)
        return hasattr(self.function, "py_func") and numeric and not self.arguments

    def _evaluate(self, rows: Objects, columns: Objects, first: Any, second: Any) -> np.ndarray:
        """The values of the pairs (rows[first[k]], columns[second[k]])."""
        if self.function is None:
            raise InputError(
                f"This needs the custom measure {self.title!r}, and stored files hold no code. "
                "Pass the function as metric=, or install it as a 'krein.measures' entry point."
            )
        first, second = np.asarray(first, np.int32), np.asarray(second, np.int32)
        values = np.empty(len(first))
        if not values.size:
            return values.astype(self.dtype)
        under_way = np.zeros(1, np.int64)
        try:
            if self._compiled(rows) and self._compiled(columns):
                left, right = Ragged.of(rows), Ragged.of(columns)
                sides = left.values, left.offsets, right.values, right.offsets
                _compiled_loop()(self.function, *sides, first, second, values, under_way)
            else:
                call = partial(self.function, **self.arguments) if self.arguments else self.function
                _python_loop(
                    call, _listed(rows), _listed(columns), first, second, values, under_way
                )
        except Exception as error:
            at = under_way[0]
            raise PairError(first[at], second[at], f"{type(error).__name__}: {error}") from error
        # A formula such as 1 - cosine can fall a hair below zero.
        for at in np.flatnonzero(~((values > -1e-6) & (values <= np.finfo(self.dtype).max)))[:1]:
            cause = f"it returned {values[at]:g}, not a finite number of 0 or more."
            raise PairError(first[at], second[at], cause)
        return np.maximum(values, 0).astype(self.dtype)


def beyond_rounding(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mark where two computations of the same dissimilarities disagree."""
    return ~np.isclose(first, second, rtol=1e-5, atol=1e-6 * first.mean() if first.size else 0)


def some_pairs(count: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs of distinct positions, the same each time."""
    if count * (count - 1) // 2 <= most:
        first, second = np.tril_indices(count, -1)
        return first, second
    steps = np.arange(most)
    first = steps * count // most
    return first, (first + 1 + steps * 7919 % (count - 1)) % count


def _survives_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except TypeError, ValueError:
        return False


def _listed(objects: Objects) -> list[Any]:
    if is_sparse(objects):
        return [object_at(objects, position) for position in range(objects.shape[0])]
    return list(objects)


def _python_loop(
    call: Callable[..., Any],
    rows: list[Any],
    columns: list[Any],
    first: np.ndarray,
    second: np.ndarray,
    values: np.ndarray,
    under_way: np.ndarray,
) -> None:
    at = 0
    try:
        for at, (i, j) in enumerate(zip(first.data, second.data, strict=True)):
            values[at] = float(call(rows[i], columns[j]))
    finally:
        under_way[0] = at


@cache
def _compiled_loop() -> Callable[..., None]:
    """Compiled anew in each process, as it takes a function for an argument."""
    import numba

    @numba.njit(nogil=True)
    def loop(
        function: Any,
        rows: np.ndarray,
        row_offsets: np.ndarray,
        columns: np.ndarray,
        column_offsets: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
        values: np.ndarray,
        under_way: np.ndarray,
    ) -> None:
        for at in range(values.size):
            under_way[0] = at
            i, j = first[at], second[at]
            values[at] = function(
                rows[row_offsets[i] : row_offsets[i + 1]],
                columns[column_offsets[j] : column_offsets[j + 1]],
            )

    return loop
