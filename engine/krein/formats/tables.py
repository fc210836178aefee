"""Reads delimited text, one object to a row.

Arrow reads a regular table at speed. Whatever it refuses, or might misread, is read again row by
row, which allows lines of unequal length and can say exactly where a fault is.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from krein.errors import InputError
from krein.formats.cells import is_number, is_text, original_text, parse_labels, parse_number
from krein.formats.header import fold
from krein.formats.layout import Layout, Sample, find_layout
from krein.formats.options import Contents, Options, spell
from krein.formats.rows import SPACES, Row, ends_in_line_break, open_text, read_rows, split_rows
from krein.matrix.axis import as_text

_BATCH_CHARACTERS = 2**20
# Each holds a batch several times over, and so few fit in any memory budget.
_THREADS = 2
# Less than this is parsed sooner than Arrow is imported.
_LEAST_FOR_ARROW = 2**16
_QUOTED = re.compile(r'"[^"]*"')


class Body(NamedTuple):
    values: np.ndarray
    # The cells of every other column, by its position.
    texts: dict[int, list[str]]


def read_table(path: Path, sample: Sample, options: Options, *, ucr: bool) -> Contents:
    layout = find_layout(sample, options, ucr=ucr)
    body = _read_regular(path, layout)
    if body is None:
        first, strict = layout.sample[0].line, layout.text_at is not None
        with closing(read_rows(path, layout.delimiter, first, strict=strict)) as rows:
            body = _read_by_row(rows, layout, complete=ends_in_line_break(path))
    return contents_of(path, layout, *body)


def contents_of(path: Path, layout: Layout, values: Any, texts: dict[int, list[str]]) -> Contents:
    for column, cells in texts.items():
        if fault := _text_fault(column, cells, layout):
            line = line_of(path, layout, fault[0])
            raise InputError(f"Line {line}, column {layout.key(column)!r}: {fault[1]}")
    ids = None if layout.id_at is None else original_text(texts[layout.id_at])
    labels = columns = None
    if layout.label_at is not None:
        labels = parse_labels(original_text(texts[layout.label_at]), layout.decimal)
    if layout.text_at is not None:
        values = as_text(texts[layout.text_at])
    elif layout.names:
        columns = as_text(original_text([layout.names[at] for at in layout.values_at]))
    return Contents(values, ids, labels, columns)


def line_of(path: Path, layout: Layout, row: int) -> int:
    with closing(read_rows(path, layout.delimiter, layout.sample[0].line)) as rows:
        return next(islice(rows, row, None)).line


def read_batches(path: Path, layout: Layout) -> Iterator[Body]:
    """The table in bounded memory. Arrow's CSV reader would pay for each column of each batch."""
    line = layout.sample[0].line
    with open_text(path) as file, ThreadPoolExecutor(_THREADS) as pool:
        deque(islice(file, line - 1), maxlen=0)
        batches = iter(partial(file.readlines, _BATCH_CHARACTERS), [])
        started = ((lines, pool.submit(_split_regular, lines, layout)) for lines in batches)
        ahead = deque(islice(started, _THREADS))
        while ahead:
            ahead.extend(islice(started, 1))
            lines, split = ahead.popleft()
            body = split.result() or _read_by_row(split_rows(lines, layout.delimiter, line), layout)
            if body.values.shape[1] > len(layout.values_at):
                raise InputError(f"From line {line} on, some rows are longer than the first ones.")
            if len(body.values):
                yield body
            line += len(lines)


def _split_regular(lines: list[str], layout: Layout) -> Body | None:
    if sum(map(len, lines)) < _LEAST_FOR_ARROW:
        return None
    import pyarrow as pa
    from pyarrow import compute

    trimmed = pa.array([line.rstrip(f" \n{layout.delimiter}").lstrip(" ") for line in lines])
    if layout.delimiter == SPACES:
        split = compute.ascii_split_whitespace(trimmed)
    else:
        split = compute.split_pattern(trimmed, layout.delimiter)
    if (split.value_lengths().to_numpy() != layout.width).any():
        return None
    is_value = np.zeros((len(lines), layout.width), bool)
    is_value[:, layout.values_at] = True
    numbers = split.flatten().filter(is_value.ravel())
    if layout.decimal == ",":
        if compute.any(compute.match_substring(numbers, ".")).as_py():
            return None
        numbers = compute.replace_substring(numbers, ",", ".")
    try:
        values = numbers.cast(pa.float64()).to_numpy().reshape(len(lines), -1)
    except pa.ArrowInvalid:
        return None
    texts = {}
    for at in layout.texts_at:
        texts[at] = cells = list(map(str.strip, compute.list_element(split, at).to_pylist()))
        if '"' in "".join(cells):
            if not all(map(_QUOTED.fullmatch, cells)):
                return None
            texts[at] = [cell[1:-1].strip() for cell in cells]
    return Body(values, texts)


def _read_regular(path: Path, layout: Layout) -> Body | None:
    table = _arrow_table(path, layout)
    if table is None:
        return None
    numbers = table.select(layout.values_at)
    values = np.empty((table.num_rows, len(layout.values_at)))
    batches = [batch for batch in numbers.to_batches() if len(batch) and layout.values_at]
    others = sorted(set(range(table.num_columns)) - set(layout.values_at))
    with ThreadPoolExecutor(_THREADS) as pool:
        starts = accumulate(map(len, batches), initial=0)
        copies = pool.map(partial(_copy_rows, values), batches, starts)
        texts = {at: list(map(str.strip, table.column(at).to_pylist())) for at in others}
        list(copies)
    for at, cells in texts.items():
        joined = "".join(cells)
        # Arrow keeps a quote that follows a space.
        if '"' in joined or (joined and at >= layout.width):
            return None
    body = Body(values, texts)
    has_gaps = all(column.null_count for column in numbers.itercolumns())
    return _without_empty_rows(body, numbers) if has_gaps else body


