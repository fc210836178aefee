"""The options that say how to read an input file."""

from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

Reading: TypeAlias = dict[str, Any]

Input = Annotated[str, Argument(metavar="INPUT", help="Objects: .csv, .tsv, .npy or .npz.")]
_Column = Annotated[str | None, Option(help="Its name, its number from 0, or 'none'.")]


def reading_options(
    id_column: _Column = None,
    label_column: _Column = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a table has one.")
    ] = None,
    decimal: Annotated[str | None, Option(help="A table's decimal mark.")] = None,
) -> Reading:
    """Those that were given, as keywords of `read_objects`."""
    return {name: value for name, value in locals().items() if value is not None}
