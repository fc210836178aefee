"""Helpers that several test files use."""

import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
STAR = np.array([[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]])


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
