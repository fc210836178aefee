"""Commands that run the flow."""

import os
from typing import Annotated

from typer import Option

from krein_flows.cli.command import Outcome
from krein_flows.cli.options import Landmarks, Overwrite, Params, parse_params
from krein_flows.cli.reading import Input, Reading


def run(
    input: Input,
    reading: Reading,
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
) -> Outcome:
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
        params=parse_params(param),
        reading=reading,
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
    summary = run_command(job)
    return Outcome(summary, describe_run(summary, out))


COMMANDS = (run,)
