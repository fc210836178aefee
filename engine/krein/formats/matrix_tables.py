"""Reads a matrix from delimited text, a batch of lines at a time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from krein.formats.cells import MISSING
from krein.formats.layout import Layout, Sample, find_layout
from krein.formats.options import Contents, Options
from krein.formats.raw import spool
from krein.formats.tables import contents_of, read_batches
from krein.matrix.lazy import Mirrored


def read_matrix_table(path: Path, sample: Sample, options: Options) -> Contents:
    layout = find_layout(sample, options, ucr=False)
    half = None if options.new_rows else _triangle(layout)
    layout = replace(layout, short_rows=half == "lower")
    texts: dict[int, list[str]] = {at: [] for at in layout.texts_at}

    def batches() -> Iterator[np.ndarray]:
        for body in read_batches(path, layout):
            for at, cells in texts.items():
                cells += body.texts[at]
            yield body.values

    values = spool(batches(), len(layout.values_at))
    if half and values.shape[0] == values.shape[1]:
        values = Mirrored(values)
    return contents_of(path, layout, values, texts)


def _triangle(layout: Layout) -> str | None:
    """Which half of the table is filled, if its first rows leave the other half blank."""
    rows = layout.sample
    if len(rows) > 1 and all(_blank(layout, row, slice(row + 1, None)) for row in range(len(rows))):
        return "lower"
    if len(rows) > 1 and all(_blank(layout, row, slice(row)) for row in range(len(rows))):
        return "upper"
    return None


def _blank(layout: Layout, row: int, columns: slice) -> bool:
    return all(layout.sample[row].cell(at).lower() in MISSING for at in layout.values_at[columns])
