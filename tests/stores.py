"""What the tests of stores share."""

import json
from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy.spatial.distance import cdist

import krein
from krein.matrix import tiling
from krein.storage import commits
from krein.storage.location import location_of
from krein.storage.record import Record

LAYOUTS = "triangle", "square", "landmarks", "rectangle"


def points(count, seed=0):
    """Whole numbers, so that city-block distances are exact. The first column numbers them."""
    rest = np.random.default_rng(seed).integers(0, 50, (count, 3))
    return np.column_stack([np.arange(count), rest]).astype(float)


def cityblock(X, Y=None):
    return cdist(X, X if Y is None else Y, "cityblock")


def uphill(a, b):
    return float(np.maximum(b - a, 0).sum())


class Counting:
    """City-block distance that notes the pairs of `points` it is given, and can be made to fail."""

    def __init__(self, fails=lambda i, j: False):
        self.calls = []
        self.fails = fails

    def __call__(self, a, b):
        if self.fails(a[0], b[0]):
            raise RuntimeError("stopped")
        self.calls.append((int(a[0]), int(b[0])))
        return np.abs(a - b).sum()

    def pairs(self):
        return {(max(pair), min(pair)) for pair in self.calls if pair[0] != pair[1]}


def in_layout(layout, X):
    """A lazy matrix, the `metric=` that its store needs, and its values for any longer X."""
    if layout == "square":
        return krein.pairwise(X, metric=uphill), uphill, lambda X: cdist(X, X, uphill)
    if layout == "rectangle":
        Y = points(11, seed=9)
        return krein.pairwise(X, Y, "cityblock"), None, lambda X: cityblock(X, Y)
    columns = slice(None) if layout == "triangle" else [2, 0]
    return (
        krein.pairwise(X, metric="cityblock")[:, columns],
        None,
        lambda X: cityblock(X)[:, columns],
    )


@contextmanager
def small_tiles(edge=16):
    """Many tiles from few objects."""
    with mock.patch.multiple(tiling, _LONGEST_EDGE=edge, _LONGEST_UNSTORED_EDGE=edge):
        yield


def record_of(path):
    return Record.from_json(commits.committed_head(location_of(path), "matrix").content)


def tile_files(path):
    return sorted(path.glob("panels/*/c/*/*"))


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def flip_bit(file, at=None):
    content = bytearray(file.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    file.write_bytes(content)


def edit_json(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))
