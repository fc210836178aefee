"""`krein predict`."""

import sys
from typing import Any

from krein.errors import InputError
from krein.formats.export import csv_bytes
from krein.learning.classifier import DipoleClassifier
from krein.models.files import load_model
from krein.storage.location import split_location
from krein_flows.inputs import naming, new_objects, read_input

_HEADER = b"id,prediction,"


def predict_file(
    model_path: str, path: str, reading: dict[str, Any], out: str | None, overwrite: bool
) -> None:
    model = load_model(model_path)
    if not isinstance(model, DipoleClassifier):
        raise InputError(f"{model_path} holds a {type(model).__name__}, which does not predict.")
    if out is not None:
        folder, name = split_location(out)
        existing = folder.read(name)
        if not (existing is None or overwrite or existing[: len(_HEADER)].tobytes() == _HEADER):
            raise InputError(f"{out} exists and holds no predictions. Replace it with --overwrite.")
    measure = None if model.anchors_.takes_rows else model.anchors_.measure
    file = read_input(path, measure is None, reading)
    with naming(path):
        objects = new_objects(file, measure, getattr(model, "feature_names_in_", None))
        scores = model.decision_function(objects)
    scored = model.classes_[1:] if scores.ndim == 1 else model.classes_
    by_class = zip(scored, scores.reshape(len(scores), -1).T, strict=True)
    table = {"id": file.ids, "prediction": model.classes_by(scores)}
    content = csv_bytes(table | {f"score_{label}": column for label, column in by_class})
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        folder.write(name, content)
