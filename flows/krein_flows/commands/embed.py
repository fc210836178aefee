"""`krein embed`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from krein.embedding.estimator import PseudoEuclideanEmbedding
from krein.errors import InputError
from krein.formats.export import coordinates_format, csv_bytes, write_coordinates
from krein.formats.objects import ObjectFile
from krein.formats.staging import check_target, staged
from krein.matrix.display import text_table
from krein.matrix.dissimilarity import Dissimilarity
from krein.models.files import save_model
from krein.storage import commits
from krein.storage.location import location_of
from krein_flows.commands import Outcome
from krein_flows.inputs import estimator_measure
from krein_flows.results import coordinates_table, describe_embedding
from krein_flows.wording import embedding_words

_PICTURES = (".png", ".svg", ".pdf")


@dataclass
class EmbeddingOutputs:
    """Made before the work, so that a path that cannot be used is refused at once."""

    out: str | None
    model: str | None
    # Paths, by the kind of plot.
    plots: dict[str, str]
    overwrite: bool

    def __post_init__(self) -> None:
        if self.out is not None:
            coordinates_format(self.out)
            check_target(self.out, self.overwrite)
        if self.model is not None:
            commits.head(location_of(self.model), "model")
        for path in self.plots.values():
            if Path(path).suffix.lower() not in _PICTURES:
                raise InputError(f"The name of a plot must end in {', '.join(_PICTURES)}: {path}")
            check_target(path, self.overwrite)

    def deliver(self, file: ObjectFile, matrix: Dissimilarity, **params: Any) -> Outcome:
        fitted = PseudoEuclideanEmbedding(**params, **estimator_measure(matrix)).fit(matrix)
        names, facts = fitted.get_feature_names_out(), describe_embedding(fitted)
        written = [path for path in (self.out, self.model, *self.plots.values()) if path]
        if not written:
            table = coordinates_table(fitted, file.ids, fitted.embedding_)
            return Outcome(facts | {"coordinates": table}, csv_bytes(table))
        if self.out is not None:
            axes = fitted.embedding_, fitted.eigenvalues_
            options = {"names": names, "shares": fitted.explained_ratio_}
            write_coordinates(self.out, file.ids, *axes, **options, overwrite=self.overwrite)
        if self.model is not None:
            save_model(fitted, self.model)
        for kind, path in self.plots.items():
            self._plot(kind, path, fitted, file, matrix)
        rows = {
            "Embedding": f"{len(matrix):,} objects in {embedding_words(facts)}",
            "Eigenvalues": ", ".join(f"{value:.4g}" for value in fitted.eigenvalues_[:20]),
            "Written": ", ".join(written),
        }
        return Outcome(facts, text_table(rows))

    def _plot(
        self, kind: str, path: str, fitted: Any, file: ObjectFile, matrix: Dissimilarity
    ) -> None:
        from matplotlib.figure import Figure

        from krein import plotting

        figure = Figure((8, 5.5), dpi=150, layout="constrained")
        shown: dict[str, Any] = {
            "embedding": {"labels": file.labels},
            "spectrum": {},
            "fit": {"matrix": matrix},
        }
        getattr(plotting, f"plot_{kind}")(fitted, **shown[kind], ax=figure.subplots())
        with staged(path, self.overwrite) as target:
            figure.savefig(target, format=Path(path).suffix[1:].lower())
