"""Single options that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

from krein.errors import InputError

Input = Annotated[
    str, Argument(metavar="INPUT", help="A file, a folder, a quoted glob or an s3:// URL.")
]
Matrix = Annotated[
    str, Argument(metavar="MATRIX", help="A store or a matrix file; with --metric, objects.")
]
Landmarks = Annotated[
    int | None, Option(min=2, metavar="COUNT", help="Use only the columns of so many objects.")
]
Components = Annotated[
    str | None,
    Option(metavar="K|P,Q", help="So many axes; or so many positive and negative ones."),
]
Space = Annotated[
    str | None,
    Option(metavar="NAME", help="pseudo (default), associated, positive, negative or corrected."),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="NUMBER", help="Of random choices.")]
Table = Annotated[str | None, Option(metavar="FILE", help="CSV file.  [default: standard output]")]
Restart = Annotated[bool, Option("--overwrite", help="Replace other objects or another measure.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]


def parse_components(text: str) -> Any:
    try:
        counts = tuple(map(int, text.split(",")))
    except ValueError:
        raise InputError(f"--components takes a count or a pair like 5,2, not {text!r}.") from None
    return counts[0] if len(counts) == 1 else counts
