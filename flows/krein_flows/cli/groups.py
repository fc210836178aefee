"""Options that come in groups. A command gets those of a group that were given, as a dict."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from krein.errors import InputError

type Given = dict[str, Any]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def _reading(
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
) -> Given:
    return given(locals())


def _measuring(
    metric: Annotated[
        str | None, _text("NAME", "The measure, if the input holds objects; or 'precomputed'.")
    ] = None,
    param: Annotated[
        list[str] | None, _text("NAME=VALUE", "A parameter of the measure. May be repeated.")
    ] = None,
    symmetrize: Annotated[
        str | None, _text("RULE", "Give each pair the mean, min or max of its two values.")
    ] = None,
) -> Given:
    params = dict(map(_parameter, param)) if param else None
    return given({"metric": metric, "params": params, "symmetrize": symmetrize})


def _learning(
    task: Annotated[str | None, _text("NAME", "auto, classification or regression.")] = None,
    loss: Annotated[str | None, _text("NAME", "squared (default), logistic or hinge.")] = None,
    regularizer: Annotated[
        str | None, _text("NAME", "auto, flip, clip, dissimilarity, sparse or indefinite.")
    ] = None,
    C: Annotated[
        str | None, Option("--C", metavar="NUMBER", help="Weight of the loss.  [default: auto]")
    ] = None,
    beta: Annotated[str | None, _text("NUMBER", "Saturation; 0 for none.  [default: auto]")] = None,
    class_weight: Annotated[str | None, _text("balanced", "Weigh all classes alike.")] = None,
    test: Annotated[str | None, _text("FILE", "Test on this file; hold nothing out.")] = None,
    test_labels: Annotated[
        str | None, _text("FILE", "Its labels, if not in it or in --labels.")
    ] = None,
    holdout: Annotated[
        float | None, _text("SHARE", "Of each class, to test on.  [default: 0.2]")
    ] = None,
) -> Given:
    return given(locals())


def _selecting(
    prototypes: Annotated[int | None, _text("COUNT", "How many prototypes.")] = None,
    method: Annotated[
        str | None, _text("NAME", "Picks them: kmedoids, random, kcenters, modeseek or forward.")
    ] = None,
    per_class: Annotated[
        bool | None, Option("--per-class", help="Pick the same number in each class.")
    ] = None,
) -> Given:
    return given(locals())


def given(options: dict[str, Any]) -> Given:
    return {name: value for name, value in options.items() if value is not None}


def _parameter(pair: str) -> tuple[str, Any]:
    """A value is JSON where it can be, and text otherwise."""
    name, equals, text = (part.strip() for part in pair.partition("="))
    if not (name and equals):
        raise InputError(f"--param takes NAME=VALUE, not {pair!r}.")
    as_in_python = {"True": "true", "False": "false", "None": "null", "inf": "Infinity"}
    try:
        return name, json.loads(as_in_python.get(text, text))
    except ValueError:
        return name, text


# By the name of the parameter that stands for the group.
GROUPS: dict[str, Callable[..., Given]] = {
    "measuring": _measuring,
    "learning": _learning,
    "selecting": _selecting,
    "reading": _reading,
}
