"""Splits a delimited text file into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from krein.errors import InputError
from krein.formats.cells import is_number

# A file's layout is judged from its top left corner. The rest is then held to that layout.
SAMPLE_ROWS = 40
SAMPLE_COLUMNS = 50
DELIMITERS = "\t;,"


class Row(NamedTuple):
    line: int
    # Without stray spaces, and without the empty cells at the end.
    cells: list[str]
    # How many cells the line has, empty ones included.
    width: int

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path, delimiter: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not empty, each with the line on which it starts."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from _split(islice(file, first_line - 1, None), delimiter, first_line)


def _split(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells, len(raw))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} has an overlong cell or an unclosed quote.") from error


def find_delimiter(path: Path) -> str:
    """The delimiter that yields the most numbers, or failing that splits the most lines."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [line[:1000] for line in islice(filter(str.strip, file), SAMPLE_ROWS)]

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [row for row in _split(lines, delimiter, 1) if row.width > 1]
        return sum(is_number(cell) for row in rows for cell in row.cells), len(rows)

    # Ties go to the earlier one, because "1,5;2,5" has two numbers either way.
    best = max(DELIMITERS, key=merit)
    return best if any(best in line for line in lines) else ","


def ends_in_line_break(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, 2)
        return file.read() in b"\r\n"
