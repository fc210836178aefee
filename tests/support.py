"""Helpers that several test files use."""

import io
import json
import os
import sys
import warnings
from collections import namedtuple
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import krein

ROOT = Path(__file__).parent.parent
STAR = np.array([[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]])

Outcome = namedtuple("Outcome", "code out err")


def real_data(name):
    """The path of a file of real data, which is not part of the repository."""
    path = Path(os.environ.get("KREIN_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is absent; set KREIN_TEST_DATA to the folder that holds it")
    return path


def assert_within_contract(values, reference):
    """The accuracy that every float32 measure promises."""
    allowed = 1e-5 * reference + 1e-6 * np.median(reference)
    assert values.shape == reference.shape
    assert (np.abs(values - reference) <= allowed).all()
    assert (values[reference == 0] == 0).all()


def waves(count, length=24, classes=3, seed=0):
    """Noisy, shifted sine waves with one frequency per class, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    time = np.linspace(0, 2 * np.pi, length) + rng.uniform(0, 2, (count, 1))
    return np.sin(time * (1 + labels[:, None] / 2)) + rng.normal(0, 0.4, time.shape), labels


def write_table(path, series, labels=None, prefix="s"):
    """Objects as a CSV file with an id, a label if there are any, and a column for each value."""
    import pandas as pd

    table = pd.DataFrame(series).add_prefix("t").round(5)
    table.insert(0, "id", [f"{prefix}{at}" for at in range(len(table))])
    if labels is not None:
        table["label"] = labels
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)
    return path


def files_in(folder):
    """Each file under a folder, with what shows whether it was written again."""
    states = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {path: (state.st_ino, state.st_mtime_ns) for path, state in states.items()}


def succeed(*arguments):
    """The result of a `krein` command that must work, by way of --json."""
    outcome = invoke(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def refusal(*arguments):
    """The one message of a `krein` command that must fail."""
    outcome = invoke(*arguments)
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err.count("error: ") == 1
    assert "Traceback" not in outcome.err
    return outcome.err


def krein_command(*arguments):
    return [sys.executable, "-m", "krein_flows", *map(str, arguments)]


def invoke(*arguments):
    """Run `krein` in this process. Gives its exit code, standard output and standard error."""
    from krein_flows.cli import main

    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.object(sys, "argv", ["krein", *map(str, arguments)]),
        warnings.catch_warnings(action="always", category=krein.KreinWarning),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Outcome(stop.value.code, *(text.buffer.getvalue().decode() for text in (out, err)))


def delft(name):
    """A matrix of the TU Delft collection, and its labels."""
    with np.load(real_data(f"matrices/{name}.npz")) as file:
        return file["D"], file["labels"]


def dtw_problem(count=120, classes=3, seed=0):
    """A float64 matrix that is far from Euclidean, and its labels."""
    series, labels = waves(count, classes=classes, seed=seed)
    return np.asarray(krein.pairwise(series, metric="dtw", dtype="float64")), labels


def along_the_negative_axis():
    """Points of a plane with one negative axis, whose class is their side along that one."""
    along, side = np.arange(40.0), np.arange(40) % 2
    return np.sqrt((along[:, None] - along) ** 2 - 0.25 * (side[:, None] != side)), side


def centred_gram(values):
    """-J S J / 2, as the textbook has it."""
    centring = np.eye(len(values)) - 1 / len(values)
    return -centring @ np.asarray(values, float) ** 2 @ centring / 2


def signed_squares(first, second, signs):
    return (np.square(first[:, None] - second[None]) * signs).sum(axis=2)


class Counting:
    """The city-block distance, with a list of its calls."""

    __name__ = "counting"

    def __init__(self):
        self.calls = []

    def __deepcopy__(self, memo):
        return self

    def __call__(self, a, b):
        self.calls.append((a.tobytes(), b.tobytes()))
        return float(np.abs(a - b).sum())
