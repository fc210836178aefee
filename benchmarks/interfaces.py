"""Each step on large input: on a cluster, as a command and as a flow, beside Python on threads."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

import krein
from benchmarks.harness import (
    Figure,
    best_seconds,
    duration,
    local_cluster,
    measured_krein,
    prefect_environment,
    scratch,
    within,
)

_SIZE, _SMALL, _PROTOTYPES = 12_000, 200, 200
# So many that a pass is too long to stay on the client.
_HUGE = 40_000
_STAGE_AXES = 10
_MEASURE = "--metric", "braycurtis"
_LEARNING = "--prototypes", _PROTOTYPES, "--holdout", 0
# The allowance of two workers beside two threads in `scale.workers`.
_AT_MOST = 1.25


def _counts(folder: Path, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic counts of 300 kinds in 100 classes, also saved as counts.npz and stored."""
    rng = np.random.default_rng(size)
    y = np.arange(size) % min(100, size // 20)
    X = rng.poisson(rng.gamma(0.5, 1, 300) * rng.gamma(20, 0.2, (100, 300))[y]).astype(float)
    folder.mkdir(exist_ok=True)
    np.savez(folder / "counts.npz", X=X, y=y)
    krein.write_matrix(krein.pairwise(X, metric="braycurtis"), folder / "D.zarr")
    return X, y


def _steps(
    folder: Path, X: np.ndarray, y: np.ndarray, n_axes: int = 2
) -> dict[str, Callable[[], object]]:
    names, stored = count(), partial(krein.open_matrix, folder / "D.zarr")
    model = krein.DipoleClassifier(
        prototypes=krein.PrototypeSelector(_PROTOTYPES, random_state=0), random_state=0
    )
    return {
        "matrix": lambda: krein.write_matrix(
            krein.pairwise(X, metric="braycurtis"), folder / f"{next(names)}"
        ),
        "verify": lambda: krein.verify_store(folder / "D.zarr"),
        "neighbors": lambda: krein.nearest(stored(), k=5),
        "diagnose": lambda: krein.diagnose(stored(), random_state=0),
        "embed": lambda: krein.PseudoEuclideanEmbedding(n_axes, random_state=0).fit(stored()),
        "prototypes": lambda: krein.PrototypeSelector(random_state=0).fit(stored()),
        "train": lambda: model.fit(stored(), y),
        "predict": lambda: model.predict_proba(X),
    }


def _seconds(steps: dict[str, Callable[[], object]]) -> dict[str, float]:
    return best_seconds(steps, rounds=2)


def _on_a_cluster(size: int, *chosen: str) -> Iterator[Figure]:
    with scratch() as folder:
        steps = _steps(folder, *_counts(folder, size))
        steps = {step: steps[step] for step in chosen or steps}
        threads = _seconds(steps)
        with local_cluster():
            workers = _seconds(steps)
    for step in steps:
        work = f"{step}, {size:,} objects, two workers"
        yield within(work, workers[step], "two threads", threads[step], _AT_MOST)


def on_a_cluster() -> Iterator[Figure]:
    yield from _on_a_cluster(_SIZE)
    yield from _on_a_cluster(_HUGE, "neighbors", "embed")


def _commands(folder: Path) -> dict[str, Callable[[], object]]:
    objects, store, model = (folder / name for name in ("counts.npz", "D.zarr", "model.zarr"))
    table = "--out", folder / "table.csv", "--overwrite"
    arguments = {
        "matrix": (objects, *_MEASURE, "--out"),
        "verify": (store,),
        "neighbors": (store, "-k", 5, *table),
        "diagnose": (store,),
        "embed": (store, *table),
        "prototypes": (store, *table),
        "train": (store, "--labels", folder / "labels.txt", *_LEARNING, "--out", model),
        "predict": (model, objects, *table),
    }
    names = count()

    def run(step: str) -> None:
        fresh = [folder / f"command-{next(names)}"] if step == "matrix" else []
        measured_krein(step, *arguments[step], *fresh)

    return {step: partial(run, step) for step in arguments}


def as_commands() -> Iterator[Figure]:
    with scratch() as folder:
        seconds = {}
        for size in _SMALL, _SIZE:
            X, y = _counts(home := folder / str(size), size)
            np.savetxt(home / "labels.txt", y, "%d")
            seconds[size] = _seconds(_commands(home))
        threads = _seconds(_steps(home, X, y))
    for step, alone in threads.items():
        floor = f"in Python ({duration(alone)}), plus the command on {_SMALL} objects"
        both = alone + seconds[_SMALL][step]
        yield within(f"`krein {step}`", seconds[_SIZE][step], floor, both, _AT_MOST)


def as_a_flow() -> Iterator[Figure]:
    with prefect_environment() as environment, scratch() as folder:
        stages = {}
        for size in _SMALL, _SIZE:
            X, y = _counts(home := folder / str(size), size)
            options = *_MEASURE, *_LEARNING, "--components", _STAGE_AXES, "--out", home / "out"
            output = measured_krein(
                "run", home / "counts.npz", *options, "--json", env=environment
            )[0]
            stages[size] = json.loads(output)["seconds"]
        steps = _steps(home, X, y, _STAGE_AXES)
        by_stage = {"matrix": "matrix", "embedding": "embed", "training": "train"}
        for seconds in stages.values():
            seconds["training"] += seconds["prototypes"]
        threads = _seconds({stage: steps[step] for stage, step in by_stage.items()})
    for stage, alone in threads.items():
        floor = f"in Python ({duration(alone)}), plus the stage on {_SMALL} objects"
        both = alone + stages[_SMALL][stage]
        yield within(f"The {stage} stage", stages[_SIZE][stage], floor, both, _AT_MOST)


CASES = [on_a_cluster, as_commands, as_a_flow]
