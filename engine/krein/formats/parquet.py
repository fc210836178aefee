"""Parquet tables, whose columns have the same roles as those of a text table."""

from pathlib import Path
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.formats.arrays import mark_unlabelled
from krein.formats.layout import data_columns, named_roles
from krein.formats.options import Contents, Options, spell
from krein.formats.paths import check_expansion
from krein.formats.rows import SAMPLE_ROWS, Row
from krein.matrix.axis import as_text
from krein.measures.objects import Ragged


def read_parquet(path: Path, options: Options) -> Contents:
    names, columns = read_columns(path)
    first = cells_of(columns[0][:SAMPLE_ROWS])
    sample = [Row(number, [cell], 1) for number, cell in enumerate(first)]
    id_at, label_at = named_roles(names, sample, options)
    values_at = data_columns(names, len(names), (id_at, label_at), options)
    ids = None if id_at is None else cells_of(columns[id_at])
    if ids is not None and "" in ids:
        raise InputError(f"Row {ids.index('')}, counting from 0, has no id.")
    labels = None if label_at is None else labels_of(columns[label_at])
    if len(values_at) == 1 and (data := _one_object_a_cell(columns[values_at[0]])) is not None:
        return Contents(data, ids, labels)
    data = np.stack([_numbers(columns[at], names[at]) for at in values_at], axis=1)
    return Contents(data, ids, labels, as_text(names[at] for at in values_at))


def read_columns(path: Path) -> tuple[list[str], list[Any]]:
    """The index of pandas comes first and has no name, as in a CSV file."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with pa.OSFile(str(path)) as source:
            file = parquet.ParquetFile(source)
            check_expansion(source.size(), 8 * file.metadata.num_rows * file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It is cut off, damaged or not a Parquet file ({error}).") from error
    if not all(table.shape):
        raise InputError("The table is empty.")
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = index[0] if len(index) == 1 else None
    order = sorted(range(table.num_columns), key=lambda at: table.field(at).name != index)
    names = [table.field(at).name for at in order]
    columns = [table.column(at) for at in order]
    plain = [
        column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for column in columns
    ]
    return ["" if name == index else name.strip() for name in names], plain


def cells_of(column: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in column.to_pylist()]


def labels_of(column: Any) -> np.ndarray | None:
    if not _is_numeric(column.type):
        return mark_unlabelled(as_text(cells_of(column)))
    if column.null_count:
        cells = ["" if cell is None else cell for cell in column.to_pylist()]
        return mark_unlabelled(np.array(cells, object))
    return mark_unlabelled(column.to_numpy())


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)


def _one_object_a_cell(column: Any) -> Any:
    """Text, or lists of numbers; None for any other column."""
    import pyarrow as pa
    from pyarrow import compute

    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return as_text(cells_of(column))
    if not _is_numeric(getattr(column.type, "value_type", pa.null())):
        return None
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    values = compute.list_flatten(column).to_numpy()
    if lengths.min() == lengths.max():
        return values.reshape(len(lengths), lengths[0])
    return Ragged.from_lengths(values, lengths)


def _numbers(column: Any, name: str) -> np.ndarray:
    if not _is_numeric(column.type):
        raise InputError(
            f"Column {name!r} holds {column.type}, not numbers. If it holds ids, labels or the "
            f"objects, pass {spell('id_column', name)}, {spell('label_column', name)} or "
            f"{spell('data_column', name)}; otherwise remove it."
        )
    return (column.cast("float64", safe=False) if column.null_count else column).to_numpy()
