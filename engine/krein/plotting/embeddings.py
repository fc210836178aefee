"""The signed spectrum, the objects in the space, and how well it gives back the dissimilarities."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from sklearn.utils.validation import check_is_fitted

from krein.embedding.diagnosis import Diagnosis
from krein.embedding.estimator import PseudoEuclideanEmbedding, axis_names
from krein.errors import InputError
from krein.matrix.axis import index_ids
from krein.matrix.construct import against_themselves, pairwise
from krein.plotting.style import NEGATIVE, POSITIVE, Colouring, as_plain_text, axes_or_new

# Beyond this many, points are counted into pixels.
_MOST_MARKERS = 20_000
_PIXELS = 500
_MOST_BARS = 100
_FIT_SAMPLE = 500


def plot_spectrum(source: Any, *, ax: Any = None) -> Any:
    """The eigenvalues of a fitted embedding or a diagnosis, or those given, by falling value."""
    if isinstance(source, Diagnosis):
        source = source.largest_eigenvalues + source.most_negative_eigenvalues
    values = np.sort(getattr(source, "eigenvalues_", source))[::-1]
    ax, edges = axes_or_new(ax), np.arange(len(values) + 1) + 0.5
    names = []
    for sign, colour, name in ((1, POSITIVE, "positive"), (-1, NEGATIVE, "negative")):
        own = sign * values > 0
        names.append(f"{own.sum():,} {name}")
        if len(values) <= _MOST_BARS:
            ax.bar(edges[:-1][own] + 0.5, values[own], color=colour)
        else:
            ax.stairs(np.where(own, values, 0), edges, fill=True, color=colour)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Axis", ylabel="Eigenvalue")
    ax.legend([_dot(POSITIVE), _dot(NEGATIVE)], names, frameon=False)
    return ax


def plot_embedding(
    embedding: PseudoEuclideanEmbedding,
    labels: Any = None,
    *,
    axes: tuple[int, int] | None = None,
    coordinates: Any = None,
    ax: Any = None,
) -> Any:
    """The training objects, or other `coordinates`, coloured by class or by a measurement.

    `axes` are two column numbers, by default those of the largest eigenvalues of either sign.
    """
    check_is_fitted(embedding)
    points = embedding.embedding_ if coordinates is None else np.asarray(coordinates)
    ids = embedding.ids_
    if coordinates is not None:
        ids = None if index_ids(labels) is None else index_ids(coordinates)
    if hasattr(labels, "reindex") and ids is not None:
        by_id = labels.rename(index=str)
        labels = by_id.reindex(ids) if by_id.index.isin(ids).any() else labels
    if labels is not None and len(labels) != len(points):
        raise InputError(f"There are {len(labels)} labels for {len(points)} objects.")
    shown = list(axes or np.argsort(-np.abs(embedding.eigenvalues_), kind="stable")[:2])
    x, y = points[:, shown[0]], points[:, shown[1]] if len(shown) > 1 else np.zeros(len(points))
    ax, colouring = axes_or_new(ax), Colouring.of(labels, len(points))
    colours = np.array([to_rgb(colour) for colour in colouring.colours])[colouring.entries]
    if len(points) <= _MOST_MARKERS:
        order = np.random.default_rng(0).permutation(len(points))  # so that no class covers another
        size = float(np.clip(8000 / max(len(points), 1), 2, 30))
        ax.scatter(x[order], y[order], size, colours[order], linewidths=0, rasterized=size < 10)
    else:
        _draw_pixels(ax, x, y, colours)
    titles = axis_titles(embedding.signature_, embedding.explained_ratio_)
    for side, column in zip((ax.xaxis, ax.yaxis), shown, strict=False):
        side.set_label_text(titles[column])
        side.label.set_color(NEGATIVE if embedding.eigenvalues_[column] < 0 else "black")
    if labels is not None:
        entries = list(map(_dot, colouring.colours)), list(map(as_plain_text, colouring.names))
        ax.legend(
            *entries, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small"
        )
    return ax


def plot_fit(embedding: PseudoEuclideanEmbedding, matrix: Any, *, ax: Any = None) -> Any:
    """Given against embedded dissimilarities, for the pairs of a sample of the training objects.

    `matrix` is the one that was embedded. A negative square is drawn as a negative distance.
    """
    check_is_fitted(embedding)
    matrix = against_themselves(pairwise(matrix, metric="precomputed"))[0]
    if len(matrix) != len(embedding.embedding_):
        raise InputError(
            f"{len(embedding.embedding_):,} objects were embedded, not {len(matrix):,}."
        )
    if embedding.ids_ is not None and matrix.source.rows.named:
        matrix = matrix[embedding.ids_, embedding.ids_]
    some = np.sort(np.random.default_rng(0).permutation(len(matrix))[:_FIT_SAMPLE])
    pairs = np.tril_indices(len(some), -1)
    given = np.asarray(matrix[some, some])[pairs]
    squares = embedding.squared_distances(embedding.embedding_[some])[pairs]
    embedded, ax = np.sign(squares) * np.sqrt(np.abs(squares)), axes_or_new(ax)
    if len(given) <= _MOST_MARKERS // 10:
        ax.scatter(given, embedded, 8, POSITIVE, linewidths=0)
    else:
        ax.hexbin(
            given, embedded, gridsize=70, bins="log", mincnt=1, cmap="viridis_r", linewidths=0
        )
    ax.axline((0, 0), slope=1, color="black", linewidth=0.6)
    ax.set(xlabel="Given dissimilarity", ylabel=f"Distance in the {embedding.space} space")
    return ax


def axis_titles(signature: Any, shares: Any) -> list[str]:
    names = (name.replace("_", " axis ").capitalize() for name in axis_names(signature))
    return [f"{name} ({share:.1%} of the trace)" for name, share in zip(names, shares, strict=True)]


def _dot(colour: str) -> Line2D:
    return Line2D([], [], color=colour, marker="o", linestyle="")


def _draw_pixels(ax: Any, x: np.ndarray, y: np.ndarray, colours: np.ndarray) -> None:
    """Each pixel has the mean colour of its objects, and is the stronger the more they are."""
    spans = [(values.min(), np.ptp(values) or 1.0) for values in (x, y)]
    across, up = (
        ((values - low) / width * _PIXELS).astype(int).clip(max=_PIXELS - 1)
        for values, (low, width) in zip((x, y), spans, strict=True)
    )
    cells = up * _PIXELS + across
    counts = np.bincount(cells, minlength=_PIXELS**2)
    channels = [np.bincount(cells, channel, _PIXELS**2) / counts.clip(1) for channel in colours.T]
    strength = (counts > 0) * (0.5 + 0.5 * np.log1p(counts) / np.log1p(counts.max()))
    image = np.stack([*channels, strength], axis=1).reshape(_PIXELS, _PIXELS, 4).clip(0, 1)
    extent = [edge for low, width in spans for edge in (low, low + width)]
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="nearest")
