"""Runs a job on SLURM: python deploy/slurm.py job.toml [JOBS]

Needs dask-jobqueue. The job's input and results, and this environment, must lie on a file system
that the nodes share. The job file names no scheduler. Set the queue and the sizes for your site.
"""

import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster

import krein_flows


def make_cluster(keys: Path, **scheduler_options: object) -> SLURMCluster:
    """Other users share the network, so it takes TLS, with keys that last for this run."""
    keys.mkdir(mode=0o700, exist_ok=True)
    private = "127.0.0.1:0"
    return SLURMCluster(
        queue="normal",
        cores=16,
        processes=2,
        memory="16GB",
        walltime="04:00:00",
        security=True,
        shared_temp_directory=str(keys),
        scheduler_options={"dashboard_address": private, **scheduler_options},
        worker_extra_args=["--no-dashboard", "--dashboard-address", private],
    )


def main(job: str, jobs: str = "4") -> None:
    with make_cluster(Path.home() / ".krein-tls") as cluster, cluster.get_client() as client:
        cluster.scale(jobs=int(jobs))
        client.wait_for_workers(1)
        print(krein_flows.run_job(job))


if __name__ == "__main__":
    main(*sys.argv[1:])
