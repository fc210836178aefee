"""What every suite uses: timing in turn, peak memory, real data and scratch folders."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).parent.parent

_MOST_ROUNDS = 5
# A contestant that has had this long is not timed again.
_ENOUGH_SECONDS = 6.0


@dataclass(frozen=True)
class Figure:
    """One row of a table in docs/benchmarks.md."""

    work: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = True


def best_seconds(
    calls: dict[str, Callable[[], object]], rounds: int = _MOST_ROUNDS
) -> dict[str, float]:
    """The best time of each call. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            if sum(times[name]) < _ENOUGH_SECONDS:
                started = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - started)
    return {name: min(taken) for name, taken in times.items()}


def race(
    work: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    at_least: float | None = None,
) -> Figure:
    """How many times faster we are than the fastest peer. Warm up what compiles beforehand."""
    figure, seconds, theirs = _contest(work, ours, peers, _MOST_ROUNDS)
    if at_least is None:
        return figure
    return replace(figure, target=f"{at_least:g}x", met=theirs / seconds >= at_least)


def keeps_up(
    work: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]], rounds: int = 20
) -> Figure:
    """Whether we are no slower than the fastest peer, but for 10% of noise and 20 ms."""
    figure, seconds, theirs = _contest(work, ours, peers, rounds)
    return replace(figure, target="keeps up", met=seconds <= 1.1 * theirs + 0.02)


def _contest(
    work: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]], rounds: int
) -> tuple[Figure, float, float]:
    seconds = best_seconds({"": ours, **peers}, rounds)
    fastest = min(peers, key=seconds.__getitem__)
    ratio = seconds[fastest] / seconds[""]
    words = f"{ratio:.3g}x faster" if ratio >= 1 else f"{ratio:.2f}x as fast"
    beside = f"{fastest}: {duration(seconds[fastest])}"
    return Figure(work, duration(seconds[""]), beside, words), seconds[""], seconds[fastest]


def within(work: str, seconds: float, floor: str, floor_seconds: float, at_most: float) -> Figure:
    """How many times longer we take than a floor."""
    ratio = seconds / floor_seconds
    beside = f"{floor}: {duration(floor_seconds)}"
    target = f"at most {at_most:g}x"
    return Figure(
        work, duration(seconds), beside, f"{ratio:.3g}x as long", target, ratio <= at_most
    )


def at_most(work: str, value: float, limit: float, unit: str = "", beside: str = "") -> Figure:
    unit = unit and f" {unit}"
    return Figure(
        work, f"{value:.4g}{unit}", beside, "", f"at most {limit:g}{unit}", value <= limit
    )


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def peer(package: str, what: str = "") -> str:
    """A peer's name with its installed version."""
    return f"{package} {version(package)} {what}".strip()


def data_path(name: str) -> Path:
    return Path(os.environ.get("KREIN_TEST_DATA", ROOT.parent / "shared" / "data")) / name


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="krein-benchmark-") as folder:
        yield Path(folder)


def measured_process(*command: Any, env: dict[str, str] | None = None) -> tuple[str, float, int]:
    """The standard output, seconds and peak resident bytes of a command."""
    # Linux hands a child its parent's peak, so a small process stands between the two.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, command)],
        capture_output=True,
        text=True,
        env=env,
    )
    seconds = time.perf_counter() - started
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    output, _, peak = finished.stdout.rstrip().rpartition("\n")
    return output, seconds, int(peak) * (1 if sys.platform == "darwin" else 1024)


def measured_krein(*arguments: Any, env: dict[str, str] | None = None) -> tuple[str, float, int]:
    return measured_process(sys.executable, "-m", "krein_flows", *arguments, env=env)


@contextmanager
def prefect_environment() -> Iterator[dict[str, str]]:
    """The environment of a command that is to find a Prefect server already running."""
    from krein_flows.server import starting_server

    with (
        scratch() as home,
        mock.patch.dict(os.environ, PREFECT_HOME=str(home)),
        starting_server() as connect,
        connect(),
    ):
        from prefect.settings import get_current_settings

        api = get_current_settings().api
        login = api.auth_string.get_secret_value() if api.auth_string else ""
        yield {**os.environ, "PREFECT_API_URL": api.url, "PREFECT_API_AUTH_STRING": login}


@contextmanager
def local_cluster(n_workers: int = 2) -> Iterator[Any]:
    """Worker processes of one thread each, that listen on loopback alone."""
    from distributed import Client, LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        # Dask leaves its workers' settings of BLAS and malloc here, where commands would get them.
        mock.patch.dict(os.environ),
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", protocol="tcp://", **quiet
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
