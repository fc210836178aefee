"""Decides what each column of a table holds."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from krein.errors import InputError
from krein.formats.cells import find_decimal, is_text
from krein.formats.header import ID_NAMES, LABEL_NAMES, fold, names_the_rows, split_header
from krein.formats.options import Column, Options, means_none, spell
from krein.formats.rows import SAMPLE_COLUMNS, SAMPLE_ROWS, Row, find_delimiter, read_rows
from krein.matrix.axis import quote

# What pandas calls an unnamed column that it has read and written again.
_UNNAMED = re.compile(r"Unnamed: \d+")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    # The first rows of objects.
    sample: list[Row]
    # One per column, or None without a header.
    names: list[str] | None
    id_at: int | None
    label_at: int | None
    values_at: list[int]
    # The number of columns up to the last that is in use.
    width: int
    # Whether lines may differ in length, as in the UCR archive.
    ragged: bool

    def key(self, column: int) -> str | int:
        """How users refer to a column."""
        return (self.names and column < self.width and self.names[column]) or column


def find_layout(path: Path, options: Options, *, ucr: bool) -> Layout:
    """The layout of a file. With `ucr`, one without a header has its labels first."""
    delimiter = find_delimiter(path)
    rows = list(islice(read_rows(path, delimiter), SAMPLE_ROWS))
    if not rows:
        raise InputError("The file is empty.")
    header, sample = split_header(rows, options)
    if not sample:
        raise InputError(f"There are no objects below the header on line {rows[-1].line}.")
    if header:
        names = _column_names(header, sample, options)
        width = len(names)
        id_at, label_at = _named_roles(names, sample, options)
    else:
        names, width = None, max(len(row.cells) for row in sample)
        id_at, label_at = _chosen_roles([""] * width, options)
        if ucr and options.label_column is None:
            label_at = 1 if id_at == 0 else 0
    values_at = [
        at for at in range(width) if at not in (id_at, label_at) and (not names or names[at])
    ]
    if not values_at:
        raise InputError("There are no columns of values besides the ids and labels.")
    numeric = values_at[:SAMPLE_COLUMNS] + ([] if label_at is None else [label_at])
    cells = ((row.line, row.cell(at)) for at in numeric for row in sample)
    decimal = options.decimal or find_decimal(cells, delimiter)
    ragged = ucr and not header
    return Layout(delimiter, decimal, sample, names, id_at, label_at, values_at, width, ragged)


def _column_names(header: Row, sample: list[Row], options: Options) -> list[str]:
    names = ["" if _UNNAMED.fullmatch(name) else name for name in header.cells]
    # R's write.table leaves out the header cell above the row names.
    if all(len(row.cells) > len(names) for row in sample) and header.width < sample[0].width:
        if not (
            str(options.id_column) == "0"
            or names_the_rows(names, sample)
            or is_text(sample[0].cells[0])
        ):
            raise InputError(
                f"Line {sample[0].line} has more cells than the header on line {header.line}. "
                f"Name every column, or if the first holds ids, pass {spell('id_column', 0)}."
            )
        return ["", *names]
    return names


def _named_roles(
    names: list[str], sample: list[Row], options: Options
) -> tuple[int | None, int | None]:
    """The columns of ids and of labels: those that users chose, or else those with usual names."""
    id_at, label_at = _chosen_roles(names, options)
    free = {at: fold(name) for at, name in enumerate(names) if at not in (id_at, label_at)}
    if 0 in free and free[0] not in LABEL_NAMES and names_the_rows(names[1:], sample):
        free = {0: "id"}  # The other names are those of objects, even "y" or "name".
    if options.id_column is None:
        id_at = _usual_id(names, free, sample)
    if options.label_column is None:
        label_at = _usual_label(names, free)
    return id_at, label_at


def _usual_id(names: list[str], free: dict[int, str], sample: list[Row]) -> int | None:
    found = [at for at, name in free.items() if name in ID_NAMES]
    if 0 in free and not names[0] and 0 not in found:
        row_names = [row.cells[0] for row in sample]
        # Beside a column of ids, row numbers add nothing.
        if any(row_names) and not (found and all(map(str.isdigit, row_names))):
            found.insert(0, 0)
    return _only(found, names, "id_column")


def _usual_label(names: list[str], free: dict[int, str]) -> int | None:
    found = [at for at, name in free.items() if name in LABEL_NAMES]
    if "x" in free.values():
        if [free[at] for at in found] == ["y"]:
            y = names[found[0]]
            raise InputError(
                f"Column {y!r} may be a coordinate or the label. "
                f"Pass {spell('label_column', False)} or {spell('label_column', y)}."
            )
        found = [at for at in found if free[at] != "y"]
    return _only(found, names, "label_column")


def _only(found: list[int], names: list[str], keyword: str) -> int | None:
    if len(found) > 1:
        raise InputError(
            f"Each of the columns {quote([names[at] or at for at in found])} may hold the "
            f"{keyword.removesuffix('_column')}s. Choose one, as in {spell(keyword, found[0])}."
        )
    return found[0] if found else None


def _chosen_roles(names: list[str], options: Options) -> tuple[int | None, int | None]:
    return (
        _position(options.id_column, names, "id_column"),
        _position(options.label_column, names, "label_column"),
    )


def _position(column: Column, names: list[str], keyword: str) -> int | None:
    if column is None or means_none(column):
        return None
    if isinstance(column, str) and column:
        found = [at for at, name in enumerate(names) if name == column]
        found = found or [at for at, name in enumerate(names) if fold(name) == fold(column)]
        if found:
            return _only(found, names, keyword)
    if str(column).isdecimal() and int(column) < len(names):
        return int(column)
    named = f" and named {quote(names, 10)}" if any(names) else ", without a header"
    raise InputError(
        f"{spell(keyword, column)} matches no column. "
        f"They are numbered 0 to {len(names) - 1}{named}."
    )
