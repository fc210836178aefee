"""Labels from outside the data: a table joined by id, or a pattern in the ids."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.formats import parquet
from krein.formats.arrays import mark_unlabelled
from krein.formats.cells import is_number, original_text, parse_labels
from krein.formats.header import ID_NAMES, LABEL_NAMES, fold
from krein.formats.layout import only, position, sample_of
from krein.formats.numpy_files import load_npy
from krein.formats.options import Column, Options, notify, spell
from krein.formats.paths import local_file, reading
from krein.formats.rows import Row, read_rows
from krein.matrix.axis import as_text, locate, require_unique
from krein.storage.location import PathLike

# What pandas and R call the labels, and as well the first values, where they have no names.
_NAMELESS = ("", "0", "1", "x", "v1", "v2")


class NoIdsError(InputError):
    """A table of labels that goes by position, and is not that of these objects."""


def read_labels(
    path: PathLike,
    ids: Any,
    *,
    column: Column = None,
    id_column: Column = None,
    named: bool = True,
) -> np.ndarray:
    """One column of a table of metadata, in the order of `ids`; None where it has no entry.

    The table is text, as from QIIME 2, R or a spreadsheet, or Parquet. Ids that only one side has
    are named in a `KreinWarning`, and having none in common is an error. A .npy file, a table of
    one column, and any table with `id_column=False` have one row per object, in order. Only those
    serve for ids that merely count the objects, which `named=False` declares.
    """
    options = Options(labels=path, label_column=column, labels_id_column=id_column)
    return joined_labels(as_text(ids), named, options)


def chosen_labels(
    own: np.ndarray | None, ids: np.ndarray, named: bool, options: Options, *, whole: bool = True
) -> np.ndarray | None:
    """Those of the table, if users gave one. Unless `whole`, it may be meant for other objects."""
    if options.labels is None:
        return own
    return tidy_labels(joined_labels(ids, named, options, whole).tolist())


def with_label_name(options: Options) -> Options:
    """With the name that the labels have in their table, which the objects' file may have too."""
    if options.labels is None or options.label_name is not None:
        return options
    name = options.label_column
    if not isinstance(name, str) or name.isdecimal():
        name = ""
        # A fault of the table is reported when it is joined.
        with suppress(InputError), reading(options.labels), local_file(options.labels) as file:
            name = _table(file, as_text([]), options, whole=False)[2]
    return replace(options, label_name="" if fold(name) in _NAMELESS else fold(name))


def tidy_labels(labels: list[Any]) -> np.ndarray | None:
    """Numbers or text throughout, with None for gaps; None if there are only gaps."""
    kinds = set(map(type, labels))
    if kinds <= {type(None)}:
        return None
    if str in kinds:
        if fractions := [label for label in labels if isinstance(label, float) and label % 1 > 0]:
            raise InputError(
                f"The labels are text in one file and fractions such as {fractions[0]} in another, "
                "so a class may have two spellings. Give them all in one table (--labels)."
            )
        all_text = kinds <= {str, type(None)}
        return np.array(labels if all_text else spelled_like(labels, labels), object)
    return np.array(labels)


def spelled_like(labels: list[Any], known: list[Any]) -> list[str | None]:
    """As text. A file of numbers alone has lost their spelling, which `known` words may show."""
    words = {label for label in known if isinstance(label, str)}
    spellings = {}
    for word in sorted(words, key=lambda word: (len(word), word), reverse=True):
        if (parsed := parse_labels([word], "," if "," in word else ".")) is not None:
            spellings[parsed.tolist()[0]] = word
    return [
        label if label is None or isinstance(label, str) else spellings.get(label, str(label))
        for label in labels
    ]


def labels_by_pattern(titles: Any, pattern: str) -> np.ndarray | None:
    """In each title, the first group of a regular expression, or all that it matches."""
    if titles is None:
        raise InputError(f"{spell('label_pattern', pattern)} needs ids, and it has none.")
    titles, compiled = as_text(titles), re.compile(pattern)
    matches = map(compiled.search, titles)
    cells = [(match and match[min(compiled.groups, 1)]) or "" for match in matches]
    unmatched = [title for title, cell in zip(titles, cells, strict=True) if not cell]
    if len(unmatched) == len(cells):
        raise InputError(f"The label pattern '{pattern}' matches none of {quote(titles, 3)}.")
    if unmatched:
        notify(f"The label pattern does not match {quote(unmatched)}, which stay unlabelled.")
    return parse_labels(cells, ".")


def joined_labels(ids: np.ndarray, named: bool, options: Options, whole: bool = True) -> np.ndarray:
    """From the table that `options` name: one for each id, None where it has no entry."""
    assert options.labels is not None
    ids = as_text(original_text(ids.tolist()))
    with reading(options.labels), local_file(options.labels) as file:
        listed, labels, _ = _table(file, ids, options)
        if listed is None:
            if len(labels) != len(ids) or options.labels_by_id or not whole:
                raise NoIdsError(
                    f"It has no ids, and {len(labels):,} labels for {len(ids):,} objects."
                )
            return labels
        if not named:
            raise InputError(
                "The objects have no ids to join it by. If its rows are in their order, pass "
                f"{spell('labels_id_column', False)}."
            )
        require_unique(listed)
        found = locate(ids, as_text(listed))
        if whole and (found < 0).all():
            raise InputError(
                f"None of its ids ({quote(listed, 3)}) is that of an object ({quote(ids, 3)}). "
                f"If they are in another column, pass {spell('labels_id_column', 'NAME')}."
            )
    if whole and len(unknown := np.delete(as_text(listed), found[found >= 0])):
        notify(f"{options.labels} lists ids that no object has: {quote(unknown)}.")
    if (found < 0).any():
        notify(f"{options.labels} has no row for {quote(ids[found < 0])}.")
    joined = np.where(found < 0, np.array(None), labels[found])
    return _or_gaps(tidy_labels(joined.tolist()), len(ids))


