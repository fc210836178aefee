"""PHYLIP distance matrices, as PHYLIP, mothur and Mash write them.

The file does not say which of its dialects it is in. Each is tried in turn, and a wrong one fails
within a few lines, as the number of values in every row is known.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np

from krein.errors import InputError
from krein.formats.cells import is_number, parse_number
from krein.formats.options import Contents, Options
from krein.formats.raw import spool
from krein.formats.rows import read_lines
from krein.matrix.lazy import Mirrored

_STRICT_WIDTH = 10
# How a line parts into a name and the rest: at the first space, at a tab, or at a fixed width.
_NAMINGS: tuple[Callable[[str], list[str]], ...] = (
    lambda line: line.split(None, 1),
    lambda line: line.split("\t", 1),
    lambda line: [line[:_STRICT_WIDTH], line[_STRICT_WIDTH:]],
)
# The columns that a row has values for.
_SHAPES: dict[str, Callable[[int, int], range]] = {
    "square": lambda row, n: range(n),
    "lower": lambda row, n: range(row),
    "lower with diagonal": lambda row, n: range(row + 1),
    "upper": lambda row, n: range(row + 1, n),
}


class _Misfit(Exception):
    """Its arguments are the number of rows that did fit, and what is wrong with the next."""


def read_phylip(path: Path, options: Options) -> Contents:
    options.refuse("a PHYLIP file")
    with closing(read_lines(path)) as lines:
        number, first = next(lines, (1, ""))
    if not first.isdecimal() or not int(first):
        raise InputError(f"Line {number} must give the number of objects, not {first!r:.40}.")
    n = int(first)
    if n * (n - 1) > path.stat().st_size:
        raise InputError(f"Line {number} promises {n:,} objects, but the file is far too short.")
    misfits = []
    for naming, shape in product(_NAMINGS, _SHAPES):
        names: list[str] = []
        try:
            with closing(read_lines(path)) as lines:
                next(lines)
                values = spool(_rows(lines, n, naming, shape, names, options), n)
        except _Misfit as misfit:
            misfits.append(misfit.args)
        else:
            return Contents(values if shape == "square" else Mirrored(values), names)
    raise InputError(max(misfits, key=lambda misfit: misfit[0])[1])


def _rows(
    lines: Iterator[tuple[int, str]],
    n: int,
    naming: Callable[[str], list[str]],
    shape: str,
    names: list[str],
    options: Options,
) -> Iterator[np.ndarray]:
    """Whole rows, with NaN where the shape has no value. Fills `names`."""
    for row in range(n):
        number, line = next(lines, (0, ""))
        if not line:
            raise _Misfit(row, f"It is cut off: it has {row:,} of its {n:,} rows.")
        name, *rest = naming(line)
        names.append(name.strip())
        cells, columns = "".join(rest).split(), _SHAPES[shape](row, n)
        # PHYLIP wraps long rows.
        while len(cells) < len(columns) and (more := next(lines, (0, ""))[1].split()):
            if not is_number(more[0]):
                break
            cells += more
        place = f"The row of {names[-1]!r:.40} on line {number}"
        if len(cells) != len(columns):
            raise _Misfit(row, f"{place} has {len(cells):,} values, but needs {len(columns):,}.")
        values = np.full(n, np.nan)
        values[columns.start : columns.stop] = _numbers(cells, options.decimal or ".", row, place)
        # Otherwise the 7 of a name such as "Strain 7" could pass for a value.
        if shape == "lower with diagonal" and values[row] and options.values != "similarities":
            raise _Misfit(row, f"{place} does not end with the 0 of the diagonal.")
        yield values
    if extra := next(lines, None):
        raise _Misfit(
            n, f"Line {extra[0]} follows the last of the {n:,} rows. A file must hold one matrix."
        )


def _numbers(cells: list[str], decimal: str, row: int, place: str) -> np.ndarray:
    if decimal == "." and "_" not in "".join(cells):
        try:
            return np.array(cells, float)
        except ValueError:
            pass
    numbers = [parse_number(cell, decimal) for cell in cells]
    if None in numbers:
        cell = cells[numbers.index(None)]
        advice = " If that is a decimal comma, pass decimal=',' (--decimal ,)." * is_number(cell)
        raise _Misfit(row + 0.5, f"{place} has {cell!r:.40}, which is not a number.{advice}")
    return np.array(numbers, float)
