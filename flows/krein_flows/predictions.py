"""A model's answers as a table: id, prediction, then scores."""

from typing import Any

import numpy as np

from krein.matrix.dissimilarity import Dissimilarity


def prediction_table(
    model: Any, objects: Dissimilarity, ids: np.ndarray, probabilities: bool = False
) -> dict[str, np.ndarray]:
    """Each dissimilarity is computed once."""
    if not hasattr(model, "classes_by"):
        predicted = model.predict(objects)
        if predicted.ndim == 1:
            return {"id": ids, "prediction": predicted}
        return {"id": ids} | {f"prediction_{at}": each for at, each in enumerate(predicted.T)}
    scores = model.decision_function(objects)
    table = {"id": ids, "prediction": model.classes_by(scores)}
    kind, values = "score", scores.reshape(len(scores), -1)
    if probabilities:
        kind, values = "probability", model.probabilities_by(scores)
    by_class = zip(model.classes_[-values.shape[1] :], values.T, strict=True)
    return table | {f"{kind}_{label}": column for label, column in by_class}
