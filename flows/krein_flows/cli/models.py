"""Commands that fit or apply one estimator."""

from typing import Annotated

from typer import Argument, Option

from krein_flows.cli.command import Outcome
from krein_flows.cli.reading import Input, Reading


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A run's model.zarr.")],
    input: Input,
    reading: Reading,
    out: Annotated[str | None, Option(help="CSV file.  [default: standard output]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace any file at --out.")] = False,
) -> Outcome:
    """Classify objects with a saved model: id, prediction, then scores.

    krein predict crop/model.zarr Crop_TEST.tsv --out predictions.csv
    """
    from krein_flows.predict import predict_file

    predict_file(model, input, reading, out, overwrite)
    return Outcome({}, "")


COMMANDS = (predict,)
