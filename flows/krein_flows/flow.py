"""The main job as a Prefect flow: a few coarse tasks around the engine, which uses Dask itself."""

from collections.abc import Callable
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from krein_flows import stages
from krein_flows.job import Job
from krein_flows.run import Result, Run

_FLOW: dict[str, Any] = {"name": "krein-run", "persist_result": False}


@flow(**_FLOW)
def run_job(job: Job) -> Result:
    """Objects to matrix, embedding, prototypes and classifier. Returns what summary.json holds."""
    return _run_stages(Run(job))


def run_checked(run: Run) -> Result:
    """`run_job` for input that has been read already."""
    return flow(lambda job: _run_stages(run), **_FLOW)(run.job)


def _run_stages(run: Run) -> Result:
    run.plan.write(run.out)
    _as_task("matrix", stages.compute_matrix, run)
    _as_task("embedding", stages.embed, run)
    _as_task("prototypes", stages.pick_prototypes, run)
    if len(run.labelled):
        _as_task("training", stages.train, run)
    return stages.summarise(run)


def _as_task(name: str, stage: Callable[[Run], None], run: Run) -> None:
    # Stages keep their own records beside their results, so Prefect need cache nothing.
    task(name=name, cache_policy=NO_CACHE, persist_result=False)(stage)(run)
