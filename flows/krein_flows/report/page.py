"""Fills the report's template. Its size does not depend on the number of objects."""

import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from matplotlib.figure import Figure

from krein.plotting.embeddings import axis_titles, plot_spectrum
from krein.plotting.style import Colouring
from krein_flows import wording
from krein_flows.study import Study

_MOST_POINTS = 20_000
_MOST_AXES = 8
_MOST_PROTOTYPES_LISTED = 200
_LONGEST_TEXT = 60
# What ids and labels may take in the page, where one character can take twelve bytes.
_MOST_TIP_BYTES = 2_500_000
# Coordinates are whole numbers of such steps, which is finer than any zoom shows.
_STEPS = 30_000


def report_html(
    summary: dict[str, Any], study: Study, coordinates: np.ndarray, prototypes: np.ndarray
) -> str:
    ids, labels = study.matrix.ids, study.labels.of_all(len(study.matrix))
    listed = prototypes[:_MOST_PROTOTYPES_LISTED]
    templates = Environment(
        loader=PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["short"] = _short
    return templates.get_template("page.html").render(
        summary=summary,
        verdict=wording.verdict(summary),
        rows=wording.run_rows(summary),
        spectrum=_spectrum(summary["embedding"]["eigenvalues"]),
        scatter=_scatter(summary["embedding"], study, labels, coordinates, prototypes),
        prototypes=list(zip(ids[listed], labels[listed], strict=True)),
    )


def _spectrum(eigenvalues: list[float]) -> Markup:
    figure, drawn = Figure((8, 2.8), layout="constrained"), io.StringIO()
    plot_spectrum(eigenvalues, ax=figure.subplots())
    figure.savefig(
        drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return Markup("<svg" + drawn.getvalue().partition("<svg")[2])


def _scatter(
    embedding: dict[str, Any],
    study: Study,
    labels: np.ndarray,
    coordinates: np.ndarray,
    prototypes: np.ndarray,
) -> dict[str, Any]:
    """The largest axes, and the largest negative one, for a random sample of the objects."""
    shown = np.random.default_rng(0).permutation(len(coordinates))[:_MOST_POINTS]
    tips = [
        "\n".join(_short(text) for text in texts if text is not None)
        for texts in zip(study.matrix.ids[shown], labels[shown], strict=True)
    ]
    costs = np.cumsum([len(htmlsafe_json_dumps(tip)) for tip in tips])
    shown = shown[: max(1, np.searchsorted(costs, _MOST_TIP_BYTES))]
    values = np.array(embedding["eigenvalues"])
    axes = np.argsort(-np.abs(values), kind="stable")[:_MOST_AXES].tolist()
    if values.min() < 0 and values.argmin() not in axes:
        axes.append(int(values.argmin()))
    points = coordinates[shown][:, axes]
    steps = np.abs(points).max(axis=0).clip(np.finfo(float).tiny) / _STEPS
    colouring = Colouring.of(labels[shown] if study.labels.task else None, len(shown))
    titles = axis_titles(embedding["signature"], embedding["explained_ratio"])
    return {
        "tips": tips[: len(shown)],
        "axes": [
            {"title": titles[axis], "negative": bool(values[axis] < 0), "values": column.tolist()}
            for axis, column in zip(axes, (points / steps).round().astype(int).T, strict=True)
        ],
        "names": [_short(name) for name in colouring.names],
        "colours": colouring.colours,
        "entries": colouring.entries.tolist(),
        "prototypes": np.flatnonzero(np.isin(shown, prototypes)).tolist(),
    }


def _short(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return (
        text
        if len(text) <= _LONGEST_TEXT
        else f"{text[: _LONGEST_TEXT - 1]}\N{HORIZONTAL ELLIPSIS}"
    )
