"""`krein compare`."""

from typing import Any

import numpy as np
import pandas

from krein.errors import InputError
from krein.evaluation.comparison import compare
from krein.formats.labels import read_labels
from krein.formats.objects import ObjectFile
from krein.matrix.dissimilarity import Dissimilarity
from krein_flows.commands import Outcome
from krein_flows.commands.tables import TableOutput
from krein_flows.labels import Labels


def read_groups(file: ObjectFile, column: str | None, reading: dict[str, Any]) -> Any:
    if column is None:
        return None
    if "labels" not in reading:
        raise InputError("--groups names a column of the table that --labels gives.")
    key = reading.get("labels_id_column")
    return read_labels(reading["labels"], file.ids, column=column, id_column=key, named=file.named)


def compare_spaces(
    file: ObjectFile, matrix: Dissimilarity, output: TableOutput, **options: Any
) -> Outcome:
    labels = Labels.of(file.labels)
    if labels.doubtful:
        labels = Labels.of(file.labels, "classification")
    if labels.task is None:
        raise InputError("A comparison needs labels. Give them with --labels or --label-column.")
    if not labels.classifies:
        raise InputError(f"A comparison needs classes, but {labels.reason}.")
    errors = compare(matrix, labels.of_all(len(matrix)), **options)
    table = {
        name: np.where(column.isna(), np.array(None), column)
        for name, column in errors.reset_index().items()
    }
    if output.path is not None:
        output.deliver(table, "rows")
    return Outcome({**errors.attrs, "table": table}, _in_words(errors))


def _in_words(errors: pandas.DataFrame) -> str:
    names = [name for name in errors if f"{name} se" in errors]
    shown = errors.dropna(how="all")
    cells = {
        name: shown[name].map("{:.3f}".format) + shown[f"{name} se"].map(" ({:.3f})".format)
        for name in names
    }
    legend = "Cross-validated error rates (standard errors)"
    table = pandas.DataFrame(cells).rename_axis(None).to_string()
    return f"{errors.attrs['verdict']}\n\n{legend}\n{table}"
