"""Lists with one pair of objects and their dissimilarity to a line, as mothur and Mash write."""

import re
from math import isqrt
from pathlib import Path

import numpy as np

from krein.errors import InputError
from krein.execution.memory import fits_in_memory, memory_budget
from krein.formats.cells import WHOLE, find_decimal, is_number, is_text, original_text
from krein.formats.header import LABEL_NAMES, fold, split_header
from krein.formats.layout import Layout, Sample, position
from krein.formats.options import Contents, Options, spell
from krein.formats.rows import Row
from krein.formats.tables import line_of, read_batches
from krein.matrix.axis import as_text

_MASH_HASHES = re.compile(r"\d+/\d+")
_MOST_COLUMNS = 20


def looks_like_pairs(sample: Sample, options: Options) -> bool:
    """Two columns of names, or of whole numbers that repeat, and then a number."""
    top = next((at for at, row in enumerate(sample.rows) if any(map(is_number, row.cells))), None)
    if top is None or not 3 <= len(sample.rows[top].cells) <= _MOST_COLUMNS:
        return False
    header, rows = sample.rows[top - 1].cells if top else [], sample.rows[top:]
    if options.label_column is not None or LABEL_NAMES & set(map(fold, header[1:2])):
        return False
    first, second, value = ([row.cell(at) for row in rows] for at in _usual_columns(rows))
    if not all(first) or not all(second) or not is_number(value[0]):
        return False
    if 2 * sum(map(is_text, second)) > len(rows):
        return True
    numbered = len(rows) > 3 and len(rows[0].cells) == 3 and not options.new_rows
    return numbered and all(map(WHOLE.fullmatch, first + second)) and len(set(first)) < len(rows)


def _usual_columns(rows: list[Row]) -> tuple[int, int, int]:
    """Of the two ids and the value. Before two names stands the value, or a row number."""
    if not all(is_number(row.cells[0]) and is_text(row.cell(2)) for row in rows):
        return 0, 1, 2
    return 1, 2, 3 if len(rows[0].cells) > 3 else 0


def read_pairs(path: Path, sample: Sample, options: Options) -> Contents:
    options.refuse("a list of pairs", "label_column")
    layout, first, second = _layout(sample, options)
    rows: dict[str, int] = {}
    columns = {} if options.new_rows else rows
    table, done = np.empty((0, 0)), 0
    for body in read_batches(path, layout):
        names = zip(*(original_text(body.texts[at]) for at in (first, second)), strict=True)
        pairs = [
            (rows.setdefault(a, len(rows)), columns.setdefault(b, len(columns))) for a, b in names
        ]
        down, across = np.array(pairs).T
        if "" in rows or "" in columns:
            at = int(((down == rows.get("")) | (across == columns.get(""))).argmax())
            raise InputError(f"Line {line_of(path, layout, done + at)} lacks one of its two ids.")
        table = _with_room(table, len(rows), len(columns))
        values, earlier = body.values[:, 0], table[down, across]
        table[down, across] = values
        # A comparison with NaN is false, so these are the pairs that have two values.
        twice = (np.abs(earlier - values) > 0) | (np.abs(table[down, across] - values) > 0)
        if twice.any():
            at = int(twice.argmax())
            raise InputError(
                f"The pair {body.texts[first][at]!r}, {body.texts[second][at]!r} on line "
                f"{line_of(path, layout, done + at)} is listed again with another value."
            )
        done += len(values)
    ids, column_ids = as_text(rows), as_text(columns)
    table = table[: len(rows), : len(columns)]
    _complete(table, ids, column_ids, options)
    return Contents(table, ids, columns=column_ids)


def _layout(sample: Sample, options: Options) -> tuple[Layout, int, int]:
    """How to read the lines, and the columns of the two ids."""
    header, rows = split_header(sample.rows, options)
    if not rows or (width := len(rows[0].cells)) < 3:
        raise InputError("A list of pairs needs two ids and a value on each line.")
    names = [""] * (width - len(header.cells)) + header.cells if header else [""] * width
    first, second, usual = _usual_columns(rows)
    value_at = position(options.data_column, names, "data_column")
    if value_at is not None and value_at in (first, second):
        first, second = sorted({first, second, usual} - {value_at})
    if value_at is None:
        value_at = usual
        is_mash = width == 5 and _MASH_HASHES.fullmatch(rows[0].cells[4])
        if any(map(is_number, rows[0].cells[value_at + 1 :])) and not is_mash:
            raise InputError(
                f"Line {rows[0].line} has several numbers after its two ids. Choose the column "
                f"of dissimilarities, as in {spell('data_column', names[value_at] or value_at)}."
            )
    cells = ((row.line, row.cell(value_at)) for row in rows)
    decimal = options.decimal or find_decimal(cells, sample.delimiter)
    layout = Layout(sample.delimiter, decimal, rows, names, None, None, [value_at], len(names))
    flipped = position(options.id_column, names, "id_column") == second
    return (layout, second, first) if flipped else (layout, first, second)


def _with_room(table: np.ndarray, *shape: int) -> np.ndarray:
    """The table, grown in steps so that a long list is not copied for each new id."""
    if shape[0] <= len(table) and shape[1] <= table.shape[1]:
        return table
    if not fits_in_memory(8 * shape[0] * shape[1]):
        raise InputError(
            f"Its ids so far make a matrix of {shape[0]:,} x {shape[1]:,}. A list of pairs is held "
            f"in memory, where the budget allows {isqrt(memory_budget() // 16):,} objects. Raise "
            "it (--memory), or save the matrix as a table."
        )
    sizes = [
        old if new <= old else new + new // 8 for old, new in zip(table.shape, shape, strict=True)
    ]
    grown = np.full(sizes, np.nan)
    grown[: len(table), : table.shape[1]] = table
    return grown


def _complete(table: np.ndarray, ids: np.ndarray, column_ids: np.ndarray, options: Options) -> None:
    """A pair stands for its mirror image too, and the diagonal goes without saying."""
    for at, row in enumerate(table):
        if not options.new_rows:
            np.copyto(row, table[:, at].copy(), where=np.isnan(row))
            if np.isnan(row[at]) and options.values != "similarities":
                row[at] = 0
        if (gaps := np.isnan(row)).any():
            raise InputError(
                f"Read as a list of pairs, it has no value for {ids[at]!r} and "
                f"{column_ids[gaps.argmax()]!r}, and a pair that is left out cannot be taken as "
                "zero. Write all pairs, with no cutoff. If the file is a table, pass "
                f"{spell('format', 'table')}."
            )
