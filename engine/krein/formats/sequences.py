"""Files of sequences: FASTA, lines of text, and aeon's .ts series."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from krein.errors import InputError
from krein.formats.cells import parse_labels
from krein.formats.options import Contents, Options, library, means_none, spell
from krein.formats.rows import read_lines
from krein.matrix.axis import as_text
from krein.measures.objects import as_objects


def read_text_lines(path: Path, options: Options) -> Contents:
    options.refuse(f"lines of text. For a table, pass {spell('format', 'table')}")
    lines = as_text(line for _, line in read_lines(path))
    return Contents(lines[1:] if options.header else lines)


def read_fasta(path: Path, options: Options) -> Contents:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    options.refuse(f"FASTA. For labels in its headers, pass {spell('label_pattern', 'REGEX')}")
    lines = [(number, line) for number, line in read_lines(path) if line[0] not in ";#"]
    if not lines or lines[0][1][0] != ">":
        raise InputError(f"Line {lines[0][0] if lines else 1} is no FASTA header: it lacks a '>'.")
    starts = [number for number, line in lines if line[0] == ">"]
    records = list(SimpleFastaParser(line for _, line in lines))
    for start, (title, sequence) in zip(starts, records, strict=True):
        if not (title and sequence):
            raise InputError(f"The record on line {start} has no {'sequence' if title else 'id'}.")
        if ">" in sequence:
            raise InputError(f"The sequence below line {start} has a '>'. Is a line break missing?")
    titles = [title.strip() for title, _ in records]
    ids = None if means_none(options.id_column) else [title.split()[0] for title in titles]
    return Contents(as_text(sequence for _, sequence in records), ids, titles=titles)


def read_ts(path: Path, options: Options) -> Contents:
    options.refuse("a .ts file")
    load_from_ts_file = library("aeon.datasets", "series").load_from_ts_file
    # aeon fails on empty lines among the series, and turns the labels to lower case.
    lines = [line for _, line in read_lines(path) if line[0] not in "#%"]
    with TemporaryDirectory(prefix="krein-") as folder:
        (tidy := Path(folder) / "tidy.ts").write_text("\n".join(lines), encoding="utf-8")
        try:
            series, labels = load_from_ts_file(str(tidy))
        except (OSError, ValueError, IndexError) as error:
            raise InputError(f"It is no valid .ts file: {str(error).rstrip('.')}.") from error
    if not len(series):
        raise InputError("It has no series below a line '@data'.")
    data = as_objects([one[0] if len(one) == 1 else np.ascontiguousarray(one.T) for one in series])
    if not len(labels) or means_none(options.label_column):
        return Contents(data)
    written = [line.rpartition(":")[2].strip() for line in lines[-len(series) :]]
    return Contents(
        data, labels=parse_labels(["" if cell == "?" else cell for cell in written], ".")
    )
