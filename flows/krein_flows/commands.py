"""Starts the flow for `krein run`, and puts commands' results into words."""

from typing import Any

from krein_flows.job import Job
from krein_flows.server import starting_server
from krein_flows.session import say


def run_command(job: Job) -> dict[str, Any]:
    from krein_flows.run import Run

    run = Run(job)
    say(f"{len(run.matrix):,} objects, {run.plan.mode} mode: {run.plan.mode_reason}")
    with starting_server() as connect:
        from krein_flows.flow import run_checked  # slow, so it overlaps the server's start

        with connect():
            return run_checked(run)


def describe_run(summary: dict[str, Any], out: str) -> str:
    positive, negative = summary["embedding"]["signature"]
    landmarks = f", {summary['n_landmarks']:,} landmarks" if summary["n_landmarks"] else ""
    rows = {
        "Matrix": f"{summary['n_objects']:,} objects under {summary['measure']}{landmarks}",
        "Embedding": f"{positive} positive and {negative} negative axes",
        "Prototypes": f"{summary['n_prototypes']:,}",
    }
    if not summary["n_labelled"]:
        rows["Classifier"] = "none, as the input has no labels"
    else:
        rows["Classifier"] = "{regularizer} regularizer, C={C:.3g}, beta={beta:.3g}".format(
            **summary
        )
        rows["Test error"] = "not measured, as no object was held out"
    if summary.get("n_test"):
        rows["Test error"] = (
            "{test_error:.4f} on {n_test:,} objects ({baseline}: {baseline_error:.4f})"
        ).format(**summary)
    if summary["skipped_stages"]:
        rows["Unchanged"] = ", ".join(summary["skipped_stages"])
    rows["Results"] = out
    return "\n".join(f"{name:<11} {text}" for name, text in rows.items())
