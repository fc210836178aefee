"""Commands that convert files."""

from typing import Annotated

from typer import Argument, Option

from krein_flows.cli.command import Outcome
from krein_flows.cli.reading import Reading


def export(
    matrix: Annotated[str, Argument(metavar="MATRIX", help="A store or a matrix file.")],
    reading: Reading,
    out: Annotated[str, Option(help="A .tsv, .csv, .phy, .npy or .zarr name.")],
    to: Annotated[
        str | None, Option(help="tsv, csv, phylip, npy or zarr.  [default: by the name]")
    ] = None,
    new_rows: Annotated[
        bool, Option("--new-rows", help="The rows are other objects than the columns.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace any file at --out.")] = False,
) -> Outcome:
    """Write a whole matrix in a format that other tools read.

    krein export crop.zarr --out crop.tsv
    """
    from krein.formats.matrices import open_matrix
    from krein.formats.matrix_export import export_matrix

    opened = open_matrix(matrix, new_rows=new_rows, **reading)
    export_matrix(opened, out, format=to, overwrite=overwrite)
    words = "{} holds {:,} x {:,}.".format(out, *opened.shape)
    return Outcome({"out": out, "shape": opened.shape}, words)


COMMANDS = (export,)
