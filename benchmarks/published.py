"""`krein.compare` beside the two tables of Duin and Pekalska, for docs/comparison.md."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import krein
from benchmarks.harness import data_path

PAGE = "comparison.md"

_SPACES = "pseudo", "associated", "positive", "negative", "corrected"
# Their errors in percent, for each of those spaces and then for its dissimilarity space.
_ON_BALLS = {
    "1-NN": (47.4, 47.4, 47.4, 44.2, 47.4, 49.8, 49.8, 49.8, 5.1, 49.7),
    "Parzen": (45.7, 45.5, 45.6, 35.5, 45.7, 47.9, 47.9, 47.9, 4.6, 47.9),
    "nearest mean": (47.5, 47.7, 47.6, 49.6, 48.1, 49.8, 49.8, 49.8, 5.0, 49.9),
    "SVM": (50.7, 50.0, 50.0, 62.1, 50.1, 50.2, 50.8, 50.7, 1.9, 49.8),
}
# On the given dissimilarities, their positive part and their negative part. None is illegible.
_ON_ALL = {
    "balls3d": (47.0, 49.5, 0.0),
    "catcortex": (4.6, 7.7, 66.2),
    "protein": (None, None, None),
    "newsgroups": (19.8, 21.3, None),
    "woodyplants50": (7.5, 7.6, 44.2),
}


def _both_ways(name: str, **options) -> list:
    with np.load(data_path(f"matrices/{name}.npz")) as file:
        problem = file["D"], file["labels"]
    return [krein.compare(*problem, transductive=each, **options) for each in (False, True)]


def _cell(published: float | None, tables: list, row: str, column: str) -> str:
    ours = (f"{100 * table.loc[row, column]:.1f}" for table in tables)
    return " / ".join(["-" if published is None else f"{published:.1f}", *ours])


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def balls() -> Iterator[str]:
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=10, random_state=0)
    tables = _both_ways("balls3d", cv=folds, classifiers=tuple(_ON_BALLS))
    names = [*_SPACES, *(f"{space} dissimilarity space" for space in _SPACES)]
    rows = [
        [name, *(_cell(errors[at], tables, name, kind) for kind, errors in _ON_BALLS.items())]
        for at, name in enumerate(names)
    ]
    yield _table(["Balls3D", *_ON_BALLS], rows)


def delft() -> Iterator[str]:
    parts, rows = ("given", "positive", "negative"), []
    for name, errors in _ON_ALL.items():
        tables = _both_ways(name, classifiers=("SVM",), max_objects=1000)
        cells = zip(errors, (f"{part} dissimilarity space" for part in parts), strict=True)
        rows.append([name, *(_cell(error, tables, row, "SVM") for error, row in cells)])
    yield _table(["SVM in the dissimilarity space of", *parts], rows)


CASES = [balls, delft]
