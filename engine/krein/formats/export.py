"""Writes tables of results."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from krein.errors import InputError, quote
from krein.formats.cells import FORMULA
from krein.formats.options import notify
from krein.formats.staging import output_format, staged
from krein.matrix.axis import as_ids
from krein.measures.objects import is_numeric
from krein.storage.location import PathLike

_NUMBER = r"^[+-]\d+(\.\d+)?$"
_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".txt": "ordination", ".ord": "ordination"}
_ROWS_AT_ONCE = 2**16


def write_coordinates(
    path: PathLike,
    ids: Any,
    coordinates: Any,
    eigenvalues: Any,
    *,
    names: Sequence[str],
    shares: Any = None,
    format: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write an embedding as .csv, .parquet, or scikit-bio's ordination format (.txt or .ord).

    `eigenvalues` are signed, and like `names` there is one per column. Every axis keeps its sign:
    in the eigenvalues where the format holds them, and in its name, which for a negative axis
    gets "_negative" unless it says so already. `shares` are the ordination format's "Proportion
    explained", which is left empty without them.
    """
    format = coordinates_format(path, format)
    coordinates, eigenvalues = np.asarray(coordinates), np.asarray(eigenvalues, float)
    per_axis = {len(eigenvalues), len(names), len(names if shares is None else shares)}
    if coordinates.ndim != 2 or per_axis != {coordinates.shape[1]}:
        raise InputError(
            f"Coordinates of shape {coordinates.shape} need one eigenvalue and one name a column."
        )
    ids = as_ids(list(ids), len(coordinates))
    signed = [
        f"{name}_negative" if value < 0 and "negative" not in name.lower() else str(name)
        for name, value in zip(names, eigenvalues, strict=True)
    ]
    columns = {"id": ids, **dict(zip(signed, coordinates.T, strict=True))}
    if len(columns) <= len(names):
        raise InputError(f"The names of the axes must differ, and not be 'id': {quote(names)}.")
    with staged(path, overwrite) as file:
        if format == "ordination":
            file.write_bytes(_ordination(list(columns.values()), eigenvalues, shares))
        elif format == "csv":
            file.write_bytes(csv_bytes(columns))
        else:
            file.write_bytes(parquet_bytes(columns, {"eigenvalues": eigenvalues.tolist()}))


def coordinates_format(path: PathLike, chosen: str | None = None) -> str:
    return output_format(path, chosen, _BY_SUFFIX)


def _ordination(columns: list[Any], eigenvalues: np.ndarray, shares: Any) -> bytes:
    ids, *axes = columns
    if broken := [name for name in ids if {"\t", "\n", "\r"} & set(name)]:
        raise InputError(f"The ordination format cannot hold tabs or line breaks: {quote(broken)}.")
    if negative := int((eigenvalues < 0).sum()):
        notify(
            f"The ordination has {negative} axes with negative eigenvalues. They keep their sign "
            "in the file, but tools that read it treat every axis as Euclidean."
        )

    def vector(title: str, values: Any) -> str:
        line = "\t".join(repr(float(value)) for value in values)
        return f"{title}\t{len(values)}\n{line}\n\n" if len(values) else f"{title}\t0\n\n"

    head = vector("Eigvals", eigenvalues)
    head += vector("Proportion explained", [] if shares is None else shares)
    head += f"Species\t0\t0\n\nSite\t{len(ids)}\t{len(axes)}\n"
    sites = joined_lines([as_arrow(ids.tolist()), *map(csv_cells, axes)], "\t")
    return head.encode() + sites + b"\nBiplot\t0\t0\n\nSite constraints\t0\t0\n"


def csv_bytes(columns: dict[str, Any]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    parts = [",".join(csv_cells(list(columns)).to_pylist()).encode() + b"\n"]
    arrays = [np.asarray(column) for column in columns.values()]
    for start in range(0, max(map(len, arrays)), _ROWS_AT_ONCE):
        cells = [csv_cells(array[start : start + _ROWS_AT_ONCE]) for array in arrays]
        parts.append(joined_lines(cells, ","))
    return b"".join(parts)


def parquet_bytes(columns: dict[str, Any], metadata: dict[str, Any] | None = None) -> bytes:
    """Each entry of `metadata` is kept as JSON."""
    import pyarrow
    import pyarrow.parquet

    sink = io.BytesIO()
    described = metadata and {key: json.dumps(value) for key, value in metadata.items()}
    table = pyarrow.table(columns, metadata=described)
    packed = {f.name: "none" if f.type == pyarrow.float64() else "snappy" for f in table.schema}
    pyarrow.parquet.write_table(table, sink, use_dictionary=False, compression=packed)
    return sink.getvalue()


def as_arrow(values: Any) -> Any:
    """Text, or numbers with the fewest digits that read back exactly, as an Arrow array of text."""
    import pyarrow as pa

    return pa.array(values).cast(pa.string())


def csv_cells(column: Any) -> Any:
    """A column as the cells of a CSV or TSV file."""
    from pyarrow import compute

    values = np.asarray(column)
    if is_numeric(values) and values.dtype != bool:
        return as_arrow(values)
    cells = as_arrow(["" if value is None else str(value) for value in values.tolist()])
    runs = compute.and_not(
        compute.match_substring_regex(cells, FORMULA), compute.match_substring_regex(cells, _NUMBER)
    )
    cells = compute.if_else(runs, compute.binary_join_element_wise("'", cells, ""), cells)
    # Semicolons too, which some spreadsheets take for the start of a new cell.
    needs_quotes = compute.match_substring_regex(cells, '[",;\t\r\n]')
    doubled = compute.replace_substring(cells, '"', '""')
    return compute.if_else(
        needs_quotes, compute.binary_join_element_wise('"', doubled, '"', ""), cells
    )


def joined_lines(columns: list[Any], delimiter: str) -> bytes:
    """Arrow arrays of cells, side by side."""
    from pyarrow import compute

    lines = compute.binary_join_element_wise(*columns, delimiter).cast("binary").to_pylist()
    return b"\n".join([*lines, b""])
