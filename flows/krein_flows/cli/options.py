"""Options that several commands take."""

import json
from typing import Annotated, Any

from typer import Option

from krein.errors import InputError

Params = Annotated[
    list[str] | None, Option("--param", metavar="NAME=VALUE", help="A parameter of the measure.")
]
Landmarks = Annotated[int | None, Option(min=2, help="Store only the columns of so many objects.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace other objects or another measure.")]


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON where it can be, and text otherwise."""
    params = {}
    for pair in pairs or []:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InputError(f"--param takes NAME=VALUE, not {pair!r}.")
        as_in_python = {"True": "true", "False": "false", "None": "null", "inf": "Infinity"}
        try:
            params[name] = json.loads(as_in_python.get(text, text))
        except ValueError:
            params[name] = text
    return params
