"""`krein run`."""

from krein.matrix.display import text_table
from krein_flows.commands import Outcome
from krein_flows.job import Job
from krein_flows.resources import resources
from krein_flows.run.state import Run
from krein_flows.server import starting_server
from krein_flows.terminal import say
from krein_flows.wording import run_rows


def run_command(job: Job) -> Outcome:
    with resources(job.memory, job.scheduler):
        run = Run(job)
        say(f"{len(run.matrix):,} objects, {run.plan.mode} mode: {run.plan.mode_reason}")
        with starting_server() as connect:
            from krein_flows.flows import run_checked  # slow, so it overlaps the server's start

            with connect():
                summary = run_checked(run)
    rows = run_rows(summary)
    if summary["skipped_stages"]:
        rows["Unchanged"] = ", ".join(summary["skipped_stages"])
    return Outcome(summary, text_table(rows | {"Report": f"{job.out}/report.html"}))
