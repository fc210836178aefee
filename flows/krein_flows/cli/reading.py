"""The options that say how to read an input file."""

from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

Reading: TypeAlias = dict[str, Any]

Input = Annotated[
    str, Argument(metavar="INPUT", help="A file, a folder, a quoted glob or an s3:// URL.")
]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def reading_options(
    labels: Annotated[str | None, _text("FILE", "A table of labels, joined by id.")] = None,
    label_column: Annotated[
        str | None, _text("COLUMN", "Of the labels: a name, a number from 0, or 'none'.")
    ] = None,
    label_pattern: Annotated[
        str | None, _text("REGEX", "Finds the label in a FASTA header or an id, as '/(.*)' does.")
    ] = None,
    id_column: Annotated[str | None, _text("COLUMN", "Of the ids.")] = None,
    labels_id_column: Annotated[str | None, _text("COLUMN", "Of the ids in --labels.")] = None,
    data_column: Annotated[
        str | None, _text("COLUMN", "Of text objects or pairs' values, or an array's name.")
    ] = None,
    values: Annotated[
        str | None, _text("KIND", "Convert a matrix that holds 'squared' or 'similarities'.")
    ] = None,
    format: Annotated[
        str | None, _text("NAME", "The input's, such as table, pairs, phylip, lines or fasta.")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a table has one.")
    ] = None,
    decimal: Annotated[str | None, _text("MARK", "A table's decimal mark.")] = None,
) -> Reading:
    """Those that were given, as keywords of `read_objects` and `read_matrix`."""
    return {name: value for name, value in locals().items() if value is not None}
