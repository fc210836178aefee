"""`krein serve`."""

from contextlib import suppress
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any
from zoneinfo import available_timezones

from krein.errors import InputError
from krein.matrix.display import text_table
from krein.measures.registry import get_measure
from krein.storage.arrays import fingerprint
from krein_flows.commands import Outcome
from krein_flows.job import Job
from krein_flows.run.state import results_folder
from krein_flows.server import starting_server
from krein_flows.terminal import say
from krein_flows.updates.arrivals import require_collection
from krein_flows.wording import update_rows


def update_once(job: Job) -> Outcome:
    _check(job)
    with starting_server() as connect:
        from krein_flows.flows import update_job

        with connect():
            outcome = update_job(job)
    return Outcome(outcome, text_table(update_rows(outcome)))


def serve_job(job: Job, cron: str | None, interval: float | None) -> Outcome:
    """Until it is interrupted. A schedule given here replaces that of the job."""
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.types.entrypoint import EntrypointType

    from krein_flows.flows import update_job

    _check(job)
    if cron is None and interval is None:
        cron, interval = job.serve.cron, job.serve.interval
    schedule = _schedule(cron, interval, job.serve.timezone)
    name = job.serve.name or f"{PurePosixPath(job.out).stem}-{fingerprint(job.out)[:6]}"
    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    with starting_server(scheduling=True) as connect, connect():
        _free_slot(f"{update_job.name}/{name}")
        say(f"Serving {job.input} into {job.out} as {update_job.name}/{name}. Ctrl-C stops it.")
        update_job.serve(
            name,
            schedule=schedule,
            parameters={"job": job.model_dump(mode="json", exclude_defaults=True)},
            global_limit=alone,
            pause_on_shutdown=False,
            print_starting_message=False,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    return Outcome({}, b"")


def _free_slot(deployment: str) -> None:
    """A server that stops during a run forgets to, and would cancel every later run.

    This is safe beside a run that is alive, as that one holds the lease of its folder.
    """
    from prefect import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
    from prefect.exceptions import ObjectNotFound

    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        if limit := client.read_deployment_by_name(deployment).global_concurrency_limit:
            freed = GlobalConcurrencyLimitUpdate(active_slots=0)
            client.update_global_concurrency_limit(limit.name, freed)


def _check(job: Job) -> None:
    """What would fail every update is refused before the first."""
    require_collection(job)
    results_folder(job)
    get_measure(job.metric or "euclidean", job.params)


def _schedule(cron: str | None, interval: float | None, timezone: str) -> Any:
    from prefect.schedules import Cron, Interval

    if (cron is None) == (interval is None):
        raise InputError(
            "Give one schedule: cron or interval, under [serve] in the job file or as an option. "
            "Or update a single time with --once."
        )
    if timezone not in {"UTC", *available_timezones()}:
        raise InputError(f"There is no timezone {timezone!r}. Name one such as 'Europe/Amsterdam'.")
    if interval is not None and not 1 <= interval <= timedelta(days=366).total_seconds():
        raise InputError(f"The interval must be from a second to a year, not {interval:g} s.")
    try:
        return (
            Cron(cron or "", timezone)
            if interval is None
            else Interval(interval, timezone=timezone)
        )
    except ValueError:
        raise InputError(f"{cron!r} is no cron expression, such as '0 * * * *'.") from None
