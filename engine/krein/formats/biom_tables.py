"""BIOM tables of counts. The samples are the objects."""

from pathlib import Path

from krein.errors import InputError, quote
from krein.formats.cells import parse_labels
from krein.formats.options import Contents, Options, library, means_none, spell
from krein.matrix.axis import as_text
from krein.measures.objects import as_objects


def read_biom(path: Path, options: Options) -> Contents:
    options.refuse("a BIOM table", "id_column", "data_column")
    biom = library("biom", "biom")
    try:
        table = biom.load_table(str(path))
    except (TypeError, ValueError, KeyError, OSError, biom.exception.BiomException) as error:
        raise InputError(f"It is cut off, damaged or not a BIOM table ({error}).") from error
    if table.is_empty():
        raise InputError("The table is empty.")
    labels, key = None, options.label_column
    if key is not None and not means_none(key):
        samples = [dict(sample or {}) for sample in table.metadata() or ()]
        known = sorted({name for sample in samples for name in sample})
        if key not in known:
            raise InputError(
                f"{spell('label_column', key)} is not in the samples' metadata, which has "
                f"{quote(known, 10) or 'no columns'}."
            )
        cells = (sample.get(key) for sample in samples)
        labels = parse_labels(["" if cell is None else str(cell) for cell in cells], ".")
    ids = None if means_none(options.id_column) else table.ids()
    return Contents(as_objects(table.matrix_data.T), ids, labels, as_text(table.ids("observation")))
