"""`krein neighbors`."""

from typing import Any

import numpy as np

from krein.errors import InputError
from krein.formats.objects import ObjectFile
from krein.matrix.anchors import Anchors
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.nearest import nearest
from krein_flows.inputs import naming, new_objects, read_input

# These say where the labels of the searched objects are, which queries need not have.
_OF_LABELS = ("labels", "labels_id_column", "label_column", "label_pattern")


def neighbor_table(
    file: ObjectFile,
    matrix: Dissimilarity,
    k: int,
    ids: list[str],
    queries: str | None,
    reading: dict[str, Any],
) -> dict[str, Any]:
    """Among all objects: beyond its landmarks, a store computes what it lacks if it can."""
    if ids and queries is not None:
        raise InputError("Give either --id or --queries, not both.")
    if matrix.source.rows.has_objects:
        matrix = Dissimilarity(matrix.source)
    asked = matrix[ids] if ids else matrix
    names = asked.ids
    if queries is not None:
        measure = matrix.source.measure
        if "labels" in reading or "label_pattern" in reading:
            reading = {key: value for key, value in reading.items() if key not in _OF_LABELS}
        new = read_input(queries, measure is None, reading)
        with naming(queries):
            everyone = Anchors.of(matrix, matrix.columns, takes_rows=False)
            asked, names = (
                everyone.dissimilarities(new_objects(new, measure, matrix.source.feature_names)),
                new.ids,
            )
    indices, values = nearest(asked, k, include_self=not asked.source.square)
    found = matrix.columns[indices.ravel()]
    table = {
        "id": np.repeat(names, k),
        "rank": np.tile(np.arange(1, k + 1), len(names)),
        "neighbor": file.ids[found],
        "dissimilarity": values.ravel(),
    }
    return table if file.labels is None else table | {"label": file.labels[found]}