def _copy_rows(values: np.ndarray, batch: Any, start: int) -> None:
    values[start : start + len(batch)] = batch.to_tensor(null_to_nan=True).to_numpy()


def _arrow_table(path: Path, layout: Layout) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    first = layout.sample[0]
    if first.width < layout.width or (layout.delimiter == SPACES and not layout.values_at):
        return None
    types = {str(at): pa.string() for at in range(first.width)}
    types |= {str(at): pa.float64() for at in layout.values_at}
    # Arrow pays for each column of each block, so wide tables need long blocks.
    block_bytes = min(max(2**20, 2**11 * first.width), 2**28)
    reading = csv.ReadOptions(
        skip_rows=first.line - 1, column_names=list(types), block_size=block_bytes
    )
    # Arrow drops stray quotes, which in text objects would be a misreading.
    parsing = csv.ParseOptions(
        delimiter=layout.delimiter, quote_char=layout.text_at is None and '"'
    )
    blanks = [] if layout.delimiter == SPACES else [""]
    converting = csv.ConvertOptions(
        column_types=types, null_values=blanks, decimal_point=layout.decimal
    )
    try:
        # Given a path, Arrow would expand "~" and guess at compression.
        with pa.OSFile(str(path)) as file:
            return csv.read_csv(file, reading, parsing, converting)
    except pa.ArrowInvalid:
        return None


def _without_empty_rows(body: Body, numbers: Any) -> Body:
    used = np.zeros(len(body.values), bool)
    for column in numbers.itercolumns():
        used |= column.is_valid().to_numpy()
    for cells in body.texts.values():
        used |= np.fromiter(map(bool, cells), bool)
    kept = np.flatnonzero(used).tolist()
    texts = {at: [cells[row] for row in kept] for at, cells in body.texts.items()}
    return Body(body.values[used], texts)


def _read_by_row(rows: Iterable[Row], layout: Layout, *, complete: bool = True) -> Body:
    """`complete` if the last line ends with a line break."""
    texts: dict[int, list[str]] = {at: [] for at in layout.texts_at}
    series = []
    for row in rows:
        _check_width(row, layout)
        series.append(_parse_values(row, layout))
        for at, cells in texts.items():
            cells.append(row.cell(at))
    lengths = np.array([len(values) for values in series], int)
    only_last_is_short = len(series) > 2 and lengths[:-1].min() == lengths.max() > lengths[-1]
    if only_last_is_short and row.width < layout.width and not complete:
        raise InputError(
            f"The file looks cut off: line {row.line} is the only short one, and has no line "
            "break. If that series is complete, end it with one."
        )
    padded = np.full((len(series), lengths.max(initial=len(layout.values_at))), np.nan)
    for target, values in zip(padded, series, strict=True):
        target[: len(values)] = values
    return Body(padded, texts)


def _check_width(row: Row, layout: Layout) -> None:
    # Without a header, a column may be empty all through the sample and still be in use.
    most = layout.width if layout.names else max(layout.width, layout.sample[0].width)
    long_enough = layout.short_rows or row.width >= layout.width
    if layout.ragged or (long_enough and len(row.cells) <= most):
        return
    count = len(row.cells) if long_enough else row.width
    raise InputError(
        f"The table has {layout.width} columns, but line {row.line} has {count}. "
        f"It starts with {row.cells[0]!r:.40}."
    )


def _parse_values(row: Row, layout: Layout) -> np.ndarray:
    columns = [at for at in layout.values_at if at < len(row.cells)]
    columns += range(layout.width, len(row.cells))
    numbers = [parse_number(row.cells[at], layout.decimal) for at in columns]
    if None in numbers:
        raise _not_a_number(row, columns[numbers.index(None)], layout)
    return np.array(numbers, float)


def _not_a_number(row: Row, column: int, layout: Layout) -> InputError:
    cell, key = row.cells[column], layout.key(column)
    fault = f"Line {row.line}, column {key!r}: {cell!r:.40} is not a number"
    if not is_text(cell):
        other = "," if layout.decimal == "." else "."
        return InputError(
            f"{fault} with {layout.decimal!r} as the decimal mark. Use one mark throughout, "
            f"and if it is {other!r}, pass {spell('decimal', other)}."
        )
    if any(is_number(sampled.cell(column)) for sampled in layout.sample):
        return InputError(f"{fault}.")
    return InputError(
        f"{fault}. If the column holds ids or labels, pass {spell('id_column', key)} or "
        f"{spell('label_column', key)}; if it holds the objects, {spell('data_column', key)}; "
        "otherwise remove it."
    )


def _text_fault(column: int, cells: list[str], layout: Layout) -> tuple[int, str] | None:
    """The first row at fault in a column that holds no values, and what is wrong with it."""
    if layout.text_at is not None and column not in (layout.id_at, layout.label_at):
        return None
    joined = "".join(cells)
    if "\n" in joined:
        row = next(row for row, cell in enumerate(cells) if "\n" in cell)
        return row, "the cell runs over several lines. Is a closing quote missing?"
    if column == layout.id_at and "" in cells:
        return cells.index(""), "the id is missing."
    if joined and column not in (0, layout.id_at, layout.label_at):
        row = next(row for row, cell in enumerate(cells) if cell)
        return row, f"{cells[row]!r:.40} is in a column that has no name in the header."
    if fold(cells[-1]) in ("total", "totals", "grandtotal") and cells.count(cells[-1]) == 1:
        return len(cells) - 1, f"{cells[-1]!r} looks like a row of totals. Delete or rename it."
    return None