def _table(
    path: Path, ids: np.ndarray, options: Options, whole: bool = True
) -> tuple[list[str] | None, np.ndarray, str]:
    """A table's ids, if it has any, its labels, and the name of their column."""
    if path.suffix.lower() == ".npy":
        array = load_npy(path)
        if array.size != max(array.shape, default=0):
            raise InputError(f"Labels must be a vector, but this array has shape {array.shape}.")
        return None, _or_gaps(mark_unlabelled(array.ravel()), array.size), ""
    if path.suffix.lower() in (".parquet", ".pq"):
        names, columns = parquet.read_columns(path)
        listed, at = _roles(
            names, lambda at: original_text(parquet.cells_of(columns[at])), ids, options
        )
        return listed, _or_gaps(parquet.labels_of(columns[at]), len(columns[at])), names[at]
    delimiter, first_rows = sample_of(path)
    names, rows = _text_rows(
        list(read_rows(path, delimiter)) if whole else first_rows, ids, options
    )

    @cache
    def cells(at: int) -> list[str]:
        return original_text([row.cell(at) for row in rows])

    listed, at = _roles(names, cells, ids, options)
    if listed and "" in listed:
        raise InputError(f"Line {rows[listed.index('')].line} has no id.")
    labels = cells(at)
    commas = delimiter == ";" and any("," in label for label in labels)
    return listed, _or_gaps(parse_labels(labels, "," if commas else "."), len(rows)), names[at]


def _or_gaps(labels: np.ndarray | None, count: int) -> np.ndarray:
    if not count:
        raise InputError("It has no rows of labels.")
    return np.full(count, None) if labels is None else labels


def _text_rows(rows: list[Row], ids: np.ndarray, options: Options) -> tuple[list[str], list[Row]]:
    """The names of the columns, which are empty without a header, and the rows below them."""
    known = set(ids)
    # In QIIME's files a "#" starts the header, a comment, or the line of column types.
    rows = [row for row in rows if not _is_comment(row.cells[0]) or row.cells[0] in known]
    width = max((len(row.cells) for row in rows), default=0)
    while len(rows) > 1 and rows[0].cells[0] not in known and _is_title(rows[0], width, options):
        del rows[0]
    if not rows:
        raise InputError("It has no rows of labels.")
    if "\n" in rows[-1].cells[-1]:
        raise InputError(f"Line {rows[-1].line} runs on to the end. Is a closing quote missing?")
    header, *below = rows
    bare_list = width == 1 and len(rows) == len(ids) and fold(header.cells[0]) not in LABEL_NAMES
    if bare_list or header.cells[0] in known or not _is_header(header, below, options):
        return [""] * width, rows
    # R's write.table leaves out the header cell above the row names.
    shifted = len(header.cells) < width and all(row.width == header.width + 1 for row in below)
    names = [""] * shifted + header.cells
    if long := next((row for row in below if len(row.cells) > len(names)), None):
        raise InputError(
            f"The table has {len(names)} columns, but line {long.line} has {len(long.cells)}."
        )
    return names, below


def _is_comment(cell: str) -> bool:
    return cell.startswith("#") and fold(cell) not in ID_NAMES | {"otuid", "featureid"}


def _is_title(row: Row, width: int, options: Options) -> bool:
    """R heads a single column of labels with one cell too."""
    names_labels = fold(row.cells[0]) in {*LABEL_NAMES, fold(str(options.label_column))}
    return 2 * len(row.cells) <= width and not names_labels


def _is_header(first: Row, below: list[Row], options: Options) -> bool:
    """A number, or a word that recurs in its column, is a label and no column's name."""
    at, last = len(first.cells) - 1, first.cells[-1]
    if not first.cells[0] or fold(first.cells[0]) in ID_NAMES or last == options.label_column:
        return True
    return not is_number(last) and all(row.cell(at) != last for row in below)


def _roles(
    names: list[str], cells: Callable[[int], list[str]], ids: np.ndarray, options: Options
) -> tuple[list[str] | None, int]:
    """The table's ids, and the column of its labels."""
    id_at = position(options.labels_id_column, names, "labels_id_column")
    label_at = position(options.label_column, names, "label_column")
    free = [at for at in range(len(names)) if at != label_at]
    if options.labels_id_column is None and len(names) > 1:
        likely = [*(at for at in free if fold(names[at]) in ID_NAMES), free[0]]
        id_at = likely[0]
        if len(set(likely)) > 1:
            id_at = max(likely, key=lambda at: len(set(ids).intersection(cells(at))))
    if label_at is None:
        free = [at for at in free if at != id_at]
        usual = [at for at in free if fold(names[at]) in LABEL_NAMES]
        label_at = only(usual or free, names, "label_column")
    if label_at is None:
        raise InputError("It has no column besides the ids.")
    return None if id_at is None else cells(id_at), label_at
