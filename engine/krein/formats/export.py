"""Writes tables of results."""

import csv
import io
import re
from typing import Any

import numpy as np

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def csv_bytes(columns: dict[str, Any]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return text.getvalue().encode()


def parquet_bytes(columns: dict[str, Any]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), sink, use_dictionary=False)
    return sink.getvalue()


def _cells(column: Any) -> list[Any]:
    values = np.asarray(column)
    if values.dtype.kind == "f":
        return [f"{value:.9g}" for value in values.tolist()]
    return [_inert(value) if isinstance(value, str) else value for value in values.tolist()]


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
