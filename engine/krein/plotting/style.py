"""What all plots share."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from pandas import Series
from pandas.api.types import is_float_dtype

from krein.matrix.targets import as_labels

POSITIVE, NEGATIVE, NEUTRAL = "#2166ac", "#b2182b", "#b0b0b0"

# The ten strong colours first, then their pale versions.
_PALETTE = [to_hex(colormaps["tab20"](at)) for at in (*range(0, 20, 2), *range(1, 20, 2))]
_PALETTE = [colour for colour in _PALETTE if colour not in ("#7f7f7f", "#c7c7c7")]
_SCALE_STEPS = 7


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def as_plain_text(text: Any) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return str(text).replace("$", r"\$")


@dataclass(frozen=True)
class Colouring:
    """A legend, and each object's entry in it."""

    names: list[str]
    colours: list[str]
    entries: np.ndarray

    @classmethod
    def of(cls, labels: Any, count: int) -> Colouring:
        """Measurements go by ranges. Classes beyond the palette share grey with the unlabelled."""
        if labels is None:
            return cls(["objects"], [POSITIVE], np.zeros(count, int))
        values = Series(as_labels(labels)).infer_objects()
        if is_float_dtype(values) and values.nunique() > len(_PALETTE):
            edges = np.unique(values.quantile(np.linspace(0, 1, _SCALE_STEPS + 1)))
            names = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
            colours = [to_hex(c) for c in colormaps["viridis"](np.linspace(0, 1, len(names)))]
            entries = np.where(values.isna(), -1, np.searchsorted(edges[1:-1], values))
        else:
            shown = values.value_counts().index[: len(_PALETTE)].sort_values()
            names, colours = list(map(str, shown)), _PALETTE[: len(shown)]
            entries = shown.get_indexer(values)
        if (entries < 0).any():
            rest = "no label" if values[entries < 0].isna().all() else "other"
            names, colours = [*names, rest], [*colours, NEUTRAL]
        return cls(names, colours, entries % len(names))
