"""The `krein` command. It imports what a command needs only when that command runs."""

import json
import os
import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

from krein.errors import InputError, KreinError

app = typer.Typer(
    help="Learning from dissimilarities that need not be Euclidean.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Input = Annotated[str, Argument(metavar="INPUT", help="Objects: .csv, .tsv, .npy or .npz.")]
Store = Annotated[str, Argument(metavar="STORE", help="A matrix store: a folder or s3:// URL.")]
Params = Annotated[
    list[str] | None, Option("--param", metavar="NAME=VALUE", help="A parameter of the measure.")
]
Landmarks = Annotated[int | None, Option(min=2, help="Store only the columns of so many objects.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace other objects or another measure.")]
Memory = Annotated[str | None, Option(help="Working memory of this process.  [default: 2GB]")]
Scheduler = Annotated[str | None, Option(help="Address of a Dask scheduler to do the work.")]
IdColumn = Annotated[str | None, Option(help="Its name, its number from 0, or 'none'.")]
LabelColumn = IdColumn
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a table has one.")]
Decimal = Annotated[str | None, Option(help="A table's decimal mark.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


@app.command()
def run(
    input: Input,
    out: Annotated[str, Option(help="Folder for the results.")],
    metric: Annotated[str, Option(help="A measure's name, or 'precomputed'.")] = "euclidean",
    param: Params = None,
    mode: Annotated[str, Option(help="auto, full or landmark.")] = "auto",
    landmarks: Landmarks = None,
    test: Annotated[str | None, Option(help="Test on this file; hold nothing out.")] = None,
    holdout: Annotated[float, Option(help="Share of each class to test on.")] = 0.2,
    components: Annotated[int, Option(help="Axes of the embedding.")] = 20,
    prototypes: Annotated[int | None, Option(help="How many prototypes.")] = None,
    method: Annotated[str, Option(help="How to pick them: kmedoids or random.")] = "kmedoids",
    seed: Annotated[int | None, Option(help="[default: 0, or that of an earlier run]")] = None,
    overwrite: Overwrite = False,
    id_column: IdColumn = None,
    label_column: LabelColumn = None,
    header: Header = None,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """From objects to a matrix, an embedding, prototypes and a tested classifier.

    Run it again to resume. Example:

    krein run Crop_TRAIN.tsv --metric dtw --param window=5 --out crop
    """
    # Failures reach the user once, as a message. Prefect's server still gets the traceback.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from krein_flows.commands import describe_run, run_command
    from krein_flows.job import make_job

    job = make_job(
        input=input,
        out=out,
        metric=metric,
        params=_parse_params(param),
        reading=_reading(id_column, label_column, header, decimal),
        test=test,
        holdout=holdout,
        mode=mode,
        landmarks=landmarks,
        seed=seed,
        components=components,
        prototypes=prototypes,
        method=method,
        overwrite=overwrite,
    )
    summary = run_command(job, memory, scheduler)
    print(json.dumps(summary) if as_json else describe_run(summary, out))


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A run's model.zarr.")],
    input: Input,
    out: Annotated[str | None, Option(help="CSV file.  [default: standard output]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace any file at --out.")] = False,
    id_column: IdColumn = None,
    label_column: LabelColumn = None,
    header: Header = None,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
) -> None:
    """Classify objects with a saved model: id, prediction, then scores.

    krein predict crop/model.zarr Crop_TEST.tsv --out predictions.csv
    """
    from krein_flows.predict import predict_file
    from krein_flows.session import working

    with working(memory, scheduler):
        reading = _reading(id_column, label_column, header, decimal)
        predict_file(model, input, reading, out, overwrite)


@app.command()
def matrix(
    input: Input,
    out: Annotated[str, Option(help="The store: a folder or s3:// URL.")],
    metric: Annotated[str | None, Option(help="[default: the store's, or euclidean]")] = None,
    param: Params = None,
    landmarks: Landmarks = None,
    append: Annotated[bool, Option("--append", help="Take objects without ids as new.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print pairs, bytes and time.")] = False,
    seed: Annotated[int, Option(min=0, help="For drawing landmarks.")] = 0,
    overwrite: Overwrite = False,
    id_column: IdColumn = None,
    label_column: LabelColumn = None,
    header: Header = None,
    decimal: Decimal = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compute a matrix into a store, resume it, or append the objects that it lacks.

    krein matrix Crop_TRAIN.tsv --metric dtw --param window=5 --out crop.zarr
    """
    from krein_flows.matrix_command import MatrixRequest
    from krein_flows.session import working

    with working(memory, scheduler):
        reading = _reading(id_column, label_column, header, decimal)
        request = MatrixRequest(
            input, out, metric, _parse_params(param), reading, landmarks, seed, append, overwrite
        )
        result, words = request.estimate() if dry_run else request.carry_out()
    print(json.dumps(result) if as_json else words)


@app.command()
def verify(
    store: Store,
    repair: Annotated[bool, Option("--repair", help="Recompute the bad tiles.")] = False,
    prune: Annotated[bool, Option("--prune", help="If whole, delete superseded panels.")] = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Check every tile of a store. Exits with 1 if damage remains.

    krein verify crop.zarr --repair
    """
    from dataclasses import asdict

    from krein.storage.upkeep import prune_store, verify_store
    from krein_flows.commands import describe_verification
    from krein_flows.session import working

    with working(memory, scheduler):
        found = verify_store(store, repair=repair)
        result = {**asdict(found), "pruned": prune_store(store) if prune and found.ok else []}
    print(json.dumps(result) if as_json else describe_verification(result, repair))
    raise typer.Exit(0 if found.ok else 1)


def _parse_params(pairs: list[str] | None) -> dict[str, Any]:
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


def _reading(*values: Any) -> dict[str, Any]:
    names = ("id_column", "label_column", "header", "decimal")
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def main() -> None:
    try:
        app()
    except KreinError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
