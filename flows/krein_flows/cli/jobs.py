"""Commands that run a flow."""

import os
from typing import Annotated

from typer import Argument, Option

from krein_flows.cli.groups import Given, given
from krein_flows.cli.options import Components, Landmarks, Restart, Space, parse_components
from krein_flows.commands import Outcome


def run(
    input: Annotated[
        str, Argument(metavar="INPUT", help="A file, folder, glob or s3:// URL; or a job.toml.")
    ],
    measuring: Given,
    learning: Given,
    selecting: Given,
    reading: Given,
    resources: Given,
    out: Annotated[str | None, Option(metavar="FOLDER", help="For the results.")] = None,
    mode: Annotated[str | None, Option(metavar="NAME", help="auto, full or landmark.")] = None,
    landmarks: Landmarks = None,
    components: Components = None,
    space: Space = None,
    seed: Annotated[
        int | None, Option(metavar="NUMBER", help="[default: 0, or that of an earlier run]")
    ] = None,
    overwrite: Restart = False,
) -> Outcome:
    """From objects to a matrix, an embedding, prototypes, a tested model and a report.

    Run it again to resume. Options override those of a job file.

    \b
    krein run Crop_TRAIN.tsv --metric dtw --param window=5 --out crop
    krein run job.toml
    """
    _quieten_prefect()
    from krein_flows.commands.run import run_command
    from krein_flows.job_file import make_job, read_job

    axes = components and parse_components(components)
    own = {"out": out, "mode": mode, "landmarks": landmarks, "components": axes, "space": space}
    own |= {"seed": seed, "overwrite": overwrite or None}
    options = given(own) | measuring | learning | selecting | reading | resources
    is_file = input.lower().endswith(".toml")
    return run_command(read_job(input, **options) if is_file else make_job(input=input, **options))


def serve(
    job: Annotated[str, Argument(metavar="JOB", help="A job file whose input is a folder.")],
    resources: Given,
    cron: Annotated[str | None, Option(metavar="EXPRESSION", help="When to look.")] = None,
    interval: Annotated[float | None, Option(metavar="SECONDS", help="How often to look.")] = None,
    once: Annotated[bool, Option("--once", help="Update now, and exit.")] = False,
) -> Outcome:
    """Keep a job's results up to date on a schedule, as files arrive.

    \b
    krein serve job.toml --cron "0 * * * *"
    krein serve job.toml --once
    """
    if once:
        _quieten_prefect()
    from krein_flows.commands.serve import serve_job, update_once
    from krein_flows.job_file import read_job

    checked = read_job(job, **resources)
    return update_once(checked) if once else serve_job(checked, cron, interval)


def _quieten_prefect() -> None:
    """Failures reach the user once, as a message. Prefect's server still gets the traceback."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


COMMANDS = (run, serve)
