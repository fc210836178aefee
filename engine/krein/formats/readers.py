"""Tells a file's format, and hands it to the reader of that format."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from krein.errors import InputError, quote
from krein.formats.biom_tables import read_biom
from krein.formats.cells import is_number
from krein.formats.chunked import read_hdf5
from krein.formats.header import ID_NAMES, LABEL_NAMES, fold
from krein.formats.labels import labels_by_pattern
from krein.formats.layout import sample_of
from krein.formats.matlab import read_mat
from krein.formats.matrix_tables import read_matrix_table
from krein.formats.numpy_files import read_npy, read_npz
from krein.formats.options import Contents, Options, spell
from krein.formats.pairs import looks_like_pairs, read_pairs
from krein.formats.parquet import read_parquet
from krein.formats.paths import local_file
from krein.formats.phylip import read_phylip
from krein.formats.rows import read_lines
from krein.formats.sequences import read_fasta, read_text_lines, read_ts
from krein.formats.tables import read_table
from krein.storage.location import PathLike


def _read_table(path: Path, options: Options) -> Contents:
    if options.matrix:
        return read_matrix_table(path, sample_of(path), options)
    return read_table(path, sample_of(path), options, ucr=path.suffix.lower() == ".tsv")


_READERS: dict[str, Callable[[Path, Options], Contents]] = {
    "table": _read_table,
    "ucr": lambda path, options: read_table(path, sample_of(path), options, ucr=True),
    "pairs": lambda path, options: read_pairs(path, sample_of(path), options),
    "phylip": read_phylip,
    "lines": read_text_lines,
    "fasta": read_fasta,
    "ts": read_ts,
    "biom": read_biom,
    "parquet": read_parquet,
    "npy": read_npy,
    "npz": read_npz,
    "mat": read_mat,
    "hdf5": read_hdf5,
}
_ONLY_MATRICES = ("pairs", "phylip")
_ONLY_OBJECTS = ("ucr", "lines", "fasta", "ts", "biom")
_BY_SUFFIX = {
    **{
        f".{name}": name for name in ("fasta", "ts", "biom", "parquet", "npy", "npz", "mat", "hdf5")
    },
    **dict.fromkeys((".fa", ".faa", ".fna", ".ffn", ".fas"), "fasta"),
    ".pq": "parquet",
    ".h5": "hdf5",
}
_TABLES = (".csv", ".tsv", ".tab")
_UNREAD = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "Save the sheet as CSV."),
    **dict.fromkeys((".pkl", ".pickle"), "A pickle is unsafe to load. Save the data as .npz."),
    **dict.fromkeys((".rds", ".rdata", ".rda"), "Save it in R with write.csv."),
    **dict.fromkeys((".zip", ".tar", ".bz2", ".xz", ".zst"), "Unpack it first."),
    ".qza": "Unpack it with `qiime tools export`.",
}
_HDF5_SIGNATURE = b"\x89HDF"


def read_file(path: PathLike, options: Options) -> Contents:
    """What one file holds, with the labels that are in it."""
    # Beside a table of labels, the label column is that table's.
    own = options if options.labels is None else replace(options, label_column=None)
    with local_file(path) as file:
        name = options.format or _format_of(file, own)
        if name not in _READERS:
            raise InputError(f"The format must be one of {quote(list(_READERS), 20)}.")
        if name in _ONLY_OBJECTS and options.matrix:
            raise InputError(
                f"A {name} file holds objects, not a matrix. Choose a metric for them."
            )
        if name in _ONLY_MATRICES and not options.matrix:
            raise InputError(
                f"It is a matrix in the {name!r} format, not objects. Use open_matrix "
                f"(--metric precomputed), or pass another format (--format)."
            )
        found = _READERS[name](file, own)
    if options.label_pattern is not None:
        titles = found.ids if found.titles is None else found.titles
        return found._replace(labels=labels_by_pattern(titles, options.label_pattern))
    return found


def _format_of(path: Path, options: Options) -> str:
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"Krein does not read {suffix} files. {_UNREAD[suffix]}")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    with path.open("rb") as file:
        if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE:
            return "hdf5"
    with closing(read_lines(path)) as lines:
        first, second, third = ([line for _, line in islice(lines, 3)] + [""] * 3)[:3]
    if not first:
        raise InputError("The file is empty.")
    if first.startswith("Eigvals\t"):
        raise InputError("It holds the results of an ordination, not objects or their matrix.")
    if first.startswith(("# Constructed from biom", "#OTU ID\t")):
        return "biom"
    if first.startswith(">") and suffix not in _TABLES:
        return "fasta"
    goes_on_with_values = len(cells := third.split()) > 1 and is_number(cells[-1])
    if first.isdecimal() and second and (options.matrix or goes_on_with_values):
        return "phylip"
    return "table" if suffix in _TABLES and not options.matrix else _text_format(path, options)


def _text_format(path: Path, options: Options) -> str:
    if options.matrix:
        return "pairs" if looks_like_pairs(sample_of(path), options) else "table"
    plain = path.suffix.lower() == ".txt"
    try:
        rows = (sample := sample_of(path)).rows
    except InputError:
        if plain:
            return "lines"  # which may have any quotes and any length
        raise
    cells = [cell for row in rows if len(row.cells) > 1 for cell in row.cells]
    numeric = 2 * sum(map(is_number, cells)) > len(cells) > len(rows)
    titled = len(rows[0].cells) > 1 and {*map(fold, rows[0].cells)} & (ID_NAMES | LABEL_NAMES)
    regular = len({row.width for row in rows}) == 1
    if numeric or (titled and regular):
        return "table"
    if regular and looks_like_pairs(sample, options):
        return "pairs"
    if plain:
        return "lines"
    raise InputError(
        f"Its name does not tell its format. Pass one, as in {spell('format', 'table')}, of "
        f"{quote([name for name in _READERS if name not in _ONLY_MATRICES], 20)}."
    )
